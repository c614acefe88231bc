//! What a trial changes in the node's network, as the journal keeps it.

use std::net::Ipv4Addr;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{InterfaceName, Undo, filter, network, routing};

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "undo", rename_all = "snake_case")]
pub enum NetworkChange {
    Sysctl {
        path: PathBuf,
        value: String,
    },
    Filter,
    Addressing {
        interface: InterfaceName,
        address: Ipv4Addr,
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
            Self::Filter => filter::remove(),
            Self::Addressing { interface, address } => network::remove(interface, *address),
            Self::Routing { interface, address } => routing::remove(interface, *address),
        }
    }
}
