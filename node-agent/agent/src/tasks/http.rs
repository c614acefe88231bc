//! One HTTP download, timed from the start of connecting to the last byte, with its content checked.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use socket2::Socket;

use super::tcp::{self, Endpoint};
use super::{PreparedTask, Side, TaskContext, TaskOutput};
use crate::sys::cancel::{CancelToken, Service, Wake, readable, writable};
use crate::sys::io::unless_empty;
use crate::wire::{Gauge, Sample};

const CHUNK: usize = 64 * 1024;
/// The body repeats with this period. It is prime, so misplaced segments do not line up.
const PERIOD: usize = 251;
const LONGEST_HEAD: usize = 8192;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    side: Side,
    server: Ipv4Addr,
    port: u16,
    size: u64,
    #[serde(default)]
    tcp: tcp::Options,
}

pub enum Download {
    /// With its congestion control.
    Server(Service<()>, String),
    Client(Task, Box<Endpoint>, Option<Sample>),
}

#[derive(Serialize)]
struct Facts {
    congestion: String,
}

#[derive(Serialize)]
struct DownloadDetail {
    bytes: u64,
    corrupted_bytes: u64,
    seconds: f64,
    first_byte_ms: f64,
}

impl Task {
    pub fn prepare(&self, context: &TaskContext) -> Result<Download> {
        let mut endpoint =
            Endpoint::open(context, self.port, &self.tcp, 0, self.side == Side::Server)?;
        if self.side == Side::Client {
            return Ok(Download::Client(self.clone(), Box::new(endpoint), None));
        }
        endpoint.listen(self.port, 1)?;
        let (size, congestion) = (self.size, endpoint.congestion.clone());
        let service = Service::spawn("http", move |stop| serve(&endpoint, size, stop))?;
        Ok(Download::Server(service, congestion))
    }

    fn download(&self, endpoint: &Endpoint, context: &TaskContext) -> Result<Sample> {
        let body = Body::new();
        let server = SocketAddr::new(context.family().address(self.server), self.port);
        let started = Instant::now();
        let mut stream = connect(endpoint, server, context)?;
        let request =
            format!("GET / HTTP/1.1\r\nHost: {}\r\nConnection: close\r\n\r\n", self.server);
        stream.write_all(request.as_bytes())?;

        let mut first_byte = None;
        let mut read = |buffer: &mut [u8]| {
            loop {
                context.wait(Some(readable(&stream)), None)?;
                match unless_empty((&stream).read(buffer))? {
                    Some(0) => bail!("the server closed the connection early"),
                    Some(length) => {
                        first_byte.get_or_insert_with(|| started.elapsed());
                        return Ok(length);
                    }
                    None => {}
                }
            }
        };
        let early = read_head(&mut read, |bytes| {
            httparse::Response::new(&mut [httparse::EMPTY_HEADER; 16]).parse(bytes)
        })?;
        let mut corrupted = body.differences(0, &early);
        let (mut received, mut buffer) = (early.len() as u64, vec![0; CHUNK]);
        while received < self.size {
            let progress = || format!("the download stopped at {received} of {} bytes", self.size);
            let length = read(&mut buffer).with_context(progress)?;
            corrupted += body.differences(received, &buffer[..length]);
            received += length as u64;
        }

        let seconds = started.elapsed().as_secs_f64();
        let goodput = received as f64 * 8.0 / seconds;
        context.node.gauges.set(Gauge::GoodputBitsPerSecond, goodput);
        let first_byte_ms = first_byte.context("no reply")?.as_secs_f64() * 1e3;
        let detail = DownloadDetail {
            bytes: received,
            corrupted_bytes: corrupted as u64,
            seconds,
            first_byte_ms,
        };
        Ok(Sample {
            step: context.step,
            metric: "received_bps".to_owned(),
            sequence: 0,
            time_s: 0.0,
            value: Some(goodput),
            detail: BTreeMap::new(),
        }
        .with_detail(detail))
    }
}

impl PreparedTask for Download {
    fn run(&mut self, context: &TaskContext) -> Result<()> {
        if let Self::Client(task, endpoint, sample) = self {
            *sample = Some(task.download(endpoint, context)?);
        }
        Ok(())
    }

    fn finish(self: Box<Self>, _: &TaskContext, output: &mut TaskOutput) -> Result<()> {
        match *self {
            Self::Server(service, congestion) => {
                output.report(Facts { congestion })?;
                service.stop()?;
            }
            Self::Client(_, _, sample) => output.samples.extend(sample),
        }
        Ok(())
    }
}

struct Body(Vec<u8>);

impl Body {
    fn new() -> Self {
        Self((0..CHUNK + PERIOD).map(|index| (index % PERIOD) as u8).collect())
    }

    fn chunk_at(&self, offset: u64) -> &[u8] {
        &self.0[(offset % PERIOD as u64) as usize..][..CHUNK]
    }

    fn differences(&self, offset: u64, bytes: &[u8]) -> usize {
        let expected = self.chunk_at(offset);
        if expected.starts_with(bytes) {
            return 0;
        }
        expected.iter().zip(bytes).filter(|(expected, found)| expected != found).count()
    }
}

fn connect(endpoint: &Endpoint, server: SocketAddr, context: &TaskContext) -> Result<Socket> {
    let mut dialer = endpoint.dial(context, server, 1, false);
    loop {
        if let Some(socket) = dialer.advance()?.pop() {
            return Ok(socket);
        }
        let (watched, until) = dialer.watched();
        context.wait_for_any(watched, until).context("cannot connect")?;
    }
}

/// Reads a request's or response's head, and returns the bytes that came after it.
fn read_head(
    mut read: impl FnMut(&mut [u8]) -> Result<usize>,
    parse: impl Fn(&[u8]) -> httparse::Result<usize>,
) -> Result<Vec<u8>> {
    let (mut buffer, mut filled) = (vec![0; LONGEST_HEAD], 0);
    while filled < LONGEST_HEAD {
        filled += read(&mut buffer[filled..])?;
        if let httparse::Status::Complete(length) = parse(&buffer[..filled])? {
            return Ok(buffer[length..filled].to_vec());
        }
    }
    bail!("the HTTP head is too long")
}

fn serve(endpoint: &Endpoint, size: u64, stop: &CancelToken) -> Result<()> {
    let body = Body::new();
    while stop.wait(endpoint.arrivals(), None)? != Wake::Raised {
        for stream in endpoint.accept()? {
            // Whatever goes wrong with one connection, its client reports.
            if let Err(error) = answer(stream, &body, size, stop) {
                tracing::info!("a download ended early: {error:#}");
            }
        }
    }
    Ok(())
}

fn answer(stream: Socket, body: &Body, size: u64, stop: &CancelToken) -> Result<()> {
    let wait = |watched| {
        ensure!(stop.wait(Some(watched), None)? != Wake::Raised, "stopped");
        Ok(())
    };
    let read = |buffer: &mut [u8]| {
        wait(readable(&stream))?;
        Some((&stream).read(buffer)?).filter(|&length| length > 0).context("the client hung up")
    };
    read_head(read, |bytes| {
        httparse::Request::new(&mut [httparse::EMPTY_HEADER; 16]).parse(bytes)
    })?;

    let head = format!("HTTP/1.1 200 OK\r\nContent-Length: {size}\r\nConnection: close\r\n\r\n");
    (&stream).write_all(head.as_bytes())?;
    let mut sent = 0;
    while sent < size {
        wait(writable(&stream))?;
        let chunk = &body.chunk_at(sent)[..(size - sent).min(CHUNK as u64) as usize];
        sent += unless_empty((&stream).write(chunk))?.unwrap_or(0) as u64;
    }
    Ok(())
}
