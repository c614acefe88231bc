//! Whoever lacks a node's certificate sends it a CADV, and gets a CREP. Relays keep both.

use std::collections::BTreeMap;
use std::sync::Arc;

use hoplab_crypto::Verifier;

use crate::context::{Context, SECOND};
use crate::credentials::Directory;
use crate::frame::{Kind, Member, Session};
use crate::packet_buffer::Place;
use crate::record::Reject;
use crate::{Bytes, Credentials, Halt, PacketBuffer, SetupError};

const RETRY_NS: u64 = SECOND / 2;

pub(super) struct Certificates {
    directory: Directory,
    /// How far each known certificate has come.
    hops: BTreeMap<Member, u64>,
    asked_at: BTreeMap<Member, u64>,
}

impl Certificates {
    pub fn new(credentials: &Credentials) -> Result<Self, SetupError> {
        let (hops, asked_at) = Default::default();
        Ok(Self { directory: Directory::new(credentials)?, hops, asked_at })
    }

    /// The member's key. If its certificate is missing or has expired, asks for it.
    pub fn need(
        &mut self,
        member: Member,
        step: u16,
        context: &mut Context,
    ) -> Result<Arc<dyn Verifier>, Halt> {
        let reason = match self.directory.verifier(member, context.seconds()) {
            Ok(verifier) => return Ok(verifier.clone()),
            Err(reason) => reason,
        };
        let gap = RETRY_NS.max(context.setup.round_trip / 2);
        let due = self.asked_at.get(&member).is_none_or(|&at| context.now >= at + gap);
        // A late packet of the proof must not spare the measurement its exchange.
        let may_ask = step >= context.step || context.is_measured(step);
        if due && may_ask && member != context.setup.me {
            self.asked_at.insert(member, context.now);
            // It asks for all who wait, and a frame of an ended step would not wait for a route.
            self.send_own(Kind::Cadv, step.max(context.step), member, context);
        }
        Err(Halt::Wait(reason))
    }

    /// A source needs its own certificate and the destination's. Returns the hops between them.
    pub fn introduce(&mut self, to: Member, step: u16, context: &mut Context) -> Result<u64, Halt> {
        self.need(context.setup.me, step, context)?;
        self.need(to, step, context)?;
        Ok(self.hops.get(&to).copied().unwrap_or(1))
    }

    pub fn take(&mut self, buffer: &PacketBuffer, context: &mut Context) -> Result<(), Reject> {
        let Session { step, source, .. } = buffer.header.session;
        self.directory.learn(source, buffer.body())?;
        self.hops.insert(source, u64::from(buffer.header.relays) + 1);
        // An expired one must not wake the buffers that wait: they would ask again at once.
        if self.directory.verifier(source, context.seconds()).is_ok() {
            self.asked_at.remove(&source);
            context.wake = true;
        }
        if buffer.header.kind == Kind::Cadv && buffer.place == Place::Destination {
            self.send_own(Kind::Crep, step, source, context);
        }
        Ok(())
    }

    fn send_own(&self, kind: Kind, step: u16, to: Member, context: &mut Context) {
        if let Some((_, certificate)) = self.directory.get(context.setup.me) {
            context.emit(kind, step, to, certificate);
        }
    }

    pub fn renew(&mut self, certificate: Option<&Bytes>, context: &Context) {
        if let Some(Bytes(certificate)) = certificate {
            // One that does not open leaves the old in place, and renewal is tried again.
            let _ = self.directory.learn(context.setup.me, certificate);
        }
    }

    /// On the machine's clock, `margin` seconds early.
    pub fn own_expiry(&self, margin: u64, context: &Context) -> u64 {
        let end = self.directory.get(context.setup.me).map_or(0, |(own, _)| own.valid.end);
        end.saturating_sub(context.setup.epoch + margin).saturating_mul(SECOND)
    }

    pub fn forget_others(&mut self, context: &Context) {
        self.directory.forget_all_but(context.setup.me);
        self.asked_at.clear();
    }
}
