//! The keys that a node holds for one trial.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::ops::Range;
use std::sync::Arc;

use hoplab_crypto::{Signer, Verifier};

use crate::Reject;

/// A key that the controller vouches for.
pub struct Certified {
    pub verifier: Box<dyn Verifier>,
    /// Seconds since 1970.
    pub valid: Range<u64>,
}

#[derive(Default)]
pub struct Credentials {
    /// `None` when the protocol uses no signatures.
    pub signature_len: Option<usize>,
    /// `None` at a node that only relays.
    pub signer: Option<Arc<dyn Signer>>,
    pub certified: HashMap<Ipv4Addr, Certified>,
}

impl Credentials {
    pub(crate) fn sign(&self, message: &[u8]) -> Result<Vec<u8>, Reject> {
        let signer = self.signer.as_ref().ok_or(Reject::CannotSign)?;
        signer.sign(message).map_err(|_| Reject::CannotSign)
    }

    pub(crate) fn verifier(&self, node: Ipv4Addr, now: u64) -> Result<&dyn Verifier, Reject> {
        let certified = self.certified.get(&node).ok_or(Reject::NoCertificate)?;
        if !certified.valid.contains(&now) {
            return Err(Reject::ExpiredCertificate);
        }
        Ok(certified.verifier.as_ref())
    }
}
