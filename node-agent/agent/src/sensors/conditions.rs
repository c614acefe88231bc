//! What could make one trial differ from the next: heat, throttling, governor, power, the clock.

use std::path::Path;
use std::time::SystemTime;

use nix::time::{ClockId, clock_gettime};

use super::battery::Supplies;
use super::sysfs::{entries, number, says, text};
use super::{pmic, termux};
use crate::wire::Conditions;

pub fn read(root: &Path) -> Conditions {
    let zones = entries(root.join("class/thermal"));
    let degrees = zones.iter().filter_map(|zone| Some(number(zone, "temp").ok()? / 1e3));
    // Zones without a sensor give fixed nonsense.
    let hottest = degrees.filter(|degrees| (1.0..125.0).contains(degrees)).reduce(f64::max);
    let cores = entries(root.join("devices/system/cpu"));
    let counts = cores.iter().flat_map(|core| {
        ["core", "package"].map(|of| number(core, &format!("thermal_throttle/{of}_throttle_count")))
    });
    let scaling = root.join("devices/system/cpu/cpu0/cpufreq");
    let (supplies, phone) = (Supplies::of(root), termux::Status::read().ok());
    let phone = phone.as_ref();
    Conditions {
        temperature_c: hottest.or(phone.and_then(|phone| phone.temperature)),
        governor: text(scaling.join("scaling_governor")),
        scaling_driver: text(scaling.join("scaling_driver")),
        on_battery: phone.map(termux::Status::on_battery).or(supplies.on_battery()),
        battery_percent: phone.and_then(|phone| phone.percentage).or(supplies.percent()),
        throttle_flags: pmic::throttle_flags(root),
        throttle_count: counts.flatten().map(|count| count as u64).reduce(|sum, count| sum + count),
        clock_s: clock_difference(),
    }
}

pub fn radios_on(root: &Path) -> bool {
    let is_blocked = |radio: &Path| ["soft", "hard"].iter().any(|by| says(radio, by, "1"));
    entries(root.join("class/rfkill")).iter().any(|radio| !is_blocked(radio))
}

/// It changes when the clock is set, and when the node has been asleep.
fn clock_difference() -> f64 {
    let monotonic = clock_gettime(ClockId::CLOCK_MONOTONIC).map(std::time::Duration::from);
    let real = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    real.as_secs_f64() - monotonic.unwrap_or_default().as_secs_f64()
}
