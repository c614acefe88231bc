//! A trial's own `/tmp` and `/dev/shm`. Its programs share them, each in a mount namespace.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};
use nix::sys::prctl;
use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::{getegid, geteuid};

use super::confinement;
use crate::wire::Program;

pub const TMP: &str = "/tmp";
const SHM: &str = "/dev/shm";
const NONE: Option<&str> = None;

/// Where the host has them.
pub fn of(folder: &Path) -> [PathBuf; 2] {
    [folder.with_extension("tmp"), Path::new(SHM).join(folder.file_name().unwrap_or_default())]
}

/// Says whether this process now has mounts of its own. One with rights on the network cannot take
/// a user namespace for that, where it would lose them.
pub fn separate(rights: super::NetworkRights) -> bool {
    let with_own_user = || -> Result<()> {
        let (user, group) = (geteuid(), getegid());
        // After a change of user, its files in /proc would stay root's.
        prctl::set_dumpable(true)?;
        unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNS)?;
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        Ok(fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?)
    };
    (unshare(CloneFlags::CLONE_NEWNS).is_ok()
        || (rights == super::NetworkRights::Usual && with_own_user().is_ok()))
        && mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_SLAVE, NONE).is_ok()
}

/// Of the host's `/tmp`, the program still sees its folder, and can read what it is told of.
pub fn enter(folder: &Path, hidden: &[PathBuf], program: &Program) -> Result<()> {
    let [tmp, shm] = of(folder);
    let search_path = std::env::var("PATH").unwrap_or_default();
    let texts = program.arguments.iter().chain(program.environment.values()).chain([&search_path]);
    let is_named = |path: &PathBuf| {
        path.to_str().is_some_and(|path| texts.clone().any(|text| text.contains(path)))
    };
    if texts.clone().any(|text| text.contains(TMP)) {
        let secrets = [hidden, &[folder.to_owned(), tmp.clone()]].concat();
        for path in confinement::all_but(Path::new(TMP), &secrets).into_iter().filter(is_named) {
            make_read_only(&show(&path, &tmp)?)?;
        }
    }
    if folder.starts_with(TMP) {
        show(folder, &tmp)?;
    }
    if shm.exists() {
        bind(&shm, Path::new(SHM), MsFlags::empty())?;
    }
    bind(&tmp, Path::new(TMP), MsFlags::MS_REC)
}

/// Puts a path of the host's `/tmp` at the same place in the trial's, and gives that.
fn show(path: &Path, tmp: &Path) -> Result<PathBuf> {
    let mut place = tmp.to_owned();
    for part in path.strip_prefix(TMP)? {
        place.push(part);
        // It may be there from an earlier program. The mount says if anything else is wrong.
        let _ = match path.is_dir() || tmp.join(path.strip_prefix(TMP)?) != place {
            true => fs::create_dir(&place),
            false => File::create_new(&place).map(drop),
        };
        ensure!(!place.is_symlink(), "a program has made {} a link", path.display());
    }
    bind(path, &place, MsFlags::empty())?;
    Ok(place)
}

fn bind(from: &Path, to: &Path, more: MsFlags) -> Result<()> {
    mount(Some(from), to, NONE, MsFlags::MS_BIND | more, NONE)
        .with_context(|| format!("cannot give the program {}", from.display()))
}

fn make_read_only(place: &Path) -> Result<()> {
    // A user namespace may not drop a flag that the host has set.
    let mut flags =
        MsFlags::MS_REMOUNT | MsFlags::MS_RDONLY | MsFlags::MS_NOSUID | MsFlags::MS_NODEV;
    flags.set(MsFlags::MS_NOEXEC, statvfs(place)?.flags().contains(FsFlags::ST_NOEXEC));
    bind(place, place, flags)
}
