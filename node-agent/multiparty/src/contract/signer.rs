//! One party's signatures: its own, those it has verified, and those that wait to be.

use std::sync::Arc;

use hoplab_crypto::Verifier;

use super::{Keys, Options};
use crate::{Error, Label, Party, Side};

const CERTIFICATE: Label = 0;

/// Why a party does not go on.
pub enum Halt {
    /// Some party broke off.
    BrokenOff,
    Error(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

#[derive(Clone, Default)]
struct Signature {
    signer: Party,
    /// 0 for none.
    step: u16,
    bytes: Vec<u8>,
}

impl Signature {
    fn encode(&self) -> Vec<u8> {
        [&self.signer.to_be_bytes(), &self.step.to_be_bytes(), &self.bytes[..]].concat()
    }
}

#[derive(Clone, Default)]
struct Peer {
    verifier: Option<Arc<dyn Verifier>>,
    latest: Signature,
    /// Messages so far, each way.
    sent: Label,
    heard: Label,
    has_left: bool,
}

pub struct Signatory<'a, 'b> {
    pub side: &'a mut Side<'b>,
    pub options: &'a Options,
    keys: &'a Keys<'a>,
    peers: Vec<Peer>,
    unverified: Vec<Signature>,
    withheld: bool,
}

impl<'a, 'b> Signatory<'a, 'b> {
    /// Parties show each other their certificates.
    pub fn meet(
        side: &'a mut Side<'b>,
        options: &'a Options,
        keys: &'a Keys,
    ) -> Result<Self, Error> {
        let mut peers = vec![Peer::default(); side.parties.into()];
        for other in side.others() {
            side.send("certificates", &[other], CERTIFICATE, keys.certificate);
        }
        for other in side.others() {
            let verifier = (keys.open)(other, &side.receive(other, CERTIFICATE)?);
            peers[usize::from(other)].verifier = Some(verifier.ok_or(Error::Certificate(other))?);
        }
        Ok(Self { side, options, keys, peers, unverified: Vec::new(), withheld: false })
    }

    fn peer(&mut self, party: Party) -> &mut Peer {
        &mut self.peers[usize::from(party)]
    }

    fn contract(&self, signer: Party, step: u16) -> Vec<u8> {
        let (seed, parties) = (self.options.seed, self.side.parties);
        format!("Contract {seed} of {parties} parties. Party {signer} is bound until step {step}.")
            .into()
    }

    /// A party that breaks off offers a false signature, to get what it can for it.
    pub fn sign(&mut self, step: u16) -> Result<(), Error> {
        let (signer, mut bytes) = (self.side.me, vec![0; self.keys.signature_len]);
        self.withheld |= self.options.breaks_off_at.is_some_and(|first| step >= first);
        if !self.withheld {
            let (text, key) = (self.contract(signer, step), self.keys.signer);
            self.side.work(&[("sign", 1)], || key.sign(&text, &mut bytes))??;
        }
        self.peer(signer).latest = Signature { signer, step, bytes };
        Ok(())
    }

    pub fn go_on(&self) -> Result<(), Halt> {
        if self.withheld { Err(Halt::BrokenOff) } else { Ok(()) }
    }

    fn hand(&mut self, class: &'static str, to: Party, body: &[u8]) {
        self.peer(to).sent += 1;
        let label = self.peer(to).sent;
        self.side.send(class, &[to], label, body);
    }

    pub fn hand_own(&mut self, class: &'static str, to: Party) {
        let own = self.peer(self.side.me).latest.encode();
        self.hand(class, to, &own);
    }

    /// The latest of every party but the receiver.
    pub fn hand_all(&mut self, class: &'static str, to: Party) {
        let latest = self.peers.iter().map(|peer| &peer.latest);
        let useful = latest.filter(|signature| signature.step > 0 && signature.signer != to);
        let bundle: Vec<_> = useful.flat_map(Signature::encode).collect();
        self.hand(class, to, &bundle);
    }

    /// The next message of that party. An empty one says that it has left.
    pub fn take(&mut self, from: Party) -> Result<(), Halt> {
        self.peer(from).heard += 1;
        let label = self.peer(from).heard;
        let body = self.side.receive(from, label)?;
        if body.is_empty() {
            self.peer(from).has_left = true;
            return Err(Halt::BrokenOff);
        }
        for entry in body.chunks(4 + self.keys.signature_len) {
            let [a, b, c, d, bytes @ ..] = entry else { return Err(Error::Malformed(from).into()) };
            let (signer, step) = (u16::from_be_bytes([*a, *b]), u16::from_be_bytes([*c, *d]));
            self.unverified.push(Signature { signer, step, bytes: bytes.to_vec() });
        }
        Ok(())
    }

    /// Keeps those that are good and newer than what it has.
    pub fn verify(&mut self) -> Result<(), Error> {
        for signature in std::mem::take(&mut self.unverified) {
            let peer = self.peers.get(usize::from(signature.signer));
            let newer = peer.filter(|peer| signature.step > peer.latest.step);
            let Some(verifier) = newer.and_then(|peer| peer.verifier.clone()) else { continue };
            let (signer, text) =
                (signature.signer, self.contract(signature.signer, signature.step));
            if self.side.work(&[("verify", 1)], || verifier.verify(&text, &signature.bytes))? {
                self.peer(signer).latest = signature;
            }
        }
        Ok(())
    }

    pub fn require(&mut self, signer: Party, step: u16) -> Result<(), Halt> {
        if self.peer(signer).latest.step >= step { Ok(()) } else { Err(Halt::BrokenOff) }
    }

    /// Says that it has left, takes in what is still under way, and notes what it holds.
    pub fn part(mut self) -> Result<(), Error> {
        let others = self.side.others();
        others.iter().for_each(|&other| self.hand("farewells", other, &[]));
        for &other in &others {
            while !self.peer(other).has_left {
                if let Err(Halt::Error(error)) = self.take(other) {
                    return Err(error);
                }
            }
        }
        self.verify()?;
        self.side.record.holds = others.into_iter().map(|other| self.peer(other).latest.step).min();
        Ok(())
    }
}
