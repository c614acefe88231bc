//! Notices when the agent or one of its tools is frozen, or the machine sleeps.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::host::process;
use crate::sys::cancel::{Service, Wake};
use crate::sys::clock;

const TICK: Duration = Duration::from_millis(200);
/// A shorter one gets only the warning about stalls.
const SHORTEST: Duration = Duration::from_secs(1);

/// Stopping it says what happened, in words that go on from the node's name.
pub fn watch() -> Result<Service<Option<String>>> {
    let mut last = clock::since_boot();
    Service::spawn("freezes", move |stop| {
        let (mut longest, mut tool) = (Duration::ZERO, None);
        loop {
            let wake = stop.wait(None, Some(Instant::now() + TICK))?;
            let now = clock::since_boot();
            longest = longest.max(now - std::mem::replace(&mut last, now));
            tool = tool.or_else(process::stopped_tool);
            if wake == Wake::Raised {
                let own = format!("was frozen or asleep for {:.1} s", longest.as_secs_f64());
                let tool = tool.map(|name| format!("had its {name} frozen"));
                return Ok((longest >= SHORTEST).then_some(own).or(tool));
            }
        }
    })
}
