//! A protocol's messages over UDP. A thread of its own answers the peers while this node computes.

use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use hoplab_multiparty::reliable::{Datagram, Path, ReliableChannel, Traffic};
use hoplab_multiparty::{Error, Label, Party, Transport};

use super::TaskContext;
use crate::host::broadcast::Broadcaster;
use crate::sys::cancel::{CancelToken, Inbox, Mailbox, Service, mailbox, poll_until, readable};
use crate::sys::io::unless_empty;

enum Order {
    Send(Vec<Party>, Label, Vec<u8>),
    Expect(Party, Label),
    Fail,
}

struct Sockets {
    own: UdpSocket,
    /// If every party is a neighbour and the kernel forwards, one frame reaches them all.
    broadcaster: Option<Broadcaster>,
    ways: Vec<SocketAddr>,
}

impl Sockets {
    fn open(context: &TaskContext, me: Party, addresses: &[Ipv4Addr], port: u16) -> Result<Self> {
        let network = &context.plan.network;
        let near = |address| network.neighbours.iter().any(|n| n.address == address);
        let others = || (0..).zip(addresses).filter(|(party, _)| *party != me);
        let hails = !network.user_space && addresses.len() > 2 && others().all(|(_, &a)| near(a));
        let broadcaster = hails.then(|| {
            Broadcaster::open(&context.environment.interfaces, network, context.family(), port)
        });
        let own = UdpSocket::bind((context.address(), if hails { 0 } else { port }))
            .with_context(|| format!("cannot open UDP port {port}"))?;
        own.set_nonblocking(true)?;
        let mut ways = vec![SocketAddr::new(context.address(), port); addresses.len()];
        for (party, &address) in others() {
            ways[usize::from(party)] = context.way_to(address, port)?;
        }
        Ok(Self { own, broadcaster: broadcaster.transpose()?, ways })
    }

    /// What is not taken is lost, and repaired like any loss.
    fn send(&self, Datagram { to, bytes }: Datagram) {
        match self.broadcaster.as_ref().filter(|_| to.len() > 1) {
            Some(broadcaster) => broadcaster.send(&bytes),
            None => {
                to.iter().for_each(|&to| drop(self.own.send_to(&bytes, self.ways[usize::from(to)])))
            }
        }
    }

    fn receive(&self, buffer: &mut [u8]) -> Result<Option<usize>> {
        Ok(match &self.broadcaster {
            Some(broadcaster) => broadcaster.receive(buffer)?.map(|(length, _)| length),
            None => unless_empty(self.own.recv(buffer))?,
        })
    }

    fn serve(
        &self,
        (me, mut channel): (Party, ReliableChannel),
        orders: &Inbox<Order>,
        messages: &Mailbox<Result<Vec<u8>, Error>>,
        stop: &CancelToken,
    ) -> Result<Traffic> {
        let (zero, mut buffer) = (Instant::now(), vec![0; 1 << 16]);
        let now = || zero.elapsed().as_nanos() as u64;
        loop {
            let due = channel.tick(now()).map(|due| zero + Duration::from_nanos(due));
            channel.out.drain(..).for_each(|datagram| self.send(datagram));
            channel.take().into_iter().for_each(|message| messages.send(message));
            let arrivals = self.broadcaster.as_ref().map_or(readable(&self.own), readable);
            let mut watched = [readable(stop), readable(orders), arrivals];
            poll_until(&mut watched, due)?;
            if watched[0].any() == Some(true) {
                return Ok(channel.traffic);
            }
            while let Some(length) = self.receive(&mut buffer)? {
                channel.receive(&buffer[..length], now());
            }
            for order in orders.take() {
                match order {
                    Order::Send(to, label, body) => channel.send(to, label, body, now()),
                    Order::Expect(from, label) => channel.expect(from, label, now()),
                    Order::Fail => channel.fail(me, false),
                }
            }
        }
    }
}

pub struct UdpTransport {
    orders: Mailbox<Order>,
    messages: Inbox<Result<Vec<u8>, Error>>,
    thread: Service<Traffic>,
    /// A moment, and the controller's clock then in nanoseconds.
    zero: (Instant, u64),
}

impl UdpTransport {
    pub fn open(
        context: &TaskContext,
        me: Party,
        addresses: &[Ipv4Addr],
        port: u16,
        path: Path,
    ) -> Result<Self> {
        let sockets = Sockets::open(context, me, addresses, port)?;
        let room = context.largest_datagram().into();
        let channel =
            ReliableChannel::new(me, addresses.len().try_into()?, context.tag(), room).over(path);
        let ((orders, their_orders), (their_messages, messages)) = (mailbox()?, mailbox()?);
        let serve = move |stop: &CancelToken| {
            sockets.serve((me, channel), &their_orders, &their_messages, stop)
        };
        // Virtual nodes have the controller's clock, and a measured offset would only add error.
        let offset = context.plan.clock.as_ref().filter(|_| !context.node.usage.is_virtual);
        let ahead = offset.map_or(0, |clock| (clock.offset_ms * 1e6) as i64);
        let (then, own) = crate::sys::clock::told();
        let zero = (then, (own.as_nanos() as u64).saturating_add_signed(ahead.saturating_neg()));
        Ok(Self { orders, messages, thread: Service::spawn("transport", serve)?, zero })
    }

    pub fn fail(&self) {
        self.orders.send(Order::Fail);
    }

    pub fn close(self) -> Result<Traffic> {
        self.thread.stop()
    }
}

pub struct TaskTransport<'a>(pub &'a UdpTransport, pub &'a TaskContext<'a>);

fn lost(error: anyhow::Error) -> Error {
    Error::Transport(format!("{error:#}"))
}

impl Transport for TaskTransport<'_> {
    fn send(&mut self, to: &[Party], label: Label, body: &[u8]) {
        self.0.orders.send(Order::Send(to.to_vec(), label, body.to_vec()));
    }

    fn receive(&mut self, from: Party, label: Label) -> Result<Vec<u8>, Error> {
        self.0.orders.send(Order::Expect(from, label));
        loop {
            self.1.wait(Some(readable(&self.0.messages)), None).map_err(lost)?;
            if let Some(message) = self.0.messages.take().pop() {
                return message;
            }
        }
    }

    fn now(&self) -> u64 {
        self.0.zero.1 + self.0.zero.0.elapsed().as_nanos() as u64
    }

    fn cpu_time(&self) -> u64 {
        let used = nix::time::ClockId::CLOCK_THREAD_CPUTIME_ID.now();
        used.map_or_else(|_| self.now(), |used| Duration::from(used).as_nanos() as u64)
    }

    fn wait_until(&mut self, moment: u64) -> Result<(), Error> {
        let until = self.0.zero.0 + Duration::from_nanos(moment.saturating_sub(self.0.zero.1));
        self.1.wait(None, Some(until)).map(drop).map_err(lost)
    }
}
