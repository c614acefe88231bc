//! When the stations will probably send next. Probes and light flows come at even intervals, and
//! a core that slept until such a frame came would deliver it late.

use std::collections::{BTreeSet, HashMap};

/// Either side of the time at which a frame is expected.
const MARGIN_NS: u64 = 500_000;

#[derive(Default)]
pub struct ExpectedFrames {
    /// By station: when its last burst of frames began.
    last: HashMap<usize, u64>,
    times: BTreeSet<u64>,
}

impl ExpectedFrames {
    pub fn note(&mut self, station: usize, sent: u64) {
        let last = self.last.entry(station).or_insert(sent);
        let gap = sent.saturating_sub(*last);
        if gap > 2 * MARGIN_NS {
            *last = sent;
            self.times.insert(sent + gap);
        }
    }

    /// From when on to be awake for the next one.
    pub fn next(&mut self, now: u64) -> Option<u64> {
        while self.times.first().is_some_and(|at| at + MARGIN_NS < now) {
            self.times.pop_first();
        }
        self.times.first().map(|at| at - MARGIN_NS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;

    #[test]
    fn a_station_is_expected_once_more_at_the_interval_of_its_bursts() {
        let mut expected = ExpectedFrames::default();
        expected.note(0, 10 * MS);
        expected.note(1, 12 * MS);
        assert_eq!(expected.next(12 * MS), None);
        expected.note(0, 30 * MS);
        expected.note(0, 30 * MS + 1_000);
        assert_eq!(expected.next(31 * MS), Some(50 * MS - MARGIN_NS));
        assert_eq!(expected.next(50 * MS + MARGIN_NS), Some(50 * MS - MARGIN_NS));
        assert_eq!(expected.next(51 * MS), None);
    }
}
