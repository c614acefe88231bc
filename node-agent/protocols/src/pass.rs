//! `pass`: the agent's packet path with no cryptography, to show what the path itself costs.

use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::frame::Kind;
use crate::record::Reject;
use crate::{Credentials, Halt, PacketBuffer, Protocol, SetupError};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {}

impl Settings {
    pub(crate) fn build(&self, _: &Credentials) -> Result<Pass, SetupError> {
        Ok(Pass)
    }
}

pub(crate) struct Pass;

impl Protocol for Pass {
    fn trailer_len(&self, _: u8) -> usize {
        0
    }

    fn seal(&mut self, _: &mut PacketBuffer, _: &mut Context) -> Result<(), Halt> {
        Ok(())
    }

    fn screen(&mut self, buffer: &mut PacketBuffer, _: &mut Context) -> Result<(), Halt> {
        let bare = buffer.header.kind == Kind::Data && buffer.trailer().is_empty();
        if bare { Ok(()) } else { Err(Reject::Malformed.into()) }
    }

    fn admit(&mut self, _: &mut PacketBuffer, _: &mut Context) -> Result<(), Halt> {
        Ok(())
    }
}
