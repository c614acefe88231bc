//! What every datagram of a protocol starts with.

use crate::{Label, Party};

/// As long as the overhead that Wang, Ramamurthy and Zou count for a message.
pub const HEADER_LEN: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Of a message to one party, which acknowledges it.
    Piece,
    /// Of a message to several, which do not.
    SharedPiece,
    /// The sender has sent this message.
    Offer,
    /// Asks for the pieces that the body lists, or for all. With `index` 1 it is a poll: no offer
    /// has come yet. Older agents never set that, and answer a poll with pieces.
    Want,
    Got,
    /// What was asked for has not been sent yet.
    NotYet,
    /// The protocol has ended, through the fault of the party in `index`.
    Failed,
}

const KINDS: [Kind; 7] = [
    Kind::Piece,
    Kind::SharedPiece,
    Kind::Offer,
    Kind::Want,
    Kind::Got,
    Kind::NotYet,
    Kind::Failed,
];

#[derive(Clone, Copy, Debug)]
pub struct Header {
    pub tag: u32,
    pub kind: Kind,
    pub from: Party,
    pub label: Label,
    pub index: u32,
    pub count: u32,
}

impl Header {
    pub fn before(self, body: &[u8]) -> Vec<u8> {
        let words =
            [self.tag, self.kind as u32, self.from.into(), self.label, self.index, self.count];
        [words.map(u32::to_be_bytes).as_flattened(), body].concat()
    }

    pub fn parse(datagram: &[u8]) -> Option<(Self, &[u8])> {
        let (head, body) = datagram.split_at_checked(HEADER_LEN)?;
        let word = |at: usize| head[4 * at..][..4].try_into().ok().map(u32::from_be_bytes);
        let (kind, from) = (*KINDS.get(word(1)? as usize)?, word(2)?.try_into().ok()?);
        let header =
            Self { tag: word(0)?, kind, from, label: word(3)?, index: word(4)?, count: word(5)? };
        Some((header, body))
    }
}
