//! Kerberos without a ticket-granting service, in the paper's four short messages:
//!
//! ```text
//! AS_REQ  A, B, nonce
//! AS_REP  {key, B, start, end, nonce} for A, and the ticket {key, A, start, end} for B
//! AP_REQ  the ticket, and {A, time} under the key
//! AP_REP  {time} under the key
//! ```
//!
//! Each encrypted part also gets a tag, which the paper does not have.

use std::collections::BTreeSet;

use hoplab_crypto::aes::{self, BLOCK, TAG_LEN};
use hoplab_crypto::random;

use super::{AUTHORITY, Attack, Halt, INITIATOR, Options, RESPONDER, hear, id, or_tell};
use crate::{Error, Label, Side};

type Key = [u8; BLOCK];
const GRANT_LEN: usize = 3 * BLOCK + TAG_LEN;
/// How far an authenticator's time may be from the responder's.
const SKEW_NS: u64 = 30_000_000_000;
const FORGED: Halt = Halt::Refuse("a part was not made with the right key");

pub fn run(side: &mut Side, options: &Options, long_term: &[u8]) -> Result<Option<Vec<u8>>, Halt> {
    let key = |place: usize| {
        let bytes = long_term.chunks_exact(BLOCK).nth(place);
        bytes.and_then(|key| Key::try_from(key).ok()).ok_or(Error::Plan("a key is missing"))
    };
    let attempts = 1 + Label::from(options.attack == Some(Attack::ReplayedTicket));
    Ok(match side.me {
        INITIATOR => Some(initiate(side, options, &key(0)?, attempts)?.to_vec()),
        RESPONDER => Some(respond(side, &key(0)?, attempts)?.to_vec()),
        _ => grant(side, options, [key(0)?, key(1)?]).map(|()| None)?,
    })
}

fn seal(side: &mut Side, key: &Key, fields: &[&[u8]]) -> Result<Vec<u8>, Halt> {
    let text = fields.concat();
    let operations = [("key_schedule", 1), ("encrypt", text.len().div_ceil(BLOCK))];
    let blocks = side.work(&operations, || aes::encrypt(key, &text))??;
    Ok([&blocks[..], &aes::tag(key, &blocks)].concat())
}

fn open(side: &mut Side, key: &Key, sealed: &[u8], blocks: usize) -> Result<Vec<u8>, Halt> {
    let parts = sealed.split_at_checked(blocks * BLOCK);
    let (text, _) = parts.filter(|(text, tag)| aes::has_tag(key, text, tag)).ok_or(FORGED)?;
    Ok(side.work(&[("key_schedule", 1), ("decrypt", blocks)], || aes::decrypt(key, text))??)
}

/// A ticket, or the initiator's copy of it.
struct Grant {
    key: Key,
    peer: [u8; 8],
    start: u64,
    end: u64,
    nonce: [u8; 4],
}

fn field<const N: usize>(text: &[u8], at: usize) -> [u8; N] {
    std::array::from_fn(|offset| text[at + offset])
}

impl Grant {
    fn open(side: &mut Side, key: &Key, sealed: &[u8]) -> Result<Self, Halt> {
        let text = open(side, key, sealed, 3)?;
        let [start, end] = [24, 32].map(|at| u64::from_be_bytes(field(&text, at)));
        Ok(Self {
            key: field(&text, 0),
            peer: field(&text, 16),
            start,
            end,
            nonce: field(&text, 40),
        })
    }

    fn check_time(&self, now: u64) -> Result<(), Halt> {
        match now {
            _ if now > self.end => Err(Halt::Refuse("the ticket has expired")),
            _ if now + SKEW_NS < self.start => Err(Halt::Refuse("the ticket is not valid yet")),
            _ => Ok(()),
        }
    }
}

fn grant(side: &mut Side, options: &Options, keys: [Key; 2]) -> Result<(), Halt> {
    let (request, names) = (side.receive(INITIATOR, 0)?, [id(INITIATOR), id(RESPONDER)]);
    let nonce = request.strip_prefix(names.as_flattened()).filter(|nonce| nonce.len() == 4);
    let (nonce, key) = (nonce.ok_or(Error::Malformed(INITIATOR))?, random::<BLOCK>()?);
    let start = side.transport.now();
    let times = [start, start + u64::from(options.lifetime_ms) * 1_000_000].map(u64::to_be_bytes);
    let own = seal(side, &keys[0], &[&key, &names[1], times.as_flattened(), nonce])?;
    let ticket = seal(side, &keys[1], &[&key, &names[0], times.as_flattened()])?;
    side.send_tagged("messages", &[INITIATOR], 0, &[own, ticket].concat(), 2 * TAG_LEN);
    Ok(())
}

fn obtain(side: &mut Side, options: &Options, own: &Key) -> Result<(Grant, Vec<u8>), Halt> {
    let nonce = random::<4>()?;
    side.send("messages", &[AUTHORITY], 0, &[&id(INITIATOR), &id(RESPONDER), &nonce[..]].concat());
    let reply = side.receive(AUTHORITY, 0)?;
    let (mine, ticket) = reply.split_at_checked(GRANT_LEN).ok_or(FORGED)?;
    let grant = Grant::open(side, own, mine)?;
    if (grant.nonce, grant.peer) != (nonce, id(RESPONDER)) {
        return Err(Halt::Refuse("the authority's reply is not for this request"));
    }
    match options.attack {
        Some(Attack::ExpiredTicket) => side.transport.wait_until(2 * grant.end - grant.start)?,
        _ => grant.check_time(side.transport.now())?,
    }
    Ok((grant, ticket.to_vec()))
}

fn initiate(side: &mut Side, options: &Options, own: &Key, attempts: Label) -> Result<Key, Halt> {
    side.mark("began");
    let obtained = obtain(side, options, own);
    let (grant, ticket) = or_tell(side, RESPONDER, 0, obtained)?;
    let time = side.transport.now().to_be_bytes();
    let request = [ticket, seal(side, &grant.key, &[&id(INITIATOR), &time])?].concat();
    for attempt in 0..attempts {
        side.send_tagged("messages", &[RESPONDER], attempt, &request, 2 * TAG_LEN);
        let reply = hear(side, RESPONDER, attempt)?;
        if !open(side, &grant.key, &reply, 1)?.starts_with(&time) {
            return Err(Halt::Refuse("the responder's reply is not for this request"));
        }
    }
    side.mark("ended");
    Ok(grant.key)
}

fn respond(side: &mut Side, own: &Key, attempts: Label) -> Result<Key, Halt> {
    let (mut seen, mut key) = (BTreeSet::new(), Key::default());
    for attempt in 0..attempts {
        let request = hear(side, INITIATOR, attempt)?;
        let accepted = accept(side, own, &request, &mut seen);
        let time;
        (key, time) = or_tell(side, INITIATOR, attempt, accepted)?;
        let reply = seal(side, &key, &[&time.to_be_bytes()])?;
        side.send_tagged("messages", &[INITIATOR], attempt, &reply, TAG_LEN);
    }
    Ok(key)
}

/// The key, and the authenticator's time.
fn accept(
    side: &mut Side,
    own: &Key,
    request: &[u8],
    seen: &mut BTreeSet<u64>,
) -> Result<(Key, u64), Halt> {
    let (ticket, authenticator) = request.split_at_checked(GRANT_LEN).ok_or(FORGED)?;
    let (grant, now) = (Grant::open(side, own, ticket)?, side.transport.now());
    grant.check_time(now)?;
    let text = open(side, &grant.key, authenticator, 1)?;
    let time = u64::from_be_bytes(field(&text, 8));
    match time {
        _ if field(&text, 0) != grant.peer => Err(Halt::Refuse("the ticket is another node's")),
        _ if time.abs_diff(now) > SKEW_NS => Err(Halt::Refuse("the authenticator is not fresh")),
        _ if !seen.insert(time) => Err(Halt::Refuse("the ticket was replayed")),
        _ => Ok((grant.key, time)),
    }
}
