//! `hoplab-agent air`: carries virtual nodes' frames through the model of a radio channel.
//!
//! It reads its settings as one line of JSON, and then a line for each period: a seed, or `null`
//! to let frames pass untouched. A seed under the key `held` begins a period in which a user works
//! by hand. It answers each line with the tally of the period before.

mod expected;
mod ports;

use std::collections::VecDeque;
use std::io::stdin;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use hoplab_air::{Air, Frame, Settings, Tally, VERSION};
use nix::sys::prctl;
use serde::Deserialize;

use self::expected::ExpectedFrames;
use self::ports::{Content, Ports, ports_of};
use crate::host::routing_frames::OWN_PORTS;
use crate::sys::cancel::{poll_until, readable};
use crate::sys::timestamps;
use crate::wire::Mac;

/// A core that has slept is slow to wake, so it stays awake for this long before an event.
const WAKING_NS: u64 = 1_000_000;
/// It also stays awake after a delivery, for the reply or the relayed frame.
const REPLYING_NS: u64 = 1_000_000;
/// A relay passes a frame on within this.
const RELAYING: Duration = Duration::from_millis(3);
const LONGEST_FLUSH: Duration = Duration::from_millis(300);
/// About what one copy of a frame takes.
const COPYING_NS: u64 = 30_000;
/// Copies that a busy channel may hold up.
const MOST_PASSING: usize = 2_000;

#[derive(Deserialize)]
struct Setup {
    version: u32,
    #[serde(flatten)]
    settings: Settings,
    /// By station: its MAC address, and the interface that leads to it.
    ports: Vec<(Mac, String)>,
    /// Movement and changes of links count from the start of this period, among those with a seed.
    origin: usize,
    /// From the start of a period until the nodes begin.
    lead: u64,
    path_port: u16,
    /// Of the probes that prove changes of links.
    proof_port: u16,
    /// In the first period with a seed a daemon finds its routes, and the proof's probes pass.
    starts_with_routing: bool,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Period {
    Step(Option<u64>),
    /// It does not count among the periods, so movement has not begun in it.
    Held {
        held: u64,
    },
}

impl Setup {
    /// `periods` counts the present one, and is 0 while the trial is held.
    fn lets_pass(&self, frame: &Frame<Content>, periods: usize) -> bool {
        let only_routing = self.starts_with_routing && periods == 1;
        ports_of(frame).is_some_and(|ports| {
            ports[1] == self.proof_port
                || (only_routing && ports.iter().any(|p| OWN_PORTS.contains(p)))
        })
    }
}

struct Emulator {
    setup: Setup,
    ports: Ports,
    /// `None` while frames pass untouched.
    air: Option<Air<Content>>,
    periods: usize,
    is_held: bool,
    origin: u64,
    awake_until: u64,
    expected: ExpectedFrames,
    /// Copies that go out between the channel's events: of a proof's probes, which neither depend
    /// on the channel nor take its time, and of broadcasts that may wait.
    passing: VecDeque<(usize, Content)>,
}

impl Emulator {
    /// `None` if nothing is due.
    fn sleeps_until(&mut self) -> Option<u64> {
        if !self.passing.is_empty() || self.ports.now() < self.awake_until {
            return Some(0);
        }
        let expected = self.expected.next(self.ports.now());
        let due = self.air.as_ref()?.due().map(|due| due.saturating_sub(WAKING_NS));
        due.into_iter().chain(expected).min()
    }

    fn begin_period(&mut self, period: Period) -> Result<Tally> {
        let overflowed = timestamps::frames_dropped(&self.ports.socket)?;
        let mut tally = self.air.as_ref().map(Air::tally).unwrap_or_default();
        tally.overflowed += overflowed;
        if let Some(air) = self.air.take().filter(|_| tally.unfinished > 0) {
            self.flush(air)?;
        }
        let now = self.ports.now();
        self.is_held = matches!(period, Period::Held { .. });
        self.air = match period {
            Period::Step(None) => None,
            Period::Held { held } => Some(Air::new(&self.setup.settings, held, now, u64::MAX)),
            Period::Step(Some(seed)) => {
                if self.periods == self.setup.origin {
                    self.origin = now + self.setup.lead;
                }
                self.periods += 1;
                Some(Air::new(&self.setup.settings, seed, now, self.origin))
            }
        };
        Ok(tally)
    }

    /// Takes a period's backlog all the way to its destinations, or it would fill the next
    /// period's queues. If it were dropped, TCP would send it again then.
    fn flush(&mut self, mut air: Air<Content>) -> Result<()> {
        while let Some((to, due)) = air.take(u64::MAX, 0) {
            self.ports.send(to, &due.content);
        }
        let give_up = Instant::now() + LONGEST_FLUSH;
        while Instant::now() < give_up
            && poll_until(&mut [readable(&self.ports.socket)], Some(Instant::now() + RELAYING))?
        {
            self.step()?;
        }
        Ok(())
    }

    /// Reads at most one frame, and delivers all that are due.
    fn step(&mut self) -> Result<()> {
        // The model may only advance to where no earlier frame can still lie in the socket.
        let now = self.ports.now();
        let (frame, ports) = (self.ports.receive()?, &self.ports);
        let horizon = frame.as_ref().map_or(now, |frame| frame.sent);
        while let Some((to, due)) = self.air.as_mut().and_then(|air| air.take(horizon, ports.now()))
        {
            if due.to.is_none() && self.setup.settings.broadcasts_may_wait {
                self.passing.push_back((to, due.content));
                continue;
            }
            ports.send(to, &due.content);
            self.awake_until = ports.now() + REPLYING_NS;
        }
        match (frame, &mut self.air) {
            (None, _) => {}
            (Some(frame), None) => {
                ports.listeners(&frame).for_each(|to| ports.send(to, &frame.content))
            }
            (Some(frame), _)
                if self.setup.lets_pass(&frame, if self.is_held { 0 } else { self.periods }) =>
            {
                self.passing.extend(ports.listeners(&frame).map(|to| (to, frame.content.clone())));
            }
            (Some(frame), Some(air)) => {
                self.expected.note(frame.from, frame.sent);
                air.offer(frame);
            }
        }
        if !self.passing.is_empty() {
            let due = self.air.as_ref().and_then(Air::due);
            let has_time = due.is_none_or(|due| due > ports.now() + COPYING_NS);
            let count = usize::from(has_time).max(self.passing.len().saturating_sub(MOST_PASSING));
            self.passing.drain(..count).for_each(|(to, content)| ports.send(to, &content));
        }
        Ok(())
    }
}

/// Only root may raise its priority. For others the air runs late more often, and says so.
fn take_priority() -> Result<()> {
    // Where the kernel shares the cores among sessions, a process' own priority counts only there.
    let _ = std::fs::write("/proc/self/autogroup", "-20");
    Ok(prctl::set_timerslack(1)?)
}

pub fn run() -> Result<()> {
    let (mut lines, orders) = (stdin().lines(), stdin());
    let setup: Setup = serde_json::from_str(&lines.next().context("no settings")??)?;
    ensure!(
        setup.version == VERSION,
        "the agent is of another release than hoplab. Install both anew"
    );
    take_priority()?;
    let ports = Ports::open(&setup.ports, setup.path_port)?;
    let (air, periods, is_held, awake_until, expected, passing) = Default::default();
    let mut emulator = Emulator {
        setup,
        ports,
        air,
        periods,
        is_held,
        origin: u64::MAX,
        awake_until,
        expected,
        passing,
    };
    let has_one_core = std::thread::available_parallelism()?.get() == 1;
    println!("null");
    loop {
        let (wake_at, ports) = (emulator.sleeps_until(), &emulator.ports);
        // While it only waits for a node, that node may need this core.
        let only_waits = emulator.air.as_ref().and_then(Air::due).is_none();
        if wake_at.is_some() && (only_waits || has_one_core) {
            std::thread::yield_now();
        }
        let mut watched = [readable(&orders), readable(&ports.socket)];
        poll_until(&mut watched, wake_at.map(|at| ports.zero + Duration::from_nanos(at)))?;
        if watched[0].any() == Some(true) {
            let Some(line) = lines.next() else { return Ok(()) };
            let tally = emulator.begin_period(serde_json::from_str(&line?)?)?;
            println!("{}", serde_json::to_string(&tally)?);
        }
        emulator.step()?;
    }
}
