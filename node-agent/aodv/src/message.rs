//! The four messages, as section 5 lays them out.

use std::net::Ipv4Addr;

pub const PORT: u16 = 654;

const GRATUITOUS: u8 = 0x20;
const DESTINATION_ONLY: u8 = 0x10;
const UNKNOWN_SEQUENCE: u8 = 0x08;
const WANTS_ACK: u8 = 0x40;
const NO_DELETE: u8 = 0x80;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request {
    /// A node that answers for the destination also tells it the way back.
    pub gratuitous: bool,
    pub destination_only: bool,
    pub hops: u8,
    pub id: u32,
    pub destination: Ipv4Addr,
    pub destination_sequence: Option<u32>,
    pub originator: Ipv4Addr,
    pub originator_sequence: u32,
}

/// A HELLO is a reply whose destination and originator are its sender.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reply {
    pub wants_ack: bool,
    pub hops: u8,
    pub destination: Ipv4Addr,
    pub destination_sequence: u32,
    pub originator: Ipv4Addr,
    pub lifetime: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Message {
    Request(Request),
    Reply(Reply),
    /// With 1 to 255 destinations, each with its sequence number.
    Error {
        no_delete: bool,
        unreachable: Vec<(Ipv4Addr, u32)>,
    },
    ReplyAck,
}

impl Message {
    /// Extensions may follow a message, and are ignored.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let word = |place: usize| Some(u32::from_be_bytes(*bytes.get(4 * place..)?.first_chunk()?));
        let address = |place| word(place).map(Ipv4Addr::from);
        Some(match *bytes {
            [1, flags, _, hops, ..] => Self::Request(Request {
                gratuitous: flags & GRATUITOUS != 0,
                destination_only: flags & DESTINATION_ONLY != 0,
                hops,
                id: word(1)?,
                destination: address(2)?,
                destination_sequence: Some(word(3)?).filter(|_| flags & UNKNOWN_SEQUENCE == 0),
                originator: address(4)?,
                originator_sequence: word(5)?,
            }),
            [2, flags, _, hops, ..] => Self::Reply(Reply {
                wants_ack: flags & WANTS_ACK != 0,
                hops,
                destination: address(1)?,
                destination_sequence: word(2)?,
                originator: address(3)?,
                lifetime: word(4)?,
            }),
            [3, flags, _, count @ 1..=255, ..] => Self::Error {
                no_delete: flags & NO_DELETE != 0,
                unreachable: (0..count.into())
                    .map(|place: usize| address(1 + 2 * place).zip(word(2 + 2 * place)))
                    .collect::<Option<_>>()?,
            },
            [4, _, ..] => Self::ReplyAck,
            _ => return None,
        })
    }

    pub fn encode(&self) -> Vec<u8> {
        let flag = |is_set: bool, bit: u8| u8::from(is_set) * bit;
        let (head, words) = match self {
            Self::Request(request) => {
                let flags = flag(request.gratuitous, GRATUITOUS)
                    | flag(request.destination_only, DESTINATION_ONLY)
                    | flag(request.destination_sequence.is_none(), UNKNOWN_SEQUENCE);
                let words = vec![
                    request.id,
                    request.destination.into(),
                    request.destination_sequence.unwrap_or(0),
                    request.originator.into(),
                    request.originator_sequence,
                ];
                ([1, flags, 0, request.hops], words)
            }
            &Self::Reply(reply @ Reply { destination, originator, lifetime, .. }) => (
                [2, flag(reply.wants_ack, WANTS_ACK), 0, reply.hops],
                vec![destination.into(), reply.destination_sequence, originator.into(), lifetime],
            ),
            Self::Error { no_delete, unreachable } => (
                [3, flag(*no_delete, NO_DELETE), 0, unreachable.len() as u8],
                unreachable.iter().flat_map(|&(to, sequence)| [to.into(), sequence]).collect(),
            ),
            Self::ReplyAck => return vec![4, 0],
        };
        head.into_iter().chain(words.into_iter().flat_map(u32::to_be_bytes)).collect()
    }
}
