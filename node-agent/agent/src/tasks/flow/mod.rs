//! The agent's own UDP and TCP flows. The plan starts and ends them, and each end counts by itself,
//! so nothing but the flow crosses the path under test.

mod datagrams;
pub mod intervals;
mod tcp;
mod udp;

use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{PreparedTask, Side, TaskContext, TaskOutput};
use intervals::Intervals;

/// The client sends, and the server receives.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    side: Side,
    server: Ipv4Addr,
    port: u16,
    duration_ms: u32,
    sample_ms: u32,
    dscp: u8,
    /// For how long packets may be under way after the sender has stopped.
    drain_ms: u32,
    /// After its last packet, a flow that is silent for this long is over.
    quiet_ms: u32,
    transport: Transport,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Transport {
    Udp(udp::Options),
    Tcp(tcp::Options),
}

/// One end of a flow.
trait End: Send {
    fn run(&mut self, task: &Task, context: &TaskContext, intervals: &mut Intervals) -> Result<()>;
    fn report(&self, output: &mut TaskOutput) -> Result<()>;
}

pub struct Flow {
    task: Task,
    end: Box<dyn End>,
    intervals: Option<Intervals>,
}

fn millis(count: u32) -> Duration {
    Duration::from_millis(count.into())
}

/// What one end counted.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Facts<Totals> {
    Sent(Totals),
    Received(Totals),
}

impl Task {
    pub fn prepare(&self, context: &TaskContext) -> Result<Flow> {
        let end: Box<dyn End> = match (&self.transport, self.side) {
            (Transport::Udp(udp), Side::Client) => Box::new(udp::Sender::open(self, udp, context)?),
            (Transport::Udp(udp), Side::Server) => {
                Box::new(udp::Receiver::open(self, udp, context)?)
            }
            (Transport::Tcp(tcp), Side::Client) => Box::new(tcp::Sender::open(self, tcp, context)?),
            (Transport::Tcp(tcp), Side::Server) => {
                Box::new(tcp::Receiver::open(self, tcp, context)?)
            }
        };
        Ok(Flow { task: self.clone(), end, intervals: None })
    }

    fn duration(&self) -> Duration {
        millis(self.duration_ms)
    }

    /// The IP header's second byte.
    fn tos(&self) -> u8 {
        self.dscp << 2
    }

    /// When a receiver stops waiting, if the sender stops at `stopped`. `last` is the latest
    /// arrival, with the time since the one before. A path that nobody described shows its pace
    /// only by that gap, and by the proof's round trip.
    fn over_at(
        &self,
        context: &TaskContext,
        stopped: Instant,
        last: Option<(Instant, Duration)>,
    ) -> Instant {
        let seen = 2 * context.environment.round_trip();
        let quiet = last.map(|(at, gap)| at + millis(self.quiet_ms).max(seen).max(3 * gap));
        (stopped + millis(self.drain_ms).max(seen)).max(quiet.unwrap_or(stopped))
    }
}

impl PreparedTask for Flow {
    fn run(&mut self, context: &TaskContext) -> Result<()> {
        let metric = if self.task.side == Side::Client { "sent_bps" } else { "received_bps" };
        let intervals = Intervals::new(metric, Instant::now(), millis(self.task.sample_ms));
        self.end.run(&self.task, context, self.intervals.insert(intervals))
    }

    fn finish(self: Box<Self>, context: &TaskContext, output: &mut TaskOutput) -> Result<()> {
        let Some(intervals) = self.intervals else { return Ok(()) };
        output.samples = intervals.into_samples(context.step);
        self.end.report(output)
    }
}
