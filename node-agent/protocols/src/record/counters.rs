//! What a node did with the packets of one step.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::timing::{self, Timing};
use crate::PacketBuffer;
use crate::cheat::Cheat;
use crate::frame::{Kind, Member, Session};
use crate::packet_buffer::Place;

type ByName<T> = BTreeMap<Cow<'static, str>, T>;

macro_rules! reasons {
    ($(#[$doc:meta])* $name:ident { $($(#[$note:meta])* $variant:ident => $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($(#[$note])* $variant,)* }

        impl $name {
            fn name(self) -> Cow<'static, str> {
                match self { $(Self::$variant => $text.into(),)* }
            }
        }
    };
}

reasons! {
    /// Why a protocol did not accept a frame.
    Reject {
        Malformed => "malformed",
        /// The frame belongs to another trial, or names a node outside this one.
        Foreign => "foreign",
        HopLimit => "hop_limit",
        NoCertificate => "no_certificate",
        ExpiredCertificate => "expired_certificate",
        BadCertificate => "bad_certificate",
        BadSignature => "bad_signature",
        MissingSignature => "missing_signature",
        /// More than l + s packets in a row came without a signature.
        TooManyUnsigned => "too_many_unsigned",
        Replayed => "replayed",
        FlowStopped => "flow_stopped",
        NoCredit => "no_credit",
        /// It acknowledges nothing that this node forwarded and has not yet been paid for.
        UnknownAck => "unknown_ack",
        CannotSign => "cannot_sign",
        ByProgram => "by_program",
    }
}

reasons! {
    /// Why a frame was lost in this node through no fault of its own.
    Dropped {
        QueueFull => "queue_full",
        KernelQueueFull => "kernel_queue_full",
        /// Its measurement had ended.
        Late => "late",
        /// A piece of it never came.
        Incomplete => "incomplete",
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Counters {
    pub sessions: Vec<SessionCounts>,
    /// Packets that this node signed, and packets whose signatures it checked and accepted.
    pub signed: u64,
    pub verified: u64,
    /// All operations, those for the protocol's own messages too.
    pub signatures_made: u64,
    pub signatures_checked: u64,
    pub acks_sent: u64,
    /// Nanoseconds: the time of an emulated device's core, and by how much the node fell behind it.
    pub device_busy: u64,
    pub device_late: u64,
    /// Those that the node held half as long again as the device would have.
    pub device_late_frames: u64,
    pub rejected: ByName<u64>,
    pub rejected_messages: ByName<u64>,
    pub dropped: ByName<u64>,
    pub cheats: ByName<CheatCounts>,
    pub timing: ByName<Timing>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SessionCounts {
    pub source: Member,
    pub destination: Member,
    /// Sent, forwarded or delivered, as this node's place in the session has it.
    pub passed: u64,
    /// In order, but not taken by the operating system, or without a route.
    pub unsent: u64,
    #[serde(skip)]
    pub(crate) next_sequence: [u64; 2],
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CheatCounts {
    pub injected: u64,
    pub rejected: ByName<u64>,
    pub delivered: u64,
}

impl Counters {
    pub(crate) fn session(&mut self, session: Session) -> &mut SessionCounts {
        let Session { source, destination, .. } = session;
        let found =
            self.sessions.iter().position(|s| (s.source, s.destination) == (source, destination));
        let index = found.unwrap_or_else(|| {
            self.sessions.push(SessionCounts { source, destination, ..Default::default() });
            self.sessions.len() - 1
        });
        &mut self.sessions[index]
    }

    pub(crate) fn cheat(&mut self, cheat: Cheat) -> &mut CheatCounts {
        self.cheats.entry(cheat.name().into()).or_default()
    }

    pub(crate) fn drop(&mut self, reason: Dropped, frames: u64) {
        if frames > 0 {
            *self.dropped.entry(reason.name()).or_default() += frames;
        }
    }

    /// For bytes that are not even a frame of this trial.
    pub(crate) fn refuse(&mut self, reason: Reject) {
        *self.rejected.entry(reason.name()).or_default() += 1;
    }

    pub(crate) fn reject(&mut self, buffer: &PacketBuffer, reason: Reject) {
        if !buffer.header.kind.carries_packet() {
            *self.rejected_messages.entry(reason.name()).or_default() += 1;
            return;
        }
        self.refuse(reason);
        if let Some(cheat) = buffer.header.mark {
            *self.cheat(cheat).rejected.entry(reason.name()).or_default() += 1;
        }
    }

    /// The buffer was ready at `ready`, and its share of handing it over took `sending_ns`.
    pub(crate) fn pass(&mut self, buffer: &PacketBuffer, taken: bool, ready: u64, sending_ns: u64) {
        let header = &buffer.header;
        self.signatures_made += u64::from(buffer.signed);
        if buffer.made_up {
            return;
        }
        if header.kind.carries_packet() {
            self.signed += u64::from(buffer.signed);
            let session = self.session(header.session);
            session.passed += u64::from(taken);
            session.unsent += u64::from(!taken);
        }
        if !taken {
            return;
        }
        self.acks_sent += u64::from(header.kind == Kind::Ack && buffer.place == Place::Source);
        if let (Some(cheat), Place::Destination) = (header.mark, buffer.place) {
            self.cheat(cheat).delivered += 1;
        }
        let timing = self.timing.entry(timing::type_of(buffer).into()).or_default();
        timing.add(buffer, ready, sending_ns);
    }
}
