//! CASHnet, of Weyland, Braun, Staub and Latze: nodes charge themselves, and reward each other.
//!
//! ```text
//! data trailer: the source's signature | the last relay's signature, over all before it
//! CADV, CREP:   the sender's certificate
//! ACK:          8 bytes of each acknowledged packet's hop signature | signature, unless turned off
//! ```

mod certificates;
mod rewards;
mod wallet;

use serde::{Deserialize, Serialize};

pub use wallet::Wallet;

use crate::context::Context;
use crate::frame::{FIXED, Header, Kind, Member, RELAYS, Session};
use crate::packet_buffer::{Check, Place};
use crate::record::Reject;
use crate::replay::{OnBadSignature, Sessions};
use crate::{Claim, Credentials, Halt, PacketBuffer, Protocol, Served, SetupError};
use certificates::Certificates;
use rewards::Rewards;
use wallet::Account;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    ack_every: u16,
    sign_acks: bool,
    on_bad_signature: OnBadSignature,
    gateway: Option<Member>,
    free_local: bool,
    price: u32,
    price_per_hop: bool,
    reward: u32,
    credit: u64,
    refill: u64,
    exchange: bool,
    certificate_seconds: u32,
}

impl Settings {
    pub(crate) fn build(&self, credentials: &Credentials) -> Result<Cashnet, SetupError> {
        Ok(Cashnet {
            settings: self.clone(),
            signature_len: credentials.signature_len,
            certificates: Certificates::new(credentials)?,
            sessions: Sessions::new(self.on_bad_signature),
            rewards: Rewards::new(self.ack_every),
            account: Account::new(self),
        })
    }
}

pub(crate) struct Cashnet {
    settings: Settings,
    signature_len: usize,
    certificates: Certificates,
    sessions: Sessions,
    rewards: Rewards,
    account: Account,
}

impl Cashnet {
    fn is_gateway(&self, member: Member) -> bool {
        self.settings.gateway == Some(member)
    }

    fn is_accounted(&self, session: Session, context: &Context) -> bool {
        let local = !self.is_gateway(session.source) && !self.is_gateway(session.destination);
        context.is_measured(session.step) && !(local && self.settings.free_local)
    }

    /// Charges this node as one end of a packet. A gateway is the provider's, and pays nothing.
    fn pay(&mut self, session: Session, hops: u64, context: &mut Context) -> Result<(), Halt> {
        if !self.is_accounted(session, context) || self.is_gateway(context.setup.me) {
            return Ok(());
        }
        let factor = if self.settings.price_per_hop { hops } else { 1 };
        self.account.pay(u64::from(self.settings.price) * factor, context)
    }

    fn hop_signature<'a>(&self, buffer: &'a PacketBuffer) -> &'a [u8] {
        &buffer.bytes[buffer.bytes.len() - self.signature_len..]
    }

    fn screen_data(
        &mut self,
        buffer: &mut PacketBuffer,
        context: &mut Context,
    ) -> Result<(), Halt> {
        let Header { session, relays, .. } = buffer.header;
        let (length, hop_len) = (self.signature_len, self.signature_len * usize::from(relays > 0));
        self.sessions.ensure_open(session)?;
        if buffer.trailer().len() == hop_len {
            return Err(self.sessions.offence(session, Reject::MissingSignature).into());
        }
        let from_source = buffer.from == session.source;
        if buffer.trailer().len() != length + hop_len || from_source != (relays == 0) {
            return Err(Reject::Malformed.into());
        }
        // Both are asked for at once, if both are missing.
        let of_source = self.certificates.need(session.source, session.step, context);
        let verifier = self.certificates.need(buffer.from, session.step, context)?;
        buffer.check_source(of_source?, length);
        buffer.has_source_signature(length);
        if !from_source {
            let end = buffer.source_signature.end;
            let signature = end..end + length;
            buffer.checks[1] = Some(Check { verifier, covered: RELAYS..end, signature });
            buffer.signature_bytes += length;
        }
        Ok(())
    }

    fn admit_data(&mut self, buffer: &mut PacketBuffer, context: &mut Context) -> Result<(), Halt> {
        let header @ Header { session, relays, .. } = buffer.header;
        self.sessions.ensure_open(session)?;
        if let Some(fault) = buffer.fault {
            return Err(self.sessions.offence(session, fault).into());
        }
        self.sessions.memory(session).ensure_fresh(&header, true)?;
        if buffer.place == Place::Destination {
            self.pay(session, u64::from(relays) + 1, context)?;
        }
        self.sessions.memory(session).mark(&header, true);

        if relays > 0 && !self.is_gateway(buffer.from) && self.is_accounted(session, context) {
            let signature = self.hop_signature(buffer);
            if let Some(ack) = self.rewards.owe(buffer.from, session.step, signature, context) {
                if self.settings.sign_acks {
                    ack.append_signature(FIXED, self.signature_len, &[]);
                }
            }
        }
        if buffer.place == Place::Relay {
            buffer.bytes.truncate(buffer.source_signature.end);
            buffer.signature_bytes = self.signature_len;
            buffer.append_signature(RELAYS, self.signature_len, &[]);
        }
        Ok(())
    }
}

impl Protocol for Cashnet {
    fn trailer_len(&self, relays: u8) -> usize {
        self.signature_len * if relays > 0 { 2 } else { 1 }
    }

    fn seal(&mut self, buffer: &mut PacketBuffer, context: &mut Context) -> Result<(), Halt> {
        let session = buffer.header.session;
        let hops = self.certificates.introduce(session.destination, session.step, context)?;
        self.pay(session, hops, context)?;
        buffer.append_signature(FIXED, self.signature_len, &[]);
        Ok(())
    }

    fn screen(&mut self, buffer: &mut PacketBuffer, context: &mut Context) -> Result<(), Halt> {
        let Header { kind, session, .. } = buffer.header;
        let ack_trailer = self.signature_len * usize::from(self.settings.sign_acks);
        match (kind, buffer.trailer().len()) {
            (Kind::Data, _) => self.screen_data(buffer, context),
            (Kind::Cadv | Kind::Crep, 0) => Ok(()),
            (Kind::Ack, length) if length == ack_trailer && buffer.place == Place::Destination => {
                if self.settings.sign_acks {
                    let verifier = self.certificates.need(session.source, session.step, context)?;
                    buffer.has_source_signature(length);
                    buffer.check_source(verifier, length);
                }
                Ok(())
            }
            _ => Err(Reject::Malformed.into()),
        }
    }

    fn admit(&mut self, buffer: &mut PacketBuffer, context: &mut Context) -> Result<(), Halt> {
        match (buffer.header.kind, buffer.fault) {
            (Kind::Data, _) => self.admit_data(buffer, context),
            (_, Some(fault)) => Err(fault.into()),
            (Kind::Ack, None) => {
                let packets = self.rewards.redeem(buffer.header.session.source, buffer.body())?;
                self.account.earn(packets, self.settings.reward.into());
                Ok(())
            }
            _ => Ok(self.certificates.take(buffer, context)?),
        }
    }

    fn forwarded(&mut self, buffer: &PacketBuffer, next_hop: Member, context: &Context) {
        if self.is_accounted(buffer.header.session, context) && !self.is_gateway(context.setup.me) {
            self.rewards.expect(next_hop, self.hop_signature(buffer));
        }
    }

    fn enter(&mut self, context: &mut Context) {
        // The exchange of certificates belongs to the experiment, so the proof must not spare it.
        if context.is_measured(context.step) && !context.is_measured(context.step.wrapping_sub(1)) {
            self.certificates.forget_others(context);
        }
    }

    fn tick(&mut self, context: &mut Context) -> Option<u64> {
        let half_life = u64::from(self.settings.certificate_seconds) / 2;
        let renew_at = self.certificates.own_expiry(half_life, context);
        self.account.tick(context.now >= renew_at, context).or(Some(renew_at))
    }

    fn served(&mut self, answer: &Served, context: &mut Context) {
        if self.account.served(answer) {
            self.certificates.renew(answer.certificate.as_ref(), context);
            context.wake = true;
        }
    }

    fn settled(&self, _: &Context) -> bool {
        !self.account.is_visiting()
    }

    fn claims(&self) -> Vec<Claim> {
        vec![Claim::Wallet(self.account.wallet.clone())]
    }
}
