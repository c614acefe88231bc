//! Takes a process' privileges for good, and its view of the node's secrets.
//!
//! Two means are used, and one must work: becoming `nobody`, and Landlock. The first fails in a
//! user namespace with one user, and the second on kernels that were built without it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use caps::{CapSet, Capability, CapsHashSet};
use landlock::{
    ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus, Scope,
    path_beneath_rules,
};
use nix::sys::prctl;
use nix::unistd::{Gid, Uid, getegid, geteuid, setgroups, setresgid, setresuid};

use super::NetworkRights;

const NOBODY: u32 = 65534;
const WRITABLE: [&str; 4] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/shm"];

/// `change_user` keeps the agent's own where the user namespace lacks the other.
pub fn group_of_programs() -> u32 {
    let has_nobody =
        |line: &str| match line.split_whitespace().flat_map(str::parse).collect::<Vec<u64>>()[..] {
            [first, _, count] => (first..first + count).contains(&NOBODY.into()),
            _ => false,
        };
    let mapping = fs::read_to_string("/proc/self/gid_map");
    if mapping.is_ok_and(|text| !text.lines().any(has_nobody)) {
        getegid().as_raw()
    } else {
        NOBODY
    }
}

pub fn give_to_programs(file: &fs::File) -> std::io::Result<()> {
    std::os::unix::fs::fchown(file, Some(NOBODY), None)
}

pub fn can_regain_mounting() -> bool {
    caps::has_cap(None, CapSet::Permitted, Capability::CAP_SYS_ADMIN).unwrap_or(false)
}

/// Says whether the process is now another user. It keeps its capabilities.
pub fn change_user() -> Result<bool> {
    let (user, group, before) = (Uid::from_raw(NOBODY), Gid::from_raw(NOBODY), geteuid());
    prctl::set_keepcaps(true)?;
    let switch = setgroups(&[])
        .and_then(|()| setresgid(group, group, group))
        .and_then(|()| setresuid(user, user, user));
    let switched = switch.is_ok() && before != user;
    let mapping = fs::read_to_string("/proc/self/uid_map").unwrap_or_else(|_| "0 0".into());
    let is_root = before.is_root() && mapping.split_whitespace().take(2).eq(["0", "0"]);
    ensure!(switched || !is_root, "the agent needs CAP_SETUID, CAP_SETGID and CAP_KILL for them");
    // Only this one comes back, so that files are still opened as the new user.
    if can_regain_mounting() {
        caps::raise(None, CapSet::Effective, Capability::CAP_SYS_ADMIN)?;
    }
    Ok(switched)
}

pub fn drop_capabilities(rights: NetworkRights) -> Result<()> {
    let kept: CapsHashSet = match rights {
        NetworkRights::Usual => [].into(),
        NetworkRights::Overhears => [Capability::CAP_NET_RAW].into(),
        NetworkRights::Routes => {
            // Some protocols have a port below 1024. An earlier unit of the agent lacks the right.
            let permitted = caps::read(None, CapSet::Permitted)?;
            let low_ports = permitted.get(&Capability::CAP_NET_BIND_SERVICE).copied();
            [Capability::CAP_NET_ADMIN, Capability::CAP_NET_RAW]
                .into_iter()
                .chain(low_ports)
                .collect()
        }
    };
    for set in [CapSet::Effective, CapSet::Inheritable, CapSet::Permitted, CapSet::Ambient] {
        caps::set(None, set, &kept)?;
    }
    Ok(prctl::set_no_new_privs()?)
}

/// Lets the process write only in `folders`, and read all but `hidden`. Says what now confines it.
pub fn restrict_files(
    folders: &[&Path],
    hidden: &[PathBuf],
    is_other_user: bool,
) -> Result<&'static str> {
    let (all, reading) = (AccessFs::from_all(ABI::V3), AccessFs::from_read(ABI::V3));
    let status = Ruleset::default()
        .handle_access(all)?
        .scope(Scope::Signal | Scope::AbstractUnixSocket)?
        .create()?
        .add_rules(path_beneath_rules(["/"], AccessFs::ReadDir))?
        .add_rules(path_beneath_rules(all_but(Path::new("/"), hidden), reading))?
        .add_rules(path_beneath_rules(WRITABLE.map(Path::new).iter().chain(folders), all))?
        .restrict_self()?;
    Ok(match (is_other_user, status.ruleset != RulesetStatus::NotEnforced) {
        (true, true) => "as nobody, under Landlock",
        (true, false) => {
            "as nobody; the kernel has no Landlock, so they can write where all users can"
        }
        (false, true) => "under Landlock, as the agent's own user",
        (false, false) => bail!(
            "they could read the node's key: the kernel has no Landlock, and the agent is not root"
        ),
    })
}

/// Landlock can only allow, so this lists what lies beside the way to each hidden path.
pub fn all_but(path: &Path, hidden: &[PathBuf]) -> Vec<PathBuf> {
    if path.is_symlink() || hidden.iter().any(|secret| secret == path) {
        return Vec::new();
    }
    if !hidden.iter().any(|secret| secret.starts_with(path)) {
        return vec![path.to_owned()];
    }
    let entries = fs::read_dir(path).into_iter().flatten().flatten();
    entries.flat_map(|entry| all_but(&entry.path(), hidden)).collect()
}
