//! The node, as the agent found it at its start.

use std::path::PathBuf;
use std::sync::Arc;

use super::hardware::HardwareConfig;
use crate::control::identity::Identity;
use crate::datapath::{DatapathHost, ServiceStation};
use crate::host::{InterfaceName, Journal, UsageCounter};
use crate::radio::{RadioHost, wifi};
use crate::results::gauges::Gauges;
use crate::results::spool::Spool;
use crate::sensors::Sensors;
use crate::wire::{Ability, Check};

/// What outlasts a lease. The modules below `setup` get only the parts that they use.
pub struct Node {
    pub identity: Arc<Identity>,
    pub interface: InterfaceName,
    pub one_radio: bool,
    pub hardware: HardwareConfig,
    pub checks: Vec<Check>,
    /// What users' programs may not read.
    pub secrets: Vec<PathBuf>,
    pub journal: Journal,
    pub radio_journal: Journal,
    pub lease_journal: Journal,
    pub spool: Spool,
    pub usage: UsageCounter,
    pub sensors: Sensors,
    pub gauges: Gauges,
    pub station: ServiceStation,
}

impl Node {
    pub fn can(&self, ability: Ability) -> bool {
        self.checks.iter().any(|check| check.found && check.ability == ability.0)
    }

    /// In the order in which they are undone.
    pub fn journals(&self) -> [&Journal; 3] {
        [&self.journal, &self.radio_journal, &self.lease_journal]
    }

    pub fn radio_host(&self) -> RadioHost<'_> {
        RadioHost {
            interface: &self.interface,
            has_wifi: self.can(wifi::ABILITY),
            journal: &self.radio_journal,
            options: &self.hardware.radios,
            sysfs: &self.hardware.sensors.sysfs,
        }
    }

    pub fn datapath_host(&self) -> DatapathHost<'_> {
        DatapathHost { usage: &self.usage, gauges: &self.gauges, station: &self.station }
    }
}
