//! `program`: a user's own program decides what follows each packet, and whether and where it goes
//! on. It may also send messages to neighbours, and set timers.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::frame::{Kind, Member};
use crate::packet_buffer::Place;
use crate::record::Reject;
use crate::{Credentials, Halt, PacketBuffer, Protocol, SetupError};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Settings {
    /// The most bytes that the program puts after a packet.
    pub trailer: u16,
    /// It is told when the trial starts.
    #[serde(default)]
    pub start: bool,
    /// It is told of packets that its neighbours send to others.
    #[serde(default)]
    pub overhear: bool,
}

impl Settings {
    pub(crate) fn build(&self, _: &Credentials) -> Result<External, SetupError> {
        Err(SetupError::Plan("it names no program"))
    }
}

pub struct Question<'a> {
    pub place: Place,
    pub source: Member,
    pub destination: Member,
    /// The neighbour that sent it; this node itself at the source.
    pub from: Member,
    /// By the routes. Of an overheard packet, the node that it was sent to.
    pub next_hop: Option<Member>,
    pub relays: u8,
    pub step: u16,
    pub sequence: u64,
    /// False for a probe of the proof.
    pub measured: bool,
    pub packet: &'a [u8],
    pub trailer: &'a [u8],
}

/// `None` keeps what was there.
pub struct Answer {
    /// As long as the question's.
    pub packet: Option<Vec<u8>>,
    pub trailer: Option<Vec<u8>>,
    pub next_hop: Option<Member>,
}

/// What happens beside the packets that the program decides on.
pub enum Event<'a> {
    Start,
    Message { from: Member, data: &'a [u8] },
    Timer { name: &'a str },
    Overhear(Question<'a>),
}

/// What the program may add to any reply.
#[derive(Debug, PartialEq, Eq)]
pub enum Order {
    Send {
        to: Member,
        data: Vec<u8>,
    },
    /// It replaces the timer of that name, or without a time, only ends that.
    Timer {
        name: String,
        after_ns: Option<u64>,
    },
}

/// The way to the program.
pub trait ExternalProtocol: Send {
    /// `None` drops the packet.
    fn ask(&mut self, question: &Question) -> Option<Answer>;
    fn tell(&mut self, event: &Event);
    /// Those since the last call.
    fn take_orders(&mut self) -> Vec<Order>;
}

pub(crate) struct External {
    external: Box<dyn ExternalProtocol>,
    trailer: usize,
    awaits_start: bool,
    timers: BTreeMap<String, u64>,
}

fn question<'a>(buffer: &'a PacketBuffer, context: &Context) -> Question<'a> {
    let (header, session) = (buffer.header, buffer.header.session);
    Question {
        place: buffer.place,
        source: session.source,
        destination: session.destination,
        from: buffer.from,
        next_hop: buffer.by_route,
        relays: header.relays,
        step: session.step,
        sequence: header.sequence,
        measured: context.is_measured(session.step),
        packet: buffer.body(),
        trailer: buffer.trailer(),
    }
}

impl External {
    pub fn new(external: Box<dyn ExternalProtocol>, settings: &Settings) -> Self {
        let (trailer, timers) = (settings.trailer.into(), BTreeMap::new());
        Self { external, trailer, awaits_start: settings.start, timers }
    }

    /// A packet may come before the first tick.
    fn start_once(&mut self) {
        if std::mem::take(&mut self.awaits_start) {
            self.external.tell(&Event::Start);
        }
    }

    fn consult(&mut self, buffer: &mut PacketBuffer, context: &Context) -> Result<(), Halt> {
        self.start_once();
        if buffer.header.kind == Kind::Message {
            self.external.tell(&Event::Message { from: buffer.from, data: buffer.body() });
            return Ok(());
        }
        let answer = self.external.ask(&question(buffer, context)).ok_or(Reject::ByProgram)?;
        if let Some(packet) = answer.packet {
            if packet.len() != buffer.body().len() {
                return Err(Reject::Malformed.into());
            }
            buffer.body_mut().copy_from_slice(&packet);
        }
        if let Some(trailer) = answer.trailer {
            buffer.bytes.truncate(buffer.header.body_end());
            buffer.bytes.extend(trailer);
        }
        buffer.through = answer.next_hop.filter(|_| buffer.place != Place::Destination);
        buffer.signature_bytes = buffer.trailer().len();
        Ok(())
    }

    fn obey(&mut self, context: &mut Context) {
        for order in self.external.take_orders() {
            match order {
                Order::Send { to, data } => {
                    context.emit(Kind::Message, context.step, to, &data).through = Some(to)
                }
                Order::Timer { name, after_ns: Some(after) } => {
                    self.timers.insert(name, context.now + after);
                }
                Order::Timer { name, after_ns: None } => drop(self.timers.remove(&name)),
            }
        }
    }
}

impl Protocol for External {
    fn trailer_len(&self, _: u8) -> usize {
        self.trailer
    }

    fn seal(&mut self, buffer: &mut PacketBuffer, context: &mut Context) -> Result<(), Halt> {
        self.consult(buffer, context)
    }

    fn screen(&mut self, buffer: &mut PacketBuffer, _: &mut Context) -> Result<(), Halt> {
        let fits = match buffer.header.kind {
            Kind::Data => buffer.trailer().len() <= self.trailer,
            Kind::Message => buffer.place == Place::Destination,
            _ => false,
        };
        if fits { Ok(()) } else { Err(Reject::Malformed.into()) }
    }

    fn admit(&mut self, buffer: &mut PacketBuffer, context: &mut Context) -> Result<(), Halt> {
        self.consult(buffer, context)
    }

    fn overheard(&mut self, buffer: &PacketBuffer, context: &Context) {
        self.start_once();
        self.external.tell(&Event::Overhear(question(buffer, context)));
    }

    fn tick(&mut self, context: &mut Context) -> Option<u64> {
        self.start_once();
        self.obey(context);
        // One at a time, since its reply may end another.
        let first = |timers: &BTreeMap<String, u64>| {
            timers.iter().map(|(name, &at)| (at, name)).min().map(|(at, name)| (at, name.clone()))
        };
        while let Some((_, name)) = first(&self.timers).filter(|&(at, _)| at <= context.now) {
            self.timers.remove(&name);
            self.external.tell(&Event::Timer { name: &name });
            self.obey(context);
        }
        self.timers.values().copied().min()
    }
}
