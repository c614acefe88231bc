//! batmand, which is B.A.T.M.A.N. at layer 3.

use anyhow::Result;
use nix::unistd::{AccessFlags, access};

use super::tool::{Tool, ensure_free};
use super::{DaemonHost, DaemonKind, RoutingDaemon};
use crate::host::checks::{Finding, check, filter, lack, may_mount, program};
use crate::host::{self, SUBNET_LABEL};
use crate::wire::{Ability, DaemonSettings};

const NAME: &str = "batmand";
/// The path of its socket is fixed, and it ends if it cannot make that.
const WITH_OWN_RUN: &str = "mount -t tmpfs hoplab /run && exec \"$@\"";

pub(super) const KIND: DaemonKind =
    DaemonKind { name: NAME, starts_muted: true, check: |_| check(Ability(NAME), usable()), start };

fn usable() -> Finding {
    let found = filter().and_then(|_| program(NAME, NAME))?;
    match may_mount() || access("/run", AccessFlags::W_OK).is_ok() {
        true => Ok(found),
        false => lack(
            "batmand must write in /run",
            "sudo systemctl edit hoplab-agent, and add ReadWritePaths=/run under [Service]",
        ),
    }
}

fn start(host: &DaemonHost, settings: &DaemonSettings) -> Result<Box<dyn RoutingDaemon>> {
    let network = &host.plan.network;
    ensure_free(settings.port)?;
    host::allow_any_tables(host.journal, network)?;
    host::allow_forwarding_changes(host.journal)?;
    host::add_subnet(host.interfaces, network.address)?;
    let mut command =
        vec![NAME.to_owned(), "--no-detach".into(), format!("-o{}", settings.hello_ms)];
    command.extend(network.announced().skip(1).map(|node| format!("-a{node}/32")));
    // It takes an interface's first address, unless it is given a label.
    command.extend(host.interfaces.names().map(|name| format!("{name}{SUBNET_LABEL}")));
    let wrapper = ["unshare", "--mount", "sh", "-c", WITH_OWN_RUN, "sh"];
    let wrapper = wrapper.into_iter().filter(|_| may_mount());
    let command: Vec<_> = wrapper.chain(command.iter().map(String::as_str)).collect();
    Tool::start(host, NAME, command[0], &command[1..])
}
