//! A flow's bytes in each interval, which become its samples. No I/O.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::wire::Sample;

/// A queue that drains for hours ends up in the last one.
const MOST_INTERVALS: u128 = 500_000;

#[derive(Clone, Default)]
struct Interval {
    bytes: u64,
    detail: IntervalDetail,
}

/// The names are those of iperf3's intervals too.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct IntervalDetail {
    bytes: Option<f64>,
    seconds: Option<f64>,
    pub retransmits: Option<f64>,
    pub jitter_ms: Option<f64>,
    lost_packets: Option<f64>,
}

pub struct Intervals {
    pub start: Instant,
    metric: &'static str,
    length: Duration,
    /// Since the start: how far the samples reach.
    end: Duration,
    each: Vec<Interval>,
}

impl Intervals {
    pub fn new(metric: &'static str, start: Instant, length: Duration) -> Self {
        let length = length.max(Duration::from_millis(1));
        Self { start, metric, length, end: Duration::ZERO, each: Vec::new() }
    }

    pub fn add(&mut self, at: Instant, bytes: u64) {
        self.at(at).bytes += bytes;
    }

    pub fn detail_at(&mut self, at: Instant) -> &mut IntervalDetail {
        &mut self.at(at).detail
    }

    /// Intervals in which nothing came are samples too.
    pub fn extend_to(&mut self, at: Instant) {
        self.at(at);
    }

    /// When the interval that holds `at` ends.
    pub fn end_of(&self, at: Instant) -> Instant {
        self.start + self.length * (self.index(at) as u32 + 1)
    }

    /// Of the last whole interval before `at`, in bits a second.
    pub fn latest_rate(&self, at: Instant) -> Option<f64> {
        let latest = self.each.get(self.index(at).checked_sub(1)?);
        Some(latest.map_or(0, |interval| interval.bytes) as f64 * 8.0 / self.length.as_secs_f64())
    }

    /// An interval holds its last moment, and not its first.
    fn index(&self, at: Instant) -> usize {
        let since = at.saturating_duration_since(self.start).as_nanos().saturating_sub(1);
        (since / self.length.as_nanos()).min(MOST_INTERVALS) as usize
    }

    fn at(&mut self, at: Instant) -> &mut Interval {
        let index = self.index(at);
        self.end = self.end.max(at.saturating_duration_since(self.start));
        if index >= self.each.len() {
            self.each.resize(index + 1, Interval::default());
        }
        &mut self.each[index]
    }

    /// A short remainder joins the interval before, since a rate over a few packets is noise.
    pub fn into_samples(mut self, step: u16) -> Vec<Sample> {
        let remainder = self.end - self.length * self.each.len().saturating_sub(1) as u32;
        if let [.., before, last] = &mut self.each[..] {
            if remainder < self.length / 2 {
                before.bytes += last.bytes;
                before.detail.retransmits = last.detail.retransmits.or(before.detail.retransmits);
                before.detail.jitter_ms = last.detail.jitter_ms.or(before.detail.jitter_ms);
                self.each.pop();
            }
        }
        let count = self.each.len() as u32;
        let sample = |(sequence, interval): (u32, Interval)| {
            let start = self.length * sequence;
            let length = if sequence + 1 == count { self.end - start } else { self.length };
            let (bytes, seconds) = (interval.bytes as f64, length.as_secs_f64());
            let detail =
                IntervalDetail { bytes: Some(bytes), seconds: Some(seconds), ..interval.detail };
            Sample {
                step,
                metric: self.metric.to_owned(),
                sequence,
                time_s: start.as_secs_f64(),
                value: (seconds > 0.0).then(|| bytes * 8.0 / seconds),
                detail: BTreeMap::new(),
            }
            .with_detail(detail)
        };
        (0..).zip(self.each).map(sample).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(14),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn samples_hold_every_byte_and_cover_the_time_without_a_sliver(
            arrivals in prop::collection::vec((0..5000u64, 1..1500u64), 0..40),
            end_ms in 200..5000u64,
        ) {
            let (start, ms) = (Instant::now(), Duration::from_millis);
            let mut intervals = Intervals::new("x", start, ms(200));
            arrivals.iter().for_each(|&(at, bytes)| intervals.add(start + ms(at), bytes));
            intervals.extend_to(start + ms(end_ms));
            let samples = intervals.into_samples(0);
            let total = |name: &str| samples.iter().map(|sample| sample.detail[name]).sum::<f64>();
            let last_ms = arrivals.iter().map(|arrival| arrival.0).fold(end_ms, u64::max);
            prop_assert_eq!(total("bytes") as u64, arrivals.iter().map(|a| a.1).sum::<u64>());
            prop_assert!((total("seconds") * 1e3 - last_ms as f64).abs() < 1e-6);
            prop_assert!(samples.iter().all(|s| (0.1..0.3).contains(&s.detail["seconds"])));
        }
    }
}
