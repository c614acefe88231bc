# What the scripts share: messages, and packages of Debian or Ubuntu. Sourced, not run.
export PATH="$PATH:/usr/sbin:/sbin"

say() { echo "${0##*/}: $*" >&2; }
fail() { say "$*"; exit 1; }
has() { command -v "$1" >/dev/null; }

as_root() {
    if ((EUID == 0)); then "$@"
    elif has sudo; then sudo "$@"
    else fail "this needs root, and there is no sudo. Run as root: $*"
    fi
}

lists_are_fresh=false
refresh_lists() {
    has apt-get || fail "this is not Debian or Ubuntu. Install these yourself: $*"
    $lists_are_fresh || as_root apt-get update -qq || say "some package lists could not be fetched"
    lists_are_fresh=true
}

available() { apt-get install --simulate -qq "$@" &>/dev/null; }

install_packages() {
    say "installing $*"
    refresh_lists "$@"
    local log
    if ! log=$(as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq \
        -o DPkg::Lock::Timeout=300 --no-install-recommends "$@" 2>&1); then
        fail "$log"
    fi
}

is_installed() { [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$1" 2>/dev/null) == installed ]]; }

debian_release() { (. /etc/os-release && [[ $ID == debian || $ID == raspbian ]] && echo "${VERSION_ID:-99}"); }

# Takes PROGRAM:PACKAGE pairs.
install_missing() {
    local entry missing=()
    for entry in "$@"; do
        has "${entry%%:*}" || missing+=("${entry#*:}")
    done
    ((${#missing[@]} == 0)) || install_packages "${missing[@]}"
}

# unpack_packages ARCHITECTURE FOLDER PACKAGE...
# Installs nothing, and needs no root: apt works on lists of its own. Dependencies are not followed.
unpack_packages() {
    local architecture=$1 folder=$2 work file
    shift 2
    say "unpacking $* for $architecture"
    work=$(mktemp -d)
    mkdir -p "$work/lists/partial" "$folder"
    local apt=(apt-get -qq -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture"
        -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o Dir::State::Status=/dev/null
        -o "APT::Sandbox::User=$(id -un)" -o Acquire::Languages=none)
    "${apt[@]}" update &>/dev/null || true
    if ! (cd "$work" && "${apt[@]}" download "$@"); then
        rm -r "$work"
        return 1
    fi
    for file in "$work"/*.deb; do dpkg-deb --extract "$file" "$folder"; done
    rm -r "$work"
}
