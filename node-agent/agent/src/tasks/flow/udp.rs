//! The two ends of a UDP flow.

use std::io::IoSliceMut;
use std::net::{SocketAddr, UdpSocket};
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::sys::socket::{ControlMessageOwned, MsgFlags, recvmsg, setsockopt, sockopt};
use serde::{Deserialize, Serialize};

use super::datagrams::{Arrivals, HEADER_LEN, Header, Schedule};
use super::{End, Facts, Intervals, Task, TaskContext, TaskOutput};
use crate::sys::cancel::readable;
use crate::sys::timestamps;
use crate::tasks::echo::{START_TTL, send_or_lose};
use crate::wire::Gauge;

const RECEIVE_BUFFER: usize = 8 << 20;
/// A busy end looks for the lease's end and its deadline after this many datagrams.
const BATCH: usize = 64;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Options {
    rate_bps: u64,
    size: u16,
}

#[derive(Serialize)]
struct Sent {
    datagrams: u64,
    seconds: f64,
}

impl Options {
    fn schedule(&self, task: &Task) -> Schedule {
        Schedule::new(self.rate_bps, self.size, task.duration_ms)
    }
}

fn bind(context: &TaskContext, port: u16) -> Result<UdpSocket> {
    let socket = UdpSocket::bind((context.address(), port))
        .with_context(|| format!("cannot open UDP port {port}"))?;
    socket.set_nonblocking(true)?;
    Ok(socket)
}

pub struct Sender {
    socket: UdpSocket,
    to: SocketAddr,
    schedule: Schedule,
    datagram: Vec<u8>,
    sent: u64,
    last_left: u64,
}

impl Sender {
    pub fn open(task: &Task, options: &Options, context: &TaskContext) -> Result<Self> {
        let (socket, to) = (bind(context, 0)?, context.way_to(task.server, task.port)?);
        context.family().mark((&socket).into(), START_TTL, task.tos())?;
        let datagram = vec![0; HEADER_LEN.max(options.size.into())];
        Ok(Self { socket, to, schedule: options.schedule(task), datagram, sent: 0, last_left: 0 })
    }
}

impl End for Sender {
    fn run(&mut self, task: &Task, context: &TaskContext, intervals: &mut Intervals) -> Result<()> {
        let start = intervals.start;
        while let Some(due) = self.schedule.due() {
            context.wait(None, Some(start + Duration::from_nanos(due)))?;
            for _ in 0..BATCH {
                let now = Instant::now();
                let sent_at = (now - start).as_nanos() as u64;
                let is_due = self.schedule.due().is_some_and(|due| due <= sent_at);
                let Some(sequence) = is_due.then(|| self.schedule.take(sent_at)).flatten() else {
                    break;
                };
                let header = Header { tag: context.tag(), sequence, sent_at };
                self.datagram[..HEADER_LEN].copy_from_slice(&header.encode());
                send_or_lose(&self.socket, &self.datagram, self.to)?;
                (self.sent, self.last_left) = (self.sent + 1, sent_at);
                intervals.add(now, self.datagram.len() as u64);
            }
        }
        intervals.extend_to(start + task.duration());
        Ok(())
    }

    fn report(&self, output: &mut TaskOutput) -> Result<()> {
        let (datagrams, seconds) = (self.sent, self.schedule.seconds(self.last_left));
        output.report(Facts::Sent(Sent { datagrams, seconds }))
    }
}

pub struct Receiver {
    socket: UdpSocket,
    expected: u64,
    size: usize,
    buffer: Vec<u8>,
    totals: Totals,
    /// The latest arrival, and the time since the one before.
    last: Option<(Instant, Duration)>,
    /// The present interval's end, and the datagrams and their variation before it began.
    interval: (Instant, u64, u64),
}

#[derive(Default, Serialize)]
struct Totals {
    #[serde(flatten)]
    arrivals: Arrivals,
    /// Their padding is no longer all zeros.
    corrupted: u64,
    /// They reached this node, and found its socket full.
    overflowed: u32,
    /// The step's deadline came while datagrams may still have been under way.
    cut_short: bool,
}

impl Receiver {
    pub fn open(task: &Task, options: &Options, context: &TaskContext) -> Result<Self> {
        let socket = bind(context, task.port)?;
        timestamps::keep_stamped(&socket, RECEIVE_BUFFER)?;
        setsockopt(&socket, sockopt::RxqOvfl, &1)?;
        let size = HEADER_LEN.max(options.size.into());
        Ok(Self {
            socket,
            expected: options.schedule(task).count,
            size,
            buffer: vec![0; size + 1],
            totals: Totals::default(),
            last: None,
            interval: (Instant::now(), 0, 0),
        })
    }

    /// A datagram's length and the kernel's time of its arrival, however late it is read.
    fn receive(&mut self) -> Result<Option<(usize, Instant)>> {
        let (mut parts, mut control) = ([IoSliceMut::new(&mut self.buffer)], [0; 128]);
        let (socket, flags) = (self.socket.as_raw_fd(), MsgFlags::empty());
        let message = match recvmsg::<()>(socket, &mut parts, Some(&mut control), flags) {
            Err(Errno::EAGAIN) => return Ok(None),
            other => other?,
        };
        let mut age = Duration::ZERO;
        for item in message.cmsgs()? {
            match item {
                ControlMessageOwned::ScmTimestampns(at) => age = timestamps::age(at),
                ControlMessageOwned::RxqOvfl(count) => self.totals.overflowed = count,
                _ => {}
            }
        }
        Ok(Some((message.bytes, Instant::now().checked_sub(age).unwrap_or_else(Instant::now))))
    }

    fn count(
        &mut self,
        header: Header,
        at: Instant,
        context: &TaskContext,
        intervals: &mut Intervals,
    ) {
        let arrivals = &mut self.totals.arrivals;
        if at > self.interval.0 {
            self.interval =
                (intervals.end_of(at), arrivals.datagrams.max(1), arrivals.variation_ns);
            if let Some(rate) = intervals.latest_rate(at) {
                context.node.gauges.set(Gauge::GoodputBitsPerSecond, rate);
            }
        }
        if !arrivals.add(header, at.saturating_duration_since(intervals.start).as_nanos() as u64) {
            return;
        }
        self.totals.corrupted +=
            u64::from(self.buffer[HEADER_LEN..self.size].iter().any(|&b| b != 0));
        self.last = Some((at, self.last.map_or(Duration::ZERO, |(before, _)| at - before)));
        intervals.add(at, self.size as u64);
        let (_, datagrams, variation_ns) = self.interval;
        if let Some(changes) = arrivals.datagrams.checked_sub(datagrams).filter(|&n| n > 0) {
            let jitter_ms = (arrivals.variation_ns - variation_ns) as f64 / changes as f64 / 1e6;
            intervals.detail_at(at).jitter_ms = Some(jitter_ms);
        }
    }
}

impl End for Receiver {
    fn run(&mut self, task: &Task, context: &TaskContext, intervals: &mut Intervals) -> Result<()> {
        let stopped = intervals.start + task.duration();
        while self.totals.arrivals.datagrams < self.expected {
            let over = task.over_at(context, stopped, self.last);
            let until = over.min(context.last_moment());
            let is_ready = context.wait(Some(readable(&self.socket)), Some(until))?;
            if !is_ready || Instant::now() >= context.last_moment() {
                self.totals.cut_short = until < over;
                break;
            }
            for _ in 0..BATCH {
                let Some((length, at)) = self.receive()? else { break };
                let is_ours = |h: &Header| h.tag == context.tag() && h.sequence < self.expected;
                let header =
                    Header::decode(&self.buffer).filter(|h| length == self.size && is_ours(h));
                header.into_iter().for_each(|header| self.count(header, at, context, intervals));
            }
        }
        intervals.extend_to(stopped);
        let Arrivals { datagrams, variation_ns, last_ns, first_ns, .. } = self.totals.arrivals;
        let seconds = task.duration().as_secs_f64().max((last_ns - first_ns) as f64 / 1e9);
        let bits = (datagrams * self.size as u64 * 8) as f64;
        context.node.gauges.set(Gauge::GoodputBitsPerSecond, bits / seconds);
        if datagrams > 1 {
            let jitter = variation_ns as f64 / (datagrams - 1) as f64 / 1e9;
            context.node.gauges.set(Gauge::JitterSeconds, jitter);
        }
        Ok(())
    }

    fn report(&self, output: &mut TaskOutput) -> Result<()> {
        output.report(Facts::Received(&self.totals))
    }
}
