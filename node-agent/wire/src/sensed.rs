//! What a node's sensors and radio say. `None` is what it cannot read.

use serde::{Deserialize, Serialize};

use super::Mac;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MeterFacts {
    pub source: String,
    /// What it covers.
    pub detail: String,
    /// Between fresh readings.
    pub interval_s: f64,
    /// One step of a counter, or 0.
    pub resolution_joules: f64,
    /// One step of a power reading, or 0.
    pub resolution_watts: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EnergyUse {
    pub seconds: f64,
    pub joules: Option<f64>,
    pub error: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StationUse {
    pub mac: Mac,
    pub signal_dbm: Option<f64>,
    pub bitrate_bps: Option<f64>,
    pub packets: Option<u64>,
    pub retries: Option<u64>,
    pub failed: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WifiUse {
    pub stations: Vec<StationUse>,
    pub active_ms: Option<u64>,
    pub busy_ms: Option<u64>,
}

/// The network that an interface is in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cell {
    /// As iw names it.
    pub mode: String,
    /// The BSSID, or a mesh's name.
    pub id: Option<String>,
    pub megahertz: Option<u16>,
    /// noht, ht20, ht40, or as in 80MHz.
    pub width: Option<String>,
    pub tx_power_dbm: Option<f64>,
    pub power_save: Option<bool>,
    pub driver: Option<String>,
    /// Where that driver differs from mac80211.
    pub quirks: Option<Vec<String>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Conditions {
    pub temperature_c: Option<f64>,
    pub governor: Option<String>,
    pub scaling_driver: Option<String>,
    pub on_battery: Option<bool>,
    pub battery_percent: Option<f64>,
    /// A Raspberry Pi's `get_throttled`.
    pub throttle_flags: Option<u32>,
    /// Of an x86 processor, since boot.
    pub throttle_count: Option<u64>,
    /// The real-time clock less the monotonic one.
    pub clock_s: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NodeEnvironment {
    pub before: Conditions,
    pub after: Conditions,
    pub meter: Option<MeterFacts>,
    pub idle: Option<EnergyUse>,
    pub sees_machine_cpu: bool,
    pub sees_traffic: bool,
}

/// A live figure. A flag is 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Gauge {
    RttSeconds,
    JitterSeconds,
    LossRatio,
    GoodputBitsPerSecond,
    SignaturesMade,
    SignaturesChecked,
    PacketsRejected,
    PowerWatts,
    TemperatureCelsius,
    BatteryRatio,
    OnBattery,
    RadiosOn,
}
