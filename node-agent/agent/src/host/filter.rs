//! What keeps a node from hearing the run's other nodes, all but its neighbours.
//!
//! The MAC filter is one nftables table that drops their frames at ingress. On a network that the
//! node also uses for other things it drops only the experiment's, so it cannot cut off a node
//! from a controller or gateway that is itself in the run.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};

use super::nft_changes::FILTER;
use super::nft_table::Table;
use super::routing_frames::{nft_match, of_the_experiment};
use super::{Interfaces, loss, nft_changes, process};
use crate::wire::{Mac, Network, Plan};

/// The set of the senders that the node's own interface does not hear.
pub const BLOCKED: &str = "blocked";
pub(super) const EXPERIMENT_ADDRESSES: &str = "198.18.0.0/15";

const MUTING: &str = "hoplab_muting";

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
    interfaces: Interfaces,
    /// The node has other uses for its network.
    shared: bool,
    first_seen: Mutex<Option<Table>>,
}

pub struct Reading {
    /// False if the table is gone, or differs from the first reading in more than its counters.
    pub intact: bool,
    pub dropped_probes: BTreeMap<Mac, u64>,
}

impl Filter {
    /// With `mutes_routing`, the daemon hears no neighbour until `admit_routing`.
    pub(super) fn apply(
        interfaces: &Interfaces,
        plan: &Plan,
        shared: bool,
        mutes_routing: bool,
    ) -> Result<Self> {
        let filter = Self { interfaces: interfaces.clone(), shared, first_seen: Mutex::default() };
        filter.install(plan, &plan.network, mutes_routing)?;
        Ok(filter)
    }

    /// It takes no process, so hundreds of virtual nodes can do it at the same moment.
    pub fn admit_routing(&self) -> Result<()> {
        nft_changes::delete_tables(&[MUTING])
    }

    /// In one step, with fresh counts.
    pub fn replace(&self, plan: &Plan, network: &Network) -> Result<()> {
        self.install(plan, network, false)
    }

    fn install(&self, plan: &Plan, network: &Network, mutes_routing: bool) -> Result<()> {
        // Only those that are there, since `nft` waits ten milliseconds after any removal.
        let present = Table::names().context("cannot read the filter")?;
        let own = present.iter().filter(|name| [FILTER, MUTING].contains(&name.as_str()));
        let mut rules: String = own.map(|name| format!("delete table netdev {name}\n")).collect();
        rules += &ruleset(&self.interfaces, plan, network, self.shared);
        if let Some(frames) = network.daemon.as_ref().and_then(nft_match).filter(|_| mutes_routing)
        {
            rules += &side_table(MUTING, &self.interfaces, &format!("{frames} drop"));
        }
        *self.first_seen.lock().unwrap_or_else(PoisonError::into_inner) = None;
        process::run("nft", &["--file", "-"], &rules).map(drop)
    }

    /// An error says nothing about the filter: the kernel could not be asked.
    pub fn read(&self, probe_port: u16) -> Result<Reading> {
        let Some(table) = Table::read(FILTER).context("cannot read the filter")? else {
            return Ok(Reading { intact: false, dropped_probes: BTreeMap::new() });
        };
        let counts = table.sets.get(&format!("probes_{probe_port}")).into_iter().flatten();
        let by_sender = counts.filter_map(|(key, &count)| Some((Mac(*key.first_chunk()?), count)));
        let dropped_probes = by_sender.collect();
        let mut first_seen = self.first_seen.lock().unwrap_or_else(PoisonError::into_inner);
        let intact = first_seen.as_ref().is_none_or(|first| first.is_like(&table));
        first_seen.get_or_insert(table);
        Ok(Reading { intact, dropped_probes })
    }
}

pub(super) fn remove() -> Result<()> {
    nft_changes::delete_tables(&[FILTER, MUTING])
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

fn ruleset(interfaces: &Interfaces, plan: &Plan, network: &Network, shared: bool) -> String {
    let mut table = String::new();
    let mut counted = BTreeSet::new();
    let mut chains = String::new();
    for (name, _) in plan.schedule.iter().flat_map(loss::sets) {
        table += &set(&name, "", &[]);
    }
    if shared && network.daemon.is_some() {
        table += &set("in_the_run", "", &Vec::from_iter(network.others()));
    }
    let losses = loss::rules(plan, network, shared);
    if !losses.is_empty() {
        chains += &format!("chain losses {{\n{losses}}}\n");
    }
    for (interface, radio) in interfaces.each() {
        // A neighbour on one radio is a stranger on the other.
        let elsewhere = network.neighbours.iter().filter(|n| n.radio() != radio);
        let blocked: Vec<_> =
            network.blocked.iter().copied().chain(elsewhere.map(|n| n.mac)).collect();
        let suffix = radio.map(|name| format!("_{name}")).unwrap_or_default();
        table += &set(&format!("{BLOCKED}{suffix}"), "", &blocked);
        counted.extend(blocked);

        let mut rules = String::from(if losses.is_empty() { "" } else { "jump losses\n" });
        // Another router in the house must not become a way between two nodes.
        if let Some(frames) = network.daemon.as_ref().and_then(nft_match).filter(|_| shared) {
            rules += &format!("{frames} ether saddr != @in_the_run drop\n");
        }
        if network.unlisted > 0 {
            table += &set("audible", "", &Vec::from_iter(network.audible().map(|n| n.mac)));
            rules += "ether saddr @audible accept\n";
        } else {
            rules += &format!("ether saddr != @{BLOCKED}{suffix} accept\n");
        }
        for port in &network.probe_ports {
            rules += &format!("udp dport {port} ether saddr @probes_{port} drop\n");
        }
        if let Some(schedule) = &plan.schedule {
            rules += &format!("udp dport {} drop\n", schedule.sampling.port);
        }
        if let Some(peers) = &plan.peers {
            rules += &format!("udp dport {} accept\n", peers.port);
        }
        match shared && radio.is_none() {
            true => rules.extend(of_the_experiment(network).iter().map(|m| format!("{m} drop\n"))),
            false => rules += "drop\n",
        }
        chains += &format!(
            "chain ingress{suffix} {{\n\
             type filter hook ingress device \"{interface}\" priority -500; policy accept;\n\
             {rules}}}\n"
        );
    }
    for port in &network.probe_ports {
        table += &set(&format!("probes_{port}"), "counter;", &Vec::from_iter(counted.clone()));
    }
    format!("table netdev {FILTER} {{\n{table}{chains}}}\n")
}

/// One rule for each interface's arrivals, beside the filter.
pub fn side_table(name: &str, interfaces: &Interfaces, rule: &str) -> String {
    let chain = |(number, interface)| {
        format!(
            "chain ingress{number} {{\n\
             type filter hook ingress device \"{interface}\" priority -400;\n{rule}\n}}\n"
        )
    };
    let chains: String = interfaces.names().enumerate().map(chain).collect();
    format!("table netdev {name} {{\n{chains}}}\n")
}
