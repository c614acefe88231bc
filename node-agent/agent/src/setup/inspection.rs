//! An idle node as it is now: what it can do, and all that a run must give back.

use std::collections::BTreeMap;

use super::checks;
use super::node::Node;
use crate::host::{self, process};
use crate::radio;
use crate::wire::{Ability, Inspection};

pub fn inspect(node: &Node, number: u32) -> Inspection {
    let mut checks = checks::checks(Some(&node.interface), &node.hardware, node.usage.is_virtual);
    checks.push(checks::meter_check(node.sensors.meter.as_ref()));
    let mut state = radio::state(&node.radio_host());
    if node.can(Ability::FILTER) {
        state.extend(network_state(node));
    }
    let state: BTreeMap<_, _> =
        state.into_iter().map(|(key, text)| (key.to_owned(), text)).collect();
    let driver = node.radio_host().wifi_driver();
    Inspection { number, checks, state, quirks: driver.quirk_names(), driver: driver.name }
}

fn network_state(node: &Node) -> [(&'static str, String); 6] {
    let ask = |program, words: &[&str]| {
        let text = process::run(program, words, "").unwrap_or_else(|error| error.to_string());
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    };
    let (interface, name) = (&node.interface, node.interface.as_str());
    let addresses = interface.addresses().into_iter().filter(|address| address.is_ipv4());
    [
        ("link", format!("up: {}", interface.show().is_ok_and(|link| link.is_up))),
        ("addresses", format!("{:?}", Vec::from_iter(addresses))),
        ("routes", ask("ip", &["-4", "route", "show", "dev", name])),
        ("neighbours", ask("ip", &["-4", "neigh", "show", "dev", name, "nud", "permanent"])),
        ("filter", ask("nft", &["list", "tables", "netdev"])),
        ("sysctls", host::describe_sysctls(interface)),
    ]
}
