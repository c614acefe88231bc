//! The processor's own energy counters. Zones overlap, so they are chosen by name.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::{Reading, Source, sysfs};
use crate::wire::MeterFacts;

struct Zone {
    name: String,
    folder: PathBuf,
    range: f64,
    last: f64,
}

struct Rapl(Vec<Zone>);

pub fn open(root: &Path, choice: &str) -> Result<Box<dyn Source>> {
    let mut named = Vec::new();
    for folder in sysfs::entries(root.join("class/powercap")) {
        // intel-rapl-mmio repeats some of them. AMD's zones are called intel-rapl too.
        if folder.file_name().is_some_and(|id| id.to_string_lossy().starts_with("intel-rapl:")) {
            named.extend(sysfs::text(folder.join("name")).map(|name| (name, folder)));
        }
    }
    // A package holds its cores and graphics, but not the memory. psys should be the whole
    // platform, but on some laptops it reads below the package.
    let whole = choice.eq_ignore_ascii_case("psys");
    ensure!(whole || choice.is_empty(), "use rapl, or rapl:psys");
    named.retain(|(name, _)| match whole {
        true => name == "psys",
        false => name.starts_with("package") || name == "dram",
    });
    let wanted = if whole { "psys" } else { "for a package" };
    ensure!(!named.is_empty(), "this machine has no RAPL zone {wanted}");
    let zone = |(name, folder): (String, PathBuf)| {
        let (range, last) = ("max_energy_range_uj", "energy_uj");
        let (range, last) = (sysfs::number(&folder, range)?, sysfs::number(&folder, last)?);
        Ok(Zone { name, folder, range, last })
    };
    Ok(Box::new(Rapl(named.into_iter().map(zone).collect::<Result<_>>()?)))
}

impl Source for Rapl {
    fn facts(&self) -> MeterFacts {
        let names: Vec<_> = self.0.iter().map(|zone| zone.name.as_str()).collect();
        MeterFacts {
            source: "rapl".to_owned(),
            detail: format!("{}, which may leave out the radio", names.join(" + ")),
            interval_s: 0.001,
            // The register has 32 bits.
            resolution_joules: self.0.iter().map(|zone| zone.range / 2f64.powi(32) / 1e6).sum(),
            resolution_watts: 0.0,
        }
    }

    fn read(&mut self) -> Result<Reading> {
        let mut microjoules = 0.0;
        for zone in &mut self.0 {
            let now = sysfs::number(&zone.folder, "energy_uj")?;
            microjoules += now - zone.last + if now < zone.last { zone.range } else { 0.0 };
            zone.last = now;
        }
        Ok(Reading::Joules(microjoules / 1e6))
    }
}
