//! A node's power meter and its state of health, read by one thread.

mod battery;
mod conditions;
mod ina;
mod integral;
mod plugs;
mod pmic;
mod rapl;
mod sysfs;
mod termux;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::sys::cancel::{CancelToken, Inbox, Mailbox, Service, Wake, mailbox, readable};
use crate::wire::{Conditions, Gauge, MeterFacts};
use integral::Integral;
pub use integral::Mark;

/// Between trials, for the live view.
const AT_EASE: Duration = Duration::from_secs(5);

pub enum Reading {
    Watts(f64),
    /// Since the reading before.
    Joules(f64),
}

pub trait Source: Send {
    fn facts(&self) -> MeterFacts;
    fn read(&mut self) -> Result<Reading>;
}

/// Takes the root of sysfs, and what follows the colon in `--meter`.
type Open = fn(&Path, &str) -> Result<Box<dyn Source>>;

/// With whether `auto` tries it, in this order. The others need the owner's word on what they feed.
const SOURCES: &[(&str, Open, bool)] = &[
    ("pmic", pmic::open, true),
    ("rapl", rapl::open, true),
    ("battery", battery::open, true),
    ("termux", termux::open, true),
    ("ina219", ina::open_219, false),
    ("ina226", ina::open_226, false),
    ("ina3221", ina::open_3221, false),
    ("shelly", plugs::open_shelly, false),
    ("tasmota", plugs::open_tasmota, false),
];

#[derive(Clone)]
pub enum MeterChoice {
    Auto,
    None,
    Named(Open, String),
}

impl FromStr for MeterChoice {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, detail) = text.split_once(':').unwrap_or((text, ""));
        let names = || SOURCES.iter().map(|source| source.0).collect::<Vec<_>>().join(", ");
        Ok(match name.trim().to_lowercase().as_str() {
            "auto" => Self::Auto,
            "none" => Self::None,
            name => {
                let source = SOURCES.iter().find(|source| source.0 == name);
                let source = source.with_context(|| format!("use auto, none, {}", names()))?;
                Self::Named(source.1, detail.trim().to_owned())
            }
        })
    }
}

#[derive(Clone, clap::Args)]
pub struct SensorOptions {
    /// auto, none, rapl, rapl:psys, battery, pmic, termux, shelly:HOST, tasmota:HOST, or ina219,
    /// ina226 or ina3221, each with [:MILLIOHMS[:CHANNEL]]
    #[arg(long, env = "HOPLAB_METER", default_value = "auto")]
    pub meter: MeterChoice,
    /// Where sysfs is mounted
    #[arg(long, env = "HOPLAB_SYSFS", default_value = "/sys")]
    pub sysfs: PathBuf,
}

pub fn open_meter(options: &SensorOptions, is_virtual: bool) -> Result<Option<Box<dyn Source>>> {
    let working = |open: &Open| {
        let mut source = open(&options.sysfs, "").ok()?;
        source.read().ok().map(|_| source)
    };
    Ok(match &options.meter {
        MeterChoice::Named(open, detail) => Some(open(&options.sysfs, detail).context("--meter")?),
        // A virtual node's machine also works for the others.
        MeterChoice::Auto if !is_virtual => {
            SOURCES.iter().filter(|source| source.2).find_map(|source| working(&source.1))
        }
        _ => None,
    })
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Shared {
    sysfs: PathBuf,
    source: Option<Mutex<Box<dyn Source>>>,
    integral: Mutex<Integral>,
    latest: Mutex<Conditions>,
}

impl Shared {
    fn sample(&self) {
        if let Some(mut source) = self.source.as_ref().map(lock) {
            let reading = source.read();
            lock(&self.integral).add(reading, Instant::now());
        }
    }

    fn conditions(&self) -> Conditions {
        let now = conditions::read(&self.sysfs);
        *lock(&self.latest) = now.clone();
        now
    }

    fn watch(&self, stop: &CancelToken, modes: &Inbox<bool>, period: Duration) -> Result<()> {
        let mut in_trial = false;
        loop {
            let due = Instant::now() + if in_trial { period } else { AT_EASE };
            self.sample();
            if !in_trial {
                self.conditions();
            }
            if stop.wait(Some(readable(modes)), Some(due))? == Wake::Raised {
                return Ok(());
            }
            in_trial = modes.take().pop().unwrap_or(in_trial);
        }
    }
}

pub struct Sensors {
    pub meter: Option<MeterFacts>,
    shared: Arc<Shared>,
    watch: Option<(Mailbox<bool>, Service<()>)>,
}

impl Sensors {
    pub fn start(options: &SensorOptions, is_virtual: bool) -> Result<Self> {
        let source = open_meter(options, is_virtual)?;
        let meter = source.as_ref().map(|source| source.facts());
        // A counter only has to be read before it wraps.
        let sampled = meter.as_ref().filter(|meter| meter.resolution_joules == 0.0);
        let period =
            Duration::from_secs_f64(sampled.map_or(1.0, |meter| meter.interval_s.min(1.0)));
        let shared = Arc::new(Shared {
            sysfs: options.sysfs.clone(),
            source: source.map(Mutex::new),
            integral: Mutex::new(Integral::new(Instant::now())),
            latest: Mutex::default(),
        });
        let mut watch = None;
        if meter.is_some() || !is_virtual {
            let ((modes, inbox), shared) = (mailbox()?, shared.clone());
            let service =
                Service::spawn("sensors", move |stop| shared.watch(stop, &inbox, period))?;
            watch = Some((modes, service));
        }
        Ok(Self { meter, shared, watch })
    }

    /// Begins or ends a trial's quicker sampling, and says how the node is.
    pub fn enter(&self, in_trial: bool) -> Conditions {
        self.watch.iter().for_each(|(modes, _)| modes.send(in_trial));
        self.shared.conditions()
    }

    /// Whether the node runs on its battery, and whether any of its radios is on.
    pub fn scenario(&self) -> [bool; 2] {
        [
            self.shared.conditions().on_battery == Some(true),
            conditions::radios_on(&self.shared.sysfs),
        ]
    }

    pub fn mark(&self) -> Option<Mark> {
        if self.meter.as_ref()?.resolution_joules > 0.0 {
            self.shared.sample();
        }
        Some(lock(&self.shared.integral).mark(Instant::now()))
    }

    pub fn gauges(&self) -> BTreeMap<Gauge, f64> {
        let latest = lock(&self.shared.latest).clone();
        let values = [
            (Gauge::PowerWatts, lock(&self.shared.integral).watts()),
            (Gauge::TemperatureCelsius, latest.temperature_c),
            (Gauge::BatteryRatio, latest.battery_percent.map(|percent| percent / 100.0)),
            (Gauge::OnBattery, latest.on_battery.map(|on| u8::from(on).into())),
            (
                Gauge::RadiosOn,
                self.watch
                    .as_ref()
                    .map(|_| u8::from(conditions::radios_on(&self.shared.sysfs)).into()),
            ),
        ];
        values.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }
}

/// Of a source that gives power.
fn power_facts(source: &str, detail: &str, interval_s: f64, resolution_watts: f64) -> MeterFacts {
    let (source, detail) = (source.to_owned(), detail.to_owned());
    MeterFacts { source, detail, interval_s, resolution_joules: 0.0, resolution_watts }
}
