//! What crosses one hop. Integers are big-endian.
//!
//! ```text
//! mark u8 | relays u8 | trial u32 | kind u8 | step u16 | source u16 | destination u16 |
//! sequence u48 | length u16 | body | the protocol's trailer
//! ```
//!
//! The body of a data frame is an IP packet. The destination takes `relays` off its TTL, which
//! keeps the signed bytes in one piece. `mark` says how a cheating relay made the frame: no
//! protocol reads it and no signature covers it, and it lets the result say what became of it.

use crate::cheat::Cheat;

/// A node's place in the trial's list of members.
pub type Member = u16;

pub const HEADER_LEN: usize = 21;
/// Where the bytes start that a relay signs.
pub const RELAYS: usize = 1;
/// Where the bytes start that stay the same from hop to hop.
pub const FIXED: usize = 2;
pub const IDENTITY_LEN: usize = 13;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    #[default]
    Data,
    /// A TCP acknowledgment without payload that goes unsigned.
    TcpAck,
    Confirmation,
    Confirmed,
    Cadv,
    Crep,
    Ack,
    /// From a user's program to a neighbour's.
    Message,
}

impl Kind {
    const ALL: [Self; 8] = {
        use Kind::*;
        [Data, TcpAck, Confirmation, Confirmed, Cadv, Crep, Ack, Message]
    };

    pub fn carries_packet(self) -> bool {
        matches!(self, Self::Data | Self::TcpAck)
    }
}

/// One direction of traffic during one step of a trial.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Session {
    pub step: u16,
    pub source: Member,
    pub destination: Member,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Header {
    pub mark: Option<Cheat>,
    pub relays: u8,
    pub trial: u32,
    pub kind: Kind,
    pub session: Session,
    pub sequence: u64,
    pub length: u16,
}

impl Header {
    /// Reads the header of a frame whose body is all there.
    pub fn parse(frame: &[u8]) -> Option<Self> {
        let (fixed, rest) = frame.split_first_chunk::<HEADER_LEN>()?;
        let word = |at: usize| u16::from_be_bytes([fixed[at], fixed[at + 1]]);
        let header = Self {
            mark: match fixed[0] {
                0 => None,
                code => Some(*Cheat::ALL.get(usize::from(code) - 1)?),
            },
            relays: fixed[RELAYS],
            trial: u32::from(word(2)) << 16 | u32::from(word(4)),
            kind: *Kind::ALL.get(usize::from(fixed[6]))?,
            session: Session { step: word(7), source: word(9), destination: word(11) },
            sequence: u64::from(word(13)) << 32 | u64::from(word(15)) << 16 | u64::from(word(17)),
            length: word(19),
        };
        (rest.len() >= header.length.into()).then_some(header)
    }

    pub fn write(&self, frame: &mut [u8]) {
        frame[0] = self.mark.map_or(0, |cheat| cheat as u8 + 1);
        frame[RELAYS] = self.relays;
        frame[2..6].copy_from_slice(&self.trial.to_be_bytes());
        frame[6..19].copy_from_slice(&self.identity());
        frame[19..HEADER_LEN].copy_from_slice(&self.length.to_be_bytes());
    }

    /// Kind, session and sequence number: what tells this frame from all others of the trial.
    pub fn identity(&self) -> [u8; IDENTITY_LEN] {
        let mut identity = [self.kind as u8; IDENTITY_LEN];
        identity[1..3].copy_from_slice(&self.session.step.to_be_bytes());
        identity[3..5].copy_from_slice(&self.session.source.to_be_bytes());
        identity[5..7].copy_from_slice(&self.session.destination.to_be_bytes());
        identity[7..].copy_from_slice(&self.sequence.to_be_bytes()[2..]);
        identity
    }

    pub fn body_end(&self) -> usize {
        HEADER_LEN + usize::from(self.length)
    }
}
