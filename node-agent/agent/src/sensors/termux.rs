//! A phone's battery, through Termux:API.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::{Reading, Source, power_facts};
use crate::host::process;
use crate::wire::MeterFacts;

const PROGRAM: &str = "termux-battery-status";

#[derive(Deserialize)]
pub struct Status {
    plugged: String,
    pub percentage: Option<f64>,
    pub temperature: Option<f64>,
    /// µA, with the vendor's sign.
    current: Option<f64>,
    /// mV.
    voltage: Option<f64>,
}

impl Status {
    pub fn read() -> Result<Self> {
        ensure!(process::is_installed(PROGRAM), "{PROGRAM} is not installed");
        // It hangs if the Termux:API app is missing or asleep.
        let output = process::exchange(PROGRAM, &[], &[], Duration::from_secs(5))?;
        serde_json::from_slice(&output).with_context(|| format!("cannot read {PROGRAM}'s answer"))
    }

    pub fn on_battery(&self) -> bool {
        self.plugged == "UNPLUGGED"
    }
}

struct Termux;

pub fn open(_: &Path, _: &str) -> Result<Box<dyn Source>> {
    Status::read().map(|_| Box::new(Termux) as _)
}

impl Source for Termux {
    fn facts(&self) -> MeterFacts {
        power_facts("termux", "the whole phone", 5.0, 0.01)
    }

    fn read(&mut self) -> Result<Reading> {
        let status = Status::read()?;
        ensure!(status.on_battery(), "the phone is plugged in");
        let millivolts = status.voltage.context("Termux:API gives no voltage; update it")?;
        let microamps = status.current.context("this phone gives no current")?.abs();
        // No phone runs on so little. Some vendors report mA, which would read a thousandth.
        ensure!(microamps >= 5_000.0, "a current of {microamps} µA cannot be right");
        Ok(Reading::Watts(microamps * millivolts / 1e9))
    }
}
