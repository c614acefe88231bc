//! One HTTP download, timed from the start of connecting to the last byte, with its content checked.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddrV4, TcpListener, TcpStream};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use socket2::{Domain, Socket, Type};

use super::{Activity, Findings, Scene, Side};
use crate::path::unless_empty;
use crate::signal::{Service, Signal, Wake, readable, writable};
use crate::wire::Sample;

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
}

pub enum Download {
    Server(Service<()>),
    Client(Task, Option<Sample>),
}

impl Task {
    pub fn prepare(&self, _: &Scene) -> Result<Download> {
        if self.side == Side::Client {
            return Ok(Download::Client(self.clone(), None));
        }
        let listener = TcpListener::bind((self.server, self.port))
            .with_context(|| format!("cannot open TCP port {}", self.port))?;
        let size = self.size;
        Service::spawn("http", move |stop| serve(&listener, size, stop)).map(Download::Server)
    }

    fn download(&self, scene: &Scene) -> Result<Sample> {
        let body = Body::new();
        let started = Instant::now();
        let mut stream = connect(SocketAddrV4::new(self.server, self.port), scene)?;
        let request =
            format!("GET / HTTP/1.1\r\nHost: {}\r\nConnection: close\r\n\r\n", self.server);
        stream.write_all(request.as_bytes())?;

        let mut first_byte = None;
        let mut read = |buffer: &mut [u8]| {
            loop {
                scene.wait(Some(readable(&stream)), None)?;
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
        scene.node.gauges.set("goodput_bits_per_second", goodput);
        let detail = [
            ("bytes", received as f64),
            ("corrupted_bytes", corrupted as f64),
            ("seconds", seconds),
            ("first_byte_ms", first_byte.context("no reply")?.as_secs_f64() * 1e3),
        ];
        Ok(Sample {
            step: scene.step,
            metric: "received_bps".to_owned(),
            sequence: 0,
            time_s: 0.0,
            value: Some(goodput),
            detail: BTreeMap::from(detail.map(|(name, value)| (name.to_owned(), value))),
        })
    }
}

impl Activity for Download {
    fn run(&mut self, scene: &Scene) -> Result<()> {
        if let Self::Client(task, sample) = self {
            *sample = Some(task.download(scene)?);
        }
        Ok(())
    }

    fn finish(self: Box<Self>, _: &Scene, findings: &mut Findings) -> Result<()> {
        match *self {
            Self::Server(service) => service.stop()?,
            Self::Client(_, sample) => findings.samples.extend(sample),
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

fn connect(server: SocketAddrV4, scene: &Scene) -> Result<TcpStream> {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
    socket.set_nonblocking(true)?;
    socket.bind(&SocketAddrV4::new(scene.address(), 0).into())?;
    super::connect(&socket, &server.into(), scene)?;
    Ok(socket.into())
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

fn serve(listener: &TcpListener, size: u64, stop: &Signal) -> Result<()> {
    let body = Body::new();
    while stop.wait(Some(readable(listener)), None)? != Wake::Raised {
        // Whatever goes wrong with one connection, its client reports.
        if let Err(error) = answer(listener.accept()?.0, &body, size, stop) {
            tracing::info!("a download ended early: {error:#}");
        }
    }
    Ok(())
}

fn answer(stream: TcpStream, body: &Body, size: u64, stop: &Signal) -> Result<()> {
    stream.set_nonblocking(true)?;
    // Otherwise Nagle's algorithm holds the last segment back for a delayed acknowledgment.
    stream.set_nodelay(true)?;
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
