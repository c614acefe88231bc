#![allow(dead_code)]

use std::sync::LazyLock;

use hoplab_protocols::testing::{Chain, Keys, udp};
use hoplab_protocols::{Claim, Settings};
use proptest::prelude::ProptestConfig;
use serde_json::{Value, json};

pub static KEYS: LazyLock<Keys> = LazyLock::new(|| Keys::new("ed25519"));

pub fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(2004);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

fn with(mut defaults: Value, changes: Value) -> Value {
    defaults.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    defaults
}

/// Each protocol takes the keys that it knows.
pub fn settings(protocol: &str, changes: Value) -> Settings {
    let defaults = json!({
        "type": protocol, "on_bad_signature": "drop",
        "sign_every": 1, "tolerance": 8, "verify_at": "all", "sign_tcp_acks": true,
        "confirm_every": 0, "ack_every": 1, "sign_acks": true, "gateway": null, "free_local": false,
        "price": 1, "price_per_hop": false, "reward": 1, "credit": 1000, "refill": 0,
        "exchange": true, "certificate_seconds": 300,
    });
    serde_json::from_value(with(defaults, changes)).unwrap()
}

pub fn chain(protocol: &str, changes: Value) -> Chain<'static> {
    Chain::new(&KEYS, &settings(protocol, changes), |_| {})
}

/// Node 1 cheats.
pub fn cheated(protocol: &str, changes: Value, cheats: Value) -> Chain<'static> {
    let none = json!({"tamper": 0, "drop": 0, "replay": 0, "forge": 0, "strip": 0, "seed": 1});
    Chain::new(&KEYS, &settings(protocol, changes), |setup| {
        let cheats = with(none.clone(), cheats.clone());
        setup.misbehaviour = (setup.me == 1).then(|| serde_json::from_value(cheats).unwrap());
    })
}

/// Sends packets whose payloads count up, one at a time.
pub fn send(chain: &mut Chain, from: u16, to: u16, count: u8) {
    for number in 0..count {
        chain.send(from, &udp(from, to, &[number; 64]));
        chain.run();
    }
}

/// One field of each node's CASHnet accounts.
pub fn wallets(chain: &mut Chain, field: &str) -> Vec<u64> {
    let read = |claim: &Claim| serde_json::to_value(claim).unwrap()[field].as_u64().unwrap();
    chain.nodes.iter_mut().map(|node| read(&node.report().claims[0])).collect()
}
