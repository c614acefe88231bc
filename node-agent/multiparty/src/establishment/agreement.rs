//! Two messages between two nodes: ECDH or ECMQV on P-256, or ML-KEM-768. A check of the key follows.

use hoplab_crypto::ml_kem::Kem;
use hoplab_crypto::{Curve, Form, Group, aes};

use super::{Attack, Halt, INITIATOR, Method, Options, hear, id, or_tell};
use crate::{Error, Label, Party, Side};

const STATIC_KEY: Label = 0;
const SHARE: Label = 1;
const CHECK: Label = 2;

pub fn run(side: &mut Side, options: &Options) -> Result<Option<Vec<u8>>, Halt> {
    let peer = side.me ^ 1;
    let key = if options.method == Method::MlKem {
        encapsulate(side, peer)?
    } else {
        on_curve(side, options, peer)?
    };
    side.mark("ended");
    side.send("key_checks", &[peer], CHECK, &aes::tag(&key, &id(side.me)));
    if !aes::has_tag(&key, &id(peer), &hear(side, peer, CHECK)?) {
        return Err(Halt::Refuse("the two keys differ, so the static key is not the peer's"));
    }
    Ok(Some(key))
}

fn send_share(side: &mut Side, peer: Party, share: &[u8]) {
    side.send("messages", &[peer], SHARE, &[&id(side.me), &id(peer), share].concat());
}

fn share_of(side: &mut Side, peer: Party) -> Result<Vec<u8>, Halt> {
    let (body, names) = (hear(side, peer, SHARE)?, [id(peer), id(side.me)]);
    Ok(body.strip_prefix(names.as_flattened()).ok_or(Error::Malformed(peer))?.to_vec())
}

fn on_curve(side: &mut Side, options: &Options, peer: Party) -> Result<Vec<u8>, Halt> {
    let form = if options.compressed { Form::Compressed } else { Form::Bare };
    let (curve, starts) = (Curve::by_name("prime256v1", form)?, side.me == INITIATOR);
    let attack = options.attack.filter(|_| starts);
    let mut lasting = None;
    if options.method == Method::Ecmqv {
        // Static keys are made and swapped once in a network's life, so this is counted apart.
        let secret = curve.secret()?;
        side.send("static_keys", &[peer], STATIC_KEY, &curve.multiply(None, &secret)?);
        let used = if attack == Some(Attack::WrongStaticKey) { curve.secret()? } else { secret };
        lasting = Some((used, side.receive(peer, STATIC_KEY)?));
    }
    let early = if starts { None } else { Some(share_of(side, peer)?) };
    if starts {
        side.mark("began");
    }
    let secret = curve.secret()?;
    let mut point = side.work(&[("multiply", 1)], || curve.multiply(None, &secret))??;
    while attack == Some(Attack::OffCurvePoint) && curve.multiply(Some(&point), &[1]).is_ok() {
        point.last_mut().into_iter().for_each(|byte| *byte = byte.wrapping_add(1));
    }
    send_share(side, peer, &point);
    let theirs = early.map_or_else(|| share_of(side, peer), Ok)?;
    let operation = if lasting.is_some() { "multiply_twice" } else { "multiply" };
    let shared =
        side.work(
            &[(operation, 1), ("decompress", options.compressed.into())],
            || match &lasting {
                Some((own, other)) => curve.mqv([own, &secret], &point, [other, &theirs]),
                None => curve.multiply(Some(&theirs), &secret),
            },
        )?;
    let shared = shared.map_err(|error| match error {
        hoplab_crypto::Error::NotInGroup => Halt::Refuse("the point is not on the curve"),
        other => other.into(),
    });
    Ok(curve.coordinate(&or_tell(side, peer, CHECK, shared)?).to_vec())
}

fn encapsulate(side: &mut Side, peer: Party) -> Result<Vec<u8>, Halt> {
    let kem = Kem::by_name("ml-kem-768").ok_or(Error::Plan("no ML-KEM"))?;
    if side.me == INITIATOR {
        side.mark("began");
        let (opener, public) = side.work(&[("keygen", 1)], || kem.generate())??;
        send_share(side, peer, &public);
        let ciphertext = share_of(side, peer)?;
        return Ok(side.work(&[("decapsulate", 1)], || opener.decapsulate(&ciphertext))??);
    }
    let public = share_of(side, peer)?;
    let (ciphertext, key) = side.work(&[("encapsulate", 1)], || kem.encapsulate(&public))??;
    send_share(side, peer, &ciphertext);
    Ok(key)
}
