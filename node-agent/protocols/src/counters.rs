//! What a node did with the packets of one step.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Why a packet was dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reject {
    Malformed,
    /// The frame belongs to another trial, or names a node outside this one.
    Foreign,
    HopLimit,
    NoCertificate,
    ExpiredCertificate,
    BadSignature,
    MissingSignature,
    /// More than l + s packets in a row came without a signature.
    TooManyUnsigned,
    Replayed,
    CannotSign,
}

impl Reject {
    pub fn name(self) -> &'static str {
        match self {
            Self::Malformed => "malformed",
            Self::Foreign => "foreign",
            Self::HopLimit => "hop_limit",
            Self::NoCertificate => "no_certificate",
            Self::ExpiredCertificate => "expired_certificate",
            Self::BadSignature => "bad_signature",
            Self::MissingSignature => "missing_signature",
            Self::TooManyUnsigned => "too_many_unsigned",
            Self::Replayed => "replayed",
            Self::CannotSign => "cannot_sign",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counters {
    pub originated: u64,
    pub signed: u64,
    /// Signatures that were checked and good.
    pub verified: u64,
    pub forwarded: u64,
    pub delivered: u64,
    /// Packets that were in order, but that the operating system did not take.
    pub unsent: u64,
    pub rejected: BTreeMap<String, u64>,
}

impl Counters {
    pub(crate) fn reject(&mut self, reason: Reject) {
        *self.rejected.entry(reason.name().to_owned()).or_default() += 1;
    }
}
