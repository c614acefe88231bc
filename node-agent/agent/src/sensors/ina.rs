//! Texas Instruments' current monitors, through the kernel's hwmon drivers.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::sysfs::{self, number, says};
use super::{Reading, Source, power_facts};
use crate::wire::MeterFacts;

/// Each reading is a transfer on a slow bus.
const SHORTEST_INTERVAL_S: f64 = 0.05;

struct Ina {
    chip: &'static str,
    folder: PathBuf,
    channel: u8,
    ohms: f64,
    /// The driver's figures are for the shunt that it was told of, 10 mΩ unless set.
    correction: f64,
    /// One step of power, times the shunt.
    step_watt_ohms: f64,
}

pub fn open_219(root: &Path, detail: &str) -> Result<Box<dyn Source>> {
    open(root, detail, "ina219", 20.0 * 10e-6)
}

pub fn open_226(root: &Path, detail: &str) -> Result<Box<dyn Source>> {
    open(root, detail, "ina226", 25.0 * 2.5e-6)
}

/// It has no power register. The step is one of shunt voltage on a 5 V rail.
pub fn open_3221(root: &Path, detail: &str) -> Result<Box<dyn Source>> {
    open(root, detail, "ina3221", 5.0 * 40e-6)
}

fn open(
    root: &Path,
    detail: &str,
    chip: &'static str,
    step_watt_ohms: f64,
) -> Result<Box<dyn Source>> {
    let (milliohms, channel) = detail.split_once(':').unwrap_or((detail, "1"));
    let channels = if chip == "ina3221" { 1..=3 } else { 1..=1 };
    let channel = channel.parse().ok().filter(|channel| channels.contains(channel));
    let channel = channel.with_context(|| format!("{chip} has no such channel"))?;
    let mut chips = sysfs::entries(root.join("class/hwmon"));
    chips.retain(|folder| says(folder, "name", chip));
    ensure!(chips.len() == 1, "the kernel lists {} {chip} chips, not one", chips.len());
    let folder = chips.remove(0);

    let setting =
        if chip == "ina3221" { &format!("shunt{channel}_resistor") } else { "shunt_resistor" };
    let assumed = number(&folder, setting)? / 1e6;
    let stated = milliohms.parse::<f64>().ok().filter(|m| (0.01..1e5).contains(m));
    let ohms = if milliohms.is_empty() { Some(assumed) } else { stated.map(|m| m / 1e3) };
    let ohms = ohms.filter(|&ohms| ohms > 0.0);
    let ohms = ohms.with_context(|| format!("give the shunt in milliohms, as in {chip}:100"))?;
    Ok(Box::new(Ina { chip, folder, channel, ohms, correction: assumed / ohms, step_watt_ohms }))
}

impl Source for Ina {
    fn facts(&self) -> MeterFacts {
        let interval = number(&self.folder, "update_interval").unwrap_or(0.0) / 1e3;
        let detail = format!("channel {}, through {} mΩ", self.channel, (self.ohms * 1e3) as f32);
        let step = self.step_watt_ohms / self.ohms;
        power_facts(self.chip, &detail, interval.max(SHORTEST_INTERVAL_S), step)
    }

    fn read(&mut self) -> Result<Reading> {
        let input = |kind| number(&self.folder, &format!("{kind}{}_input", self.channel));
        let microwatts = if self.chip == "ina3221" {
            input("in")? * input("curr")?.abs()
        } else {
            input("power")?
        };
        Ok(Reading::Watts(microwatts / 1e6 * self.correction))
    }
}
