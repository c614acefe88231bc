//! What holds for every protocol.

mod common;

use std::net::Ipv6Addr;

use common::*;
use hoplab_protocols::Device;
use hoplab_protocols::fragments::{Reassembler, split};
use hoplab_protocols::testing::{Chain, Datagram, Keys, checksum, ip, udp};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::json;

const ALL: &[&str] = &["pass", "scp", "sprite", "cashnet"];
const SIGNING: &[&str] = &["scp", "sprite", "cashnet"];

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn any_ip_traffic_arrives_whole_and_in_order(
        protocol in select(ALL),
        packets in vec((any::<u8>(), vec(any::<u8>(), 0..1200)), 1..30),
    ) {
        let mut chain = chain(protocol, json!({"sign_every": 3}));
        // TCP on the measurements' ports would be sorted into their steps.
        let packets: Vec<_> = packets.into_iter().filter(|(kind, _)| *kind != 6).collect();
        packets.iter().for_each(|(kind, content)| chain.send(0, &ip(0, 3, 64, *kind, content)));
        chain.run();
        let aged: Vec<_> = packets.iter().map(|(kind, content)| ip(0, 3, 62, *kind, content)).collect();
        prop_assert_eq!(&chain.world.delivered, &aged);
    }

    #[test]
    fn a_damaged_frame_never_gives_an_altered_packet(
        protocol in select(SIGNING), hop in 1..=3u16, at: Index, change in 1..=255u8, cut: bool,
    ) {
        let (mut chain, payload) = (chain(protocol, json!({})), [7; 64]);
        send(&mut chain, 0, 3, 1);
        chain.world.delivered.clear();
        chain.send(0, &udp(0, 3, &payload));
        let mut first = true;
        chain.run_through(|datagram| {
            if datagram.to == hop && datagram.bytes.len() > 150 && std::mem::take(&mut first) {
                let at = at.index(datagram.bytes.len());
                if cut { datagram.bytes.truncate(at) } else { datagram.bytes[at] ^= change }
            }
            true
        });
        prop_assert!(!first);
        prop_assert!(!cut || chain.world.delivered.is_empty());
        prop_assert!(chain.world.delivered.iter().all(|packet| packet[28..] == payload));
        if cut {
            prop_assert_eq!(chain.each(|c| c.rejected.values().sum()).iter().sum::<u64>(), 1);
        }
    }

    #[test]
    fn noise_is_counted_and_dropped(protocol in select(ALL), noise in vec(vec(any::<u8>(), 0..200), 20)) {
        let mut chain = chain(protocol, json!({}));
        let whole = noise.into_iter().filter(|bytes| bytes.first() != Some(&0xff));
        let count = whole.map(|bytes| chain.hear(&Datagram { from: 0, to: 1, bytes })).count();
        chain.run();
        prop_assert_eq!(chain.each(|c| c.rejected.values().sum()), [0, count as u64, 0, 0]);
    }

    #[test]
    fn pieces_join_in_any_order(frame in vec(any::<u8>(), 600..9000), room in 580..1472usize, turn: Index) {
        let mut datagrams = Vec::new();
        split(&frame, 9, room, &mut datagrams);
        let mut pieces: Vec<_> = datagrams.chunks(room).collect();
        let by = turn.index(pieces.len());
        pieces.rotate_left(by);
        let (mut reassembler, last) = (Reassembler::default(), pieces.pop().unwrap());
        for piece in pieces.repeat(2) {
            prop_assert_eq!(reassembler.add(0, piece, 0), Ok(None));
        }
        prop_assert_eq!(reassembler.add(0, last, 0), Ok(Some(&frame[..])));
    }

    #[test]
    fn every_cheat_on_a_signed_packet_is_caught_at_the_next_node(
        protocol in select(SIGNING),
        (cheat, reason) in select(&[
            ("tamper", "bad_signature"), ("forge", "bad_signature"),
            ("replay", "replayed"), ("strip", "missing_signature"),
        ][..]),
        seed: u64,
    ) {
        let mut chain = cheated(protocol, json!({}), json!({cheat: 0.5, "seed": seed}));
        send(&mut chain, 0, 3, 24);
        let injected = chain.each(|c| c.cheats.get(cheat).map_or(0, |counts| counts.injected))[1];
        prop_assert!(injected > 0);
        prop_assert_eq!(chain.rejected(reason), [0, 0, injected, 0]);
        let lost = if matches!(cheat, "tamper" | "strip") { injected } else { 0 };
        prop_assert_eq!(chain.world.delivered.len() as u64, 24 - lost);
        prop_assert!(chain.world.delivered.iter().all(|p| p[28..].iter().all(|&b| b == p[28])));
    }
}

#[test]
fn with_every_second_packet_signed_the_other_altered_ones_get_through_unnoticed() {
    let mut chain = cheated("scp", json!({"sign_every": 2}), json!({"tamper": 1}));
    send(&mut chain, 0, 3, 10);
    assert_eq!(chain.rejected("bad_signature"), [0, 0, 5, 0]);
    assert_eq!(chain.each(|c| c.cheats.get("tamper").map_or(0, |c| c.delivered)), [0, 0, 0, 5]);
    let (altered, original) = (&chain.world.delivered[0][28..], [1; 64]);
    assert!(altered != original && checksum(altered) == checksum(&original));
}

#[test]
fn a_bad_signature_can_stop_the_flow_in_its_direction() {
    for protocol in SIGNING {
        let mut chain =
            cheated(protocol, json!({"on_bad_signature": "stop"}), json!({"tamper": 1}));
        send(&mut chain, 0, 3, 4);
        send(&mut chain, 3, 2, 1);
        assert_eq!(chain.rejected("flow_stopped"), [0, 0, 3, 0], "{protocol}");
        assert_eq!(chain.world.delivered.len(), 1);
    }
}

#[test]
fn too_many_unsigned_packets_in_a_row_are_dropped() {
    let mut chain = chain("scp", json!({"sign_every": 3, "tolerance": 1}));
    for number in 0..10 {
        chain.send(0, &udp(0, 3, &[0; 64]));
        chain.run_through(|_| number != 3 && number != 6);
    }
    assert_eq!(chain.rejected("too_many_unsigned"), [0, 2, 0, 0]);
    assert_eq!(chain.passed(), [10, 6, 6, 6]);
}

#[test]
fn bare_tcp_acknowledgments_can_go_unsigned() {
    let mut ack = [0; 20];
    (ack[12], ack[13]) = (0x50, 0x10);
    for (option, signed) in [(true, 2), (false, 1)] {
        let mut chain = chain("sprite", json!({"sign_tcp_acks": option}));
        chain.send(0, &ip(0, 3, 64, 6, &ack));
        chain.send(0, &ip(0, 3, 64, 6, &[&ack[..], b"data"].concat()));
        chain.run();
        assert_eq!((chain.each(|c| c.signed)[0], chain.world.delivered.len()), (signed, 2));
    }
}

#[test]
fn post_quantum_frames_are_split_and_joined() {
    let keys = Keys::new("ml-dsa-65");
    for protocol in SIGNING {
        let mut chain = Chain::new(&keys, &settings(protocol, json!({})), |_| {});
        let payload = vec![5; usize::from(chain.nodes[0].mtu()) - 28];
        chain.send(0, &udp(0, 3, &payload));
        chain.run();
        assert_eq!(chain.world.delivered[0][28..], payload, "{protocol}");
    }
}

#[test]
fn the_queue_is_bounded_and_its_drops_are_counted() {
    let mut chain = Chain::new(&KEYS, &settings("scp", json!({})), |setup| setup.queue = 10);
    (0..25).for_each(|_| chain.send(0, &udp(0, 1, &[0; 64])));
    chain.run();
    assert_eq!(chain.each(|c| c.dropped.get("queue_full").copied().unwrap_or(0)), [15, 0, 0, 0]);
    assert_eq!(chain.passed(), [10, 10, 0, 0]);
}

#[test]
fn a_lost_confirmation_is_sent_again() {
    let mut chain = chain("scp", json!({}));
    send(&mut chain, 0, 3, 3);
    chain.enter(2);
    chain.run_through(|_| false);
    assert!(!chain.nodes[3].settled() && chain.nodes[2].report().claims.is_empty());
    chain.clock.0 += hoplab_protocols::testing::SECOND;
    chain.run();
    assert!(chain.nodes[3].settled());
    assert_eq!(chain.nodes[2].report().claims.len(), 1);
}

#[test]
fn no_confirmation_goes_to_a_relay_that_is_not_in_the_trial() {
    let mut chain = chain("scp", json!({"confirm_every": 1}));
    chain.send(0, &udp(0, 3, &[0; 64]));
    chain.run_through(|datagram| {
        if datagram.to == 3 {
            // The source's signature does not cover the relays' numbers.
            *datagram.bytes.last_mut().unwrap() = 4;
        }
        true
    });
    assert_eq!(chain.rejected("malformed"), [0, 0, 0, 1]);
    chain.enter(2);
    assert!(chain.nodes[3].settled());
}

#[test]
fn a_device_pays_only_for_confirmations_within_the_measurement_whoever_leaves_that_first() {
    let device = Device { per_frame: 0, per_byte: 0, per_packet: 0, sign: 1000, verify: 1 };
    for (every, within) in [(0, 0), (2, 1)] {
        for order in [[3, 2], [2, 3]] {
            let settings = settings("scp", json!({"confirm_every": every}));
            let mut chain = Chain::new(&KEYS, &settings, |setup| setup.device = Some(device));
            send(&mut chain, 0, 3, 3);
            for node in order {
                chain.nodes[node].enter(2, 0, chain.clock.0);
                chain.run();
            }
            assert_eq!(chain.each(|counters| counters.signatures_checked)[2], 4 + within);
            assert_eq!(chain.each(|counters| counters.device_busy)[2], 3 + within, "{order:?}");
        }
    }
}

#[test]
fn a_damaged_confirmation_does_not_end_what_a_device_pays() {
    let device = Device { per_frame: 0, per_byte: 0, per_packet: 0, sign: 1000, verify: 1 };
    let settings = settings("scp", json!({"confirm_every": 2}));
    let mut chain = Chain::new(&KEYS, &settings, |setup| setup.device = Some(device));
    send(&mut chain, 0, 3, 1);
    chain.send(0, &udp(0, 3, &[1; 64]));
    chain.run_through(|datagram| {
        if datagram.from == 3 {
            // An odd count would be that of the confirmation after the measurement.
            let count = datagram.bytes.windows(8).position(|w| w == 2u64.to_be_bytes()).unwrap();
            datagram.bytes[count + 7] = 3;
        }
        true
    });
    send(&mut chain, 0, 3, 1);
    assert_eq!(chain.each(|counters| counters.rejected_messages.values().sum()), [0, 0, 1, 0]);
    assert_eq!(chain.each(|counters| counters.device_busy)[2], 3 + 1);
}

#[test]
fn ipv6_packets_and_their_fragments_arrive_with_a_lower_hop_limit() {
    let address = |node: u16| Ipv6Addr::new(0x2001, 2, 0, 0, 0, 0, 0xc613, node + 1);
    let packet = |hop_limit: u8, next: u8, content: &[u8]| {
        let head = [0x60, 0, 0, 0, 0, content.len() as u8, next, hop_limit];
        [&head, &address(0).octets()[..], &address(3).octets(), content].concat()
    };
    let later_fragment = [17, 0, 0, 8, 0, 0, 0, 9, 1, 2, 3];
    for protocol in ALL {
        let mut chain = Chain::new(&KEYS, &settings(protocol, json!({})), |setup| {
            setup.addresses = (0..4).map(|node| address(node).into()).collect();
        });
        let contents: [(u8, &[u8]); 2] = [(17, &[5; 40]), (44, &later_fragment)];
        contents.iter().for_each(|(next, content)| chain.send(0, &packet(64, *next, content)));
        chain.send(0, &packet(64, 44, &later_fragment[..7]));
        chain.run();
        assert_eq!(chain.world.delivered, contents.map(|(next, bytes)| packet(62, next, bytes)));
    }
}

#[test]
fn a_nodes_own_packets_wait_for_a_route_that_is_sought_but_not_for_ever() {
    for protocol in ALL {
        let settings = settings(protocol, json!({}));
        let mut chain = Chain::new(&KEYS, &settings, |setup| setup.route_patience = 3_000_000_000);
        send(&mut chain, 0, 3, 1);
        chain.world.has_no_routes = true;
        chain.send(0, &udp(0, 3, &[7; 64]));
        chain.run();
        chain.clock.0 += 4_000_000_000;
        send(&mut chain, 0, 3, 3);
        assert_eq!(chain.world.delivered.len(), 1);
        chain.restore_routes();
        chain.run();
        let payloads = Vec::from_iter(chain.world.delivered.iter().map(|packet| packet[28]));
        assert_eq!(payloads, [0, 0, 1, 2], "{protocol}");
    }
}
