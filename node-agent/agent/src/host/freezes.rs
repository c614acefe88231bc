//! Notices when the agent or one of its tools is frozen, or the machine sleeps.

use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::host::inventory::content;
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
    /// The agent could run, but had to wait for a core.
    is_from_load: bool,
}

impl Freeze {
    /// Whether it reaches outside the time in which all nodes of the trial were watching.
    pub fn may_be_shared(&self, together: Option<&Range<Duration>>) -> bool {
        self.during.as_ref().is_some_and(|during| {
            !together.is_some_and(|all| all.start <= during.start && during.end <= all.end)
        })
    }

    /// Hundreds of virtual nodes that set up or tear down at once keep each other waiting. That
    /// touches no measurement.
    pub fn is_harmless(&self, together: Option<&Range<Duration>>) -> bool {
        self.is_from_load && together.is_some() && self.may_be_shared(together)
    }
}

/// For how long this thread has waited for a core, in all.
fn waited() -> Duration {
    let nanoseconds = || content("/proc/thread-self/schedstat")?.split(' ').nth(1)?.parse().ok();
    Duration::from_nanos(nanoseconds().unwrap_or(0))
}

/// Stopping it gives the longest freeze, and one from load only if there was no other.
pub fn watch() -> Result<Service<Option<Freeze>>> {
    let mut last = clock::since_boot();
    Service::spawn("freezes", move |stop| {
        let (mut longest, mut tool) = (last..last, None);
        let (mut waited_before, mut was_stopped) = (Duration::ZERO, false);
        loop {
            let wake = stop.wait(None, Some(Instant::now() + TICK))?;
            let now = clock::since_boot();
            let (gap, waited_now) = (now - last, waited());
            let for_a_core =
                waited_now.saturating_sub(std::mem::replace(&mut waited_before, waited_now));
            let is_stop = gap.saturating_sub(for_a_core) >= SHORTEST;
            if (is_stop, gap) > (was_stopped, longest.end - longest.start) {
                (longest, was_stopped) = (last..now, is_stop);
            }
            last = now;
            tool = tool.or_else(process::stopped_tool);
            if wake == Wake::Raised {
                let length = longest.end - longest.start;
                let what = format!("was frozen or asleep for {:.1} s", length.as_secs_f64());
                let own = Freeze { what, during: Some(longest), is_from_load: !was_stopped };
                let own = (length >= SHORTEST && (was_stopped || tool.is_none())).then_some(own);
                let tool = tool.map(|name| format!("had its {name} frozen"));
                return Ok(own.or(tool.map(|what| Freeze {
                    what,
                    during: None,
                    is_from_load: false,
                })));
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
        let freeze = |during| Freeze { what: String::new(), during, is_from_load: false };
        let together = seconds(10, 20);
        for (start, end, expected) in [(11, 13, false), (9, 11, true), (19, 21, true)] {
            assert_eq!(freeze(Some(seconds(start, end))).may_be_shared(Some(&together)), expected);
        }
        assert!(freeze(Some(seconds(11, 13))).may_be_shared(None));
        assert!(!freeze(None).may_be_shared(None));
    }

    #[test]
    fn only_waiting_for_a_core_outside_the_meetings_is_harmless() {
        let seconds = |start, end| Duration::from_secs(start)..Duration::from_secs(end);
        for (start, is_from_load, expected) in
            [(20, true, true), (15, true, false), (20, false, false)]
        {
            let during = Some(seconds(start, start + 2));
            let freeze = Freeze { what: String::new(), during, is_from_load };
            assert_eq!(freeze.is_harmless(Some(&seconds(10, 20))), expected);
        }
    }
}
