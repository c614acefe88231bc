//! `program`: a user's own program decides what follows each packet, and whether it goes on.

use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::frame::{Kind, Member};
use crate::packet_buffer::Place;
use crate::record::Reject;
use crate::{Credentials, Halt, PacketBuffer, Protocol, SetupError};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    /// The most bytes that the program puts after a packet.
    pub trailer: u16,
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
}

/// The way to the program.
pub trait ExternalProtocol: Send {
    /// `None` drops the packet.
    fn ask(&mut self, question: &Question) -> Option<Answer>;
}

pub(crate) struct External {
    pub external: Box<dyn ExternalProtocol>,
    pub trailer: usize,
}

impl External {
    fn consult(&mut self, buffer: &mut PacketBuffer, context: &Context) -> Result<(), Halt> {
        let (header, session) = (buffer.header, buffer.header.session);
        let question = Question {
            place: buffer.place,
            source: session.source,
            destination: session.destination,
            from: buffer.from,
            relays: header.relays,
            step: session.step,
            sequence: header.sequence,
            measured: context.is_measured(session.step),
            packet: buffer.body(),
            trailer: buffer.trailer(),
        };
        let answer = self.external.ask(&question).ok_or(Reject::ByProgram)?;
        if let Some(packet) = answer.packet {
            if packet.len() != buffer.body().len() {
                return Err(Reject::Malformed.into());
            }
            buffer.body_mut().copy_from_slice(&packet);
        }
        if let Some(trailer) = answer.trailer {
            buffer.bytes.truncate(header.body_end());
            buffer.bytes.extend(trailer);
        }
        buffer.signature_bytes = buffer.trailer().len();
        Ok(())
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
        let fits = buffer.header.kind == Kind::Data && buffer.trailer().len() <= self.trailer;
        if fits { Ok(()) } else { Err(Reject::Malformed.into()) }
    }

    fn admit(&mut self, buffer: &mut PacketBuffer, context: &mut Context) -> Result<(), Halt> {
        self.consult(buffer, context)
    }
}
