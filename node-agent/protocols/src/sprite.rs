//! Sprite, of Zhong, Chen and Yang: SCP's signing, and receipts that nodes hand in.
//!
//! ```text
//! trailer: signature, on every l-th packet | token 16
//! ```
//!
//! The token is the packet's identity, encrypted with AES under the secret that the source shares
//! with the provider, so only a node that got the packet knows it. It stands in for the signature
//! that Sprite's receipts hold, because with l > 1 most packets have none. A receipt covers a window
//! of sequence numbers: which of them came from one neighbour, and the XOR of their tokens.

use std::collections::BTreeMap;

use aws_lc_rs::cipher::{AES_128, EncryptingKey, UnboundCipherKey};
use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::frame::{Header, IDENTITY_LEN, Kind, Member};
use crate::ip::Packet;
use crate::record::Reject;
use crate::signing::{self, SourceSigning};
use crate::{Bytes, Claim, Credentials, Halt, PacketBuffer, Protocol, SetupError};

const TOKEN_LEN: usize = 16;
const WINDOW: u64 = 4096;
/// 60 MB, which is enough for 400 million packets.
const MOST_RECEIPTS: usize = 100_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    #[serde(flatten)]
    signing: signing::Settings,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Receipt {
    /// The identity of the window's first packet.
    pub first: Bytes,
    pub previous_hop: Member,
    /// One bit for each packet of the window, lowest bit first.
    pub received: Bytes,
    pub tokens: Bytes,
}

impl Settings {
    pub(crate) fn build(&self, credentials: &Credentials) -> Result<Sprite, SetupError> {
        let key =
            credentials.secret.get(..16).and_then(|k| UnboundCipherKey::new(&AES_128, k).ok());
        let secret = key.and_then(|key| EncryptingKey::ecb(key).ok());
        Ok(Sprite {
            signing: SourceSigning::new(&self.signing, credentials)?,
            secret: secret.ok_or(SetupError::Plan("the provider's secret is too short"))?,
            receipts: BTreeMap::new(),
        })
    }
}

pub(crate) struct Sprite {
    signing: SourceSigning,
    secret: EncryptingKey,
    /// Signed packets have receipts of their own, which no forged packet can spoil.
    receipts: BTreeMap<([u8; IDENTITY_LEN], Member, bool), Receipt>,
}

impl Sprite {
    fn keep_receipt(&mut self, buffer: &PacketBuffer) {
        let offset = buffer.header.sequence % WINDOW;
        let first =
            Header { sequence: buffer.header.sequence - offset, ..buffer.header }.identity();
        let key = (first, buffer.from, self.signing.signs(&buffer.header));
        if self.receipts.len() >= MOST_RECEIPTS && !self.receipts.contains_key(&key) {
            return;
        }
        let receipt = self.receipts.entry(key).or_insert_with(|| Receipt {
            first: Bytes(first.to_vec()),
            previous_hop: buffer.from,
            received: Bytes(vec![0; WINDOW as usize / 8]),
            tokens: Bytes(vec![0; TOKEN_LEN]),
        });
        let (byte, bit) = (&mut receipt.received.0[offset as usize / 8], 1 << (offset % 8));
        if *byte & bit == 0 {
            *byte |= bit;
            let token = &buffer.bytes[buffer.bytes.len() - TOKEN_LEN..];
            receipt.tokens.0.iter_mut().zip(token).for_each(|(sum, byte)| *sum ^= byte);
        }
    }
}

impl Protocol for Sprite {
    fn trailer_len(&self, _: u8) -> usize {
        self.signing.signature_len + TOKEN_LEN
    }

    fn kind_of(&self, packet: &Packet) -> Kind {
        self.signing.kind_of(packet)
    }

    fn period(&self) -> u64 {
        self.signing.period()
    }

    fn seal(&mut self, buffer: &mut PacketBuffer, _: &mut Context) -> Result<(), Halt> {
        let mut token = [0; TOKEN_LEN];
        token[..IDENTITY_LEN].copy_from_slice(&buffer.header.identity());
        self.secret.encrypt(&mut token).map_err(|_| Reject::CannotSign)?;
        self.signing.seal(buffer, &token);
        Ok(())
    }

    fn screen(&mut self, buffer: &mut PacketBuffer, context: &mut Context) -> Result<(), Halt> {
        Ok(self.signing.screen(buffer, TOKEN_LEN, context)?)
    }

    fn admit(&mut self, buffer: &mut PacketBuffer, context: &mut Context) -> Result<(), Halt> {
        self.signing.admit(buffer)?;
        if context.is_measured(buffer.header.session.step) {
            self.keep_receipt(buffer);
        }
        Ok(())
    }

    fn claims(&self) -> Vec<Claim> {
        self.receipts.values().cloned().map(Claim::Receipt).collect()
    }
}
