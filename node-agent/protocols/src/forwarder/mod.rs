//! What all protocols share. Frames wait in bounded queues, and pass in batches: screen, check,
//! admit, sign, send. Only checking and signing use several cores, so order is kept.

mod dispatch;
mod intake;
mod pace;
mod queues;
mod unrouted;

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use hoplab_crypto::Signer;

use crate::cheat::Cheater;
use crate::context::{Context, SECOND};
use crate::fragments::Reassembler;
use crate::frame::{HEADER_LEN, Member};
use crate::packet_buffer::Place;
use crate::program::{External, ExternalProtocol};
use crate::record::{Counters, Dropped, Passage, Reject, Tracer};
use crate::{
    Claim, Credentials, Halt, PacketBuffer, Protocol, Served, Settings, Setup, SetupError, Visit,
};
use dispatch::Burst;
pub use pace::Device;
use pace::Pace;
use queues::Queues;

/// The least that hosts must be able to take.
const SMALLEST_IPV4_MTU: usize = 576;
const SMALLEST_IPV6_MTU: usize = 1280;
const LARGEST_BATCH: u64 = 256;
/// A batch leaves as a whole, so its first packet waits about this long at most for its last.
const BATCH_NS: u64 = 2_000_000;
/// Less work than this is done before another core would have woken.
const WORTH_SHARING_NS: u64 = 200_000;
const LONGEST_WAIT_NS: u64 = 5 * SECOND;
const RETRY_WAITING_NS: u64 = SECOND / 4;

/// A clock and cores.
pub trait Machine: Sync {
    /// Nanoseconds since [`Setup::epoch`].
    fn now(&self) -> u64;
    fn wait_until(&self, moment: u64);
    fn cores(&self) -> usize;
    /// Does `work` for each buffer, on several cores.
    fn share(&self, buffers: &mut [PacketBuffer], work: &(dyn Fn(&mut PacketBuffer) + Sync));
}

/// Where a [`Forwarder`]'s output goes. A `bool` says whether the bytes were taken.
pub trait Sink {
    fn next_hop(&self, destination: Member) -> Option<Member>;
    /// `datagrams` holds several back to back, each of `length` bytes; the last may be shorter.
    fn transmit(&mut self, neighbour: Member, datagrams: &[u8], length: usize) -> bool;
    fn deliver(&mut self, packets: &mut dyn Iterator<Item = &[u8]>) -> bool;
    fn visit(&mut self, visit: Visit);
    /// For each frame that leaves or ends here.
    fn note_way(&mut self, _source: Member, _destination: Member, _onward: Onward<Member>) {}
}

/// How a frame went on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Onward<Node> {
    /// Or it has arrived.
    ByRoute,
    /// The protocol chose this neighbour.
    Through(Node),
    NoRoute,
}

impl<Node> Onward<Node> {
    pub fn map<Other>(self, convert: impl FnOnce(Node) -> Other) -> Onward<Other> {
        match self {
            Self::ByRoute => Onward::ByRoute,
            Self::Through(node) => Onward::Through(convert(node)),
            Self::NoRoute => Onward::NoRoute,
        }
    }
}

pub struct Report {
    /// By the step in which a packet started, so a late one is not charged to the next step.
    pub counters: Vec<Counters>,
    pub passages: Vec<Passage>,
    pub claims: Vec<Claim>,
    /// Applications' packets to a group or to everyone, which no protocol carries.
    pub broadcasts: u64,
}

/// Over all steps so far.
#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub signatures_made: u64,
    pub signatures_checked: u64,
    pub rejected: u64,
}

pub struct Forwarder {
    protocol: Box<dyn Protocol>,
    signer: Option<Arc<dyn Signer>>,
    cheater: Option<Cheater>,
    pace: Option<Pace>,
    context: Context,
    members: BTreeMap<IpAddr, Member>,
    mtu: usize,
    reassembler: Reassembler,
    queues: Queues,
    batch: Vec<PacketBuffer>,
    unrouted: Vec<PacketBuffer>,
    burst: Burst,
    counters: Vec<Counters>,
    broadcasts: u64,
    tracer: Tracer,
    /// Recent cryptography per packet.
    cost_ns: u64,
    tick_at: Option<u64>,
    retry_at: u64,
}

impl Forwarder {
    pub fn new(
        setup: Setup,
        settings: &Settings,
        credentials: &Credentials,
    ) -> Result<Self, SetupError> {
        Self::around(settings.build(credentials)?, setup, credentials.signer.clone())
    }

    /// With a user's program as the protocol.
    pub fn with_external(
        external: Box<dyn ExternalProtocol>,
        settings: &crate::program::Settings,
        setup: Setup,
    ) -> Result<Self, SetupError> {
        Self::around(Box::new(External::new(external, settings)), setup, None)
    }

    fn around(
        protocol: Box<dyn Protocol>,
        setup: Setup,
        signer: Option<Arc<dyn Signer>>,
    ) -> Result<Self, SetupError> {
        if usize::from(setup.me) >= setup.addresses.len() || setup.flows.is_empty() {
            return Err(SetupError::Plan("it lacks this node or any step"));
        }
        let stands_for = |member| setup.hosts.iter().find(|(host, _)| *host == member);
        let members =
            (0..).map(|member| stands_for(member).map_or(member, |&(_, gateway)| gateway));
        Ok(Self {
            mtu: mtu_beside(protocol.trailer_len(setup.relays), &setup)?,
            signer,
            cheater: setup.misbehaviour.as_ref().map(|ways| Cheater::new(ways, protocol.period())),
            members: setup.addresses.iter().copied().zip(members).collect(),
            pace: setup.device.map(|device| Pace::new(device, setup.room)),
            reassembler: Reassembler::new(setup.round_trip),
            queues: Queues::new(setup.queue),
            batch: Vec::new(),
            unrouted: Vec::new(),
            burst: Burst::default(),
            counters: vec![Counters::default(); setup.flows.len()],
            broadcasts: 0,
            tracer: Tracer::default(),
            cost_ns: BATCH_NS,
            tick_at: Some(0),
            retry_at: 0,
            context: Context::new(setup),
            protocol,
        })
    }

    /// What `mtu` gives at the nodes that run the protocol.
    pub fn mtu_under(
        setup: &Setup,
        settings: &Settings,
        credentials: &Credentials,
    ) -> Result<u16, SetupError> {
        let trailer = match settings {
            Settings::Program(own) => own.trailer.into(),
            built_in => built_in.build(credentials)?.trailer_len(setup.relays),
        };
        Ok(mtu_beside(trailer, setup)? as u16)
    }

    pub fn round_trip(&self) -> u64 {
        self.context.setup.round_trip
    }

    /// The largest packet that applications may send.
    pub fn mtu(&self) -> u16 {
        self.mtu as u16
    }

    /// When [`Self::work`] must be called, if no input comes before.
    pub fn due(&self) -> Option<u64> {
        if self.queues.has_work() || !self.context.out.is_empty() {
            return Some(0);
        }
        let retry_at = self.queues.has_waiting().then_some(self.retry_at);
        self.tick_at.into_iter().chain(retry_at).min()
    }

    pub fn settled(&self) -> bool {
        self.protocol.settled(&self.context)
    }

    /// Packets that start from now on belong to `step`. A backlog would spoil it, and is dropped.
    /// `lost_in_kernel` is what the operating system's queues dropped during the step before.
    pub fn enter(&mut self, step: u16, lost_in_kernel: u64, now: u64) {
        let ended = &mut self.counters[usize::from(self.context.step)];
        ended.drop(Dropped::KernelQueueFull, lost_in_kernel);
        ended.drop(Dropped::Incomplete, self.reassembler.give_up());
        self.context.step = step.min(self.counters.len() as u16 - 1);
        for buffer in self.queues.take_packets_before(step) {
            self.discard(buffer, Dropped::Late);
        }
        self.context.now = now;
        self.pace.iter_mut().for_each(|pace| pace.free_at = now);
        self.protocol.enter(&mut self.context);
        self.tick_at = Some(0);
    }

    pub fn served(&mut self, answer: &Served, now: u64) {
        self.pace.iter_mut().for_each(|pace| pace.free_at = pace.free_at.max(now));
        self.protocol.served(answer, &mut self.context);
        self.tick_at = Some(0);
    }

    /// Takes one batch through.
    pub fn work(&mut self, machine: &impl Machine, sink: &mut impl Sink) {
        self.context.now = machine.now();
        if self.context.now >= self.retry_at {
            self.retry_at = self.context.now + RETRY_WAITING_NS;
            self.queues.wake();
        }
        let cores = machine.cores() as u64;
        let most = (cores * BATCH_NS / self.cost_ns.max(1)).clamp(cores, LARGEST_BATCH.max(cores));
        for _ in 0..if self.pace.is_some() { 1 } else { most } {
            let Some(mut buffer) = self.queues.next() else { break };
            buffer.by_route = sink.next_hop(buffer.header.session.destination);
            self.screen(buffer);
        }

        let mut batch = std::mem::take(&mut self.batch);
        let (size, cost) = (batch.len() as u64, self.cost_ns);
        let mut spent =
            compute(machine, &mut batch, cost, PacketBuffer::wants_checking, |buffer| {
                let started = machine.now();
                buffer.run_checks();
                buffer.verifying_ns += machine.now() - started;
            });
        batch.drain(..).for_each(|buffer| self.admit(buffer));
        self.batch = batch;
        self.tick_at = self.protocol.tick(&mut self.context);
        if std::mem::take(&mut self.context.wake) {
            self.queues.wake();
        }

        let (out, signer) = (&mut self.context.out, self.signer.as_deref());
        out.iter_mut().for_each(|buffer| buffer.header.write(&mut buffer.bytes));
        spent += compute(machine, out, cost, PacketBuffer::wants_signing, |buffer| {
            let started = machine.now();
            buffer.sign(signer);
            buffer.signing_ns = machine.now() - started;
        });
        if let Some(each) = spent.checked_div(size) {
            self.cost_ns = (self.cost_ns * 3 + each) / 4;
        }
        self.hold_unrouted(sink);
        self.dispatch(machine, sink);
        if let Some(visit) = self.context.visit.take() {
            sink.visit(visit);
        }
    }

    pub fn totals(&self) -> Totals {
        let sum = |count: fn(&Counters) -> u64| self.counters.iter().map(count).sum();
        Totals {
            signatures_made: sum(|step| step.signatures_made),
            signatures_checked: sum(|step| step.signatures_checked),
            rejected: sum(|step| step.rejected.values().sum()),
        }
    }

    pub fn report(&mut self) -> Report {
        Report {
            counters: self.counters.clone(),
            passages: std::mem::take(&mut self.tracer.passages),
            claims: self.protocol.claims(),
            broadcasts: self.broadcasts,
        }
    }

    fn screen(&mut self, mut buffer: PacketBuffer) {
        if buffer.place != Place::Source {
            if let Err(halt) = self.protocol.screen(&mut buffer, &mut self.context) {
                return self.halt(buffer, halt);
            }
        }
        self.batch.push(buffer);
    }

    fn admit(&mut self, mut buffer: PacketBuffer) {
        let counters = &mut self.counters[usize::from(buffer.header.session.step)];
        counters.signatures_checked += u64::from(buffer.signatures_checked);
        let is_genuine = buffer.signatures_checked > 0 && buffer.fault.is_none();
        if is_genuine && self.protocol.shows_step_ended(&buffer) {
            self.context.ended = self.context.ended.max(Some(buffer.header.session.step));
        }
        if self.context.is_measuring(buffer.header.session.step) {
            self.pace.iter_mut().for_each(|pace| pace.take_in(&mut buffer, counters));
        }
        let outcome = if buffer.place == Place::Source {
            if !std::mem::replace(&mut buffer.numbered, true) {
                let numbers = &mut counters.session(buffer.header.session).next_sequence;
                let next = &mut numbers[buffer.header.kind as usize];
                buffer.header.sequence = std::mem::replace(next, *next + 1);
            }
            self.protocol.seal(&mut buffer, &mut self.context)
        } else {
            self.protocol.admit(&mut buffer, &mut self.context)
        };
        if let Err(halt) = outcome {
            return self.halt(buffer, halt);
        }
        let is_packet = buffer.header.kind.carries_packet();
        counters.verified += u64::from(is_packet && buffer.signatures_checked > 0);
        if buffer.place == Place::Relay {
            buffer.header.relays += 1;
            if let Some(cheater) = &mut self.cheater {
                if let Some(cheat) = cheater.choose(&buffer, &self.context) {
                    counters.cheat(cheat).injected += 1;
                    return cheater.commit(cheat, buffer, &mut self.context);
                }
            }
        }
        self.context.out.push(buffer);
    }

    fn halt(&mut self, mut buffer: PacketBuffer, halt: Halt) {
        let longest_wait = LONGEST_WAIT_NS + 2 * self.context.setup.round_trip;
        match halt {
            Halt::Wait(_) if self.context.now < buffer.arrived + longest_wait => {
                (buffer.checks, buffer.signatures_checked) = Default::default();
                if let Some(buffer) = self.queues.hold(buffer) {
                    self.discard(buffer, Dropped::QueueFull);
                }
            }
            Halt::Wait(reason) | Halt::Reject(reason) => self.reject(buffer, reason),
        }
    }

    fn reject(&mut self, mut buffer: PacketBuffer, reason: Reject) {
        let counters = &mut self.counters[usize::from(buffer.header.session.step)];
        if !buffer.paced && self.context.is_measuring(buffer.header.session.step) {
            self.pace.iter_mut().for_each(|pace| pace.take_in(&mut buffer, counters));
        }
        counters.reject(&buffer, reason);
        self.context.recycle(buffer);
    }

    fn discard(&mut self, buffer: PacketBuffer, reason: Dropped) {
        self.counters[usize::from(buffer.header.session.step)].drop(reason, 1);
        self.context.recycle(buffer);
    }
}

/// If the trailer would leave packets too little, they keep their size and frames are split.
fn mtu_beside(trailer: usize, setup: &Setup) -> Result<usize, SetupError> {
    let bare = usize::from(setup.room).saturating_sub(HEADER_LEN);
    let is_ipv6 = setup.addresses.first().is_some_and(IpAddr::is_ipv6);
    let smallest = if is_ipv6 { SMALLEST_IPV6_MTU } else { SMALLEST_IPV4_MTU };
    let mtu = [bare.saturating_sub(trailer), bare].into_iter().find(|&mtu| mtu >= smallest);
    mtu.ok_or(SetupError::Mtu(setup.room))
}

/// Does `work` for the buffers that want it, and returns the time that it took in all.
fn compute(
    machine: &impl Machine,
    buffers: &mut [PacketBuffer],
    cost_ns: u64,
    wants: fn(&PacketBuffer) -> bool,
    work: impl Fn(&mut PacketBuffer) + Sync,
) -> u64 {
    let jobs = buffers.iter().filter(|buffer| wants(buffer)).count() as u64;
    if jobs == 0 {
        return 0;
    }
    let spent =
        |all: &[PacketBuffer]| all.iter().map(|p| p.verifying_ns + p.signing_ns).sum::<u64>();
    let before = spent(buffers);
    let work = |buffer: &mut PacketBuffer| {
        if wants(buffer) {
            work(buffer);
        }
    };
    if machine.cores() > 1 && (jobs - 1) * cost_ns > WORTH_SHARING_NS {
        machine.share(buffers, &work);
    } else {
        buffers.iter_mut().for_each(work);
    }
    spent(buffers) - before
}
