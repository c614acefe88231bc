mod common;

use common::*;
use hoplab_protocols::testing::{Chain, Keys, SECOND, udp};
use hoplab_protocols::{Device, Setup};
use proptest::prelude::*;
use serde_json::json;

fn sent(chain: &mut Chain, kind: &str) -> Vec<u64> {
    chain.each(|counters| counters.timing.get(kind).map_or(0, |timing| timing.packets))
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn relays_earn_for_what_is_acknowledged(count in 1..40u8, every in 1..8u64, sign_acks: bool) {
        let mut chain = chain("cashnet", json!({"ack_every": every, "sign_acks": sign_acks}));
        send(&mut chain, 0, 3, count);
        let (count, acks) = (u64::from(count), u64::from(count) / every);
        prop_assert_eq!(wallets(&mut chain, "paid"), [count, 0, 0, count]);
        prop_assert_eq!(wallets(&mut chain, "earned"), [0, acks * every, acks * every, 0]);
        prop_assert_eq!(chain.each(|c| c.acks_sent), [0, 0, acks, acks]);
        let for_acks = acks * u64::from(sign_acks);
        prop_assert_eq!(chain.each(|c| c.signatures_made), [count, count, count + for_acks, for_acks]);
    }

    #[test]
    fn with_loss_and_repeats_nobody_earns_for_more_than_they_forwarded(seed: u64) {
        let (mut chain, mut dice) = (chain("cashnet", json!({})), fastrand::Rng::with_seed(seed));
        send(&mut chain, 0, 3, 1);
        for _ in 0..30 {
            let mut heard = Vec::new();
            chain.send(0, &udp(0, 3, &[0; 64]));
            chain.run_through(|datagram| {
                heard.push(datagram.clone());
                dice.f64() > 0.2
            });
            heard.iter().for_each(|datagram| chain.hear(datagram));
            chain.run();
        }
        let (earned, passed) = (wallets(&mut chain, "earned"), chain.passed());
        prop_assert!(earned[1] <= passed[2] && earned[2] <= passed[3] && passed[3] <= 31);
        prop_assert_eq!(wallets(&mut chain, "paid")[3], passed[3]);
    }
}

#[test]
fn packets_queue_until_a_lost_advertisement_has_been_repeated() {
    let mut chain = chain("cashnet", json!({}));
    (0..5).for_each(|number| chain.send(0, &udp(0, 3, &[number; 64])));
    chain.run_through(|_| false);
    assert_eq!(chain.passed(), [0; 4]);
    chain.clock.0 += SECOND;
    chain.run();
    let order: Vec<_> = chain.world.delivered.iter().map(|packet| packet[28]).collect();
    assert_eq!((order, sent(&mut chain, "outgoing_cadv")[0]), (vec![0, 1, 2, 3, 4], 2));
}

/// Node 0 gets a packet from node 3 when the step in which that started has just ended.
fn after_a_late_packet(step: u16, late_ns: u64) -> Chain<'static> {
    let patient = |setup: &mut Setup| setup.route_patience = 3 * SECOND;
    let mut chain = Chain::new(&KEYS, &settings("cashnet", json!({})), patient);
    chain.enter(step);
    send(&mut chain, 3, 0, 1);
    chain.send(3, &udp(3, 0, &[0; 64]));
    let mut late = Vec::new();
    chain.run_through(|datagram| {
        late.extend((datagram.to == 0).then(|| datagram.clone()));
        datagram.to != 0
    });
    chain.clock.0 += late_ns;
    chain.enter(step + 1);
    chain.run();
    chain.world.delivered.clear();
    chain.hear(&late[0]);
    chain
}

#[test]
fn a_late_packet_of_the_proof_does_not_spare_the_exchange_of_certificates() {
    let mut chain = after_a_late_packet(0, 0);
    chain.run();
    let before = sent(&mut chain, "outgoing_cadv")[0];
    send(&mut chain, 0, 3, 1);
    assert_eq!((before, sent(&mut chain, "outgoing_cadv")[0]), (0, 1));
}

#[test]
fn a_late_packet_does_not_keep_the_next_step_from_asking_for_a_certificate() {
    // After the proof, certificates are forgotten. After a measurement, they may have expired.
    for (step, late_ns) in [(0, 0), (1, 300 * SECOND)] {
        let mut chain = after_a_late_packet(step, late_ns);
        chain.world.has_no_routes = true;
        chain.run();
        chain.send(0, &udp(0, 3, &[7; 64]));
        chain.run();
        chain.restore_routes();
        chain.run();
        assert!(chain.world.delivered.iter().any(|packet| packet[28] == 7), "after step {step}");
    }
}

#[test]
fn a_flow_outlives_its_certificates_only_if_the_station_renews_them() {
    let mut keys = Keys::new("ed25519");
    keys.lifetime = 4;
    for (open, delivered) in [(true, 20), (false, 4)] {
        let settings = settings("cashnet", json!({"certificate_seconds": 4}));
        let mut chain = Chain::new(&keys, &settings, |_| {});
        chain.station_is_open = open;
        for _ in 0..20 {
            send(&mut chain, 0, 3, 1);
            chain.clock.0 += SECOND;
            chain.run();
        }
        assert_eq!(chain.world.delivered.len(), delivered);
        assert_eq!(chain.rejected("expired_certificate")[0] > 0, !open);
    }
}

#[test]
fn without_credit_a_node_refuses_until_it_has_earned_or_bought_some() {
    let mut chain = chain("cashnet", json!({"credit": 3}));
    send(&mut chain, 1, 2, 5);
    assert_eq!(chain.rejected("no_credit"), [0, 2, 0, 0]);
    send(&mut chain, 0, 3, 2);
    send(&mut chain, 1, 2, 3);
    assert_eq!(wallets(&mut chain, "exchanged"), [0, 2, 2, 0]);
    assert_eq!(chain.rejected("no_credit"), [0, 3, 0, 0]);

    let mut chain = common::chain("cashnet", json!({"credit": 0, "refill": 4}));
    send(&mut chain, 0, 3, 9);
    assert_eq!((wallets(&mut chain, "bought"), chain.passed()), (vec![12, 0, 0, 12], vec![9; 4]));
}

#[test]
fn the_gateway_pays_nothing_local_traffic_is_free_and_hops_set_the_price() {
    let options = json!({"gateway": 3, "free_local": true, "price": 2, "price_per_hop": true});
    let mut chain = chain("cashnet", options);
    send(&mut chain, 0, 2, 5);
    assert_eq!(
        (wallets(&mut chain, "paid"), chain.each(|c| c.acks_sent)),
        (vec![0; 4], vec![0; 4])
    );
    send(&mut chain, 0, 3, 1);
    send(&mut chain, 3, 1, 1);
    assert_eq!(wallets(&mut chain, "paid"), [6, 4, 0, 0]);
    assert_eq!(wallets(&mut chain, "earned"), [0, 1, 2, 0]);
}

#[test]
fn a_relay_that_drops_or_tampers_earns_nothing() {
    for cheat in ["drop", "tamper"] {
        let mut chain = cheated("cashnet", json!({}), json!({cheat: 1}));
        send(&mut chain, 0, 3, 5);
        assert_eq!(wallets(&mut chain, "earned"), [0; 4]);
        assert_eq!(wallets(&mut chain, "paid"), [5, 0, 0, 0]);
    }
}

#[test]
fn an_emulated_device_is_charged_for_each_operation_once() {
    let device = Device { per_frame: 0, per_byte: 0, per_packet: 0, sign: 1000, verify: 1 };
    let settings = settings("cashnet", json!({}));
    let mut chain = Chain::new(&KEYS, &settings, |setup| setup.device = Some(device));
    send(&mut chain, 0, 3, 1);
    assert_eq!(chain.each(|counters| counters.device_busy), [1000, 1002, 2003, 1002]);
}
