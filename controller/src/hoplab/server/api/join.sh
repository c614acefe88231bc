#!/bin/sh
# Makes this machine a node of a hoplab controller. `hoplab node join` prints the command that runs it.
# Arguments: an enrolment token, and then any options of `hoplab-agent install`.
set -eu
PATH=$PATH:/usr/sbin:/sbin

# The controller fills these in.
#SETTINGS

say() { echo "hoplab: $*" >&2; }
fail() { say "$*"; exit 1; }
has() { command -v "$1" >/dev/null; }
on_phone() { [ -n "${TERMUX_VERSION:-}" ]; }

as_root() {
    if on_phone || [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

download() {
    machine=$(uname -m)
    read -r _ architecture digest <<END || true
$(echo "$builds" | grep "^$machine " || true)
END
    [ -n "$architecture" ] || fail "there is no agent for $machine. hoplab runs on x86-64, aarch64 and armv7."
    [ -n "$digest" ] || fail "the controller has no agent for $architecture. On its machine, run
    make dist ARCH=$architecture
and then paste this command again. If Compose runs the controller, build its image again first."

    echo "Authorization: Bearer $token" >"$work/header"
    # The certificate is self-signed, so the key's pin stands in for an authority.
    answer=$(curl --silent --show-error --insecure --pinnedpubkey "$pin" --header "@$work/header" \
        --output "$agent" --write-out '%{http_code} %{remote_ip} %{remote_port}' \
        "$controller/api/v1/agents/$architecture")
    read -r status address port <<END
$answer
END
    [ "$status" != 401 ] || fail "the token has expired or is used up. \`hoplab node join\` prints a new one."
    [ "$status" = 200 ] || fail "the controller answered $status: $(head -c 300 "$agent")"
    [ "$(sha256sum <"$agent")" = "$digest  -" ] || fail "the agent that arrived does not have the controller's digest"
    chmod +x "$agent"

    # A static agent cannot look up .local names, or any name on Android.
    case $address in *:*) address="[$address]" ;; esac
    case $controller in *.local:* | *.local) by_address=true ;; *) by_address=false ;; esac
    if $by_address || on_phone; then controller="${controller%%:*}://$address:$port"; fi
}

install_packages() {
    if on_phone; then
        "$agent" --version >/dev/null || fail "Android does not let the static agent run here.
Copy hoplab's folder to the phone and run scripts/termux-setup, which builds one."
        pkg install -y iperf3 termux-api
        return
    fi
    missing=
    for pair in ip:iproute2 nft:nftables iperf3:iperf3 iw:iw rfkill:rfkill babeld:babeld; do
        has "${pair%:*}" || missing="$missing ${pair#*:}"
    done
    if [ -n "$(ls /sys/class/bluetooth 2>/dev/null)" ] && ! has bluetoothctl; then missing="$missing bluez"; fi
    [ -n "$missing" ] || return 0
    has apt-get || { say "install these yourself, and then restart the agent:$missing"; return; }
    say "installing$missing"
    as_root apt-get update -qq || say "some package lists could not be fetched"
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq -o DPkg::Lock::Timeout=300 \
        --no-install-recommends $missing >/dev/null
    # The agent starts its own.
    case $missing in *babeld*) as_root systemctl disable --now --quiet babeld 2>/dev/null || true ;; esac
}

# Nothing runs until the whole script has arrived.
main() {
    [ $# -ge 1 ] || fail "the enrolment token is missing"
    token=$1
    shift
    work=$(mktemp -d)
    agent=$work/hoplab-agent
    trap 'rm -rf "$work"' EXIT
    download
    install_packages
    echo "$token" >"$work/token"
    as_root "$agent" install --keep --controller "$controller" --token-file "$work/token" "$@"
}

main "$@" </dev/null
