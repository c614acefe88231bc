//! `pass`: the agent's packet path with no cryptography, to show what the path itself costs.

use serde::{Deserialize, Serialize};

use crate::{Arrival, Counters, Credentials, Protocol, Reject, SetupError};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {}

impl Settings {
    pub(crate) fn build(&self, _: Credentials) -> Result<Box<dyn Protocol>, SetupError> {
        Ok(Box::new(Pass))
    }
}

struct Pass;

impl Protocol for Pass {
    fn trailer_len(&self) -> usize {
        0
    }

    fn seal(&mut self, _: u64, _: &[u8], _: &mut Counters) -> Result<Vec<u8>, Reject> {
        Ok(Vec::new())
    }

    fn admit(&mut self, arrival: &Arrival, _: &mut Counters) -> Result<(), Reject> {
        if arrival.trailer.is_empty() { Ok(()) } else { Err(Reject::Malformed) }
    }
}
