//! `program`: a user's own program decides what follows each packet, and whether it goes on.

use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::frame::{Kind, Member};
use crate::parcel::Place;
use crate::record::Reject;
use crate::{Credentials, Halt, Parcel, Protocol, SetupError};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    /// The most bytes that the program puts after a packet.
    pub trailer: u16,
}

impl Settings {
    pub(crate) fn build(&self, _: &Credentials) -> Result<Hosted, SetupError> {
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
pub trait Guest: Send {
    /// `None` drops the packet.
    fn ask(&mut self, question: &Question) -> Option<Answer>;
}

pub(crate) struct Hosted {
    pub guest: Box<dyn Guest>,
    pub trailer: usize,
}

impl Hosted {
    fn consult(&mut self, parcel: &mut Parcel, context: &Context) -> Result<(), Halt> {
        let (header, session) = (parcel.header, parcel.header.session);
        let question = Question {
            place: parcel.place,
            source: session.source,
            destination: session.destination,
            from: parcel.from,
            relays: header.relays,
            step: session.step,
            sequence: header.sequence,
            measured: context.is_measured(session.step),
            packet: parcel.body(),
            trailer: parcel.trailer(),
        };
        let answer = self.guest.ask(&question).ok_or(Reject::ByProgram)?;
        if let Some(packet) = answer.packet {
            if packet.len() != parcel.body().len() {
                return Err(Reject::Malformed.into());
            }
            parcel.body_mut().copy_from_slice(&packet);
        }
        if let Some(trailer) = answer.trailer {
            parcel.bytes.truncate(header.body_end());
            parcel.bytes.extend(trailer);
        }
        parcel.signature_bytes = parcel.trailer().len();
        Ok(())
    }
}

impl Protocol for Hosted {
    fn trailer_len(&self, _: u8) -> usize {
        self.trailer
    }

    fn seal(&mut self, parcel: &mut Parcel, context: &mut Context) -> Result<(), Halt> {
        self.consult(parcel, context)
    }

    fn screen(&mut self, parcel: &mut Parcel, _: &mut Context) -> Result<(), Halt> {
        let fits = parcel.header.kind == Kind::Data && parcel.trailer().len() <= self.trailer;
        if fits { Ok(()) } else { Err(Reject::Malformed.into()) }
    }

    fn admit(&mut self, parcel: &mut Parcel, context: &mut Context) -> Result<(), Halt> {
        self.consult(parcel, context)
    }
}
