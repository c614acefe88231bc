//! What keeps a node from hearing the run's other nodes, all but its neighbours.
//!
//! The MAC filter is one nftables table that drops their frames at ingress. On a network that the
//! node also uses for other things it drops only the experiment's, so it cannot cut off a node
//! from a controller or gateway that is itself in the run.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use anyhow::Result;
use serde_json::Value;

use super::{Interfaces, process};
use crate::wire::{Mac, Network, Plan};

const EXPERIMENT_ADDRESSES: &str = "198.18.0.0/15";

// Declaring the table first makes deleting it succeed whether or not it was there.
const REMOVE: &str = "table netdev hoplab\ndelete table netdev hoplab\n";

/// The weaker kind, by sender's address and in the agent, for runs with an unprivileged node.
#[derive(Clone)]
pub struct NeighbourFilter(BTreeSet<Ipv4Addr>);

impl NeighbourFilter {
    pub fn of(network: &Network) -> Option<Self> {
        let neighbours = network.neighbours.iter().map(|neighbour| neighbour.address);
        network.user_space.then(|| Self(neighbours.collect()))
    }

    pub fn admits(&self, sender: Ipv4Addr) -> bool {
        self.0.contains(&sender)
    }
}

pub struct Filter {
    first_seen: OnceCell<Value>,
}

pub struct Reading {
    /// False if the table is gone, or differs from the first reading in more than its counters.
    pub intact: bool,
    pub dropped_probes: BTreeMap<Mac, u64>,
}

impl Filter {
    pub(super) fn apply(interfaces: &Interfaces, plan: &Plan, shared: bool) -> Result<Self> {
        process::run("nft", &["--file", "-"], &ruleset(interfaces, plan, shared))?;
        Ok(Self { first_seen: OnceCell::new() })
    }

    pub fn read(&self, probe_port: u16) -> Reading {
        let listed = process::run("nft", &["--json", "list", "table", "netdev", "hoplab"], "");
        let Some(mut table) = listed.ok().and_then(|json| serde_json::from_str(&json).ok()) else {
            return Reading { intact: false, dropped_probes: BTreeMap::new() };
        };
        let dropped_probes = dropped_probes(&table, probe_port);
        // What remains includes the handles, which differ if a rule was removed and put back.
        strip_counters(&mut table);
        Reading { intact: *self.first_seen.get_or_init(|| table.clone()) == table, dropped_probes }
    }
}

pub(super) fn remove() -> Result<()> {
    process::run("nft", &["--file", "-"], REMOVE).map(drop)
}

fn set(name: &str, options: &str, macs: &[Mac]) -> String {
    let macs: Vec<_> = macs.iter().map(Mac::to_string).collect();
    let elements = if macs.is_empty() {
        String::new()
    } else {
        format!("elements = {{ {} }};", macs.join(", "))
    };
    format!("set {name} {{ type ether_addr; {options} {elements} }}\n")
}

fn ruleset(interfaces: &Interfaces, plan: &Plan, shared: bool) -> String {
    let network = &plan.network;
    let mut table = String::new();
    let mut counted = BTreeSet::new();
    let mut chains = String::new();
    for (interface, bluetooth) in interfaces.each() {
        // A neighbour on one radio is a stranger on the other.
        let elsewhere = network.neighbours.iter().filter(|n| n.bluetooth != bluetooth);
        let blocked: Vec<_> =
            network.blocked.iter().copied().chain(elsewhere.map(|n| n.mac)).collect();
        let suffix = if bluetooth { "_bluetooth" } else { "" };
        table += &set(&format!("blocked{suffix}"), "", &blocked);
        counted.extend(blocked);

        let mut rules = format!("ether saddr != @blocked{suffix} accept\n");
        for port in &network.probe_ports {
            rules += &format!("udp dport {port} ether saddr @probes_{port} drop\n");
        }
        if let Some(peers) = &plan.peers {
            rules += &format!("udp dport {} accept\n", peers.port);
        }
        if let Some(babel) = &network.babel {
            rules += &format!("udp dport {} drop\n", babel.port);
        }
        if shared && !bluetooth {
            rules += &format!("ip daddr {EXPERIMENT_ADDRESSES} ");
        }
        chains += &format!(
            "chain ingress{suffix} {{\n\
             type filter hook ingress device \"{interface}\" priority -500; policy accept;\n\
             {rules}drop\n}}\n"
        );
    }
    for port in &network.probe_ports {
        table += &set(&format!("probes_{port}"), "counter;", &Vec::from_iter(counted.clone()));
    }
    format!("{REMOVE}table netdev hoplab {{\n{table}{chains}}}\n")
}

fn dropped_probes(table: &Value, port: u16) -> BTreeMap<Mac, u64> {
    let name = format!("probes_{port}");
    let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
    let sets = items(&table["nftables"]).into_iter().filter(|item| item["set"]["name"] == name);
    let count = |element: Value| {
        let mac = element["elem"]["val"].as_str()?.to_owned().try_into().ok()?;
        Some((mac, element["elem"]["counter"]["packets"].as_u64()?))
    };
    sets.flat_map(|item| items(&item["set"]["elem"])).filter_map(count).collect()
}

fn strip_counters(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(strip_counters),
        Value::Object(fields) => {
            fields.remove("counter");
            fields.values_mut().for_each(strip_counters);
        }
        _ => {}
    }
}
