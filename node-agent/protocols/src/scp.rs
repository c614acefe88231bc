//! The Secure Charging Protocol of Westhoff, Lamparter, Paar and Weimerskirch, "On Digital
//! Signatures in Ad Hoc Networks": the source signs every l-th packet and each hop verifies.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::replay::Seen;
use crate::{Arrival, Counters, Credentials, Place, Protocol, Reject, Session, SetupError};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    /// The paper's l.
    pub sign_every: u32,
    /// The paper's s: how many packets beyond l may go unsigned, to allow for loss.
    pub tolerance: u32,
    pub verify_at: VerifyAt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum VerifyAt {
    All,
    Relays,
}

impl Settings {
    pub(crate) fn build(&self, credentials: Credentials) -> Result<Box<dyn Protocol>, SetupError> {
        if self.sign_every == 0 {
            return Err(SetupError::NeverSigns);
        }
        let signature_len = credentials.signature_len.ok_or(SetupError::NoScheme)?;
        let settings = self.clone();
        Ok(Box::new(Scp { settings, credentials, signature_len, sessions: HashMap::new() }))
    }

    fn signs(&self, sequence: u64) -> bool {
        sequence % u64::from(self.sign_every) == 0
    }
}

struct Scp {
    settings: Settings,
    credentials: Credentials,
    signature_len: usize,
    sessions: HashMap<Session, SessionState>,
}

#[derive(Default)]
struct SessionState {
    unsigned_in_a_row: u64,
    // Kept apart, so that nobody can make a node forget a signed packet with an unsigned one.
    signed: Seen,
    unsigned: Seen,
}

impl Protocol for Scp {
    fn trailer_len(&self) -> usize {
        self.signature_len
    }

    fn seal(
        &mut self,
        sequence: u64,
        covered: &[u8],
        counters: &mut Counters,
    ) -> Result<Vec<u8>, Reject> {
        if !self.settings.signs(sequence) {
            return Ok(Vec::new());
        }
        let signature = self.credentials.sign(covered)?;
        counters.signed += 1;
        Ok(signature)
    }

    fn admit(&mut self, arrival: &Arrival, counters: &mut Counters) -> Result<(), Reject> {
        if arrival.place == Place::Destination && self.settings.verify_at == VerifyAt::Relays {
            return Ok(());
        }
        let signed = self.settings.signs(arrival.sequence);
        match (signed, arrival.trailer.len()) {
            (true, 0) => return Err(Reject::MissingSignature),
            (true, length) if length == self.signature_len => {}
            (false, 0) => {}
            _ => return Err(Reject::Malformed),
        }
        let verifier = self.credentials.verifier(arrival.session.source, arrival.now)?;
        let state = self.sessions.entry(arrival.session).or_default();
        let seen = if signed { &mut state.signed } else { &mut state.unsigned };
        if !seen.is_fresh(arrival.sequence) {
            return Err(Reject::Replayed);
        }

        if signed {
            if !verifier.verify(arrival.covered, arrival.trailer) {
                return Err(Reject::BadSignature);
            }
            counters.verified += 1;
            state.unsigned_in_a_row = 0;
        } else {
            let allowed = u64::from(self.settings.sign_every) + u64::from(self.settings.tolerance);
            if state.unsigned_in_a_row >= allowed {
                return Err(Reject::TooManyUnsigned);
            }
            state.unsigned_in_a_row += 1;
        }
        seen.mark(arrival.sequence);
        Ok(())
    }
}
