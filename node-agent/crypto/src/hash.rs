//! The digest that RSA and ECDSA sign.

use openssl::hash::{DigestBytes, MessageDigest};

use crate::Error;

#[derive(Clone, Copy)]
pub struct Hash(pub(crate) MessageDigest);

impl Hash {
    pub fn by_name(name: &str) -> Result<Self, Error> {
        match name {
            "md5" => Ok(Self(MessageDigest::md5())),
            "sha1" => Ok(Self(MessageDigest::sha1())),
            "sha256" => Ok(Self(MessageDigest::sha256())),
            _ => Err(Error::UnknownHash(name.to_owned())),
        }
    }

    pub(crate) fn digest(self, message: &[u8]) -> Result<DigestBytes, Error> {
        Ok(openssl::hash::hash(self.0, message)?)
    }
}
