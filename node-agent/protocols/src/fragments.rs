//! Splits a frame that does not fit one datagram, and joins it again at the next hop.
//!
//! ```text
//! 0xff | index u8 | frame's number u16 | frame's length u16 | offset u16 | piece
//! ```

use crate::Member;

pub const HEADER_LEN: usize = 8;
/// No frame starts with this.
const MARKER: u8 = 0xff;
pub const MOST_PIECES: usize = 64;
const OPEN_FRAMES: usize = 32;
const PATIENCE_NS: u64 = 2_000_000_000;

pub fn is_piece(datagram: &[u8]) -> bool {
    datagram.first() == Some(&MARKER)
}

/// Appends the pieces to `out`. All but the last have `room` bytes.
pub fn split(frame: &[u8], number: u16, room: usize, out: &mut Vec<u8>) {
    let share = room - HEADER_LEN;
    for (index, piece) in frame.chunks(share).enumerate() {
        out.extend([MARKER, index as u8]);
        for field in [number, frame.len() as u16, (index * share) as u16] {
            out.extend(field.to_be_bytes());
        }
        out.extend_from_slice(piece);
    }
}

#[derive(Default)]
struct Partial {
    /// Sender, number and length. `None`: this slot is free.
    key: Option<(Member, u16, usize)>,
    opened: u64,
    pieces: u64,
    filled: usize,
    bytes: Vec<u8>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Malformed;

#[derive(Default)]
pub struct Reassembler {
    slots: [Partial; OPEN_FRAMES],
    abandoned: u64,
    round_trip: u64,
}

impl Reassembler {
    /// On a slow path, the pieces of a frame come far apart.
    pub fn new(round_trip: u64) -> Self {
        Self { round_trip, ..Self::default() }
    }

    /// Returns the frame once its last missing piece has come.
    pub fn add(
        &mut self,
        from: Member,
        datagram: &[u8],
        now: u64,
    ) -> Result<Option<&[u8]>, Malformed> {
        let (header, piece) = datagram.split_first_chunk::<HEADER_LEN>().ok_or(Malformed)?;
        let word = |at: usize| u16::from_be_bytes([header[at], header[at + 1]]);
        let (length, offset) = (usize::from(word(4)), usize::from(word(6)));
        let bit = 1u64.checked_shl(header[1].into()).ok_or(Malformed)?;
        if piece.is_empty() || offset + piece.len() > length {
            return Err(Malformed);
        }
        let patience = PATIENCE_NS + 2 * self.round_trip;
        self.abandon(|slot| now.saturating_sub(slot.opened) > patience);
        let key = Some((from, word(2), length));
        let rank = |slot: &Partial| (slot.key != key, slot.key.is_some(), slot.opened);
        let slot = self.slots.iter_mut().min_by_key(|slot| rank(slot)).ok_or(Malformed)?;
        if slot.key != key {
            self.abandoned += u64::from(slot.key.is_some());
            (slot.key, slot.opened, slot.pieces, slot.filled) = (key, now, 0, 0);
            slot.bytes.clear();
            slot.bytes.resize(length, 0);
        }
        if slot.pieces & bit == 0 {
            slot.pieces |= bit;
            slot.filled += piece.len();
            slot.bytes[offset..][..piece.len()].copy_from_slice(piece);
        }
        if slot.filled < length {
            return Ok(None);
        }
        slot.key = None;
        Ok(Some(&slot.bytes))
    }

    /// Gives up all open frames, and returns how many were given up since the last call.
    pub fn give_up(&mut self) -> u64 {
        self.abandon(|_| true);
        std::mem::take(&mut self.abandoned)
    }

    fn abandon(&mut self, which: impl Fn(&Partial) -> bool) {
        for slot in self.slots.iter_mut().filter(|slot| slot.key.is_some() && which(slot)) {
            slot.key = None;
            self.abandoned += 1;
        }
    }
}
