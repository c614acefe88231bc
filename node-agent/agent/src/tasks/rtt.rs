//! Round-trip times. Probes leave on a fixed schedule, whether or not earlier ones came back.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::echo::{self, EchoSocket, Received, Stamp};
use super::{PreparedTask, Side, TaskContext, TaskOutput};
use crate::sys::cancel::{Service, readable};
use crate::wire::{Gauge, Sample};

/// How far the real-time clock may stray from the monotonic one within a round trip.
const CLOCK_SLACK: Duration = Duration::from_millis(5);
/// Lets the nodes settle from the barrier, which would otherwise slow the first probe.
pub const HEAD_START: Duration = Duration::from_millis(5);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    side: Side,
    server: Ipv4Addr,
    port: u16,
    size: u16,
    count: u32,
    interval_ns: u64,
    /// How long to wait for replies after the last probe.
    patience_ms: u32,
    /// The wait grows with the round trips that are seen.
    #[serde(default)]
    adapts: bool,
    /// The experiment itself may lose every probe, so that is a result and no failure.
    #[serde(default)]
    may_lose_all: bool,
}

pub enum Rtt {
    Reflector(Service<u64>),
    Prober(Prober),
}

pub struct Prober {
    task: Task,
    socket: EchoSocket,
    probes: Vec<Sent>,
    replies: u32,
    duplicates: u32,
    /// How many probes the live loss covers, and how many of those have no reply.
    judged: usize,
    overdue: u32,
    last_rtt: Option<Duration>,
    longest_rtt: Duration,
    /// For replies, after the last probe.
    waited: Option<Duration>,
    jitter_seconds: f64,
}

struct Sent {
    stamp: Stamp,
    moment: Instant,
    sample: Sample,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Facts {
    Reflector { reflected: u64 },
    Prober { waited_ms: Option<f64>, duplicates: u32 },
}

#[derive(Serialize)]
struct SentDetail {
    late_ms: f64,
}

#[derive(Serialize)]
struct ReplyDetail {
    /// Its place among the replies.
    arrival: u32,
    corrupted: bool,
    held_ms: f64,
    hops_out: u8,
    hops_back: u8,
    kernel_stamps: bool,
}

impl Task {
    pub fn prepare(&self, context: &TaskContext) -> Result<Rtt> {
        Ok(match self.side {
            Side::Server => {
                Rtt::Reflector(echo::reflector(context.address(), self.port, context.tag())?)
            }
            Side::Client => Rtt::Prober(Prober {
                task: self.clone(),
                socket: EchoSocket::prober(context.address(), context.tag())?,
                probes: Vec::new(),
                replies: 0,
                duplicates: 0,
                judged: 0,
                overdue: 0,
                last_rtt: None,
                longest_rtt: context.environment.round_trip(),
                waited: None,
                jitter_seconds: 0.0,
            }),
        })
    }
}

impl PreparedTask for Rtt {
    fn run(&mut self, context: &TaskContext) -> Result<()> {
        match self {
            Self::Reflector(_) => Ok(()),
            Self::Prober(prober) => prober.run(context),
        }
    }

    fn finish(self: Box<Self>, _: &TaskContext, output: &mut TaskOutput) -> Result<()> {
        match *self {
            Self::Reflector(service) => {
                output.report(Facts::Reflector { reflected: service.stop()? })
            }
            Self::Prober(prober) => {
                output.samples = prober.probes.into_iter().map(|sent| sent.sample).collect();
                let (waited_ms, duplicates) = (prober.waited.map(millis), prober.duplicates);
                output.report(Facts::Prober { waited_ms, duplicates })
            }
        }
    }
}

fn millis(duration: Duration) -> f64 {
    duration.as_nanos() as f64 / 1e6
}

impl Prober {
    fn run(&mut self, context: &TaskContext) -> Result<()> {
        let Task { server, port, size, count, interval_ns, patience_ms, .. } = self.task;
        let (server, patience) =
            (context.way_to(server, port)?, Duration::from_millis(patience_ms.into()));
        let start = Instant::now() + HEAD_START;
        for sequence in 0..count {
            let due = start + Duration::from_nanos(interval_ns) * sequence;
            self.listen(context, due)?;
            let moment = Instant::now();
            let stamp = self.socket.probe(server, sequence, size.into())?;
            let sample = Sample {
                step: context.step,
                metric: "rtt_ms".to_owned(),
                sequence,
                time_s: (moment - start).as_secs_f64(),
                value: None,
                detail: BTreeMap::new(),
            }
            .with_detail(SentDetail { late_ms: millis(moment - due) });
            self.probes.push(Sent { stamp, moment, sample });
            self.publish_loss(context, patience.max(self.longest_rtt));
        }
        let (last, mut waited) = (Instant::now(), Duration::ZERO);
        // A reply that comes meanwhile may show that the path takes longer still.
        while self.replies < count && waited < self.patience(context, last) {
            waited = self.patience(context, last);
            self.listen(context, last + waited)?;
        }
        self.waited = Some(last.elapsed());
        self.publish_loss(context, Duration::ZERO);
        ensure!(self.replies > 0 || self.task.may_lose_all, "none of the {count} probes came back");
        Ok(())
    }

    fn patience(&self, context: &TaskContext, last: Instant) -> Duration {
        let seen = if self.task.adapts { self.longest_rtt * 3 / 2 } else { Duration::ZERO };
        let planned = Duration::from_millis(self.task.patience_ms.into());
        planned.max(seen).min(context.last_moment().saturating_duration_since(last))
    }

    /// A probe counts once it is answered or overdue.
    fn publish_loss(&mut self, context: &TaskContext, patience: Duration) {
        for probe in &self.probes[self.judged..] {
            if probe.sample.value.is_none() && probe.moment.elapsed() < patience {
                break;
            }
            self.judged += 1;
            self.overdue += u32::from(probe.sample.value.is_none());
        }
        if self.judged > 0 {
            context.node.gauges.set(Gauge::LossRatio, f64::from(self.overdue) / self.judged as f64);
        }
    }

    fn listen(&mut self, context: &TaskContext, until: Instant) -> Result<()> {
        while self.replies < self.task.count {
            if context.wait(Some(readable(&self.socket)), Some(until))? {
                while let Some(received) = self.socket.receive()? {
                    self.record(context, &received);
                }
            }
            if Instant::now() >= until {
                break;
            }
        }
        Ok(())
    }

    fn record(&mut self, context: &TaskContext, received: &Received) {
        let Some(reflection) = received.probe.reflection else { return };
        let Some(sent) = self.probes.get_mut(received.probe.sequence as usize) else { return };
        if sent.sample.value.is_some() {
            self.duplicates += 1;
            return;
        }
        let elapsed = sent.moment.elapsed();
        // If the real-time clock was set in between, only the monotonic clock can be believed.
        let real_elapsed = Stamp::now().at.checked_sub(sent.stamp.at);
        let steady = real_elapsed.is_some_and(|real| real.abs_diff(elapsed) < CLOCK_SLACK);
        let stamped = received.stamp.at.checked_sub(sent.stamp.at);
        let stamped = stamped.filter(|&stamped| steady && stamped <= elapsed + CLOCK_SLACK);
        let by_kernel = stamped.is_some() && sent.stamp.by_kernel && received.stamp.by_kernel;
        let gross = stamped.unwrap_or(elapsed);
        let held = Some(reflection.held).filter(|&held| held <= gross).unwrap_or_default();
        let rtt = gross - held;

        sent.sample.value = Some(millis(rtt));
        sent.sample.add_detail(ReplyDetail {
            arrival: self.replies,
            corrupted: received.corrupted,
            held_ms: millis(held),
            hops_out: reflection.hops_out,
            hops_back: received.hops,
            kernel_stamps: by_kernel,
        });
        self.replies += 1;
        self.longest_rtt = self.longest_rtt.max(rtt);
        self.overdue -= u32::from((received.probe.sequence as usize) < self.judged);

        context.node.gauges.set(Gauge::RttSeconds, rtt.as_secs_f64());
        if let Some(last) = self.last_rtt.replace(rtt) {
            self.jitter_seconds += (rtt.abs_diff(last).as_secs_f64() - self.jitter_seconds) / 16.0;
            context.node.gauges.set(Gauge::JitterSeconds, self.jitter_seconds);
        }
    }
}
