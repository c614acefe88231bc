//! The rules of 802.11, one by one. Under 802.11b a full frame takes 1,310 µs, and an ACK 248.

mod common;

use std::collections::BTreeSet;

use common::{SECOND, US, carry, hidden_chain, room, saturate, spaced};
use hoplab_air::{Link, Settings};
use proptest::prelude::*;

const B: &str = "802.11b";
const G: &str = "802.11g";

fn delays(settings: &Settings, frames: &[common::Sent], place: usize) -> BTreeSet<u64> {
    let of_seed = |seed| carry(settings, seed, frames).0.into_iter().find(|got| got.0 == place);
    (0..600).filter_map(of_seed).map(|(_, _, delay)| delay / US).collect()
}

#[test]
fn a_frame_that_finds_the_channel_idle_takes_a_difs_and_no_backoff() {
    for (standard, frame, ack, difs) in [(B, 1310, 248, 50), (G, 254, 34, 28)] {
        let (got, tally) = carry(&room(standard, 3, false), 1, &spaced(0, Some(1), 20));
        assert_eq!(got.iter().filter(|got| got.2 == (difs + frame) * US).count(), 20);
        assert_eq!(tally.sending, [20 * frame * US, 20 * ack * US, 0]);
        assert_eq!(tally.stations[2].receiving, 20 * (frame + ack) * US);
    }
}

#[test]
fn a_frame_that_finds_it_busy_waits_for_the_ack_and_then_for_whole_slots() {
    let frames = [(0, Some(1), 0), (2, Some(1), 500 * US)];
    let soonest = (50 + 1310 + 10 + 248) - 500 + 50 + 1310;
    let expected = (0..=31).map(|slots| soonest + 20 * slots).collect();
    assert_eq!(delays(&room(B, 3, false), &frames, 1), expected);
}

#[test]
fn a_counter_stands_still_while_another_station_sends() {
    // The loser keeps what it has counted, so both backoffs together take one window at most.
    let frames = [(0, Some(1), 0), (2, Some(1), 500 * US), (3, Some(1), 500 * US)];
    let exchange = 50 + 1310 + 10 + 248;
    for seed in 0..200 {
        let (got, tally) = carry(&room(B, 4, false), seed, &frames);
        let backoff = got[2].2 / US + 500 - (2 * exchange + 50 + 1310);
        assert!(tally.collisions > 0 || backoff <= 31 * 20, "{backoff}");
    }
}

#[test]
fn two_that_begin_together_collide_and_try_again() {
    let (got, tally) = carry(&room(G, 3, false), 1, &[(0, Some(2), 0), (1, Some(2), 0)]);
    assert_eq!((got.len(), tally.collisions, tally.retries, tally.lost), (2, 2, 2, 0));
    assert_eq!((tally.stations[0].attempts, tally.stations[0].collisions), (2, 1));
}

#[test]
fn the_window_doubles_up_to_its_limit_and_the_seventh_attempt_is_the_last() {
    let dead = Settings { link: Link { loss: 1.0, ..Link::default() }, ..room(B, 2, false) };
    let frames: Vec<_> = (0..1000).map(|number| (0, Some(1), number * SECOND)).collect();
    let (got, tally) = carry(&dead, 1, &frames);
    assert_eq!((got.len(), tally.lost, tally.stations[0].attempts), (0, 1000, 7000));
    assert_eq!(tally.collisions, 0);
    let slots = f64::from(63 + 127 + 255 + 511 + 1023 + 1023) / 2.0;
    let expected = 7.0 * f64::from(50 + 1310 + 10 + 20 + 192) + 20.0 * slots;
    assert!((tally.airtime as f64 / 1e6 / expected - 1.0).abs() < 0.02, "{}", tally.airtime);
}

#[test]
fn rts_and_cts_come_first_and_a_frame_then_has_four_attempts() {
    let (got, _) = carry(&room(B, 2, true), 1, &[(0, Some(1), 0)]);
    assert_eq!(got, [(0, 1, (50 + 272 + 10 + 248 + 10 + 1310) * US)]);
    let dead = Settings { link: Link { loss: 1.0, ..Link::default() }, ..room(B, 2, true) };
    assert_eq!(carry(&dead, 1, &[(0, Some(1), 0)]).1.stations[0].attempts, 4);
    assert_eq!(carry(&hidden_chain(B, 3, true), 1, &[(0, Some(2), 0)]).1.stations[0].attempts, 7);
}

#[test]
fn a_broadcast_goes_once_at_the_lowest_rate_and_gets_no_ack() {
    let (got, tally) = carry(&room(B, 3, true), 1, &[(0, None, 0)]);
    let time = (192 + 1536 * 8) * US;
    assert_eq!(got, [(0, 1, 50 * US + time), (0, 2, 50 * US + time)]);
    assert_eq!(tally.sending, [time, 0, 0]);
    let (got, tally) = carry(&room(G, 3, false), 1, &[(0, None, 0), (1, None, 0)]);
    assert_eq!((got.len(), tally.lost, tally.retries), (0, 2, 0));
}

#[test]
fn hidden_senders_collide_unless_the_receivers_cts_holds_them_back() {
    let frames = [(0, Some(1), 0), (2, Some(1), 800 * US)];
    assert_eq!(carry(&room(B, 3, false), 1, &frames).1.collisions, 0);
    assert!(carry(&hidden_chain(B, 3, false), 1, &frames).1.collisions >= 2);
    assert_eq!(carry(&hidden_chain(B, 3, true), 1, &frames).1.collisions, 0);
}

#[test]
fn pairs_that_do_not_hear_each_other_each_have_the_whole_channel() {
    let routes = [vec![0, 1], vec![4, 3]];
    let (apart, _) = saturate(&hidden_chain(G, 5, false), &routes, 1472, 1, 1);
    let (together, _) = saturate(&room(G, 5, false), &routes, 1472, 1, 1);
    assert!(apart.iter().all(|&mbps| mbps > 29.5), "{apart:?}");
    assert!(together.iter().all(|mbps| (14.0..16.5).contains(mbps)), "{together:?}");
}

#[test]
fn a_frame_whose_acks_are_lost_arrives_once() {
    let mut one_way = hidden_chain(G, 2, false);
    one_way.reach.links = vec![(0, 1)];
    let (got, tally) = carry(&one_way, 1, &[(0, Some(1), 0)]);
    assert_eq!((got.len(), tally.retries, tally.lost), (1, 6, 0));
}

#[test]
fn with_overhear_only_the_senders_neighbours_get_its_frames_to_others() {
    let mut desk = hidden_chain(G, 4, false);
    (desk.reach.is_limited, desk.overhear) = (false, true);
    let listeners: Vec<_> = carry(&desk, 1, &[(1, Some(2), 0)]).0.iter().map(|got| got.1).collect();
    assert_eq!(listeners, [0, 2]);
}

/// Bianchi, "Performance Analysis of the IEEE 802.11 Distributed Coordination Function".
#[test]
fn fifty_senders_collide_as_often_as_bianchis_fixed_point_says() {
    let attempts_a_slot = |p: f64| {
        let stages = (0..7).map(|stage| (p.powi(stage), f64::from((32 << stage).min(1024))));
        let (attempts, slots) = stages.fold((0.0, 0.0), |(a, s), (reach, window)| {
            (a + reach, s + reach * (window + 1.0) / 2.0)
        });
        attempts / slots
    };
    let damped = |p: f64, _| 0.9 * p + 0.1 * (1.0 - (1.0f64 - attempts_a_slot(p)).powi(49));
    let expected = (0..500).fold(0.5, damped);
    let routes: Vec<_> = (0..50).map(|sender| vec![sender, 50]).collect();
    let (_, tally) = saturate(&room(B, 51, false), &routes, 1472, 16, 1);
    let attempts: u64 = tally.stations.iter().map(|station| station.attempts).sum();
    assert!((tally.collisions as f64 / attempts as f64 - expected).abs() < 0.03, "{expected}");
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 256,
        rng_seed: proptest::test_runner::RngSeed::Fixed(80211),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn on_any_graph_each_frame_arrives_once_and_in_order_or_is_counted(
        seed: u64,
        rts: bool,
        is_fast: bool,
        loss in 0.0..0.6,
        links in prop::collection::vec((0..6usize, 0..6usize), 0..40),
        gaps in prop::collection::vec((0..6usize, 1..6usize, 0..2_000 * US), 1..80),
    ) {
        let mut settings = hidden_chain(if is_fast { G } else { B }, 6, rts);
        (settings.reach.links, settings.link.loss, settings.queue) = (links, loss, 8);
        let frames: Vec<_> = gaps.iter().scan(0, |now, &(from, further, gap)| {
            *now += gap;
            Some((from, Some((from + further) % 6), *now))
        }).collect();
        let (got, tally) = carry(&settings, seed, &frames);
        prop_assert_eq!(tally.delivered + tally.lost + tally.queue_full, frames.len() as u64);
        prop_assert_eq!(tally.unfinished, 0);
        for sender in 0..6 {
            let own = got.iter().filter(|got| frames[got.0].0 == sender);
            prop_assert!(own.clone().is_sorted_by(|one, next| one.0 < next.0));
            prop_assert!(own.clone().all(|got| settings.reach.links.contains(&(sender, got.1))));
            let station = tally.stations[sender];
            prop_assert!(station.collisions <= station.attempts);
        }
        prop_assert_eq!(&got, &carry(&settings, seed, &frames).0);
    }
}

#[test]
fn a_late_broadcast_counts_against_the_host_unless_broadcasts_may_wait() {
    let late = |broadcasts_may_wait| {
        let settings = hoplab_air::Settings { broadcasts_may_wait, ..room("802.11g", 2, false) };
        let mut air = hoplab_air::Air::new(&settings, 1, 0, 0);
        for to in [None, Some(1)] {
            let (bytes, spared) = (100, false);
            air.offer(hoplab_air::Frame { from: 0, to, bytes, sent: 0, spared, content: () });
        }
        while air.take(common::SECOND, common::SECOND).is_some() {}
        let tally = air.tally();
        (tally.delivered, tally.late_frames, tally.untimed)
    };
    assert_eq!([late(false), late(true)], [(2, 2, 0), (2, 1, 1)]);
}
