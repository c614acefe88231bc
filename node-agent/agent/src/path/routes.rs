//! Next hops from the kernel's host routes, whether a plan or a routing daemon put them there.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use anyhow::Result;
use nix::sys::socket::{
    AddressFamily, MsgFlags, NetlinkAddr, SockFlag, SockProtocol, SockType, bind, recv, socket,
};

use super::NextHops;

pub struct KernelRoutes {
    changes: OwnedFd,
    next_hops: HashMap<Ipv4Addr, Ipv4Addr>,
}

impl KernelRoutes {
    pub fn watch() -> Result<Self> {
        let flags = SockFlag::SOCK_CLOEXEC | SockFlag::SOCK_NONBLOCK;
        let changes =
            socket(AddressFamily::Netlink, SockType::Raw, flags, SockProtocol::NetlinkRoute)?;
        bind(changes.as_raw_fd(), &NetlinkAddr::new(0, nix::libc::RTMGRP_IPV4_ROUTE as u32))?;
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
        self.next_hops = host_routes(&std::fs::read_to_string("/proc/self/net/route")?);
        Ok(())
    }
}

/// A default route does not count: it would lead the experiment's packets out of the testbed.
fn host_routes(table: &str) -> HashMap<Ipv4Addr, Ipv4Addr> {
    let address = |hex| u32::from_str_radix(hex, 16).ok().map(|n| Ipv4Addr::from(n.to_ne_bytes()));
    let route = |line| {
        let [_, to, via, _, _, _, _, "FFFFFFFF", ..] =
            str::split_whitespace(line).collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let (to, via) = (address(to)?, address(via)?);
        Some((to, if via.is_unspecified() { to } else { via }))
    };
    // The kernel lists the lowest metric first, and the last entry wins here.
    table.lines().rev().filter_map(route).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_host_routes_count_and_the_lowest_metric_wins() {
        let node = |last| Ipv4Addr::new(198, 18, 0, last);
        let hex = |last| format!("{:08X}", u32::from_ne_bytes(node(last).octets()));
        let (two, three, four) = (hex(2), hex(3), hex(4));
        let table = format!(
            "Iface Destination Gateway Flags RefCnt Use Metric Mask MTU Window IRTT\n\
             eth0 00000000 {three} 0003 0 0 0 00000000 0 0 0\n\
             radio0 {two} 00000000 0005 0 0 0 FFFFFFFF 0 0 0\n\
             radio0 {four} {two} 0007 0 0 0 FFFFFFFF 0 0 0\n\
             radio0 {four} {three} 0007 0 0 9 FFFFFFFF 0 0 0\n"
        );
        assert_eq!(host_routes(&table), [(node(2), node(2)), (node(4), node(2))].into());
    }
}
