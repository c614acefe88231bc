//! The Secure Charging Protocol, as Westhoff, Lamparter, Paar and Weimerskirch describe it in "On
//! Digital Signatures in Ad Hoc Networks".
//!
//! ```text
//! trailer:   signature, on every l-th packet | chain 16 | each relay so far u16
//! statement: identity of one packet 13 | its chain 16 | packets u64 | bytes u64 | relays | tag 16
//! ```
//!
//! The source starts the chain from the packet's identity, and each relay hashes it again under the
//! secret that it shares with the provider. The destination confirms, for each route, how much
//! came, with one packet's chain as the proof of that route. It signs the statement for the last
//! relay, which hands it in, and tags it with its own secret for the provider.

use std::collections::BTreeMap;

use aws_lc_rs::hmac;
use serde::{Deserialize, Serialize};

use crate::context::{Context, SECOND};
use crate::frame::{FIXED, IDENTITY_LEN, Kind, Member, Session};
use crate::ip::Packet;
use crate::packet_buffer::Place;
use crate::record::Reject;
use crate::signing::{self, SourceSigning};
use crate::{Bytes, Claim, Credentials, Halt, PacketBuffer, Protocol, SetupError};

const LINK_LEN: usize = 16;
const SAMPLE_LEN: usize = IDENTITY_LEN + LINK_LEN;
const ROUTE_AT: usize = SAMPLE_LEN + 16;
/// Of one session. Only a node that makes routes up comes near it.
const MOST_ROUTES: usize = 256;
const RETRY_NS: u64 = SECOND / 4;

type Link = [u8; LINK_LEN];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    #[serde(flatten)]
    signing: signing::Settings,
    /// 0: only when a measurement has ended.
    confirm_every: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Confirmation {
    pub statement: Bytes,
}

impl Settings {
    pub(crate) fn build(&self, credentials: &Credentials) -> Result<Scp, SetupError> {
        Ok(Scp {
            signing: SourceSigning::new(&self.signing, credentials)?,
            confirm_every: self.confirm_every.into(),
            secret: hmac::Key::new(hmac::HMAC_SHA256, &credentials.secret),
            received: BTreeMap::new(),
            held: BTreeMap::new(),
            retry_at: 0,
        })
    }
}

pub(crate) struct Scp {
    signing: SourceSigning,
    confirm_every: u64,
    secret: hmac::Key,
    /// At a destination.
    received: BTreeMap<Session, Vec<Bundle>>,
    /// At a last relay: the latest statement by sender, session and route, and its packets.
    held: BTreeMap<(Member, Vec<u8>), (u64, Vec<u8>)>,
    retry_at: u64,
}

/// What came over one route.
struct Bundle {
    route: Vec<u8>,
    packets: u64,
    bytes: u64,
    sample: [u8; SAMPLE_LEN],
    sample_is_signed: bool,
    /// The last relay has a statement of this many packets.
    confirmed: u64,
}

fn link(secret: &hmac::Key, message: &[u8]) -> Link {
    let mut link = [0; LINK_LEN];
    link.copy_from_slice(&hmac::sign(secret, message).as_ref()[..LINK_LEN]);
    link
}

fn tail_len(relays: u8) -> usize {
    LINK_LEN + 2 * usize::from(relays)
}

/// A statement's packet count and route.
fn read(statement: &[u8]) -> Option<(u64, &[u8])> {
    let route = statement.get(ROUTE_AT..statement.len().checked_sub(LINK_LEN)?)?;
    Some((u64::from_be_bytes(*statement[SAMPLE_LEN..].first_chunk()?), route))
}

impl Bundle {
    fn last_relay(&self) -> Option<Member> {
        self.route.last_chunk().copied().map(Member::from_be_bytes)
    }

    fn is_owed(&self) -> bool {
        self.confirmed < self.packets && !self.route.is_empty()
    }

    fn statement(&self, secret: &hmac::Key) -> Vec<u8> {
        let counts = [self.packets.to_be_bytes(), self.bytes.to_be_bytes()];
        let mut statement = [&self.sample, counts.as_flattened(), &self.route].concat();
        statement.extend(link(secret, &statement));
        statement
    }

    fn confirm(&self, step: u16, secret: &hmac::Key, signature_len: usize, context: &mut Context) {
        if let Some(relay) = self.last_relay() {
            let message = context.emit(Kind::Confirmation, step, relay, &self.statement(secret));
            message.append_signature(FIXED, signature_len, &[]);
        }
    }
}

impl Scp {
    fn note(&mut self, buffer: &PacketBuffer, context: &mut Context) -> Result<(), Reject> {
        let header = &buffer.header;
        let tail = &buffer.bytes[buffer.bytes.len() - tail_len(header.relays)..];
        let (chain, route) = tail.split_at(LINK_LEN);
        // No signature covers the route, and the confirmation goes to its last relay.
        let mut relays = route.chunks(2).map(|relay| Member::from_be_bytes([relay[0], relay[1]]));
        if relays.any(|relay| usize::from(relay) >= context.setup.addresses.len()) {
            return Err(Reject::Malformed);
        }
        let bundles = self.received.entry(header.session).or_default();
        let index = bundles.iter().position(|b| b.route == route).unwrap_or(bundles.len());
        if index == MOST_ROUTES {
            return Err(Reject::Malformed);
        } else if index == bundles.len() {
            let (packets, bytes, confirmed, sample_is_signed) = Default::default();
            let (route, sample) = (route.to_vec(), [0; SAMPLE_LEN]);
            bundles.push(Bundle { route, packets, bytes, sample, sample_is_signed, confirmed });
        }
        let bundle = &mut bundles[index];
        bundle.packets += 1;
        bundle.bytes += u64::from(header.length);
        // An unsigned packet may be forged, and its chain would void all the others.
        let signed = self.signing.signs(header);
        if signed || !bundle.sample_is_signed {
            bundle.sample[..IDENTITY_LEN].copy_from_slice(&header.identity());
            bundle.sample[IDENTITY_LEN..].copy_from_slice(chain);
            bundle.sample_is_signed = signed;
        }
        if bundle.packets.checked_rem(self.confirm_every) == Some(0) {
            bundle.confirm(header.session.step, &self.secret, self.signing.signature_len, context);
        }
        Ok(())
    }

    fn hold(&mut self, buffer: &PacketBuffer, context: &mut Context) -> Result<(), Reject> {
        let (statement, Session { step, source, .. }) = (buffer.body(), buffer.header.session);
        let (packets, route) = read(statement).ok_or(Reject::Malformed)?;
        let session_and_route = [&statement[1..7], route].concat();
        let held = self.held.entry((source, session_and_route)).or_default();
        if packets > held.0 {
            *held = (packets, statement.to_vec());
        }
        context.emit(Kind::Confirmed, step, source, statement);
        Ok(())
    }

    fn take_answer(&mut self, statement: &[u8]) -> Result<(), Reject> {
        let (packets, route) = read(statement).ok_or(Reject::Malformed)?;
        let (tagged, tag) = statement.split_at(statement.len() - LINK_LEN);
        if link(&self.secret, tagged) != tag {
            return Err(Reject::Malformed);
        }
        let bundles = self.received.values_mut().flatten();
        for bundle in bundles.filter(|b| b.route == route && b.sample[1..7] == statement[1..7]) {
            bundle.confirmed = bundle.confirmed.max(packets);
        }
        Ok(())
    }

    /// What is unconfirmed of the last two steps. Older ones are given up, so that they do not
    /// hold up every later step.
    fn owed(&self, current: u16) -> impl Iterator<Item = (u16, &Bundle)> {
        let ended = current.saturating_sub(2)..current;
        let sessions = self.received.iter().filter(move |(s, _)| ended.contains(&s.step));
        sessions
            .flat_map(|(session, bundles)| bundles.iter().map(|bundle| (session.step, bundle)))
            .filter(|(_, bundle)| bundle.is_owed())
    }
}

impl Protocol for Scp {
    fn trailer_len(&self, relays: u8) -> usize {
        self.signing.signature_len + tail_len(relays)
    }

    fn kind_of(&self, packet: &Packet) -> Kind {
        self.signing.kind_of(packet)
    }

    fn period(&self) -> u64 {
        self.signing.period()
    }

    fn seal(&mut self, buffer: &mut PacketBuffer, _: &mut Context) -> Result<(), Halt> {
        self.signing.seal(buffer, &link(&self.secret, &buffer.header.identity()));
        Ok(())
    }

    fn screen(&mut self, buffer: &mut PacketBuffer, context: &mut Context) -> Result<(), Halt> {
        let (header, signature_len) = (buffer.header, self.signing.signature_len);
        match (header.kind, buffer.place, buffer.trailer().len()) {
            (Kind::Confirmation, Place::Destination, length) if length == signature_len => {
                let sender = header.session.source;
                let verifier = self.signing.directory.verifier(sender, context.seconds())?;
                buffer.has_source_signature(length);
                buffer.check_source(verifier.clone(), length);
                Ok(())
            }
            (Kind::Confirmed, Place::Destination, 0) => Ok(()),
            _ => Ok(self.signing.screen(buffer, tail_len(header.relays), context)?),
        }
    }

    fn admit(&mut self, buffer: &mut PacketBuffer, context: &mut Context) -> Result<(), Halt> {
        match (buffer.header.kind, buffer.fault) {
            (Kind::Confirmation, Some(fault)) => return Err(fault.into()),
            (Kind::Confirmation, None) => return Ok(self.hold(buffer, context)?),
            (Kind::Confirmed, _) => return Ok(self.take_answer(buffer.body())?),
            _ => self.signing.admit(buffer)?,
        }
        if buffer.place == Place::Relay {
            let at = buffer.bytes.len() - tail_len(buffer.header.relays);
            let chain = &mut buffer.bytes[at..][..LINK_LEN];
            chain.copy_from_slice(&link(&self.secret, chain));
            buffer.bytes.extend(context.setup.me.to_be_bytes());
        } else if context.is_measured(buffer.header.session.step) {
            self.note(buffer, context)?;
        }
        Ok(())
    }

    fn shows_step_ended(&self, buffer: &PacketBuffer) -> bool {
        // Within a measurement, only whole multiples are confirmed.
        let is_rest = |(packets, _): (u64, _)| packets.checked_rem(self.confirm_every) != Some(0);
        buffer.header.kind == Kind::Confirmation && read(buffer.body()).is_some_and(is_rest)
    }

    fn enter(&mut self, _: &mut Context) {
        self.retry_at = 0;
    }

    fn tick(&mut self, context: &mut Context) -> Option<u64> {
        self.owed(context.step).next()?;
        if context.now >= self.retry_at {
            self.retry_at = context.now + RETRY_NS.max(context.setup.round_trip / 4);
            for (step, bundle) in self.owed(context.step) {
                bundle.confirm(step, &self.secret, self.signing.signature_len, context);
            }
        }
        Some(self.retry_at)
    }

    fn settled(&self, context: &Context) -> bool {
        self.owed(context.step).next().is_none()
    }

    fn claims(&self) -> Vec<Claim> {
        // Between neighbours there is no relay to hand the statement in.
        let direct = self.received.values().flatten().filter(|bundle| bundle.route.is_empty());
        let own = direct.map(|bundle| bundle.statement(&self.secret));
        let statements = self.held.values().map(|(_, statement)| statement.clone()).chain(own);
        statements
            .map(|bytes| Claim::Confirmation(Confirmation { statement: Bytes(bytes) }))
            .collect()
    }
}
