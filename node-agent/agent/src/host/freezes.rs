//! Notices when the agent or one of its tools is frozen, or the machine sleeps.

use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::host::process;
use crate::sys::cancel::{Service, Wake};
use crate::sys::clock;

const TICK: Duration = Duration::from_millis(200);
/// A shorter one gets only the warning about stalls.
const SHORTEST: Duration = Duration::from_secs(1);

pub struct Freeze {
    /// In words that go on from the node's name.
    pub what: String,
    /// The times since boot between which the agent itself stood still.
    during: Option<Range<Duration>>,
}

impl Freeze {
    /// Whether it reaches outside the time in which all nodes of the trial were watching.
    pub fn may_be_shared(&self, together: Option<&Range<Duration>>) -> bool {
        self.during.as_ref().is_some_and(|during| {
            !together.is_some_and(|all| all.start <= during.start && during.end <= all.end)
        })
    }
}

/// Stopping it gives the longest freeze.
pub fn watch() -> Result<Service<Option<Freeze>>> {
    let mut last = clock::since_boot();
    Service::spawn("freezes", move |stop| {
        let (mut longest, mut tool) = (last..last, None);
        loop {
            let wake = stop.wait(None, Some(Instant::now() + TICK))?;
            let now = clock::since_boot();
            if now - last > longest.end - longest.start {
                longest = last..now;
            }
            last = now;
            tool = tool.or_else(process::stopped_tool);
            if wake == Wake::Raised {
                let length = longest.end - longest.start;
                let what = format!("was frozen or asleep for {:.1} s", length.as_secs_f64());
                let own = (length >= SHORTEST).then_some(Freeze { what, during: Some(longest) });
                let tool = tool.map(|name| format!("had its {name} frozen"));
                return Ok(own.or(tool.map(|what| Freeze { what, during: None })));
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_freeze_between_the_meetings_is_surely_the_nodes_own() {
        let seconds = |start, end| Duration::from_secs(start)..Duration::from_secs(end);
        let freeze = |during| Freeze { what: String::new(), during };
        let together = seconds(10, 20);
        for (start, end, expected) in [(11, 13, false), (9, 11, true), (19, 21, true)] {
            assert_eq!(freeze(Some(seconds(start, end))).may_be_shared(Some(&together)), expected);
        }
        assert!(freeze(Some(seconds(11, 13))).may_be_shared(None));
        assert!(!freeze(None).may_be_shared(None));
    }
}
