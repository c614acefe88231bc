//! The kernel's routes to single hosts.

use std::collections::HashMap;
use std::net::Ipv4Addr;

use anyhow::Result;

/// The next hop, by destination.
pub fn host_routes() -> Result<HashMap<Ipv4Addr, Ipv4Addr>> {
    Ok(parse(&std::fs::read_to_string("/proc/self/net/route")?))
}

/// A default route does not count: it would lead the experiment's packets out of the testbed.
fn parse(table: &str) -> HashMap<Ipv4Addr, Ipv4Addr> {
    let address = |hex| u32::from_str_radix(hex, 16).ok().map(|n| Ipv4Addr::from(n.to_ne_bytes()));
    let route = |line| {
        let [device, to, via, _, _, _, _, "FFFFFFFF", ..] =
            str::split_whitespace(line).collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let (to, via) = (address(to)?, address(via)?);
        // A daemon marks what it has lost as unreachable, which has no device.
        (device != "*").then_some((to, if via.is_unspecified() { to } else { via }))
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
             * {three} 00000000 0205 0 0 0 FFFFFFFF 0 0 0\n\
             radio0 {two} 00000000 0005 0 0 0 FFFFFFFF 0 0 0\n\
             radio0 {four} {two} 0007 0 0 0 FFFFFFFF 0 0 0\n\
             radio0 {four} {three} 0007 0 0 9 FFFFFFFF 0 0 0\n"
        );
        assert_eq!(parse(&table), [(node(2), node(2)), (node(4), node(2))].into());
    }
}
