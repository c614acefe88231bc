//! Media whose stations take turns, and what all media share.

use hoplab_air::{Access, Air, Frame, Host, Link, Reach, Settings, Tally, WireSettings};
use proptest::prelude::*;

const MS: u64 = 1_000_000;

fn settings(link: Link) -> Settings {
    Settings { stations: vec![Host::default(); 3], link, queue: 1 << 20, ..Settings::default() }
}

/// Sends 1,000-byte frames, given as sender, receiver and time. Gives each one's number and delay.
fn carry(
    settings: &Settings,
    seed: u64,
    frames: impl IntoIterator<Item = (usize, usize, u64)>,
) -> (Vec<(usize, u64)>, Tally) {
    let (mut air, mut delays) = (Air::new(settings, seed, 0, 0), Vec::new());
    let mut run_until = |air: &mut Air<usize>, end: u64| {
        while let Some(due) = air.due().filter(|&due| due < end) {
            delays.extend(air.take(due, due).map(|(_, frame)| (frame.content, due - frame.sent)));
        }
    };
    for (content, (from, to, sent)) in frames.into_iter().enumerate() {
        run_until(&mut air, sent);
        air.offer(Frame { from, to: Some(to), bytes: 1000, sent, spared: false, content });
    }
    run_until(&mut air, u64::MAX);
    (delays, air.tally())
}

fn every(gap: u64, count: u64) -> impl Iterator<Item = (usize, usize, u64)> {
    (0..count).map(move |number| (0, 1, number * gap))
}

#[test]
fn stations_take_turns_on_the_one_channel() {
    let settings = settings(Link { rate: Some(8_000_000), delay: 5 * MS, ..Link::default() });
    let (delays, _) = carry(&settings, 1, [(0, 1, 0), (0, 1, 0), (2, 1, 0), (2, 1, 0)]);
    assert_eq!(delays, [(0, 6 * MS), (2, 7 * MS), (1, 8 * MS), (3, 9 * MS)]);
}

#[test]
fn a_hosts_one_core_sends_and_receives() {
    let mut settings = settings(Link::default());
    settings.stations[1] = Host { per_frame: MS, per_byte: 1000 };
    let (delays, tally) = carry(&settings, 1, [(1, 2, 0), (0, 1, 0)]);
    assert_eq!((delays, tally.busy), (vec![(0, 2 * MS), (1, 4 * MS)], vec![0, 4 * MS, 0]));
}

#[test]
fn the_two_state_channel_loses_its_share_in_bursts() {
    for (good, bad, share) in [(17_300_000, 1_500_000, 0.080), (2_700_000, 3_700_000, 0.578)] {
        let settings = settings(Link { burst: Some((good, bad)), ..Link::default() });
        let (delays, tally) = carry(&settings, 1, every(MS / 2, 200_000));
        let gaps = delays.windows(2).filter(|pair| pair[1].0 > pair[0].0 + 1).count();
        assert!((tally.lost as f64 / 200_000.0 - share).abs() < 0.006, "{}", tally.lost);
        assert!(tally.lost as f64 / gaps as f64 > 3.0);
    }
}

#[test]
fn retries_turn_loss_into_delay() {
    let mut settings = settings(Link { loss: 0.5, ..Link::default() });
    (settings.access, settings.retries) = (Access::Turns { wait: MS }, 2);
    let (delays, tally) = carry(&settings, 1, every(10 * MS, 20_000));
    assert!((2300..2700).contains(&tally.lost));
    assert_eq!(delays.iter().map(|&(_, delay)| delay).max(), Some(3 * MS));
}

#[test]
fn a_links_own_settings_hold_in_its_direction_and_only_there() {
    let mut settings = settings(Link::default());
    settings.links.push((1, 0, Link { delay: MS, ..Link::default() }));
    let (delays, _) = carry(&settings, 1, [(0, 1, 0), (1, 0, 0), (1, 2, 0)]);
    assert_eq!(delays, [(0, 0), (2, 0), (1, MS)]);
}

#[test]
fn a_host_that_comes_late_is_counted() {
    let mut air = Air::new(&settings(Link { delay: MS, ..Link::default() }), 1, 0, 0);
    air.offer(Frame { from: 0, to: Some(1), bytes: 1, sent: 0, spared: false, content: () });
    assert!(air.take(3 * MS, 3 * MS).is_some());
    let tally = air.tally();
    assert_eq!((tally.modelled, tally.lateness, tally.late_frames), (MS, 2 * MS, 1));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: proptest::test_runner::RngSeed::Fixed(80211),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn frames_keep_their_order_are_all_accounted_for_and_follow_the_seed(
        seed: u64, loss in 0.0..0.9, jitter in 0..5 * MS, gap in 0..2 * MS, queue in 1..50usize,
    ) {
        let link = Link { rate: Some(11_000_000), delay: 5 * MS, jitter, loss, burst: None };
        let settings = Settings { queue, retries: 1, ..settings(link) };
        let (delays, tally) = carry(&settings, seed, every(gap, 200));
        prop_assert!(delays.is_sorted_by_key(|&(number, _)| number));
        prop_assert_eq!(tally.delivered + tally.lost + tally.queue_full, 200);
        prop_assert_eq!(&delays, &carry(&settings, seed, every(gap, 200)).0);
        prop_assert_ne!(&delays, &carry(&settings, !seed, every(gap, 200)).0);
    }
}

#[test]
fn keeping_the_order_of_dense_frames_adds_delay_and_the_tally_says_how_much() {
    let ordered = settings(Link { delay: 50 * MS, jitter: 20 * MS, ..Link::default() });
    let total = |delays: &[(usize, u64)]| delays.iter().map(|(_, delay)| delay).sum::<u64>();
    let (kept, tally) = carry(&ordered, 1, every(MS, 2000));
    let (free, untouched) = carry(&Settings { reorder: true, ..ordered }, 1, every(MS, 2000));
    assert!(total(&free).abs_diff(2000 * 50 * MS) < 2000 * MS);
    assert_eq!((tally.held_back, untouched.held_back), (total(&kept) - total(&free), 0));
    assert!(tally.held_back > 2000 * 10 * MS && !free.is_sorted());
}

#[test]
fn a_radio_sends_during_its_frames_but_not_while_it_waits() {
    let link = Link { rate: Some(8_000_000), ..Link::default() };
    let waiting = Settings { access: Access::Turns { wait: 50 }, ..settings(link) };
    let (_, tally) = carry(&waiting, 1, every(0, 3));
    assert_eq!((tally.sending, tally.airtime), (vec![3 * MS, 0, 0], 3 * (MS + 50)));
}

#[test]
fn exchanges_that_are_out_of_each_others_reach_share_no_time() {
    let links = (1..5).flat_map(|to| [(to - 1, to), (to, to - 1)]).collect();
    let chain = Settings {
        stations: vec![Host::default(); 5],
        reach: Reach { is_limited: true, links, ..Reach::default() },
        ..settings(Link { rate: Some(8_000_000), ..Link::default() })
    };
    assert_eq!(carry(&chain, 1, [(0, 1, 0), (3, 4, 0)]).0, [(0, MS), (1, MS)]);
    assert_eq!(carry(&chain, 1, [(0, 1, 0), (2, 3, 0)]).0, [(0, MS), (1, 2 * MS)]);
    assert_eq!(carry(&chain, 1, [(0, 2, 0)]).1.lost, 1);
}

#[test]
fn a_cable_has_its_own_rate_each_way_and_takes_no_airtime() {
    let mut settings = settings(Link { rate: Some(8_000_000), ..Link::default() });
    // With Ethernet's 38 bytes, a frame takes 2 ms.
    settings.wire =
        Some(WireSettings { gateway: 1, host: 2, rate: Some(4_152_000), delay: 5 * MS });
    let (mut delays, _) = carry(&settings, 1, [(1, 2, 0), (1, 2, 0), (2, 1, 0), (0, 1, 0)]);
    delays.sort_unstable();
    assert_eq!(delays, [(0, 7 * MS), (1, 9 * MS), (2, 7 * MS), (3, MS)]);
}
