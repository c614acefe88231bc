//! What SCP and Sprite share: the source signs every l-th packet, and each hop verifies.

use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::credentials::Directory;
use crate::frame::{FIXED, Header, Kind};
use crate::ip::Packet;
use crate::packet_buffer::Place;
use crate::record::Reject;
use crate::replay::{OnBadSignature, Sessions};
use crate::{Credentials, PacketBuffer, SetupError};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    /// The paper's l.
    sign_every: u32,
    /// The paper's s: how many packets beyond l may go unsigned, to allow for loss.
    tolerance: u32,
    verify_at: VerifyAt,
    sign_tcp_acks: bool,
    on_bad_signature: OnBadSignature,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum VerifyAt {
    All,
    Relays,
}

pub(crate) struct SourceSigning {
    settings: Settings,
    pub signature_len: usize,
    pub directory: Directory,
    sessions: Sessions,
}

impl SourceSigning {
    pub fn new(settings: &Settings, credentials: &Credentials) -> Result<Self, SetupError> {
        if settings.sign_every == 0 {
            return Err(SetupError::Plan("sign_every is 0"));
        }
        Ok(Self {
            settings: settings.clone(),
            signature_len: credentials.signature_len,
            directory: Directory::new(credentials)?,
            sessions: Sessions::new(settings.on_bad_signature),
        })
    }

    pub fn period(&self) -> u64 {
        self.settings.sign_every.into()
    }

    pub fn kind_of(&self, packet: &Packet) -> Kind {
        let exempt = !self.settings.sign_tcp_acks && packet.is_bare_tcp_ack();
        if exempt { Kind::TcpAck } else { Kind::Data }
    }

    pub fn signs(&self, header: &Header) -> bool {
        header.kind == Kind::Data && header.sequence % self.period() == 0
    }

    /// `tail` is the rest of the protocol's trailer, which the signature does not cover.
    pub fn seal(&self, buffer: &mut PacketBuffer, tail: &[u8]) {
        if self.signs(&buffer.header) {
            buffer.append_signature(FIXED, self.signature_len, tail);
        } else {
            buffer.bytes.extend_from_slice(tail);
        }
    }

    fn trusts(&self, buffer: &PacketBuffer) -> bool {
        buffer.place == Place::Destination && self.settings.verify_at == VerifyAt::Relays
    }

    pub fn screen(
        &mut self,
        buffer: &mut PacketBuffer,
        tail_len: usize,
        context: &Context,
    ) -> Result<(), Reject> {
        let header = buffer.header;
        let packet = buffer.packet().ok_or(Reject::Malformed)?;
        let length = buffer.trailer().len().checked_sub(tail_len).ok_or(Reject::Malformed)?;
        let allowed = length == 0 || (length == self.signature_len && self.signs(&header));
        if !allowed || (header.kind == Kind::TcpAck && self.kind_of(&packet) != Kind::TcpAck) {
            return Err(Reject::Malformed);
        }
        buffer.has_source_signature(length);
        if self.trusts(buffer) {
            return Ok(());
        }
        self.sessions.ensure_open(header.session)?;
        let verifier = self.directory.verifier(header.session.source, context.seconds())?;
        if length > 0 {
            buffer.check_source(verifier.clone(), length);
        }
        Ok(())
    }

    pub fn admit(&mut self, buffer: &PacketBuffer) -> Result<(), Reject> {
        if self.trusts(buffer) {
            return Ok(());
        }
        let (header, signed) = (&buffer.header, self.signs(&buffer.header));
        self.sessions.ensure_open(header.session)?;
        let stripped = signed && buffer.source_signature.is_empty();
        if let Some(fault) = buffer.fault.or(stripped.then_some(Reject::MissingSignature)) {
            return Err(self.sessions.offence(header.session, fault));
        }
        let allowed = self.period() + u64::from(self.settings.tolerance);
        let memory = self.sessions.memory(header.session);
        memory.ensure_fresh(header, signed)?;
        if signed {
            memory.unsigned_in_a_row = 0;
        } else if header.kind == Kind::Data {
            if memory.unsigned_in_a_row >= allowed {
                return Err(self.sessions.offence(header.session, Reject::TooManyUnsigned));
            }
            memory.unsigned_in_a_row += 1;
        }
        memory.mark(header, signed);
        Ok(())
    }
}
