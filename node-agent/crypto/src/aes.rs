//! AES-128 in CBC mode for a few blocks, and a short tag beside them.
//!
//! The IV is zero, to send none. That suits only texts that start with a fresh key, or whose key
//! is itself fresh.

use aws_lc_rs::{constant_time, hmac};
use openssl::symm::{Cipher, Crypter, Mode};

use crate::{Error, sha256};

pub const BLOCK: usize = 16;
pub const TAG_LEN: usize = 8;

fn crypt(mode: Mode, key: &[u8; BLOCK], blocks: &[u8]) -> Result<Vec<u8>, Error> {
    let mut crypter = Crypter::new(Cipher::aes_128_cbc(), mode, key, Some(&[0; BLOCK]))?;
    crypter.pad(false);
    let mut output = vec![0; blocks.len() + BLOCK];
    let length = crypter.update(blocks, &mut output)?;
    output.truncate(length);
    Ok(output)
}

/// Fills the last block with zeros.
pub fn encrypt(key: &[u8; BLOCK], text: &[u8]) -> Result<Vec<u8>, Error> {
    let mut blocks = text.to_vec();
    blocks.resize(text.len().next_multiple_of(BLOCK), 0);
    crypt(Mode::Encrypt, key, &blocks)
}

pub fn decrypt(key: &[u8; BLOCK], blocks: &[u8]) -> Result<Vec<u8>, Error> {
    crypt(Mode::Decrypt, key, blocks)
}

pub fn tag(key: &[u8], message: &[u8]) -> Vec<u8> {
    let own_key = hmac::Key::new(hmac::HMAC_SHA256, &sha256(&[b"hoplab tag", key]));
    hmac::sign(&own_key, message).as_ref()[..TAG_LEN].to_vec()
}

pub fn has_tag(key: &[u8], message: &[u8], given: &[u8]) -> bool {
    constant_time::verify_slices_are_equal(&tag(key, message), given).is_ok()
}
