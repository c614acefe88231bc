//! Distance, fading and movement.

mod common;

use common::{SECOND, US, carry, hidden_chain, room, saturate, spaced};
use hoplab_air::{Fading, PathLoss, Settings};

const G: &str = "802.11g";

/// On a line. The signal is 70 dB above the noise at 1 m, and 10 dB at 100 m.
fn with_path_loss(places: &[f64], fading: Option<Fading>) -> Settings {
    let mut settings = room(G, places.len(), false);
    settings.reach.is_limited = true;
    settings.reach.tracks = places.iter().map(|&x| vec![(0, x, 0.0)]).collect();
    settings.reach.path_loss = Some(PathLoss { snr_at_1m: 70.0, exponent: 3.0, fading });
    settings
}

fn broadcasts_heard(settings: &Settings, seed: u64) -> f64 {
    carry(settings, seed, &spaced(0, None, 4000)).0.len() as f64 / 4000.0
}

#[test]
fn the_rate_falls_with_distance_until_nothing_arrives() {
    let delay = |metres| {
        let got = carry(&with_path_loss(&[0.0, metres], None), 1, &[(0, Some(1), 0)]).0;
        got.first().map(|got| got.2 / US - 28)
    };
    // With 3 dB to spare: 54, 24, 12 and 6 Mbit/s.
    let expected = [Some(254), Some(542), Some(1054), Some(2078), None];
    assert_eq!([30.0, 60.0, 95.0, 125.0, 200.0].map(delay), expected);
}

#[test]
fn at_a_set_rate_loss_rises_over_a_few_decibels() {
    let arrived = |metres| {
        let mut settings = with_path_loss(&[0.0, metres], None);
        (settings.link.rate, settings.retries) = (Some(54_000_000), 0);
        carry(&settings, 1, &spaced(0, Some(1), 2000)).0.len() as f64 / 2000.0
    };
    // At 43 m the signal is the 21 dB that give one wrong bit in 100,000.
    assert!(arrived(36.0) == 1.0 && arrived(52.0) < 0.01);
    assert!((arrived(43.0) - (1.0 - 1e-5f64).powi(1536 * 8)).abs() < 0.03);
}

#[test]
fn fading_loses_the_frames_that_it_takes_below_the_threshold_and_follows_the_seed() {
    // Broadcasts need 4 dB, and have 6 dB more on average.
    let rayleigh = with_path_loss(&[0.0, 100.0], Some(Fading::Rayleigh));
    assert!((broadcasts_heard(&rayleigh, 1) - (-(10f64.powf(-0.6))).exp()).abs() < 0.025);
    let log_normal = with_path_loss(&[0.0, 100.0], Some(Fading::LogNormal(6.0)));
    assert!((broadcasts_heard(&log_normal, 1) - 0.841).abs() < 0.025);
    let frames = spaced(0, None, 100);
    assert_eq!(carry(&rayleigh, 1, &frames).0, carry(&rayleigh, 1, &frames).0);
    assert_ne!(carry(&rayleigh, 1, &frames).0, carry(&rayleigh, 2, &frames).0);
}

#[test]
fn a_near_sender_is_read_over_a_far_one() {
    let frames = [(0, Some(1), 0), (2, Some(1), 0)];
    let tally = carry(&with_path_loss(&[0.0, 5.0, 100.0], None), 1, &frames).1;
    assert_eq!((tally.stations[0].collisions, tally.stations[2].collisions), (0, 1));
}

#[test]
fn stations_within_the_sensing_range_share_the_channel_but_cannot_read_each_other() {
    let mut pairs = hidden_chain(G, 5, false);
    pairs.reach.tracks = (0..5).map(|place| vec![(0, 100.0 * f64::from(place), 0.0)]).collect();
    pairs.reach.sensing_range = Some(450.0);
    let total: f64 = saturate(&pairs, &[vec![0, 1], vec![4, 3]], 1472, 1, 1).0.iter().sum();
    assert!((28.0..32.0).contains(&total), "{total}");
    assert_eq!(carry(&pairs, 1, &[(0, Some(2), 0)]).1.lost, 1);
}

#[test]
fn links_change_at_their_times() {
    let mut pair = hidden_chain(G, 2, false);
    pair.reach.changes = vec![(SECOND / 2, 0, 1), (SECOND, 0, 1)];
    let got = carry(&pair, 1, &spaced(0, Some(1), 6)).0;
    assert_eq!(got.iter().map(|got| got.0).collect::<Vec<_>>(), [0, 1, 4, 5]);
}

#[test]
fn a_station_that_walks_away_is_heard_until_it_is_too_far() {
    let mut walk = with_path_loss(&[0.0, 0.0], None);
    walk.reach.tracks[1] = vec![(0, 0.0, 0.0), (20 * SECOND, 0.0, 200.0)];
    // A preamble needs 4 dB, which is 158 m.
    let last = carry(&walk, 1, &spaced(0, None, 100)).0.last().map(|got| got.0 + 1);
    assert!(last.is_some_and(|fifths| (78..=79).contains(&fifths)), "{last:?}");
}
