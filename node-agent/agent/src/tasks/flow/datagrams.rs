//! A UDP flow's datagrams: their header, when each is sent, and what their arrivals add up to.
//! No I/O and no clock. Times are nanoseconds, each on its own end's clock.
//!
//! ```text
//! tag u32 | sequence u48 | sent at u48 | zeros
//! ```

use serde::Serialize;

pub const HEADER_LEN: usize = 16;
const U48: u64 = (1 << 48) - 1;
/// A sender that is behind catches up at twice its rate, after a burst of this many.
const BURST: f64 = 32.0;
/// Datagrams that are later than this and a burst are left out. Sent at once, they would overflow
/// a queue, and the sender's stall would show as the path's loss.
const LONGEST_CATCH_UP_NS: f64 = 100e6;
/// A duplicate is recognised if it comes within this many sequence numbers.
const REMEMBERED: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub tag: u32,
    pub sequence: u64,
    pub sent_at: u64,
}

impl Header {
    pub fn encode(self) -> [u8; HEADER_LEN] {
        let [sequence, sent_at] = [self.sequence, self.sent_at].map(|n| u128::from(n & U48));
        (u128::from(self.tag) << 96 | sequence << 48 | sent_at).to_be_bytes()
    }

    pub fn decode(datagram: &[u8]) -> Option<Self> {
        let word = u128::from_be_bytes(*datagram.first_chunk()?);
        let (sequence, sent_at) = ((word >> 48) as u64 & U48, word as u64 & U48);
        Some(Self { tag: (word >> 96) as u32, sequence, sent_at })
    }
}

pub struct Schedule {
    pub count: u64,
    interval: f64,
    next: u64,
    /// The rate of catching up would have the next datagram leave then.
    catching_up: f64,
}

impl Schedule {
    pub fn new(rate_bps: u64, size: u16, duration_ms: u32) -> Self {
        let (bits, rate) = (u128::from(size) * 8, rate_bps.max(1));
        let count = (u128::from(rate) * u128::from(duration_ms)).div_ceil(bits.max(1) * 1000);
        let interval = bits as f64 * 1e9 / rate as f64;
        Self { count: count.min(U48.into()) as u64, interval, next: 0, catching_up: 0.0 }
    }

    /// When the next datagram may leave. `None` at the end.
    pub fn due(&self) -> Option<u64> {
        let allowed = self.catching_up - BURST * self.interval / 2.0;
        (self.next < self.count).then(|| (self.next as f64 * self.interval).max(allowed) as u64)
    }

    /// The sequence number of a datagram that leaves `now`, which must not be before it is due.
    pub fn take(&mut self, now: u64) -> Option<u64> {
        let slack = LONGEST_CATCH_UP_NS.max(BURST * self.interval);
        let sequence = self.next.max(((now as f64 - slack) / self.interval) as u64);
        self.next = sequence + 1;
        self.catching_up = self.catching_up.max(now as f64) + self.interval / 2.0;
        (sequence < self.count).then_some(sequence)
    }

    /// The sending time of a flow whose last datagram left then. Each one has an interval.
    pub fn seconds(&self, last_left: u64) -> f64 {
        (self.count as f64 * self.interval).max(last_left as f64) / 1e9
    }
}

#[derive(Clone, Default, Serialize)]
pub struct Arrivals {
    pub datagrams: u64,
    pub duplicates: u64,
    /// As in RFC 4737: after one with a higher number.
    pub reordered: u64,
    pub first_ns: u64,
    pub last_ns: u64,
    /// From the first arrival to the second, for each datagram that was sent between them.
    pub first_gap_ns: u64,
    /// The sum of RFC 3550's |D|: by how much the transit time changed from one to the next.
    pub variation_ns: u64,
    #[serde(skip)]
    highest: u64,
    #[serde(skip)]
    last_transit: i64,
    /// By sequence number, modulo its length: the last one that came, plus one.
    #[serde(skip)]
    seen: Vec<u64>,
}

impl Arrivals {
    /// Says whether the datagram is new.
    pub fn add(&mut self, Header { sequence, sent_at, .. }: Header, at: u64) -> bool {
        let place = sequence as usize % REMEMBERED;
        self.seen.resize(self.seen.len().max(place + 1), 0);
        if std::mem::replace(&mut self.seen[place], sequence + 1) == sequence + 1 {
            self.duplicates += 1;
            return false;
        }
        let transit = at as i64 - sent_at as i64;
        match self.datagrams {
            0 => (self.first_ns, self.last_transit) = (at, transit),
            1 => {
                let apart = sequence.abs_diff(self.highest).max(1);
                self.first_gap_ns = at.saturating_sub(self.first_ns) / apart;
            }
            _ => {}
        }
        self.datagrams += 1;
        self.reordered += u64::from(sequence < self.highest);
        self.variation_ns = self.variation_ns.saturating_add(transit.abs_diff(self.last_transit));
        (self.highest, self.last_ns) = (self.highest.max(sequence), self.last_ns.max(at));
        self.last_transit = transit;
        true
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const MS: u64 = 1_000_000;

    /// When each datagram leaves, if the sender cannot run during `stall`.
    fn departures(mut schedule: Schedule, stall: std::ops::Range<u64>) -> Vec<u64> {
        let (mut now, mut times) = (0, Vec::new());
        while let Some(due) = schedule.due() {
            now = Some(now.max(due)).filter(|at| !stall.contains(at)).unwrap_or(stall.end);
            times.extend(schedule.take(now).map(|_| now));
        }
        times
    }

    #[test]
    fn a_short_stall_is_made_up_gently_and_a_long_one_is_left_out() {
        let each_millisecond = || Schedule::new(8_000_000, 1000, 2000);
        assert_eq!(departures(each_millisecond(), 0..0), Vec::from_iter((0..2000).map(|n| n * MS)));
        for (stall, sent) in [(90 * MS, 2000), (1000 * MS, 1100)] {
            let times = departures(each_millisecond(), 500 * MS..500 * MS + stall);
            assert_eq!((times.len(), times.last()), (sent, Some(&(1999 * MS))));
            assert!(times.windows(54).all(|burst| burst[53] - burst[0] >= 10 * MS));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(3550),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn headers_survive_encoding(tag: u32, sequence in 0..U48, sent_at in 0..U48, cut in 0..HEADER_LEN) {
            let header = Header { tag, sequence, sent_at };
            prop_assert_eq!(Header::decode(&header.encode()), Some(header));
            prop_assert_eq!(Header::decode(&header.encode()[..cut]), None);
        }

        #[test]
        fn a_flow_offers_exactly_its_rate(rate in 1000..2_000_000u64, size in 100..9000u16, seconds in 1..4u32) {
            let new = || Schedule::new(rate, size, seconds * 1000);
            let times = departures(new(), 0..0);
            let offered = times.len() as f64 * f64::from(size) * 8.0 / new().seconds(times[times.len() - 1]);
            prop_assert!((offered / rate as f64 - 1.0).abs() < 1e-9);
            prop_assert!(times[times.len() - 1] < u64::from(seconds) * 1000 * MS);
        }

        #[test]
        fn each_datagram_counts_once_and_a_clock_offset_is_no_jitter(
            order in prop::collection::vec(0..50u64, 1..200),
            offset in 0..1u64 << 40,
        ) {
            let mut arrivals = Arrivals::default();
            for &sequence in &order {
                let sent_at = sequence * MS;
                arrivals.add(Header { tag: 0, sequence, sent_at }, sent_at + offset);
            }
            let distinct = order.iter().collect::<std::collections::BTreeSet<_>>().len() as u64;
            let counted = (arrivals.datagrams, arrivals.duplicates, arrivals.variation_ns);
            prop_assert_eq!(counted, (distinct, order.len() as u64 - distinct, 0));
        }
    }
}
