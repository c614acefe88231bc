//! Next hops: from the kernel, whether a plan or a routing daemon put them there, or from the plan.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::os::fd::{AsFd, BorrowedFd};

use anyhow::Result;

use super::NextHops;
use crate::host::KernelRoutes;
use crate::sys::cancel::CancelToken;
use crate::wire::Network;

impl NextHops for KernelRoutes {
    fn toward(&self, link_address: Ipv4Addr) -> Option<Ipv4Addr> {
        self.next_hop(link_address)
    }

    fn refresh(&mut self) -> Result<()> {
        KernelRoutes::refresh(self).map(drop)
    }
}

/// For a node that may neither set nor read routes.
pub struct PlannedRoutes {
    never: CancelToken,
    next_hops: HashMap<Ipv4Addr, Ipv4Addr>,
}

impl PlannedRoutes {
    pub fn of(network: &Network) -> Result<Self> {
        let direct = network.neighbours.iter().map(|n| (n.address, n.address));
        let next_hops = direct.chain(network.routes.iter().map(|r| (r.to, r.via))).collect();
        Ok(Self { never: CancelToken::new()?, next_hops })
    }
}

impl AsFd for PlannedRoutes {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.never.as_fd()
    }
}

impl NextHops for PlannedRoutes {
    fn toward(&self, link_address: Ipv4Addr) -> Option<Ipv4Addr> {
        self.next_hops.get(&link_address).copied()
    }

    fn refresh(&mut self) -> Result<()> {
        Ok(())
    }
}
