//! Round trips of single messages over an L2CAP or RFCOMM connection, with no IP in between.
//!
//! A message is its number, as two bytes, and then the payload. L2CAP cannot carry an empty one.

use std::io::{ErrorKind, Read, Write};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nix::errno::Errno;
use nix::libc;
use nix::poll::PollFd;
use serde::{Deserialize, Serialize};
use socket2::{SockAddr, SockAddrStorage, Socket, Type};

use super::{PreparedTask, Side, TaskContext, TaskOutput};
use crate::host::{Family, namespace};
use crate::sys::cancel::{CancelToken, Service, Wake, readable, writable};
use crate::sys::io::unless_empty;
use crate::wire::{Gauge, Mac, Sample};

const NUMBER_LEN: usize = 2;
const L2CAP_PSM: u16 = 0x4a39;
const RFCOMM_CHANNEL: u8 = 29;
const ATTEMPTS: u32 = 4;
const RETRY_GAP: Duration = Duration::from_millis(300);
const L2CAP_MTU: u16 = 4096 + NUMBER_LEN as u16;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "socket", rename_all = "snake_case")]
enum Carrier {
    L2cap {
        client: Mac,
        server: Mac,
    },
    Rfcomm {
        client: Mac,
        server: Mac,
    },
    /// Stands in on virtual nodes.
    Tcp {
        server: Ipv4Addr,
        port: u16,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    side: Side,
    carrier: Carrier,
    size: u16,
    count: u32,
    pause_ns: u64,
}

/// The kernel's sockaddr_l2 and sockaddr_rc, as bytes.
fn bluetooth_address(parts: &[&[u8]]) -> SockAddr {
    let bytes = [&(libc::AF_BLUETOOTH as u16).to_ne_bytes()[..], &parts.concat()].concat();
    let mut storage = SockAddrStorage::zeroed();
    #[allow(unsafe_code)]
    // SAFETY: the storage has 128 bytes, and the address, whose length is given, at most 14.
    unsafe {
        storage.view_as::<[u8; 16]>()[..bytes.len()].copy_from_slice(&bytes);
        SockAddr::new(storage, bytes.len() as _)
    }
}

/// Otherwise the peer may send no more than 672 bytes at once.
fn raise_l2cap_mtu(socket: &Socket) -> Result<()> {
    const SOL_L2CAP: i32 = 6;
    const L2CAP_OPTIONS: i32 = 1;
    // struct l2cap_options. The incoming MTU is its second field.
    let mut options = [0u16; 6];
    let (socket, mut length) = (socket.as_raw_fd(), size_of_val(&options) as libc::socklen_t);
    #[allow(unsafe_code)]
    // SAFETY: each pointer and length are those of `options`.
    unsafe {
        let (level, name) = (SOL_L2CAP, L2CAP_OPTIONS);
        Errno::result(libc::getsockopt(
            socket,
            level,
            name,
            options.as_mut_ptr().cast(),
            &mut length,
        ))?;
        options[1] = L2CAP_MTU;
        Errno::result(libc::setsockopt(socket, level, name, options.as_ptr().cast(), length))?;
    }
    Ok(())
}

#[derive(Serialize)]
struct Facts {
    carrier: Carrier,
}

impl Carrier {
    /// The server's address, or the client's with no port.
    fn address(&self, side: Side, family: Family) -> SockAddr {
        let listens = side == Side::Server;
        let adapter = |client: &Mac, server: &Mac| {
            let mut bytes = if listens { server.0 } else { client.0 };
            bytes.reverse();
            bytes
        };
        match self {
            Self::L2cap { client, server } => {
                let psm = (L2CAP_PSM * u16::from(listens)).to_le_bytes();
                bluetooth_address(&[&psm, &adapter(client, server), &[0; 4]])
            }
            Self::Rfcomm { client, server } => bluetooth_address(&[
                &adapter(client, server),
                &[RFCOMM_CHANNEL * u8::from(listens), 0],
            ]),
            &Self::Tcp { server, port } if listens => {
                SocketAddr::new(family.address(server), port).into()
            }
            Self::Tcp { .. } => {
                let any = family.choose(Ipv4Addr::UNSPECIFIED.into(), Ipv6Addr::UNSPECIFIED.into());
                SocketAddr::new(any, 0).into()
            }
        }
    }

    /// The server listens by now. But RFCOMM refuses a connection while it takes down the session
    /// of the measurement before.
    fn connect(&self, socket: &mut Socket, context: &TaskContext) -> Result<()> {
        let server = self.address(Side::Server, context.family());
        let is_refusal = |error: &anyhow::Error| {
            let kind = error.downcast_ref().map(std::io::Error::kind);
            matches!(kind, Some(ErrorKind::ConnectionRefused | ErrorKind::ConnectionReset))
        };
        for _ in 1..ATTEMPTS {
            match super::connect(socket, &server, context) {
                Err(error) if is_refusal(&error) => {}
                outcome => return outcome,
            }
            context.wait(None, Some(Instant::now() + RETRY_GAP))?;
            *socket = self.bind(Side::Client, context)?;
        }
        super::connect(socket, &server, context)
    }

    fn bind(&self, side: Side, context: &TaskContext) -> Result<Socket> {
        let bluetooth = |kind, protocol: i32| {
            let open = || Ok(Socket::new(libc::AF_BLUETOOTH.into(), kind, Some(protocol.into()))?);
            namespace::within(context.node.hardware.radios.bluetooth_netns.as_deref(), open)
        };
        let socket = match self {
            Self::L2cap { .. } => bluetooth(Type::SEQPACKET, 0)?,
            Self::Rfcomm { .. } => bluetooth(Type::STREAM, 3)?,
            Self::Tcp { .. } => {
                let socket = Socket::new(context.family().domain(), Type::STREAM, None)?;
                // An earlier run's connection on this port may still be in TIME_WAIT.
                socket.set_reuse_address(true)?;
                socket
            }
        };
        socket.bind(&self.address(side, context.family())).context("cannot bind the socket")?;
        match self {
            Self::L2cap { .. } => raise_l2cap_mtu(&socket).context("cannot set the L2CAP MTU")?,
            Self::Tcp { .. } => {
                super::tcp::choose_congestion_control(&socket, None)?;
                socket.set_tcp_nodelay(true)?;
            }
            Self::Rfcomm { .. } => {}
        }
        socket.set_nonblocking(true)?;
        Ok(socket)
    }
}

/// `wait` returns when the socket is ready, or fails.
fn send(
    mut socket: &Socket,
    mut message: &[u8],
    wait: impl Fn(PollFd) -> Result<()>,
) -> Result<()> {
    while !message.is_empty() {
        match unless_empty(socket.write(message))? {
            Some(length) => message = &message[length..],
            None => wait(writable(socket))?,
        }
    }
    Ok(())
}

fn receive(
    mut socket: &Socket,
    message: &mut [u8],
    wait: impl Fn(PollFd) -> Result<()>,
) -> Result<()> {
    let mut filled = 0;
    while filled < message.len() {
        wait(readable(socket))?;
        let length = unless_empty(socket.read(&mut message[filled..]))?;
        ensure!(length != Some(0), "the other end hung up");
        filled += length.unwrap_or(0);
    }
    Ok(())
}

fn echo(listener: &Socket, length: usize, stop: &CancelToken) -> Result<()> {
    let wait = |watched: PollFd| {
        ensure!(stop.wait(Some(watched), None)? != Wake::Raised, "stopped");
        Ok(())
    };
    wait(readable(listener))?;
    let (socket, mut message) = (listener.accept()?.0, vec![0; length]);
    socket.set_nonblocking(true)?;
    loop {
        receive(&socket, &mut message, wait)?;
        send(&socket, &message, wait)?;
    }
}

pub enum Messages {
    Server { _echo: Service<()> },
    Client(Task, Socket, Vec<Sample>),
}

impl Task {
    pub fn prepare(&self, context: &TaskContext) -> Result<Messages> {
        let socket = self.carrier.bind(self.side, context)?;
        if self.side == Side::Client {
            return Ok(Messages::Client(self.clone(), socket, Vec::new()));
        }
        socket.listen(1)?;
        let length = NUMBER_LEN + usize::from(self.size);
        // However it ends, the client reports it.
        let _echo = Service::spawn("echo", move |stop| echo(&socket, length, stop))?;
        Ok(Messages::Server { _echo })
    }
}

impl PreparedTask for Messages {
    fn run(&mut self, context: &TaskContext) -> Result<()> {
        let Self::Client(task, socket, samples) = self else { return Ok(()) };
        let wait = |watched: PollFd| context.wait(Some(watched), None).map(drop);
        task.carrier.connect(socket, context)?;
        let mut message: Vec<_> =
            (0..NUMBER_LEN + usize::from(task.size)).map(|at| at as u8).collect();
        let (mut reply, began) = (message.clone(), Instant::now());
        for sequence in 0..task.count {
            context.wait(None, Some(Instant::now() + Duration::from_nanos(task.pause_ns)))?;
            message[..NUMBER_LEN].copy_from_slice(&(sequence as u16).to_be_bytes());
            let sent = Instant::now();
            send(socket, &message, wait)?;
            receive(socket, &mut reply, wait)?;
            let rtt = sent.elapsed().as_secs_f64();
            ensure!(reply == message, "message {sequence} came back altered");
            samples.push(context.sample("rtt_ms", sequence, began, Some(rtt * 1e3)));
            context.node.gauges.set(Gauge::RttSeconds, rtt);
        }
        Ok(())
    }

    fn finish(self: Box<Self>, _: &TaskContext, output: &mut TaskOutput) -> Result<()> {
        if let Self::Client(task, _, samples) = *self {
            output.samples = samples;
            output.report(Facts { carrier: task.carrier })?;
        }
        Ok(())
    }
}
