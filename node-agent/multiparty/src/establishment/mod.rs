//! A key for two nodes, after Großschädl, Szekely and Tillich, "The Energy Cost of Cryptographic Key
//! Establishment in Wireless Sensor Networks".

mod agreement;
mod kerberos;

use serde::{Deserialize, Serialize};

use crate::{Error, Label, Party, Side};

pub const INITIATOR: Party = 0;
pub const RESPONDER: Party = 1;
pub const AUTHORITY: Party = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    Kerberos,
    Ecdh,
    Ecmqv,
    MlKem,
}

/// What the initiator tries, to show that it is refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Attack {
    ReplayedTicket,
    ExpiredTicket,
    WrongStaticKey,
    OffCurvePoint,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Options {
    pub method: Method,
    pub compressed: bool,
    /// Of a ticket.
    pub lifetime_ms: u32,
    pub attack: Option<Attack>,
}

/// Why an attempt ends without a key.
enum Halt {
    Refuse(&'static str),
    /// The other party has refused.
    Refused,
    Error(Error),
}

impl<E: Into<Error>> From<E> for Halt {
    fn from(error: E) -> Self {
        Self::Error(error.into())
    }
}

/// `long_term_keys` are for Kerberos: a node's own, or at the authority those of both nodes.
pub fn run(side: &mut Side, options: &Options, long_term_keys: &[u8]) -> Result<(), Error> {
    let outcome = match options.method {
        Method::Kerberos => kerberos::run(side, options, long_term_keys),
        _ => agreement::run(side, options),
    };
    match outcome {
        Ok(key) => key.iter().for_each(|key| side.hold_key("key", key)),
        Err(Halt::Error(error)) => return Err(error),
        Err(Halt::Refused) => {}
        Err(Halt::Refuse(why)) => side.record.refused = Some(why),
    }
    Ok(())
}

/// An empty message is a refusal.
fn hear(side: &mut Side, from: Party, label: Label) -> Result<Vec<u8>, Halt> {
    Some(side.receive(from, label)?).filter(|body| !body.is_empty()).ok_or(Halt::Refused)
}

/// If the outcome is a refusal, the peer is told in place of the message that it waits for.
fn or_tell<T>(
    side: &mut Side,
    peer: Party,
    label: Label,
    outcome: Result<T, Halt>,
) -> Result<T, Halt> {
    if matches!(outcome, Err(Halt::Refuse(_))) {
        side.send("refusals", &[peer], label, &[]);
    }
    outcome
}

/// A node's name, in the paper's 64 bits.
fn id(party: Party) -> [u8; 8] {
    u64::from(party).to_be_bytes()
}
