//! Barriers: how nodes wait for each other before and after each step.

mod peers;
mod tally;

use std::time::Instant;

use anyhow::Result;

use crate::host::Interfaces;
pub use peers::AmongPeers;

/// How nodes keep step.
pub trait Barrier {
    /// The trial's links are up.
    fn open(&mut self, _: &Interfaces) -> Result<()> {
        Ok(())
    }

    /// Waits until every node has reached `barrier`, and returns the first step that failed on any.
    fn meet(&mut self, barrier: u32, failed_step: Option<i32>) -> Result<Option<i32>>;

    /// When all nodes are to go on from the last barrier. Without it, each goes on at once.
    fn common_start(&self) -> Option<Instant> {
        None
    }

    /// The links are about to go. If the node is not `in_step`, the others are told.
    fn part(&mut self, _in_step: bool) {}
}
