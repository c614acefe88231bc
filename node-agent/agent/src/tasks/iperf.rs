//! TCP and UDP flows through iperf3. Each flow has a fresh server and port, and a deadline,
//! because either end can hang.

use std::collections::BTreeMap;
use std::io::{ErrorKind, Read};
use std::net::{Ipv4Addr, SocketAddr};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use socket2::{Domain, Socket, Type};

use super::flow::intervals::IntervalDetail;
use super::{PreparedTask, Side, TaskContext, TaskOutput, tcp};
use crate::host::process::{self, Child};
use crate::sys::cancel::readable;
use crate::sys::fault;
use crate::wire::{Gauge, Sample};

/// The server's time to end after the client has.
const LINGER: Duration = Duration::from_secs(3);
const CONNECTING: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    side: Side,
    server: Ipv4Addr,
    port: u16,
    seconds: u32,
    udp: Option<Udp>,
    tcp: Option<Tcp>,
    #[serde(default)]
    dscp: u8,
    sample_ms: Option<u32>,
    /// How much longer than on a fast path each of iperf3's own exchanges may take.
    #[serde(default)]
    exchange_ms: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Tcp {
    /// `None`: CUBIC, or else the node's default if it will not give that.
    congestion: Option<String>,
    streams: u16,
    /// From version 3.16 on, iperf3 counts only the whole blocks that it has received.
    block_bytes: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Udp {
    rate_bps: u64,
    size: u16,
}

pub struct Flow {
    task: Task,
    server: Option<Child>,
    report: Option<Value>,
}

#[derive(Serialize)]
struct Facts<'a> {
    /// That part of iperf3's own report.
    end: &'a Value,
    round_trip_ms: f64,
}

impl Task {
    pub fn prepare(&self, context: &TaskContext) -> Result<Flow> {
        let mut server = None;
        if self.side == Side::Server {
            let mut child = self.spawn(context)?;
            while !is_listening(SocketAddr::new(context.address(), self.port))? {
                let soon = Instant::now() + Duration::from_millis(2);
                if context.wait(Some(readable(&child.stdout)), Some(soon))? {
                    collect(&mut child, context, None)?;
                    bail!("the iperf3 server ended at once");
                }
            }
            server = Some(child);
        }
        Ok(Flow { task: self.clone(), server, report: None })
    }

    fn exchange(&self, context: &TaskContext) -> Duration {
        Duration::from_millis(self.exchange_ms.into()).max(2 * context.environment.round_trip())
    }

    fn spawn(&self, context: &TaskContext) -> Result<Child> {
        let mut arguments = vec![
            "--json".to_owned(),
            format!("--bind={}", context.address()),
            format!("--port={}", self.port),
        ];
        arguments.extend(self.sample_ms.map(|ms| format!("--interval={}", f64::from(ms) / 1e3)));
        if self.side == Side::Server {
            arguments.extend(["--server".to_owned(), "--one-off".to_owned()]);
            return Child::spawn("iperf3", &arguments);
        }
        arguments.extend([
            format!("--client={}", context.family().address(self.server)),
            format!("--time={}", self.seconds),
            format!("--connect-timeout={}", (CONNECTING + self.exchange(context)).as_millis()),
        ]);
        arguments.extend((self.dscp > 0).then(|| format!("--tos={}", self.dscp << 2)));
        if let Some(Tcp { congestion, streams, block_bytes }) = &self.tcp {
            // iperf3 fails if the kernel refuses an algorithm, so a socket of our own asks first.
            let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
            let congestion = tcp::choose_congestion_control(&socket, congestion.as_deref())?;
            arguments.extend([
                format!("--congestion={congestion}"),
                format!("--parallel={streams}"),
                format!("--length={block_bytes}"),
            ]);
        }
        if let Some(Udp { rate_bps, size }) = self.udp {
            arguments.extend([
                "--udp".to_owned(),
                format!("--bitrate={rate_bps}"),
                format!("--length={size}"),
            ]);
        }
        Child::spawn("iperf3", &arguments)
    }
}

impl PreparedTask for Flow {
    fn run(&mut self, context: &TaskContext) -> Result<()> {
        if self.task.side == Side::Client {
            let mut client = self.task.spawn(context)?;
            let report = collect(&mut client, context, None);
            let sending = report.as_ref().map_or(Some(Duration::ZERO), cpu_time_while_sending);
            process::charge_to_instrument(
                sending.map_or(Duration::ZERO, |own| client.cpu_time.saturating_sub(own)),
            );
            self.report = Some(report?);
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, context: &TaskContext, output: &mut TaskOutput) -> Result<()> {
        if let Some(server) = &mut self.server {
            let until = Instant::now() + LINGER + self.task.exchange(context);
            self.report = Some(collect(server, context, Some(until))?);
        }
        let Some(report) = self.report else { return Ok(()) };
        let metric = if self.server.is_some() { "received_bps" } else { "sent_bps" };
        output.samples = interval_samples(&report, context.step, metric);
        let round_trip_ms = context.environment.round_trip().as_secs_f64() * 1e3;
        output.report(Facts { end: &report["end"], round_trip_ms })?;

        let received = &report["end"]["sum_received"];
        if let (Side::Server, Some(goodput)) =
            (self.task.side, received["bits_per_second"].as_f64())
        {
            context.node.gauges.set(Gauge::GoodputBitsPerSecond, goodput);
            if let Some(jitter_ms) = received["jitter_ms"].as_f64() {
                context.node.gauges.set(Gauge::JitterSeconds, jitter_ms / 1e3);
            }
        }
        Ok(())
    }
}

/// iperf3 notes its share of a core when it stops sending. After that it only waits for the
/// server's results, and some versions do so in a busy loop.
fn cpu_time_while_sending(report: &Value) -> Option<Duration> {
    let percent = report["end"]["cpu_utilization_percent"]["host_total"].as_f64()?;
    let seconds = report["end"]["sum_sent"]["seconds"].as_f64()?;
    Duration::try_from_secs_f64(percent / 100.0 * seconds).ok()
}

/// Connecting would use up a one-off server, and Android hides the list of sockets. Of two sockets
/// that both allow reuse, only one that listens keeps the other from binding.
fn is_listening(address: SocketAddr) -> Result<bool> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
    match socket.bind(&address.into()) {
        Err(error) if error.kind() == ErrorKind::AddrInUse => Ok(true),
        other => Ok(other.map(|()| false)?),
    }
}

/// Waits for iperf3 to end and returns its report.
fn collect(child: &mut Child, context: &TaskContext, until: Option<Instant>) -> Result<Value> {
    let (mut output, mut chunk) = (Vec::new(), [0; 8192]);
    loop {
        let ready = context.wait(Some(readable(&child.stdout)), until).context("iperf3")?;
        ensure!(ready, "the iperf3 server saw no end to the flow");
        match child.stdout.read(&mut chunk)? {
            0 => break,
            length => output.extend(&chunk[..length]),
        }
    }
    let (status, complaints) = child.finish()?;
    let read = || {
        let report =
            parse(&output).with_context(|| format!("iperf3 ({status}) {complaints}"))??;
        ensure!(status.success(), "iperf3 ended with {status} {complaints}");
        Ok(report)
    };
    read().map_err(|error| process::blame_signal("iperf3", status, error))
}

/// iperf3 may repeat keys, print the document twice, and exit with 0 after an error.
fn parse(output: &[u8]) -> Option<Result<Value>> {
    let documents = serde_json::Deserializer::from_slice(output).into_iter::<Value>();
    let documents: Vec<_> = documents.map_while(Result::ok).collect();
    if let Some(error) = documents.iter().find_map(|document| document["error"].as_str()) {
        let failure = anyhow::anyhow!("iperf3: {error}");
        // It catches SIGTERM, SIGINT and SIGHUP. The other end's message lacks this word.
        return Some(Err(match error.starts_with("interrupt") {
            true => fault::mark(failure, "had its iperf3 killed by a signal"),
            false => failure,
        }));
    }
    documents.into_iter().next().map(Ok)
}

fn interval_samples(report: &Value, step: u16, metric: &str) -> Vec<Sample> {
    let intervals = report["intervals"].as_array().into_iter().flatten();
    let sample = |(sequence, interval): (u32, &Value)| {
        let sum = &interval["sum"];
        let detail = IntervalDetail::deserialize(sum).ok()?;
        let (time_s, value) = (sum["start"].as_f64()?, sum["bits_per_second"].as_f64());
        Some(
            Sample {
                step,
                metric: metric.to_owned(),
                sequence,
                time_s,
                value,
                detail: BTreeMap::new(),
            }
            .with_detail(detail),
        )
    };
    (0..).zip(intervals).filter_map(sample).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeated_keys_repeated_documents_and_nulls_are_read() {
        let document = r#"{"end": 1, "end": {}, "intervals": [
            {"sum": {"start": 0, "bits_per_second": 8.0, "bytes": 1}},
            {"sum": {"start": 1, "bits_per_second": null}}]}"#;
        let report = parse(document.repeat(2).as_bytes()).unwrap().unwrap();
        let values: Vec<_> = interval_samples(&report, 0, "x").iter().map(|s| s.value).collect();
        assert_eq!(values, [Some(8.0), None]);
    }

    #[test]
    fn an_error_key_in_any_document_is_an_error() {
        let outcome = parse(br#"{"end": {}} {"error": "control socket has closed"}"#).unwrap();
        assert_eq!(outcome.unwrap_err().to_string(), "iperf3: control socket has closed");
        assert!(parse(b"iperf3: usage").is_none());
    }
}
