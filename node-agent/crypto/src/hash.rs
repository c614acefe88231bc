//! The digest that RSA and ECDSA sign.

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};
use openssl::hash::MessageDigest;
use openssl::md::{Md, MdRef};

use crate::Error;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hash {
    Md5,
    Sha1,
    Sha256,
}

impl Hash {
    pub fn by_name(name: &str) -> Result<Self, Error> {
        match name {
            "md5" => Ok(Self::Md5),
            "sha1" => Ok(Self::Sha1),
            "sha256" => Ok(Self::Sha256),
            _ => Err(Error::UnknownHash(name.to_owned())),
        }
    }

    pub(crate) fn md(self) -> &'static MdRef {
        match self {
            Self::Md5 => Md::md5(),
            Self::Sha1 => Md::sha1(),
            Self::Sha256 => Md::sha256(),
        }
    }

    /// aws-lc where it has the hash: OpenSSL 3 looks the algorithm up at every call.
    pub(crate) fn with_digest<T>(
        self,
        message: &[u8],
        then: impl FnOnce(&[u8]) -> Result<T, Error>,
    ) -> Result<T, Error> {
        match self {
            Self::Md5 => then(&openssl::hash::hash(MessageDigest::md5(), message)?),
            Self::Sha1 => then(digest(&SHA1_FOR_LEGACY_USE_ONLY, message).as_ref()),
            Self::Sha256 => then(digest(&SHA256, message).as_ref()),
        }
    }
}

pub type Hasher = fn(&[u8]) -> Result<Vec<u8>, Error>;

/// Any hash by itself, for timing.
pub fn hasher(name: &str) -> Result<Hasher, Error> {
    macro_rules! of {
        ($algorithm:ident) => {
            |message| Ok(digest(&aws_lc_rs::digest::$algorithm, message).as_ref().to_vec())
        };
    }
    Ok(match name {
        "md5" => |message| Ok(openssl::hash::hash(MessageDigest::md5(), message)?.to_vec()),
        "sha1" => of!(SHA1_FOR_LEGACY_USE_ONLY),
        "sha224" => of!(SHA224),
        "sha256" => of!(SHA256),
        "sha384" => of!(SHA384),
        "sha512" => of!(SHA512),
        _ => return Err(Error::UnknownHash(name.to_owned())),
    })
}
