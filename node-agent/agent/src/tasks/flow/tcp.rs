//! The two ends of a TCP flow.
//!
//! The sender writes for the flow's duration, from its first connection on, and then resets the
//! connections. That discards what it has not sent. What is under way still arrives, and counts.

use std::io::{Read, Write};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use socket2::Socket;

use super::{End, Facts, Intervals, Task, TaskContext, TaskOutput, millis};
use crate::sys::cancel::{readable, writable};
use crate::sys::io::unless_empty;
use crate::tasks::tcp::{self, Endpoint};
use crate::wire::Gauge;

const CHUNK: usize = 128 << 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Options {
    streams: u16,
    /// If no connection has opened by then, the flow has moved nothing.
    connect_ms: u32,
    connection: tcp::Options,
}

impl Options {
    fn connect_by(&self, context: &TaskContext, start: Instant) -> Instant {
        start + millis(self.connect_ms) + 4 * context.environment.round_trip()
    }
}

pub struct Sender {
    options: Options,
    endpoint: Endpoint,
    totals: Sent,
}

#[derive(Default, Serialize)]
struct Sent {
    /// Those that opened.
    streams: u16,
    /// Those that failed before the end.
    broken: u16,
    /// Since the start: when the first one opened.
    began_s: f64,
    seconds: f64,
    congestion: String,
    /// This and the rest are unknown with the agent's own TCP.
    retransmits: Option<u32>,
    least_rtt_ms: Option<f64>,
    /// For how long the ends' buffers held back the stream that they limited most.
    buffer_limited_seconds: Option<f64>,
}

impl Sender {
    pub fn open(task: &Task, options: &Options, context: &TaskContext) -> Result<Self> {
        let endpoint = Endpoint::open(context, task.port, &options.connection, task.tos(), true)?;
        let totals = Sent { congestion: endpoint.congestion.clone(), ..Sent::default() };
        Ok(Self { options: options.clone(), endpoint, totals })
    }
}

/// The sender's connections, and how much of what they took is in its samples.
#[derive(Default)]
struct Streams {
    live: Vec<Socket>,
    broken: Vec<Socket>,
    written: u64,
    sampled_bytes: u64,
    sampled_retransmits: u32,
}

impl Streams {
    fn infos(&self) -> impl Iterator<Item = tcp::Info> {
        self.live.iter().chain(&self.broken).filter_map(tcp::info)
    }

    /// Bytes that only wait in the send buffer have not been sent.
    fn sample(&mut self, at: Instant, intervals: &mut Intervals) {
        let unsent: u64 = self.infos().map(|info| u64::from(info.unsent_bytes)).sum();
        let sent = self.written.saturating_sub(unsent).max(self.sampled_bytes);
        intervals.add(at, sent - std::mem::replace(&mut self.sampled_bytes, sent));
        if let Some(total) = self.infos().map(|info| info.retransmits).reduce(u32::wrapping_add) {
            let before = std::mem::replace(&mut self.sampled_retransmits, total);
            intervals.detail_at(at).retransmits = Some(total.saturating_sub(before).into());
        }
    }
}

impl End for Sender {
    fn run(&mut self, task: &Task, context: &TaskContext, intervals: &mut Intervals) -> Result<()> {
        let server = SocketAddr::new(context.family().address(task.server), task.port);
        let mut dialer = self.endpoint.dial(context, server, self.options.streams, true);
        let (mut streams, mut began, chunk) = (Streams::default(), None, vec![0; CHUNK]);
        let mut end = self.options.connect_by(context, intervals.start);
        let mut sample_at = intervals.end_of(intervals.start);
        while Instant::now() < end {
            streams.live.extend(dialer.advance()?);
            if began.is_none() && !streams.live.is_empty() {
                end = *began.insert(Instant::now()) + task.duration();
            }
            let (dialing, retry_at) = dialer.watched();
            let watched = streams.live.iter().map(writable).chain(dialing).collect();
            let ready = context
                .wait_for_any(watched, Some(retry_at.unwrap_or(end).min(end).min(sample_at)))?;
            for place in (0..streams.live.len()).rev().filter(|&place| ready[place]) {
                match unless_empty((&streams.live[place]).write(&chunk)) {
                    Ok(length) => streams.written += length.unwrap_or(0) as u64,
                    Err(_) => streams.broken.push(streams.live.remove(place)),
                }
            }
            if sample_at <= Instant::now() && sample_at < end {
                streams.sample(sample_at, intervals);
                sample_at = intervals.end_of(Instant::now());
            }
        }
        streams.sample(end, intervals);
        let (infos, broken): (Vec<_>, _) = (streams.infos().collect(), streams.broken.len() as u16);
        let least_rtt = infos.iter().map(|info| info.least_round_trip).min();
        self.totals = Sent {
            streams: streams.live.len() as u16 + broken,
            broken,
            began_s: began.map_or(0.0, |began| (began - intervals.start).as_secs_f64()),
            seconds: began.map_or(0.0, |began| began.elapsed().as_secs_f64()),
            congestion: self.endpoint.congestion.clone(),
            retransmits: infos.iter().map(|info| info.retransmits).reduce(u32::wrapping_add),
            least_rtt_ms: least_rtt.map(|rtt| rtt.as_secs_f64() * 1e3),
            buffer_limited_seconds: infos
                .iter()
                .map(|i| i.buffer_limited)
                .max()
                .map(|d| d.as_secs_f64()),
        };
        Ok(())
    }

    fn report(&self, output: &mut TaskOutput) -> Result<()> {
        output.report(Facts::Sent(&self.totals))
    }
}

pub struct Receiver {
    options: Options,
    endpoint: Endpoint,
    totals: Received,
}

#[derive(Default, Serialize)]
struct Received {
    bytes: u64,
    /// From the end of the first handshake to the last byte.
    seconds: f64,
    /// Since the start: when that byte came.
    ended_s: f64,
    /// The step's deadline came while bytes may still have been under way.
    cut_short: bool,
}

impl Receiver {
    pub fn open(task: &Task, options: &Options, context: &TaskContext) -> Result<Self> {
        let mut endpoint =
            Endpoint::open(context, task.port, &options.connection, task.tos(), false)?;
        endpoint.listen(task.port, options.streams)?;
        Ok(Self { options: options.clone(), endpoint, totals: Received::default() })
    }
}

impl End for Receiver {
    fn run(&mut self, task: &Task, context: &TaskContext, intervals: &mut Intervals) -> Result<()> {
        let (mut streams, mut buffer) = (Vec::<Socket>::new(), vec![0; CHUNK]);
        let (mut began, mut last) = (None::<Instant>, None::<(Instant, Duration)>);
        let connect_by = self.options.connect_by(context, intervals.start);
        // The sender's reset ends the wait, unless the path loses it.
        while began.is_none() || !streams.is_empty() {
            let over = task.over_at(context, began.unwrap_or(connect_by) + task.duration(), last);
            let until = over.min(context.last_moment());
            let watched = streams.iter().map(readable).chain(self.endpoint.arrivals()).collect();
            let (ready, now) = (context.wait_for_any(watched, Some(until))?, Instant::now());
            if !ready.contains(&true) || now >= context.last_moment() {
                self.totals.cut_short = until < over;
                break;
            }
            for place in (0..streams.len()).rev().filter(|&place| ready[place]) {
                match unless_empty((&streams[place]).read(&mut buffer)) {
                    Ok(None) => {}
                    Ok(Some(0)) | Err(_) => drop(streams.remove(place)),
                    Ok(Some(length)) => {
                        self.totals.bytes += length as u64;
                        self.totals.seconds = began.map_or(0.0, |at| (now - at).as_secs_f64());
                        last = Some((now, last.map_or(Duration::ZERO, |(before, _)| now - before)));
                        self.totals.ended_s = (now - intervals.start).as_secs_f64();
                        intervals.add(now, length as u64);
                    }
                }
            }
            if ready.last() == Some(&true) {
                streams.extend(self.endpoint.accept()?);
                began = began.or((!streams.is_empty()).then_some(now));
            }
            if let Some(rate) = intervals.latest_rate(now) {
                context.node.gauges.set(Gauge::GoodputBitsPerSecond, rate);
            }
        }
        intervals.extend_to(began.unwrap_or(intervals.start) + task.duration());
        let seconds = task.duration().as_secs_f64().max(self.totals.seconds);
        context
            .node
            .gauges
            .set(Gauge::GoodputBitsPerSecond, self.totals.bytes as f64 * 8.0 / seconds);
        Ok(())
    }

    fn report(&self, output: &mut TaskOutput) -> Result<()> {
        output.report(Facts::Received(&self.totals))
    }
}
