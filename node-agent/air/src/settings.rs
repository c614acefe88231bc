//! What the air is told, and what it tells. Times are nanoseconds.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Settings {
    pub stations: Vec<Host>,
    pub access: Access,
    /// For all pairs of stations but those in `links`.
    pub link: Link,
    pub links: Vec<(usize, usize, Link)>,
    /// Frames that may wait in a station, to be sent and to be taken in each.
    pub queue: usize,
    /// Jitter may let a frame overtake an earlier one.
    pub reorder: bool,
}

/// What a station's single core spends on each frame that it sends or receives.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub struct Host {
    pub per_frame: u64,
    pub per_byte: u64,
}

/// An attempt takes: `wait`, a backoff of up to `window` slots, `preamble`, the bytes, and `ack`.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub struct Access {
    pub wait: u64,
    pub slot: u64,
    /// It doubles with each retry, up to `largest_window`.
    pub window: u64,
    pub largest_window: u64,
    pub preamble: u64,
    /// Added to the IP packet.
    pub overhead_bytes: u64,
    pub ack: u64,
    /// The part of `ack` in which nobody sends.
    pub ack_gap: u64,
    pub retries: u32,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub struct Link {
    /// Bits a second. `None`: frames take no time.
    pub rate: Option<u64>,
    pub delay: u64,
    /// The delay varies evenly by this much either way.
    pub jitter: u64,
    /// Of each attempt.
    pub loss: f64,
    /// Mean durations of the good and the bad state.
    pub burst: Option<(u64, u64)>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Tally {
    pub delivered: u64,
    pub retries: u64,
    /// After the last retry.
    pub lost: u64,
    pub queue_full: u64,
    pub airtime: u64,
    /// By station: for how long its radio sent, acknowledgments included.
    pub sending: Vec<u64>,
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
    /// Frames that the host had no room for.
    pub overflowed: u64,
}
