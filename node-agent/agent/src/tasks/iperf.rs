//! TCP and UDP flows through iperf3. Each flow has a fresh server and port, and a deadline,
//! because either end can hang.

use std::collections::BTreeMap;
use std::io::{ErrorKind, Read};
use std::net::{Ipv4Addr, SocketAddrV4};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use socket2::{Domain, Socket, Type};

use super::{Activity, Findings, Scene, Side};
use crate::host::process::Child;
use crate::signal::readable;
use crate::wire::Sample;

/// The server's time to end after the client has.
const LINGER: Duration = Duration::from_secs(3);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    side: Side,
    server: Ipv4Addr,
    port: u16,
    seconds: u32,
    udp: Option<Udp>,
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

impl Task {
    pub fn prepare(&self, scene: &Scene) -> Result<Flow> {
        let mut server = None;
        if self.side == Side::Server {
            let mut child = self.spawn(scene)?;
            while !is_listening(SocketAddrV4::new(scene.address(), self.port))? {
                let soon = Instant::now() + Duration::from_millis(2);
                if scene.wait(Some(readable(&child.stdout)), Some(soon))? {
                    collect(&mut child, scene, None)?;
                    bail!("the iperf3 server ended at once");
                }
            }
            server = Some(child);
        }
        Ok(Flow { task: self.clone(), server, report: None })
    }

    fn spawn(&self, scene: &Scene) -> Result<Child> {
        let mut arguments = vec![
            "--json".to_owned(),
            format!("--bind={}", scene.address()),
            format!("--port={}", self.port),
        ];
        if self.side == Side::Server {
            arguments.extend(["--server".to_owned(), "--one-off".to_owned()]);
            return Child::spawn("iperf3", &arguments);
        }
        arguments.extend([
            format!("--client={}", self.server),
            format!("--time={}", self.seconds),
            "--connect-timeout=5000".to_owned(),
        ]);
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

impl Activity for Flow {
    fn run(&mut self, scene: &Scene) -> Result<()> {
        if self.task.side == Side::Client {
            self.report = Some(collect(&mut self.task.spawn(scene)?, scene, None)?);
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, scene: &Scene, findings: &mut Findings) -> Result<()> {
        if let Some(server) = &mut self.server {
            self.report = Some(collect(server, scene, Some(Instant::now() + LINGER))?);
        }
        let Some(report) = self.report else { return Ok(()) };
        let metric = if self.server.is_some() { "received_bps" } else { "sent_bps" };
        findings.samples = interval_samples(&report, scene.step, metric);
        findings.note("end", &report["end"])?;

        let received = &report["end"]["sum_received"];
        if let (Side::Server, Some(goodput)) =
            (self.task.side, received["bits_per_second"].as_f64())
        {
            scene.node.gauges.set("goodput_bits_per_second", goodput);
            if let Some(jitter_ms) = received["jitter_ms"].as_f64() {
                scene.node.gauges.set("jitter_seconds", jitter_ms / 1e3);
            }
        }
        Ok(())
    }
}

/// Connecting would use up a one-off server, and Android hides the list of sockets. Of two sockets
/// that both allow reuse, only one that listens keeps the other from binding.
fn is_listening(address: SocketAddrV4) -> Result<bool> {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
    match socket.bind(&address.into()) {
        Err(error) if error.kind() == ErrorKind::AddrInUse => Ok(true),
        other => Ok(other.map(|()| false)?),
    }
}

/// Waits for iperf3 to end and returns its report.
fn collect(child: &mut Child, scene: &Scene, until: Option<Instant>) -> Result<Value> {
    let (mut output, mut chunk) = (Vec::new(), [0; 8192]);
    loop {
        let ready = scene.wait(Some(readable(&child.stdout)), until).context("iperf3")?;
        ensure!(ready, "the iperf3 server saw no end to the flow");
        match child.stdout.read(&mut chunk)? {
            0 => break,
            length => output.extend(&chunk[..length]),
        }
    }
    let (status, complaints) = child.finish()?;
    let report = parse(&output).with_context(|| format!("iperf3 ({status}) {complaints}"))??;
    ensure!(status.success(), "iperf3 ended with {status} {complaints}");
    Ok(report)
}

/// iperf3 may repeat keys, print the document twice, and exit with 0 after an error.
fn parse(output: &[u8]) -> Option<Result<Value>> {
    let documents = serde_json::Deserializer::from_slice(output).into_iter::<Value>();
    let documents: Vec<_> = documents.map_while(Result::ok).collect();
    if let Some(error) = documents.iter().find_map(|document| document["error"].as_str()) {
        return Some(Err(anyhow::anyhow!("iperf3: {error}")));
    }
    documents.into_iter().next().map(Ok)
}

fn interval_samples(report: &Value, step: u16, metric: &str) -> Vec<Sample> {
    let intervals = report["intervals"].as_array().into_iter().flatten();
    let sample = |(sequence, interval): (u32, &Value)| {
        let sum = &interval["sum"];
        let detail: BTreeMap<_, _> =
            ["seconds", "bytes", "retransmits", "jitter_ms", "lost_packets"]
                .into_iter()
                .filter_map(|key| Some((key.to_owned(), sum[key].as_f64()?)))
                .collect();
        let (time_s, value) = (sum["start"].as_f64()?, sum["bits_per_second"].as_f64());
        Some(Sample { step, metric: metric.to_owned(), sequence, time_s, value, detail })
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
