//! Next hops: from the kernel, whether a plan or a routing daemon put them there, or from the plan.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use anyhow::Result;
use nix::sys::socket::{
    AddressFamily, MsgFlags, NetlinkAddr, SockFlag, SockProtocol, SockType, bind, recv, socket,
};

use super::NextHops;
use crate::host::host_routes;
use crate::sys::cancel::CancelToken;
use crate::wire::Network;

const RTMGRP_IPV4_ROUTE: u32 = 0x40;

pub struct KernelRoutes {
    changes: OwnedFd,
    next_hops: HashMap<Ipv4Addr, Ipv4Addr>,
}

impl KernelRoutes {
    pub fn watch() -> Result<Self> {
        let flags = SockFlag::SOCK_CLOEXEC | SockFlag::SOCK_NONBLOCK;
        let changes =
            socket(AddressFamily::Netlink, SockType::Raw, flags, SockProtocol::NetlinkRoute)?;
        bind(changes.as_raw_fd(), &NetlinkAddr::new(0, RTMGRP_IPV4_ROUTE))?;
        let mut routes = Self { changes, next_hops: HashMap::new() };
        routes.refresh()?;
        Ok(routes)
    }
}

impl AsFd for KernelRoutes {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.changes.as_fd()
    }
}

impl NextHops for KernelRoutes {
    fn toward(&self, link_address: Ipv4Addr) -> Option<Ipv4Addr> {
        self.next_hops.get(&link_address).copied()
    }

    fn refresh(&mut self) -> Result<()> {
        // The notices only say that it is time to read the table again.
        while recv(self.changes.as_raw_fd(), &mut [0; 1], MsgFlags::empty()).is_ok() {}
        self.next_hops = host_routes()?;
        Ok(())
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
