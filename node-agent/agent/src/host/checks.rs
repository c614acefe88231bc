//! What the checks of a node's abilities share.

use std::sync::OnceLock;

use super::inventory::field;
use super::process;
use crate::wire::{Ability, Check, Failure, FailureKind};

const NET_ADMIN_AND_RAW: u64 = 0b11 << 12;
const NET_BIND_SERVICE: u64 = 1 << 10;
const SYS_ADMIN: u64 = 1 << 21;

/// Why not, and the command that helps.
pub type Lack = (Failure, Option<String>);
pub type Finding = Result<String, Lack>;

pub fn check(ability: Ability, finding: Finding) -> Check {
    let (ability, found) = (ability.0.to_owned(), finding.is_ok());
    let (detail, kind, fix) = match finding {
        Ok(detail) => (detail, None, None),
        Err((why, fix)) => (why.message, Some(why.kind), fix),
    };
    Check { ability, found, detail, fix, kind }
}

pub fn lack<T>(why: impl Into<String>, fix: &str) -> Result<T, Lack> {
    Err((FailureKind::Other.with(why), Some(fix.to_owned()).filter(|fix| !fix.is_empty())))
}

pub fn on_phone() -> bool {
    std::env::var_os("TERMUX_VERSION").is_some() || cfg!(target_os = "android")
}

pub fn program(name: &str, package: &str) -> Finding {
    let install = if on_phone() { "pkg install" } else { "sudo apt-get install" };
    match process::is_installed(name) {
        true => Ok(format!("{name} is installed")),
        false => lack(format!("{name} is not installed"), &format!("{install} {package}")),
    }
}

fn holds(capabilities: u64) -> bool {
    static HELD: OnceLock<Option<u64>> = OnceLock::new();
    let held = HELD
        .get_or_init(|| u64::from_str_radix(&field("/proc/self/status", "CapEff", ':')?, 16).ok());
    held.is_some_and(|held| held & capabilities == capabilities)
}

pub fn may_mount() -> bool {
    holds(SYS_ADMIN)
}

pub fn low_ports() -> Finding {
    let fix = "install the agent again, or give it CAP_NET_BIND_SERVICE";
    match holds(NET_BIND_SERVICE) {
        true => Ok("may open ports below 1024".to_owned()),
        false => lack("the agent may not open ports below 1024", fix),
    }
}

pub fn tun() -> Finding {
    privileges()?;
    match std::fs::File::options().read(true).write(true).open("/dev/net/tun") {
        Ok(_) => Ok("any program's traffic can be signed".to_owned()),
        Err(error) => lack(format!("/dev/net/tun: {error}"), "sudo modprobe tun"),
    }
}

pub fn privileges() -> Result<(), Lack> {
    if holds(NET_ADMIN_AND_RAW) {
        return Ok(());
    }
    let fix = if on_phone() {
        ""
    } else {
        "run the agent with sudo, or with CAP_NET_ADMIN and CAP_NET_RAW"
    };
    lack("the agent has no privileges", fix)
}

pub fn filter() -> Finding {
    privileges()?;
    program("ip", "iproute2")?;
    program("nft", "nftables")?;
    Ok("filters by MAC address, and routes in the kernel".to_owned())
}
