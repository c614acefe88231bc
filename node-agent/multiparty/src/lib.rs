//! Protocols in which a few parties talk: contract signing, group keys and key establishment.
//!
//! Each is written from one party's side, against a [`Transport`] that the caller provides. A
//! [`channel::ReliableChannel`] makes such a post of datagrams that may be lost or reordered.

pub mod contract;
pub mod establishment;
pub mod group;
mod record;
pub mod reliable;

use std::collections::BTreeMap;

pub use record::Record;
use record::Turn;

/// A place in the list of parties.
pub type Party = u16;
/// Tells one message from the others between the same two parties.
pub type Label = u32;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("party {0} stopped answering")]
    Silent(Party),
    #[error("party {0} failed")]
    Failed(Party),
    #[error("party {0} sent a malformed message")]
    Malformed(Party),
    #[error("the certificate of party {0} is not valid")]
    Certificate(Party),
    #[error("the plan is wrong: {0}")]
    Plan(&'static str),
    #[error("{0}")]
    Transport(String),
    #[error(transparent)]
    Crypto(#[from] hoplab_crypto::Error),
}

pub trait Transport {
    fn send(&mut self, to: &[Party], label: Label, body: &[u8]);
    fn receive(&mut self, from: Party, label: Label) -> Result<Vec<u8>, Error>;
    /// Nanoseconds on a clock that all parties share.
    fn now(&self) -> u64;
    /// Nanoseconds for which this party has had a core.
    fn cpu_time(&self) -> u64 {
        self.now()
    }
    fn wait_until(&mut self, moment: u64) -> Result<(), Error>;
}

/// One party's side of a protocol. All that it sends and computes goes on the record.
pub struct Side<'a> {
    pub me: Party,
    pub parties: Party,
    transport: &'a mut dyn Transport,
    /// Nanoseconds that an emulated device takes, by operation.
    costs: &'a BTreeMap<String, u64>,
    pub record: Record,
}

impl<'a> Side<'a> {
    pub fn new(
        me: Party,
        parties: Party,
        transport: &'a mut dyn Transport,
        costs: &'a BTreeMap<String, u64>,
    ) -> Self {
        Self { me, parties, transport, costs, record: Record::default() }
    }

    fn others(&self) -> Vec<Party> {
        (0..self.parties).filter(|&party| party != self.me).collect()
    }

    /// `class` says under what it is counted. A message to several counts once.
    fn send(&mut self, class: &'static str, to: &[Party], label: Label, body: &[u8]) {
        self.send_tagged(class, to, label, body, 0);
    }

    /// Of the body, `tag_bytes` are integrity tags.
    fn send_tagged(
        &mut self,
        class: &'static str,
        to: &[Party],
        label: Label,
        body: &[u8],
        tag_bytes: usize,
    ) {
        self.record.count(class, to, body.len() - tag_bytes, tag_bytes);
        self.record.note(Turn::Sent { label });
        self.transport.send(to, label, body);
    }

    fn receive(&mut self, from: Party, label: Label) -> Result<Vec<u8>, Error> {
        self.record.note(Turn::Received { from, label });
        self.transport.receive(from, label)
    }

    fn mark(&mut self, moment: &'static str) {
        self.record.note(Turn::Marked { moment });
        self.record.marks.insert(moment, self.transport.now());
    }

    /// Does the work, and then waits until an emulated device would have done these operations.
    fn work<T>(
        &mut self,
        operations: &[(&'static str, usize)],
        work: impl FnOnce() -> T,
    ) -> Result<T, Error> {
        let (began, cpu_before, outcome) =
            (self.transport.now(), self.transport.cpu_time(), work());
        let cpu = self.transport.cpu_time().saturating_sub(cpu_before);
        let (real, mut emulated) = (self.transport.now().saturating_sub(began), 0);
        for &(operation, count) in operations {
            *self.record.operations.entry(operation).or_default() += count as u64;
            emulated += self.costs.get(operation).map_or(0, |cost| cost * count as u64);
        }
        self.record.computing_ns += cpu.max(emulated);
        self.record.device_ns += emulated;
        self.record.late_ns += if emulated > 0 { real.saturating_sub(emulated) } else { 0 };
        if emulated > real {
            self.transport.wait_until(began + emulated)?;
        }
        Ok(outcome)
    }

    /// The key itself is never reported.
    fn hold_key(&mut self, name: &'static str, key: &[u8]) {
        let digest = hoplab_crypto::sha256(&[b"hoplab key digest", key]);
        self.record.digests.insert(name, digest.iter().map(|byte| format!("{byte:02x}")).collect());
    }
}
