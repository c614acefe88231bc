//! A frame on its way through one node.

use std::ops::Range;
use std::sync::Arc;

use hoplab_crypto::{Signer, Verifier};

use crate::frame::{FIXED, HEADER_LEN, Header, Member};
use crate::ip::Packet;
use crate::record::Reject;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Place {
    #[default]
    Source,
    Relay,
    Destination,
}

#[derive(Clone)]
pub(crate) struct Check {
    pub verifier: Arc<dyn Verifier>,
    pub covered: Range<usize>,
    pub signature: Range<usize>,
}

/// Room for a signature over all from `start` up to it. It is placed from the frame's end, so that
/// a cheat can cut something out before it.
#[derive(Clone, Copy)]
struct SignatureSlot {
    start: usize,
    length: usize,
    followed_by: usize,
}

#[derive(Default)]
pub struct PacketBuffer {
    pub(crate) bytes: Vec<u8>,
    pub(crate) header: Header,
    pub(crate) place: Place,
    /// The neighbour that sent it; this node itself at the source.
    pub(crate) from: Member,
    /// The neighbour that the routes name, as of its arrival.
    pub(crate) by_route: Option<Member>,
    /// The one that the protocol chose instead.
    pub(crate) through: Option<Member>,
    pub(crate) numbered: bool,
    pub(crate) paced: bool,
    /// Made up by this node's cheat, so not counted as forwarded.
    pub(crate) made_up: bool,
    /// Empty if there is none.
    pub(crate) source_signature: Range<usize>,
    pub(crate) signature_bytes: usize,
    pub(crate) checks: [Option<Check>; 2],
    slot: Option<SignatureSlot>,
    /// Set by a check or a signature that failed.
    pub(crate) fault: Option<Reject>,
    pub(crate) signatures_checked: u8,
    pub(crate) signed: bool,
    pub(crate) arrived: u64,
    pub(crate) verifying_ns: u64,
    pub(crate) signing_ns: u64,
}

impl PacketBuffer {
    /// `bytes` is a spare buffer.
    pub(crate) fn wrap(mut bytes: Vec<u8>, header: Header, body: &[u8], arrived: u64) -> Self {
        bytes.resize(HEADER_LEN, 0);
        bytes.extend_from_slice(body);
        let header = Header { length: body.len() as u16, ..header };
        Self { bytes, header, from: header.session.source, arrived, ..Self::default() }
    }

    pub(crate) fn unwrap(bytes: Vec<u8>, header: Header, from: Member, place: Place) -> Self {
        Self { bytes, header, from, place, ..Self::default() }
    }

    pub(crate) fn duplicate(&self, mut bytes: Vec<u8>) -> Self {
        bytes.clone_from(&self.bytes);
        let source_signature = self.source_signature.clone();
        Self { bytes, source_signature, checks: [None, None], made_up: true, ..*self }
    }

    pub(crate) fn body(&self) -> &[u8] {
        &self.bytes[HEADER_LEN..self.header.body_end()]
    }

    pub(crate) fn body_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[HEADER_LEN..self.header.body_end()]
    }

    pub(crate) fn trailer(&self) -> &[u8] {
        &self.bytes[self.header.body_end()..]
    }

    pub(crate) fn packet(&self) -> Option<Packet<'_>> {
        Packet::parse(self.body()).filter(|_| self.header.kind.carries_packet())
    }

    /// Asks for a check of the source's signature, which follows the body.
    pub(crate) fn check_source(&mut self, verifier: Arc<dyn Verifier>, length: usize) {
        let end = self.header.body_end();
        self.checks[0] =
            Some(Check { verifier, covered: FIXED..end, signature: end..end + length });
    }

    /// Notes that the source's signature follows the body.
    pub(crate) fn has_source_signature(&mut self, length: usize) {
        self.source_signature = self.header.body_end()..self.header.body_end() + length;
        self.signature_bytes = length;
    }

    /// Appends room for this node's signature over all from `start`, and then `tail`.
    pub(crate) fn append_signature(&mut self, start: usize, length: usize, tail: &[u8]) {
        self.bytes.resize(self.bytes.len() + length, 0);
        self.bytes.extend_from_slice(tail);
        self.slot = Some(SignatureSlot { start, length, followed_by: tail.len() });
        self.signature_bytes += length;
    }

    pub(crate) fn wants_checking(&self) -> bool {
        self.checks.iter().any(Option::is_some)
    }

    pub(crate) fn wants_signing(&self) -> bool {
        self.slot.is_some()
    }

    pub(crate) fn run_checks(&mut self) {
        for check in std::mem::take(&mut self.checks).into_iter().flatten() {
            self.signatures_checked += 1;
            if !check.verifier.verify(&self.bytes[check.covered], &self.bytes[check.signature]) {
                self.fault = Some(Reject::BadSignature);
                return;
            }
        }
    }

    pub(crate) fn sign(&mut self, signer: Option<&dyn Signer>) {
        let Some(SignatureSlot { start, length, followed_by }) = self.slot.take() else { return };
        let at = self.bytes.len() - followed_by - length;
        let (covered, rest) = self.bytes.split_at_mut(at);
        self.signed =
            signer.is_some_and(|s| s.sign(&covered[start..], &mut rest[..length]).is_ok());
        self.fault = (!self.signed).then_some(Reject::CannotSign);
    }
}
