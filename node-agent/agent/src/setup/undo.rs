//! Restores a node from its journals.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::host::{Journal, NetworkChange, Undo};
use crate::radio::RadioChange;
use crate::sandbox::SandboxChange;

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum AnyChange {
    Network(NetworkChange),
    Radio(RadioChange),
    Sandbox(SandboxChange),
}

impl Undo for AnyChange {
    fn undo(&self) -> Result<()> {
        match self {
            Self::Network(change) => change.undo(),
            Self::Radio(change) => change.undo(),
            Self::Sandbox(change) => change.undo(),
        }
    }
}

pub fn restore(journal: &Journal) -> Result<()> {
    journal.restore::<AnyChange>()
}

pub fn restore_and_keep(journal: &Journal) -> Result<()> {
    journal.restore_and_keep::<AnyChange>()
}
