//! The datagram that crosses one hop. Integers are big-endian.
//!
//! ```text
//! relays u8 | version u8 | step u16 | trial u32 | sequence u64 | IPv4 packet | trailer
//! ```
//!
//! Only `relays` changes on the way. The destination takes it off the packet's TTL, which keeps
//! the signed bytes in one piece.

use std::ops::Range;

use crate::{Reject, ipv4};

pub const HEADER_LEN: usize = 16;
pub const RELAYS: usize = 0;
const VERSION: u8 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub relays: u8,
    pub step: u16,
    pub trial: u32,
    pub sequence: u64,
}

impl Header {
    pub fn write(self, frame: &mut Vec<u8>) {
        frame.extend([self.relays, VERSION]);
        frame.extend(self.step.to_be_bytes());
        frame.extend(self.trial.to_be_bytes());
        frame.extend(self.sequence.to_be_bytes());
    }
}

#[derive(Debug)]
pub struct Frame {
    pub header: Header,
    pub ip: ipv4::Header,
}

impl Frame {
    pub fn parse(bytes: &[u8]) -> Result<Self, Reject> {
        let (fixed, rest) = bytes.split_first_chunk::<HEADER_LEN>().ok_or(Reject::Malformed)?;
        let [relays, VERSION, s0, s1, t0, t1, t2, t3, sequence @ ..] = *fixed else {
            return Err(Reject::Malformed);
        };
        let header = Header {
            relays,
            step: u16::from_be_bytes([s0, s1]),
            trial: u32::from_be_bytes([t0, t1, t2, t3]),
            sequence: u64::from_be_bytes(sequence),
        };
        Ok(Self { header, ip: ipv4::Header::parse(rest).ok_or(Reject::Malformed)? })
    }

    pub fn packet(&self) -> Range<usize> {
        HEADER_LEN..HEADER_LEN + self.ip.packet_len
    }

    pub fn covered(&self) -> Range<usize> {
        RELAYS + 1..self.packet().end
    }
}
