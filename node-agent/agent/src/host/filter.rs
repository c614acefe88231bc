//! The MAC filter: one nftables table that drops, at ingress, the frames of every node in the run
//! that is not a neighbour. Other senders pass, so it cannot cut off an access point or a gateway.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::Value;

use super::{InterfaceName, process};
use crate::wire::{Mac, Network};

// Declaring the table first makes deleting it succeed whether or not it was there.
const REMOVE: &str = "table netdev hoplab\ndelete table netdev hoplab\n";

pub struct Filter {
    first_seen: OnceCell<Value>,
}

pub struct Reading {
    /// False if the table is gone, or differs from the first reading in more than its counters.
    pub intact: bool,
    pub dropped_probes: BTreeMap<Mac, u64>,
}

impl Filter {
    pub(super) fn apply(interface: &InterfaceName, network: &Network) -> Result<Self> {
        process::run("nft", &["--file", "-"], &ruleset(interface, network))?;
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

fn ruleset(interface: &InterfaceName, network: &Network) -> String {
    let macs: Vec<_> = network.blocked.iter().map(Mac::to_string).collect();
    let elements = if macs.is_empty() {
        String::new()
    } else {
        format!("elements = {{ {} }};", macs.join(", "))
    };
    let mut sets = format!("set blocked {{ type ether_addr; {elements} }}\n");
    let mut rules = "ether saddr != @blocked accept\n".to_owned();
    for port in &network.probe_ports {
        sets += &format!("set probes_{port} {{ type ether_addr; counter; {elements} }}\n");
        rules += &format!("udp dport {port} ether saddr @probes_{port} drop\n");
    }
    format!(
        "{REMOVE}table netdev hoplab {{\n{sets}chain ingress {{\n\
         type filter hook ingress device \"{interface}\" priority -500; policy accept;\n\
         {rules}drop\n}}\n}}\n"
    )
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
