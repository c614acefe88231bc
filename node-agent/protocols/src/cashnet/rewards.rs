//! ACKs: those that this node owes its previous hops, and those that it awaits from its next.

use std::collections::{BTreeMap, HashSet, VecDeque};

use crate::PacketBuffer;
use crate::context::Context;
use crate::frame::{Kind, Member};
use crate::record::Reject;

/// Forwarded packets whose ACK can still be redeemed.
const REMEMBERED: usize = 65_536;

type Fingerprint = [u8; 8];

/// From the middle: some schemes start or end with bytes that hardly vary.
fn fingerprint(signature: &[u8]) -> Fingerprint {
    signature[signature.len() / 4..].first_chunk().copied().unwrap_or_default()
}

pub(super) struct Rewards {
    ack_every: usize,
    /// By previous hop and step.
    owed: BTreeMap<(Member, u16), Vec<Fingerprint>>,
    expected: HashSet<(Member, Fingerprint)>,
    oldest_first: VecDeque<(Member, Fingerprint)>,
}

impl Rewards {
    pub fn new(ack_every: u16) -> Self {
        let (owed, expected, oldest_first) = Default::default();
        Self { ack_every: ack_every.into(), owed, expected, oldest_first }
    }

    /// Returns the ACK, if this packet completes one.
    pub fn owe<'a>(
        &mut self,
        previous_hop: Member,
        step: u16,
        signature: &[u8],
        context: &'a mut Context,
    ) -> Option<&'a mut PacketBuffer> {
        let owed = self.owed.entry((previous_hop, step)).or_default();
        owed.push(fingerprint(signature));
        if owed.len() < self.ack_every {
            return None;
        }
        let ack = context.emit(Kind::Ack, step, previous_hop, owed.as_flattened());
        owed.clear();
        Some(ack)
    }

    pub fn expect(&mut self, next_hop: Member, signature: &[u8]) {
        if self.oldest_first.len() == REMEMBERED {
            self.oldest_first.pop_front().map(|oldest| self.expected.remove(&oldest));
        }
        self.expected.insert((next_hop, fingerprint(signature)));
        self.oldest_first.push_back((next_hop, fingerprint(signature)));
    }

    /// How many of the ACK's packets this node forwarded to its sender. Each counts once.
    pub fn redeem(&mut self, sender: Member, ack: &[u8]) -> Result<u64, Reject> {
        let prints = ack.chunks(8).filter_map(|print| Fingerprint::try_from(print).ok());
        match prints.filter(|&print| self.expected.remove(&(sender, print))).count() {
            0 => Err(Reject::UnknownAck),
            packets => Ok(packets as u64),
        }
    }
}
