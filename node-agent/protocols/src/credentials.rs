//! The keys that a node holds for one trial.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use hoplab_crypto::{Signer, Verifier};

use crate::record::Reject;
use crate::{Member, SetupError};

/// A key that the controller vouches for.
pub struct Certified {
    pub member: Member,
    pub verifier: Arc<dyn Verifier>,
    /// Seconds since 1970.
    pub valid: Range<u64>,
}

pub trait Authority: Send + Sync {
    /// `None` unless the controller issued this certificate for this trial's scheme and members.
    fn open(&self, certificate: &[u8]) -> Option<Certified>;
}

#[derive(Default)]
pub struct Credentials {
    pub signature_len: usize,
    /// `None` at a node that never signs.
    pub signer: Option<Arc<dyn Signer>>,
    /// `None` when the protocol uses no signatures.
    pub authority: Option<Arc<dyn Authority>>,
    pub certificates: Vec<Vec<u8>>,
    /// Known only to this node and the provider.
    pub secret: Vec<u8>,
}

/// The certificates that a node knows, the latest for each member.
pub(crate) struct Directory {
    authority: Arc<dyn Authority>,
    known: BTreeMap<Member, (Certified, Vec<u8>)>,
}

impl Directory {
    pub fn new(credentials: &Credentials) -> Result<Self, SetupError> {
        let authority = credentials.authority.clone();
        let authority = authority.ok_or(SetupError::Plan("it names no signature scheme"))?;
        let mut directory = Self { authority, known: BTreeMap::new() };
        for certificate in &credentials.certificates {
            let certified = directory.authority.open(certificate).ok_or(SetupError::Certificate)?;
            directory.known.insert(certified.member, (certified, certificate.clone()));
        }
        Ok(directory)
    }

    pub fn learn(&mut self, member: Member, certificate: &[u8]) -> Result<(), Reject> {
        let known = self.known.get(&member);
        if known.is_some_and(|(_, bytes)| bytes == certificate) {
            return Ok(());
        }
        let certified = self.authority.open(certificate).filter(|new| new.member == member);
        let certified = certified.ok_or(Reject::BadCertificate)?;
        if known.is_none_or(|(old, _)| old.valid.end <= certified.valid.end) {
            self.known.insert(member, (certified, certificate.to_vec()));
        }
        Ok(())
    }

    pub fn forget_all_but(&mut self, kept: Member) {
        self.known.retain(|&member, _| member == kept);
    }

    pub fn get(&self, member: Member) -> Option<&(Certified, Vec<u8>)> {
        self.known.get(&member)
    }

    pub fn verifier(&self, member: Member, now: u64) -> Result<&Arc<dyn Verifier>, Reject> {
        let (certified, _) = self.get(member).ok_or(Reject::NoCertificate)?;
        if !certified.valid.contains(&now) {
            return Err(Reject::ExpiredCertificate);
        }
        Ok(&certified.verifier)
    }
}
