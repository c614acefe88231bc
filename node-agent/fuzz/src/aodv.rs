//! Feeds an AODV router with any bytes from any neighbour, at any times.

use std::net::Ipv4Addr;

use hoplab_aodv::{Action, Message, Router, Settings};

/// The sender, the milliseconds since the one before, and the bytes.
pub type Datagram = (u8, u16, Vec<u8>);

pub fn feed(datagrams: &[Datagram]) {
    // With a prefix of 0, the fuzzer need not guess addresses.
    let own = Ipv4Addr::UNSPECIFIED;
    let (mut router, mut now) = (Router::new(Settings { prefix_len: 0, ..Settings::new(own) }), 0);
    for (from, gap, bytes) in datagrams.iter().take(32) {
        let other = Ipv4Addr::from(u32::from(from & 7));
        now += u64::from(*gap);
        match Message::parse(bytes) {
            Some(message) => router.receive(other, from >> 3, &message, now),
            None if from & 8 == 0 => router.lacks_route(own, other, Some(()), now),
            None => router.carried(own, other, now),
        }
        for action in router.take_actions() {
            match action {
                Action::Send { message, .. } => {
                    assert_eq!(Message::parse(&message.encode()), Some(message));
                }
                Action::Route { to, next_hop } => assert!(to != own && next_hop != Some(own)),
                _ => {}
            }
        }
    }
}
