//! Feeds a chain of forwarders with real traffic, damaged as the fuzzer likes, and with its noise.
#![no_main]

mod aodv;

use std::sync::LazyLock;

use hoplab_protocols::testing::{Chain, Datagram, Keys, SECOND, udp};
use libfuzzer_sys::fuzz_target;

static KEYS: LazyLock<Keys> = LazyLock::new(|| Keys::new("ed25519"));
const PAYLOAD: u8 = 0x5a;

/// Which datagram, where in it, and what to XOR there. 0 cuts it short.
type Damage = (u8, u8, u8);
/// From where to where, and what.
type Noise = (u8, Vec<u8>);

fuzz_target!(|input: (u8, Vec<Damage>, Vec<Noise>, Vec<aodv::Datagram>)| {
    let (options, damage, noise, routing) = input;
    aodv::feed(&routing);
    let bit = |number: u8| options >> number & 1 == 1;
    let protocol = ["pass", "scp", "sprite", "cashnet"][usize::from(options & 3)];
    let settings = serde_json::json!({
        "type": protocol, "sign_every": 1 + u8::from(bit(2)), "tolerance": 1, "verify_at": "all",
        "sign_tcp_acks": bit(3), "on_bad_signature": if bit(4) { "stop" } else { "drop" },
        "confirm_every": 1, "ack_every": 1, "sign_acks": bit(3), "gateway": null,
        "free_local": false, "price": 1, "price_per_hop": true, "reward": 1, "credit": 3,
        "refill": 2, "exchange": true, "certificate_seconds": 300,
    });
    let mut chain = Chain::new(&KEYS, &serde_json::from_value(settings).unwrap(), |_| {});
    chain.send(0, &udp(0, 3, &[PAYLOAD; 32]));
    chain.send(3, &udp(3, 0, &vec![PAYLOAD; if bit(5) { 1400 } else { 32 }]));
    let mut count = 0;
    chain.run_through(|datagram| {
        count += 1;
        for &(_, at, change) in damage.iter().filter(|(which, ..)| usize::from(*which) == count) {
            match datagram.bytes.get_mut(usize::from(at)) {
                Some(byte) if change > 0 => *byte ^= change,
                _ => datagram.bytes.truncate(at.into()),
            }
        }
        true
    });
    if protocol != "pass" && !bit(2) {
        let intact = |packet: &Vec<u8>| packet[28..].iter().all(|&byte| byte == PAYLOAD);
        assert!(chain.world.delivered.iter().all(intact));
    }
    for (route, bytes) in noise.into_iter().take(8) {
        let (from, to) = (u16::from(route & 3), u16::from(route >> 2 & 3));
        if route & 16 == 0 {
            chain.hear(&Datagram { from, to, bytes })
        } else {
            chain.send(to, &bytes)
        }
    }
    chain.run();
    chain.clock.0 += 6 * SECOND;
    chain.enter(2);
    chain.run();
    chain.passed();
});
