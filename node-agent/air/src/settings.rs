//! What the air is told. Times are nanoseconds, and lengths metres.

use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Settings {
    pub stations: Vec<Host>,
    pub access: Access,
    /// For all senders and receivers but those in `links`.
    pub link: Link,
    /// Each for one direction: sender, receiver.
    pub links: Vec<(usize, usize, Link)>,
    pub reach: Reach,
    /// Frames that may wait in a station, to be sent and to be taken in each.
    pub queue: usize,
    /// Further attempts for a frame that was lost.
    pub retries: u32,
    /// Added to the IP packet.
    pub overhead_bytes: u64,
    /// Jitter may let a frame overtake an earlier one.
    pub reorder: bool,
    /// A station also gets its neighbours' frames to others.
    pub overhear: bool,
    /// They are a routing daemon's, whose timers count in seconds. A host needs some tenths of a
    /// millisecond to hand one to all neighbours, and that is not counted as lateness.
    pub broadcasts_may_wait: bool,
    pub wire: Option<WireSettings>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct WireSettings {
    pub gateway: usize,
    pub host: usize,
    /// Bits a second. `None`: no limit.
    pub rate: Option<u64>,
    pub delay: u64,
}

/// What a station's single core spends on each frame that it sends or receives.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub struct Host {
    pub per_frame: u64,
    pub per_byte: u64,
}

/// How stations share the channel.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    /// Without collisions. Each attempt first takes `wait`.
    Turns {
        wait: u64,
    },
    Dcf(DcfSettings),
}

impl Default for Access {
    fn default() -> Self {
        Self::Turns { wait: 0 }
    }
}

/// The distributed coordination function of IEEE 802.11, over one physical layer.
#[derive(Clone, Debug, Deserialize)]
pub struct DcfSettings {
    pub slot: u64,
    pub sifs: u64,
    pub difs: u64,
    /// In place of `difs`, after a frame that could not be read.
    pub eifs: u64,
    /// CWmin and CWmax.
    pub window: u64,
    pub largest_window: u64,
    pub rts: bool,
    /// Further attempts for a frame that was lost after its CTS.
    pub long_retries: u32,
    pub phy: Phy,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Phy {
    /// What a frame takes beside its symbols.
    pub preamble: u64,
    /// The same for ACK, RTS, CTS and broadcasts, which all stations must be able to read.
    pub basic_preamble: u64,
    pub symbol: u64,
    /// The service field and the tail.
    pub added_bits: u64,
    /// Slowest first: bits a second, and the signal to noise ratio in dB that they need.
    pub rates: Vec<(u64, f64)>,
    /// Slowest first.
    pub basic_rates: Vec<u64>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub struct Link {
    /// Bits a second. `None`: the fastest that the signal allows, or no time at all with `Turns`.
    pub rate: Option<u64>,
    pub delay: u64,
    /// The delay varies evenly by this much either way.
    pub jitter: u64,
    /// Of each attempt.
    pub loss: f64,
    /// Mean durations of the good and the bad state.
    pub burst: Option<(u64, u64)>,
}

/// Whose signals get where. Times count from the start of the first measurement.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Reach {
    /// If not, every station hears every other, as in one room.
    pub is_limited: bool,
    /// Sender and receiver, of each link of the topology.
    pub links: Vec<(usize, usize)>,
    /// In order of time. Each turns a link on that was off, or off that was on.
    pub changes: Vec<(u64, usize, usize)>,
    /// By station: time, x and y. It moves evenly from each to the next.
    pub tracks: Vec<Vec<(u64, f64, f64)>>,
    pub sensing_range: Option<f64>,
    /// If set, distance decides who hears whom, and `links` does not.
    pub path_loss: Option<PathLoss>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct PathLoss {
    /// The signal to noise ratio at one metre, in dB.
    pub snr_at_1m: f64,
    pub exponent: f64,
    pub fading: Option<Fading>,
}

/// Drawn anew for each frame and each listener.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fading {
    Rayleigh,
    /// With this standard deviation in dB.
    LogNormal(f64),
}
