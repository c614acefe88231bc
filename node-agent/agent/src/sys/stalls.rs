//! Notices when the agent does not get to run, as when it is frozen, swapped out or starved.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::sys::cancel::{Service, Wake};

const TICK: Duration = Duration::from_millis(100);
/// Less than this is a busy scheduler's usual delay.
const NOTICEABLE: Duration = Duration::from_millis(100);

/// Stopping it gives the sum of the stalls, each to within a tick.
pub fn watch() -> Result<Service<Duration>> {
    Service::spawn("stalls", |stop| {
        let mut stalled = Duration::ZERO;
        loop {
            let due = Instant::now() + TICK;
            let wake = stop.wait(None, Some(due))?;
            stalled += Some(due.elapsed()).filter(|&late| late > NOTICEABLE).unwrap_or_default();
            if wake == Wake::Raised {
                return Ok(stalled);
            }
        }
    })
}
