//! The Raspberry Pi 5's power chip, and the firmware's word on throttling.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};

use super::{Reading, Source, power_facts, sysfs};
use crate::host::process;
use crate::wire::MeterFacts;

struct Pmic;

fn ask(command: &str) -> Result<String> {
    let output = process::exchange("vcgencmd", &[command], &[], Duration::from_secs(3))?;
    Ok(String::from_utf8_lossy(&output).into_owned())
}

pub fn open(_: &Path, _: &str) -> Result<Box<dyn Source>> {
    Pmic.read()?;
    Ok(Box::new(Pmic))
}

impl Source for Pmic {
    fn facts(&self) -> MeterFacts {
        power_facts("pmic", "the board's rails, without USB, HATs and conversion losses", 0.2, 0.01)
    }

    fn read(&mut self) -> Result<Reading> {
        watts(&ask("pmic_read_adc")?).map(Reading::Watts).context("this board has no PMIC to read")
    }
}

/// Lines read `VDD_CORE_A current(7)=0.79A` and `VDD_CORE_V volt(15)=0.77V`.
fn watts(listing: &str) -> Option<f64> {
    fn entry(line: &str) -> Option<(&str, f64)> {
        let value = line.split_once('=')?.1.trim().strip_suffix(['A', 'V'])?;
        Some((line.split_whitespace().next()?, value.parse().ok()?))
    }
    let values: BTreeMap<_, _> = listing.lines().filter_map(entry).collect();
    let currents = values.iter().filter_map(|(name, amps)| Some((name.strip_suffix("_A")?, amps)));
    let rails = currents.map(|(rail, amps)| Some(amps * values.get(&*format!("{rail}_V"))?));
    rails.reduce(|sum, rail| Some(sum? + rail?))?
}

pub fn throttle_flags(root: &Path) -> Option<u32> {
    let in_sysfs = sysfs::text(root.join("devices/platform/soc/soc:firmware/get_throttled"));
    let asked = || process::is_installed("vcgencmd").then(|| ask("get_throttled").ok())?;
    let text = asked().or(in_sysfs)?;
    u32::from_str_radix(text.trim().trim_start_matches("throttled=0x"), 16).ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(5),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn rails_are_paired_by_name_in_any_order(lines in Just(vec![
            " 3V3_SYS_A current(1)=0.25000000A", "VDD_CORE_A current(7)=2.00000000A",
            " 3V3_SYS_V volt(9)=3.00000000V", "VDD_CORE_V volt(15)=0.75000000V",
            "   EXT5V_V volt(24)=5.10000000V",
        ]).prop_shuffle()) {
            let listing = lines.join("\n");
            prop_assert_eq!(watts(&listing), Some(2.25));
            prop_assert_eq!(watts(&listing.replace("VDD_CORE_V", "OTHER_V")), None);
            prop_assert_eq!(watts("error=1 error_msg=\"Command not registered\""), None);
        }
    }
}
