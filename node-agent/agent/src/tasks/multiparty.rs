//! This node's part in a contract, a group key or a key establishment.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use anyhow::{Context, Result, ensure};
use hoplab_multiparty::reliable::{Path, Traffic};
use hoplab_multiparty::{Error, Party, Record, Side, contract, establishment, group};
use serde::{Deserialize, Serialize};

use super::udp_transport::{TaskTransport, UdpTransport};
use super::{PreparedTask, TaskContext, TaskOutput};
use crate::wire::{Bytes, FailureKind, Scheme, Signed};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    me: Party,
    parties: Vec<Peer>,
    port: u16,
    /// Nanoseconds that an emulated device takes, by operation.
    costs: BTreeMap<String, u64>,
    subject: Subject,
    #[serde(default)]
    path: Path,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Peer {
    role: String,
    address: Ipv4Addr,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Subject {
    Contract { terms: contract::Options, scheme: Scheme, certificate: Signed },
    GroupKey { terms: group::Options },
    KeyEstablishment { terms: establishment::Options, long_term_keys: Bytes },
}

pub struct Multiparty {
    task: Task,
    udp: UdpTransport,
    record: Record,
}

#[derive(Serialize)]
struct Facts {
    clock_within_ms: Option<f64>,
    r#virtual: bool,
    record: Record,
    traffic: Option<Traffic>,
}

impl Task {
    pub fn prepare(&self, context: &TaskContext) -> Result<Multiparty> {
        ensure!(usize::from(self.me) < self.parties.len(), "this node is not among the parties");
        let seen = context.environment.round_trip().as_nanos() as u64;
        let path = Path {
            round_trip_ns: self.path.round_trip_ns.max(seen),
            silence_ns: self.path.silence_ns.max(4 * seen),
            ..self.path
        };
        let udp = UdpTransport::open(context, self.me, &self.addresses(), self.port, path)?;
        Ok(Multiparty { task: self.clone(), udp, record: Record::default() })
    }

    fn addresses(&self) -> Vec<Ipv4Addr> {
        self.parties.iter().map(|peer| peer.address).collect()
    }

    fn take_part(&self, side: &mut Side, context: &TaskContext) -> Result<()> {
        let outcome = match &self.subject {
            Subject::GroupKey { terms } => group::run(side, terms),
            Subject::KeyEstablishment { terms, long_term_keys } => {
                establishment::run(side, terms, &long_term_keys.0)
            }
            Subject::Contract { terms, scheme, certificate } => {
                let own = context.keyring.for_members(scheme, self.addresses(), [certificate])?;
                let open = |party, certificate: &[u8]| {
                    let certified = own.authority.as_ref()?.open(certificate)?;
                    let valid = certified.valid.contains(&context.plan.issued_at);
                    (valid && certified.member == party).then_some(certified.verifier)
                };
                let signer =
                    own.signer.as_deref().context("this node made no key for the scheme")?;
                let (signature_len, certificate) = (own.signature_len, &own.certificates[0]);
                contract::run(
                    side,
                    terms,
                    &contract::Keys { signer, signature_len, certificate, open: &open },
                )
            }
        };
        outcome.map_err(|error| match error {
            Error::Silent(party)
            | Error::Failed(party)
            | Error::Malformed(party)
            | Error::Certificate(party) => {
                let role = self.parties.get(usize::from(party)).map_or("", |peer| &peer.role);
                let is_knock_on = matches!(error, Error::Failed(_));
                let kind = if is_knock_on { FailureKind::PeerFailed } else { FailureKind::Other };
                kind.with(error.to_string().replacen(&format!("party {party}"), role, 1)).into()
            }
            other => other.into(),
        })
    }
}

impl PreparedTask for Multiparty {
    fn run(&mut self, context: &TaskContext) -> Result<()> {
        let (task, mut transport) = (&self.task, TaskTransport(&self.udp, context));
        let mut side =
            Side::new(task.me, task.parties.len().try_into()?, &mut transport, &task.costs);
        let outcome = task.take_part(&mut side, context);
        self.record = side.record;
        outcome.inspect_err(|_| self.udp.fail())
    }

    fn finish(self: Box<Self>, context: &TaskContext, output: &mut TaskOutput) -> Result<()> {
        let within = context.plan.clock.as_ref().map(|clock| clock.within_ms);
        let (r#virtual, closed) = (context.node.usage.is_virtual, self.udp.close());
        let clock_within_ms = if r#virtual { Some(0.0) } else { within };
        let traffic = closed.as_ref().ok().copied();
        output.report(Facts { clock_within_ms, r#virtual, record: self.record, traffic })?;
        closed.map(drop)
    }
}
