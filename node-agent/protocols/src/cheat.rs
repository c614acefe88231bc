//! A relay that cheats. It acts once its protocol has accepted a packet, and before it signs.

use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::{PacketBuffer, ip};

/// With less, the altered bytes would be those that number and time a probe.
const LEAST_TO_ALTER: usize = 20;

/// Shares of the measurement's packets that this node forwards. Each packet gets one at most.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Misbehaviour {
    tamper: f64,
    drop: f64,
    replay: f64,
    forge: f64,
    strip: f64,
    seed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cheat {
    Tamper,
    Drop,
    Replay,
    Forge,
    Strip,
}

impl Cheat {
    pub const ALL: [Self; 5] = [Self::Tamper, Self::Drop, Self::Replay, Self::Forge, Self::Strip];

    pub fn name(self) -> &'static str {
        ["tamper", "drop", "replay", "forge", "strip"][self as usize]
    }
}

pub(crate) struct Cheater {
    shares: [f64; 5],
    dice: fastrand::Rng,
    /// Added to a forgery's number: far ahead, and as signed or unsigned as the original's.
    leap: u64,
}

impl Cheater {
    pub fn new(misbehaviour: &Misbehaviour, period: u64) -> Self {
        let Misbehaviour { tamper, drop, replay, forge, strip, seed } = *misbehaviour;
        let shares = [tamper, drop, replay, forge, strip];
        Self { shares, dice: fastrand::Rng::with_seed(seed), leap: period << 27 }
    }

    /// Another cheat's frames are left alone, so that each is counted once.
    pub fn choose(&mut self, buffer: &PacketBuffer, context: &Context) -> Option<Cheat> {
        let (flow, packet) = (context.flow(buffer.header.session.step)?, buffer.packet()?);
        let payload = packet.payload().len();
        let measured =
            flow.each().any(|f| f.includes(&packet) && payload >= f.least_payload.into());
        if !measured || buffer.header.mark.is_some() {
            return None;
        }
        let mut draw = self.dice.f64();
        let (cheat, _) = Cheat::ALL.into_iter().zip(self.shares).find(|(_, share)| {
            draw -= share;
            draw < 0.0
        })?;
        match cheat {
            Cheat::Tamper | Cheat::Forge if payload < LEAST_TO_ALTER => None,
            Cheat::Strip if buffer.source_signature.is_empty() => None,
            _ => Some(cheat),
        }
    }

    /// Sends what the cheat leaves of the buffer, and what it adds.
    pub fn commit(&self, cheat: Cheat, mut buffer: PacketBuffer, context: &mut Context) {
        if matches!(cheat, Cheat::Replay | Cheat::Forge) {
            let copy = buffer.duplicate(context.buffer());
            context.out.push(std::mem::replace(&mut buffer, copy));
        }
        match cheat {
            Cheat::Drop => return context.recycle(buffer),
            Cheat::Replay => {}
            Cheat::Tamper => ip::alter_unnoticed(buffer.body_mut()),
            Cheat::Forge => {
                ip::alter_unnoticed(buffer.body_mut());
                buffer.header.sequence += self.leap;
            }
            Cheat::Strip => {
                let signature = std::mem::take(&mut buffer.source_signature);
                buffer.signature_bytes -= buffer.bytes.drain(signature).len();
            }
        }
        buffer.header.mark = Some(cheat);
        context.out.push(buffer);
    }
}
