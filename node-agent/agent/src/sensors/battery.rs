//! The draw from a machine's batteries, which is the machine's only while it is unplugged.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::sysfs::{self, number, says};
use super::{Reading, Source, power_facts};
use crate::wire::MeterFacts;

pub struct Supplies(Vec<PathBuf>);

impl Supplies {
    pub fn of(root: &Path) -> Self {
        let mut all = sysfs::entries(root.join("class/power_supply"));
        // Such as a wireless mouse's.
        all.retain(|supply| !says(supply, "scope", "Device"));
        Self(all)
    }

    fn batteries(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.iter().filter(|supply| says(supply, "type", "Battery"))
    }

    fn discharging(&self) -> impl Iterator<Item = &PathBuf> {
        self.batteries().filter(|battery| says(battery, "status", "Discharging"))
    }

    /// `None` if the machine does not say how it is fed.
    pub fn on_battery(&self) -> Option<bool> {
        let plugged =
            |supply: &PathBuf| !says(supply, "type", "Battery") && says(supply, "online", "1");
        let unplugged = !self.0.iter().any(plugged) && self.discharging().next().is_some();
        (!self.0.is_empty()).then_some(unplugged)
    }

    pub fn percent(&self) -> Option<f64> {
        let each: Vec<_> = self.batteries().filter_map(|b| number(b, "capacity").ok()).collect();
        (!each.is_empty()).then(|| each.iter().sum::<f64>() / each.len() as f64)
    }
}

pub fn open(root: &Path, _: &str) -> Result<Box<dyn Source>> {
    let supplies = Supplies::of(root);
    ensure!(supplies.batteries().next().is_some(), "this machine has no battery");
    Ok(Box::new(supplies))
}

impl Source for Supplies {
    // Drivers do not say how often they measure, or how finely. These are typical.
    fn facts(&self) -> MeterFacts {
        power_facts("battery", "the whole device", 5.0, 0.01)
    }

    fn read(&mut self) -> Result<Reading> {
        ensure!(self.on_battery() == Some(true), "the machine is plugged in");
        // The sign of a discharge differs between drivers.
        let watts = |battery: &PathBuf| match number(battery, "power_now") {
            Ok(microwatts) => Ok(microwatts.abs() / 1e6),
            Err(_) => {
                Ok((number(battery, "current_now")? * number(battery, "voltage_now")?).abs() / 1e12)
            }
        };
        self.discharging().map(watts).sum::<Result<f64>>().map(Reading::Watts)
    }
}
