//! The flags that describe a node's hardware, and what its owner allows.

use crate::radio::RadioOptions;
use crate::sensors::SensorOptions;

#[derive(Clone, clap::Args)]
pub struct HardwareConfig {
    #[command(flatten)]
    pub sensors: SensorOptions,
    /// What the lab's users may run here, separated by commas [default: nothing]
    #[arg(long, env = "HOPLAB_ALLOW", value_delimiter = ',', ignore_case = true)]
    pub allow: Vec<Permission>,
    #[command(flatten)]
    pub radios: RadioOptions,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Permission {
    /// Their own programs and shells, without privileges
    Commands,
    /// Those, and routing daemons, which may change this machine's network and read its traffic
    Routing,
}
