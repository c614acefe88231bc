//! What this machine can do as a node. The same list goes to the controller, for scheduling.

use std::path::Path;

use super::routing;
use crate::host::checks::{Finding, check, filter, lack, on_phone, program, tun};
use crate::host::inventory::iperf3_version;
use crate::host::{InterfaceName, firewall};
use crate::radio;
use crate::sandbox;
use crate::setup::hardware::{HardwareConfig, Permission};
use crate::wire::{Ability, Check, MeterFacts};

pub fn meter_check(meter: Option<&MeterFacts>) -> Check {
    let found = meter.map(|meter| Ok(format!("{}: {}", meter.source, meter.detail)));
    let fix = match on_phone() {
        true => "install the Termux:API app, run `pkg install termux-api`, and unplug the phone",
        false => "name one with --meter; RAPL needs root, and a battery must be unplugged",
    };
    check(Ability::METER, found.unwrap_or_else(|| lack("none found, so energy is modelled", fix)))
}

pub fn checks(
    interface: Option<&InterfaceName>,
    hardware: &HardwareConfig,
    is_virtual: bool,
) -> Vec<Check> {
    let always = |ability, detail: &str| check(ability, Ok(detail.to_owned()));
    let commands = commands(hardware, is_virtual);
    let users_daemons = match hardware.allow.contains(&Permission::Routing) {
        true => filter().and(commands.clone()).map(|_| "runs users' routing daemons".to_owned()),
        false => lack("its owner has not allowed them", "start the agent with --allow routing"),
    };
    let mut checks = vec![
        always(Ability::RELAY, "probes, signs and relays in user space, with a neighbour filter"),
        always(Ability::CRYPTO, "times cryptography"),
        always(Ability::MULTIPARTY, "signs contracts, and agrees on keys"),
        always(Ability::FLOWS, "sends and receives UDP and TCP flows by itself"),
        always(Ability::OVERLAP, "takes measurements at the same time"),
        always(Ability::EVENTS, "lets a user's protocol start by itself, and overhear"),
        always(Ability::INSPECTION, "repeats these checks when the controller asks"),
        check(Ability::FILTER, filter()),
        check(Ability::ALLOW_LIST, filter().map(|_| "can drop all but its neighbours".to_owned())),
        check(Ability::TIMELINE, filter().map(|_| "changes its links during a trial".to_owned())),
        check(
            Ability::MOBILITY,
            filter().map(|_| "follows movement, and has one-way links".to_owned()),
        ),
        check(
            Ability::BACKBONE,
            filter().map(|_| "can be a gateway, or a host behind one".to_owned()),
        ),
        check(Ability::CAPTURE, filter().map(|_| "captures frames".to_owned())),
        check(
            Ability::SHELL,
            commands.clone().and(filter()).map(|_| "holds a trial for work by hand".to_owned()),
        ),
        check(Ability::COMMANDS, commands),
        check(Ability::IPV6, ipv6()),
        check(Ability::TUN, tun()),
        check(Ability::IPERF3, program("iperf3", "iperf3")),
        check(Ability::IPERF3_UDP, iperf3_for_udp()),
    ];
    checks.extend(routing::checks(&users_daemons));
    if !is_virtual {
        checks.push(check(Ability::FORWARDING, firewall::forwarding()));
        checks.extend(radio::checks(interface, &hardware.sensors.sysfs, &hardware.radios));
    }
    checks
}

fn commands(hardware: &HardwareConfig, is_virtual: bool) -> Finding {
    if hardware.allow.is_empty() {
        return lack("its owner has not allowed them", "start the agent with --allow commands");
    }
    // Hundreds of virtual nodes would all find the same, and a trial finds it too.
    match if is_virtual { Ok("without privileges".to_owned()) } else { sandbox::try_confinement() }
    {
        Ok(confined) => Ok(format!("runs users' programs {confined}")),
        Err(error) => lack(error.to_string(), ""),
    }
}

fn iperf3_for_udp() -> Finding {
    program("iperf3", "iperf3")?;
    let said = iperf3_version().unwrap_or_default();
    let version = said.split_whitespace().nth(1).unwrap_or("of unknown version");
    let mut numbers = version.split(|c: char| !c.is_ascii_digit()).map(str::parse::<u32>);
    let flaw = match (numbers.next(), numbers.next()) {
        (Some(Ok(3)), Some(Ok(16 | 17))) => "keeps a core busy for a whole UDP flow",
        (Some(Ok(major)), Some(Ok(minor))) if (major, minor) >= (3, 11) => {
            return Ok(format!("iperf3 {version} can measure UDP"));
        }
        _ => "does not give the receiver's totals for UDP",
    };
    lack(format!("iperf3 {version} {flaw}"), "leave `tool` out, or install iperf3 3.18 or later")
}

fn ipv6() -> Finding {
    filter()?;
    match Path::new("/proc/sys/net/ipv6").exists() {
        true => Ok("runs experiments over IPv6".to_owned()),
        false => lack("the kernel has no IPv6", "remove ipv6.disable=1 from its command line"),
    }
}
