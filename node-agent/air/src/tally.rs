//! What the air tells. Times are nanoseconds.

use serde::Serialize;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Tally {
    pub delivered: u64,
    pub retries: u64,
    pub collisions: u64,
    /// After the last retry.
    pub lost: u64,
    pub queue_full: u64,
    /// For how long the channel was in use, or waited for.
    pub airtime: u64,
    /// By station: for how long its radio sent, acknowledgments included.
    pub sending: Vec<u64>,
    pub stations: Vec<StationTally>,
    /// The delay that frames gained by keeping their order, summed over frames.
    pub held_back: u64,
    /// Frames that were still waiting or under way at the end.
    pub unfinished: u64,
    /// By station: the time of its core.
    pub busy: Vec<u64>,
    /// From sending to delivery, as the model has it, summed over frames.
    pub modelled: u64,
    /// How much later than that the host delivered, likewise.
    pub lateness: u64,
    pub late_frames: u64,
    /// Delivered, and left out of the three above.
    pub untimed: u64,
    /// Frames that the host had no room for.
    pub overflowed: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct StationTally {
    pub attempts: u64,
    /// Attempts that failed because another station sent at the same time.
    pub collisions: u64,
    pub retries: u64,
    pub lost: u64,
    /// For how long its radio heard others.
    pub receiving: u64,
}

impl Tally {
    pub(crate) fn of(stations: usize) -> Self {
        let (zeros, stations) = (vec![0; stations], vec![StationTally::default(); stations]);
        Self { busy: zeros.clone(), sending: zeros, stations, ..Self::default() }
    }

    pub(crate) fn count_collision(&mut self, station: usize) {
        self.collisions += 1;
        self.stations[station].collisions += 1;
    }

    pub(crate) fn count_retry(&mut self, station: usize) {
        self.retries += 1;
        self.stations[station].retries += 1;
    }
}
