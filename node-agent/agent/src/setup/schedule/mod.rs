//! Follows a schedule of link changes in a thread of its own, and samples whom the node hears.

mod moments;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use self::moments::{Moment, State, moments, own_place};
use crate::host::broadcast::Broadcaster;
use crate::host::{self, Addressing, Family, Interfaces, process};
use crate::sys::cancel::{CancelToken, Service, Wake, readable};
use crate::wire::{Plan, Sampling, ScheduleReport};

/// A tag, the sender's place, and its time.
const PROBE_LEN: usize = 10;
/// Bounds the report, whatever else sends to the port.
const MOST_HEARD: usize = 100_000;

pub struct Follower {
    first_step: u16,
    waiting: Option<Course>,
    running: Option<(Instant, Service<ScheduleReport>)>,
    steps: Vec<(u16, u32, u32)>,
}

struct Course {
    addressing: Addressing,
    interface: u32,
    moments: Vec<Moment>,
    planned: State,
    broadcaster: Broadcaster,
    sampling: Sampling,
    tag: u32,
    own: u16,
    report: ScheduleReport,
}

fn ms(duration: Duration) -> u32 {
    duration.as_millis() as u32
}

impl Follower {
    /// Does beforehand all that takes time. `None` if the plan has no schedule.
    pub fn prepare(plan: &Plan, interfaces: &Interfaces) -> Result<Option<Self>> {
        let (Some(schedule), network) = (&plan.schedule, &plan.network) else { return Ok(None) };
        let interface = interfaces.own.as_ref().context("links can only change on Wi-Fi")?;
        let own = own_place(schedule, network)?;
        let met = schedule.changes.iter().filter(|change| change.1 == own || change.2 == own);
        let met: BTreeSet<_> =
            met.map(|&(_, a, b)| schedule.nodes[usize::from(a ^ b ^ own)]).collect();
        host::add_neighbours(interface, network, &Vec::from_iter(met))?;
        let (addressing, interface) = (Addressing::of(network)?, interface.index()?);
        let planned = State::planned(schedule, network);
        addressing.replace_routes(interface, &planned.unreachable())?;
        let course = Course {
            addressing,
            interface,
            moments: moments(schedule, network)?,
            planned,
            broadcaster: Broadcaster::open(
                interfaces,
                network,
                Family::of(network),
                schedule.sampling.port,
            )?,
            sampling: schedule.sampling,
            tag: plan.tag,
            own,
            report: ScheduleReport { filter_intact: true, ..ScheduleReport::default() },
        };
        let (waiting, steps) = (Some(course), Vec::new());
        Ok(Some(Self { first_step: schedule.step, waiting, running: None, steps }))
    }

    pub fn has_begun(&self) -> bool {
        self.running.is_some()
    }

    pub fn begin_step(&mut self, step: u16, start: Instant) -> Result<()> {
        if let Some(course) = self.waiting.take_if(|_| step == self.first_step) {
            let thread = Service::spawn("schedule", move |stop| course.follow(start, stop))?;
            self.running = Some((start, thread));
        }
        Ok(())
    }

    /// This node's part in the step has just ended.
    pub fn note_step(&mut self, step: u16, began: Instant) {
        if let Some((start, _)) = self.running {
            self.steps.push((
                step,
                ms(began.saturating_duration_since(start)),
                ms(start.elapsed()),
            ));
        }
    }

    /// Also puts links and routes back as they were at the start.
    pub fn stop(self) -> Result<ScheduleReport> {
        let (_, thread) = self.running.context("the schedule has not begun")?;
        Ok(ScheduleReport { steps: self.steps, ..thread.stop()? })
    }
}

impl Course {
    fn follow(mut self, start: Instant, stop: &CancelToken) -> Result<ScheduleReport> {
        let mut coming = std::mem::take(&mut self.moments).into_iter().peekable();
        let Sampling { first_ms, interval_ms, count, .. } = self.sampling;
        let probes =
            (0..count).map(|number| first_ms.saturating_add(number.saturating_mul(interval_ms)));
        let (mut probes, mut state, mut since) = (probes.peekable(), self.planned.clone(), 0);
        let mut charged = Duration::ZERO;
        loop {
            process::charge_thread_to_instrument(&mut charged)?;
            let due = coming
                .peek()
                .map(|next| next.at_ms)
                .into_iter()
                .chain(probes.peek().copied())
                .min();
            let due = due.map(|due| start + Duration::from_millis(due.into()));
            let wake = stop.wait(Some(readable(&self.broadcaster)), due)?;
            let now = ms(start.elapsed());
            // Before any change: what waits in the socket came through the filter as it is now.
            self.listen(std::mem::replace(&mut since, now), now)?;
            if wake == Wake::Raised {
                self.report.until_ms = now;
                self.make(&state.way_to(&self.planned))?;
                return Ok(self.report);
            }
            while let Some(moment) = coming.next_if(|next| next.at_ms <= now) {
                self.make(&moment)?;
                state.apply(&moment);
                let late = start.elapsed().as_secs_f64() * 1e3 - f64::from(moment.at_ms);
                self.report.late_ms = self.report.late_ms.max(late);
                since = since.min(moment.at_ms);
            }
            if std::iter::from_fn(|| probes.next_if(|&at| at <= now)).count() > 0 {
                let time = ms(start.elapsed());
                let parts: [&[u8]; 3] =
                    [&self.tag.to_be_bytes(), &self.own.to_be_bytes(), &time.to_be_bytes()];
                self.broadcaster.send(&parts.concat());
                self.report.sent.push(time);
            }
        }
    }

    fn make(&mut self, moment: &Moment) -> Result<()> {
        self.report.filter_intact &= host::change_sets(&moment.sets)?;
        self.addressing.replace_routes(self.interface, &moment.routes)
    }

    /// The socket was last found empty at `since`.
    fn listen(&mut self, since: u32, now: u32) -> Result<()> {
        let mut probe = [0; PROBE_LEN + 1];
        while let Some((length, _)) = self.broadcaster.receive(&mut probe)? {
            let [t0, t1, t2, t3, s0, s1, m0, m1, m2, m3, _] = probe;
            let (tag, sender) =
                (u32::from_be_bytes([t0, t1, t2, t3]), u16::from_be_bytes([s0, s1]));
            let is_ours = length == PROBE_LEN && tag == self.tag && sender != self.own;
            if is_ours && self.report.heard.len() < MOST_HEARD {
                self.report.heard.push((sender, u32::from_be_bytes([m0, m1, m2, m3]), since, now));
            }
        }
        Ok(())
    }
}
