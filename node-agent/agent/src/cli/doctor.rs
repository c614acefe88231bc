//! `hoplab-agent doctor`: prints what this machine can do as a node.

use anyhow::{Result, ensure};

use crate::host::InterfaceName;
use crate::host::checks::{check, lack};
use crate::sensors::{self, Reading};
use crate::setup::checks::{checks, meter_check};
use crate::setup::hardware::HardwareConfig;
use crate::wire::{Ability, Check};

#[derive(clap::Args)]
pub struct Options {
    /// The interface that experiments use [default: the first with Wi-Fi]
    #[arg(long, env = "HOPLAB_INTERFACE")]
    interface: Option<InterfaceName>,

    #[command(flatten)]
    hardware: HardwareConfig,

    /// Print one JSON document and nothing else
    #[arg(long)]
    json: bool,
}

pub fn run(options: &Options) -> Result<()> {
    let hardware = &options.hardware;
    let interface =
        options.interface.clone().or(InterfaceName::first_wifi(&hardware.sensors.sysfs));

    let meter = sensors::open_meter(&hardware.sensors, false).and_then(|source| {
        source.map(|mut source| source.read().map(|reading| (source.facts(), reading))).transpose()
    });
    let mut checks = checks(interface.as_ref(), hardware, false);
    checks.push(match &meter {
        Ok(Some((facts, Reading::Watts(watts)))) => check(
            Ability::METER,
            Ok(format!("{}: {}; {watts:.2} W now", facts.source, facts.detail)),
        ),
        Ok(found) => meter_check(found.as_ref().map(|(facts, _)| facts)),
        Err(error) => check(Ability::METER, lack(format!("{error:#}"), "")),
    });
    if options.json {
        println!("{}", serde_json::to_string_pretty(&checks)?);
    }
    for Check { ability, found, detail, fix, .. } in checks.iter().filter(|_| !options.json) {
        println!("{:<4}{ability:<11}{detail}", if *found { "yes" } else { "no" });
        fix.iter().for_each(|fix| println!("{:15}fix: {fix}", ""));
    }
    // Anything else only narrows what the node is given to do.
    ensure!(meter.is_ok(), "the meter that was asked for does not work");
    ensure!(interface.is_none_or(|name| name.exists()), "the interface does not exist");
    Ok(())
}
