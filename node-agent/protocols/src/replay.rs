//! What a node remembers of a session: the sequence numbers it has seen, and whether it stopped it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::frame::{Header, Session};
use crate::record::Reject;

const WINDOW: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnBadSignature {
    Drop,
    Stop,
}

/// The latest number of each residue, plus one. There is no front edge that a number could push.
type Slots = [u64; WINDOW];

/// Signed and unsigned packets are kept apart, so that a forgery cannot displace a signed one.
pub struct Memory {
    signed: Slots,
    unsigned: [Slots; 2],
    pub unsigned_in_a_row: u64,
    stopped: bool,
}

pub struct Sessions {
    policy: OnBadSignature,
    known: BTreeMap<Session, Box<Memory>>,
}

impl Sessions {
    pub fn new(policy: OnBadSignature) -> Self {
        Self { policy, known: BTreeMap::new() }
    }

    pub fn memory(&mut self, session: Session) -> &mut Memory {
        self.known.entry(session).or_insert_with(|| {
            let (signed, unsigned) = ([0; WINDOW], [[0; WINDOW]; 2]);
            Box::new(Memory { signed, unsigned, unsigned_in_a_row: 0, stopped: false })
        })
    }

    pub fn ensure_open(&self, session: Session) -> Result<(), Reject> {
        let stopped = self.known.get(&session).is_some_and(|memory| memory.stopped);
        if stopped { Err(Reject::FlowStopped) } else { Ok(()) }
    }

    /// For a bad or missing signature. Stops the session if that is the policy.
    pub fn offence(&mut self, session: Session, reason: Reject) -> Reject {
        if self.policy == OnBadSignature::Stop {
            self.memory(session).stopped = true;
        }
        reason
    }
}

impl Memory {
    fn slot(&mut self, header: &Header, signed: bool) -> &mut u64 {
        let slots =
            if signed { &mut self.signed } else { &mut self.unsigned[header.kind as usize] };
        &mut slots[(header.sequence % WINDOW as u64) as usize]
    }

    /// A signed number must be later than its slot's. An unsigned one need only differ: anyone can
    /// make up a high one, which would otherwise shut out the genuine ones.
    pub fn ensure_fresh(&mut self, header: &Header, signed: bool) -> Result<(), Reject> {
        let (latest, this) = (*self.slot(header, signed), header.sequence + 1);
        if latest == this || (signed && latest > this) { Err(Reject::Replayed) } else { Ok(()) }
    }

    pub fn mark(&mut self, header: &Header, signed: bool) {
        *self.slot(header, signed) = header.sequence + 1;
    }
}
