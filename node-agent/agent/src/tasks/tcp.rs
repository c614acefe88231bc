//! TCP connections for flows and downloads: the kernel's, or the agent's own on a node that has no
//! TUN device to the packet path.

use std::net::{IpAddr, SocketAddr, SocketAddrV4};
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::libc;
use nix::poll::PollFd;
use serde::{Deserialize, Serialize};
use socket2::{Domain, Socket, Type};

use super::TaskContext;
use super::echo::START_TTL;
use crate::datapath::UserTcp;
use crate::host::family::{Family, node_of};
use crate::sys::cancel::{readable, writable};
use crate::sys::io::unless_empty;

const DEFAULT_CONGESTION: &str = "cubic";
/// The agent's own TCP has a fixed window.
const NO_CONGESTION_CONTROL: &str = "none";
const SHORTEST_ATTEMPT: Duration = Duration::from_millis(250);
const BACKLOG: i32 = 256;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Options {
    /// `None`: CUBIC, or else the node's default if it will not give that.
    pub congestion: Option<String>,
    /// How long a handshake may take if nothing of it is lost.
    pub handshake_ms: u32,
}

/// Sets the algorithm, and gives the one that is then in force.
pub fn choose_congestion_control(socket: &Socket, asked: Option<&str>) -> Result<String> {
    let name = asked.unwrap_or(DEFAULT_CONGESTION);
    let set = option(socket, libc::TCP_CONGESTION, &mut name.as_bytes().to_vec(), true);
    if asked.is_some() {
        let hint =
            "see net.ipv4.tcp_available_congestion_control and tcp_allowed_congestion_control";
        set.with_context(|| {
            format!("this node cannot use the congestion control {name} ({hint})")
        })?;
    }
    congestion_control(socket)
}

pub fn default_congestion_control() -> Result<String> {
    congestion_control(&Socket::new(Domain::IPV4, Type::STREAM, None)?)
}

fn congestion_control(socket: &Socket) -> Result<String> {
    let mut name = [0; 16];
    option(socket, libc::TCP_CONGESTION, &mut name, false)?;
    Ok(String::from_utf8_lossy(&name).trim_end_matches('\0').to_owned())
}

/// No crate has these two options on Android too.
#[allow(unsafe_code)]
fn option(socket: &Socket, name: libc::c_int, value: &mut [u8], set: bool) -> nix::Result<()> {
    let (fd, mut length) = (socket.as_raw_fd(), value.len() as libc::socklen_t);
    // SAFETY: the pointer is valid for `length` bytes.
    nix::errno::Errno::result(unsafe {
        match set {
            true => libc::setsockopt(fd, libc::IPPROTO_TCP, name, value.as_ptr().cast(), length),
            false => {
                let value = value.as_mut_ptr().cast();
                libc::getsockopt(fd, libc::IPPROTO_TCP, name, value, &mut length)
            }
        }
    })
    .map(drop)
}

/// From the kernel's `struct tcp_info`. What an old kernel lacks reads as 0.
#[derive(Clone, Copy, Default)]
pub struct Info {
    pub retransmits: u32,
    pub unsent_bytes: u32,
    pub least_round_trip: Duration,
    /// For how long the receiver's window or the send buffer held the sender back.
    pub buffer_limited: Duration,
}

/// `None` for the agent's own TCP.
pub fn info(socket: &Socket) -> Option<Info> {
    let mut raw = [0; 192];
    option(socket, libc::TCP_INFO, &mut raw, false).ok()?;
    let short = |at: usize| raw[at..].first_chunk().map_or(0, |&bytes| u32::from_ne_bytes(bytes));
    let long = |at: usize| raw[at..].first_chunk().map_or(0, |&bytes| u64::from_ne_bytes(bytes));
    Some(Info {
        retransmits: short(100),
        unsent_bytes: short(144),
        least_round_trip: Duration::from_micros(short(148).into()),
        buffer_limited: Duration::from_micros(long(176) + long(184)),
    })
}

/// One end of a measurement's connections. Its sockets never block.
pub struct Endpoint {
    /// The algorithm that its connections have.
    pub congestion: String,
    address: IpAddr,
    options: Options,
    tos: u8,
    own_stack: Option<UserTcp>,
    listener: Option<Socket>,
}

impl Endpoint {
    /// `port` is the server's. `sends` says that this end's congestion control matters.
    pub fn open(
        context: &TaskContext,
        port: u16,
        options: &Options,
        tos: u8,
        sends: bool,
    ) -> Result<Self> {
        let options =
            Options { congestion: options.congestion.clone().filter(|_| sends), ..*options };
        let own_stack =
            context.loopback().map(|l| UserTcp::start(l, port, context.environment.mtu));
        let mut endpoint = Self {
            congestion: NO_CONGESTION_CONTROL.to_owned(),
            address: context.address(),
            options,
            tos,
            own_stack: own_stack.transpose()?,
            listener: None,
        };
        match (&endpoint.own_stack, &endpoint.options.congestion) {
            (None, _) => endpoint.congestion = congestion_control(&endpoint.socket(0)?)?,
            (Some(_), Some(name)) => {
                anyhow::bail!(
                    "without privileges, this node cannot use the congestion control {name}"
                )
            }
            (Some(_), None) => {}
        }
        Ok(endpoint)
    }

    fn socket(&self, port: u16) -> Result<Socket> {
        let family = Family::from(self.address);
        let socket = Socket::new(family.domain(), Type::STREAM, None)?;
        socket.set_nonblocking(true)?;
        socket.set_reuse_address(true)?;
        family.mark((&socket).into(), START_TTL, self.tos)?;
        // Otherwise Nagle's algorithm holds the last segment back for a delayed acknowledgment.
        socket.set_tcp_nodelay(true)?;
        choose_congestion_control(&socket, self.options.congestion.as_deref())?;
        let address = SocketAddr::new(self.address, port);
        socket.bind(&address.into()).with_context(|| format!("cannot open TCP port {port}"))?;
        Ok(socket)
    }

    pub fn listen(&mut self, port: u16, connections: u16) -> Result<()> {
        match &self.own_stack {
            Some(stack) => stack.listen(connections),
            None => self.listener.insert(self.socket(port)?).listen(BACKLOG)?,
        }
        Ok(())
    }

    /// Ready when `accept` may give a connection.
    pub fn arrivals(&self) -> Option<PollFd<'_>> {
        let own = self.own_stack.as_ref().map(|stack| readable(&stack.connections));
        own.or(self.listener.as_ref().map(readable))
    }

    pub fn accept(&self) -> Result<Vec<Socket>> {
        let mut accepted = self.own_stack.as_ref().map_or(Vec::new(), |s| s.connections.take());
        while let Some(listener) = &self.listener {
            let Some((socket, _)) = unless_empty(listener.accept())? else { break };
            socket.set_nonblocking(true)?;
            accepted.push(socket);
        }
        Ok(accepted)
    }

    /// With `resets`, closing a connection discards what it has not sent yet.
    pub fn dial(
        &self,
        context: &TaskContext,
        server: SocketAddr,
        count: u16,
        resets: bool,
    ) -> Dialer<'_> {
        let planned = Duration::from_millis(self.options.handshake_ms.into());
        let patience = SHORTEST_ATTEMPT.max(planned).max(2 * context.environment.round_trip());
        if let Some(stack) = &self.own_stack {
            stack.connect(SocketAddrV4::new(node_of(server.ip()), server.port()), count, resets);
        }
        let (attempts, retry_at) = (Vec::new(), Instant::now());
        Dialer {
            endpoint: self,
            server,
            missing: count.into(),
            resets,
            attempts,
            patience,
            retry_at,
        }
    }
}

/// Opens connections. The kernel doubles its wait after each lost handshake, which on a lossy path
/// soon takes minutes, so this starts afresh instead.
pub struct Dialer<'a> {
    endpoint: &'a Endpoint,
    server: SocketAddr,
    missing: usize,
    resets: bool,
    attempts: Vec<Socket>,
    patience: Duration,
    retry_at: Instant,
}

impl Dialer<'_> {
    /// Gives the connections that have opened since the last call.
    pub fn advance(&mut self) -> Result<Vec<Socket>> {
        if self.endpoint.own_stack.is_some() {
            return self.endpoint.accept();
        }
        let mut opened = Vec::new();
        for attempt in std::mem::take(&mut self.attempts) {
            match attempt.peer_addr() {
                Ok(_) => opened.push(attempt),
                // A path that is down just now refuses at once. The next attempt may find it up.
                Err(_) if attempt.take_error()?.is_some() => {}
                Err(_) => self.attempts.push(attempt),
            }
        }
        self.missing -= opened.len();
        if self.missing > 0 && Instant::now() >= self.retry_at {
            self.attempts.clear();
            for _ in 0..self.missing {
                let socket = self.endpoint.socket(0)?;
                socket.set_linger(self.resets.then_some(Duration::ZERO))?;
                let error = socket.connect(&self.server.into()).err();
                if error.is_none_or(|error| error.raw_os_error() == Some(libc::EINPROGRESS)) {
                    self.attempts.push(socket);
                }
            }
            self.retry_at = Instant::now() + self.patience;
            // In case the path is slower than anything has shown so far.
            self.patience += self.patience / 8;
        }
        Ok(opened)
    }

    /// What to wait for, and until when, before the next call of `advance`.
    pub fn watched(&self) -> (Vec<PollFd<'_>>, Option<Instant>) {
        let watched = self.attempts.iter().map(writable).chain(self.endpoint.arrivals());
        let retries = self.missing > 0 && self.endpoint.own_stack.is_none();
        (watched.collect(), retries.then_some(self.retry_at))
    }
}
