//! What a trial changes in the node's network, as the journal keeps it.

use std::net::Ipv4Addr;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{
    Family, InterfaceName, Undo, backbone, filter, ipv6, network, policy, process, routing,
};

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "undo", rename_all = "snake_case")]
pub enum NetworkChange {
    Sysctl {
        path: PathBuf,
        value: String,
    },
    Filter,
    Wire,
    Addressing {
        interface: InterfaceName,
        address: Ipv4Addr,
    },
    Ipv6 {
        interface: InterfaceName,
        address: Ipv4Addr,
    },
    Policy {
        ipv6: bool,
        before: Vec<policy::Rule>,
    },
    #[serde(rename = "babel")]
    Routing {
        interface: InterfaceName,
        address: Ipv4Addr,
    },
}

impl Undo for NetworkChange {
    fn undo(&self) -> Result<()> {
        match self {
            Self::Sysctl { path, .. } if !path.exists() => Ok(()),
            Self::Sysctl { path, value } => network::write_sysctl(path, value),
            Self::Wire => backbone::unplug(),
            Self::Filter => filter::remove(),
            Self::Addressing { interface, address } => {
                network::remove(interface, Family::V4, *address)
            }
            Self::Ipv6 { interface, address } => ipv6::remove(interface, *address),
            Self::Policy { ipv6: false, before } => policy::remove(Family::V4, before),
            Self::Policy { ipv6: true, before } => policy::remove(Family::V6, before),
            Self::Routing { interface, address } => routing::remove(interface, *address),
        }
    }
}

/// Removes a trial's filter, addresses and routes without its journal.
pub(super) fn sweep() -> Result<()> {
    filter::remove()?;
    backbone::unplug()?;
    let listed = process::run(
        "ip",
        &["-4", "-o", "address", "show", "to", filter::EXPERIMENT_ADDRESSES],
        "",
    )?;
    for line in listed.lines() {
        // A wider prefix is somebody else's.
        if let [_, interface, _, address, ..] = line.split_whitespace().collect::<Vec<_>>()[..] {
            if let Some(address) = address.strip_suffix("/32") {
                let (interface, address) = (interface.parse()?, address.parse()?);
                routing::remove(&interface, address)?;
                network::remove(&interface, Family::V4, address)?;
                if interface.addresses().contains(&Family::V6.address(address)) {
                    ipv6::remove(&interface, address)?;
                }
            }
        }
    }
    Ok(())
}
