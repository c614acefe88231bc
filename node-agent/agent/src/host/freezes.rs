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

/// What the watch saw.
#[derive(Default)]
pub struct Freezes {
    gaps: Vec<Range<Duration>>,
    tool: Option<String>,
}

impl Freezes {
    /// The longest. With `within`, only the time in that counts.
    pub fn worst(self, within: Option<&Range<Duration>>) -> Option<Freeze> {
        let counts = |gap: &Range<Duration>| {
            within.is_none_or(|all| gap.end.min(all.end) >= gap.start.max(all.start) + SHORTEST)
        };
        let longest = self.gaps.into_iter().filter(counts).max_by_key(|gap| gap.end - gap.start);
        let own = longest.map(|gap| Freeze {
            what: format!("was frozen or asleep for {:.1} s", (gap.end - gap.start).as_secs_f64()),
            during: Some(gap),
        });
        own.or(self
            .tool
            .map(|name| Freeze { what: format!("had its {name} frozen"), during: None }))
    }
}

pub fn watch() -> Result<Service<Freezes>> {
    let mut last = clock::since_boot();
    Service::spawn("freezes", move |stop| {
        let mut seen = Freezes::default();
        loop {
            let wake = stop.wait(None, Some(Instant::now() + TICK))?;
            let now = clock::since_boot();
            seen.gaps.extend((now - last >= SHORTEST).then_some(last..now));
            last = now;
            seen.tool = seen.tool.or_else(process::stopped_tool);
            if wake == Wake::Raised {
                return Ok(seen);
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_freeze_counts_for_as_long_as_it_lasted_in_the_given_time() {
        let ms = |start, end| Duration::from_millis(start)..Duration::from_millis(end);
        let worst = |within: Option<Range<Duration>>| {
            let seen = Freezes { gaps: vec![ms(0, 3000), ms(5000, 6500)], tool: None };
            seen.worst(within.as_ref()).and_then(|freeze| freeze.during)
        };
        assert_eq!(worst(None), Some(ms(0, 3000)));
        assert_eq!(worst(Some(ms(2500, 9000))), Some(ms(5000, 6500)));
        assert_eq!(worst(Some(ms(2500, 5500))), None);
    }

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
