//! The schemes under study: signatures behind [`Scheme`], and Diffie-Hellman behind [`Group`].
//!
//! The weak ones (RSA-512, MD5, 113-bit curves) are here because papers measured them. Nothing
//! outside an experiment's own packets relies on them.

pub mod aes;
mod aws_lc;
mod curve;
mod ecdsa;
mod ed25519;
mod hash;
mod ml_dsa;
pub mod ml_kem;
mod modular;
mod p256;
mod rsa;
mod slh_dsa;

pub use curve::{Curve, Form};
pub use hash::{Hash, hasher};

/// Returns the scheme for a name such as `rsa-1024`, or `None` if the name is another family's.
type Family = fn(name: &str, hash: Hash) -> Option<Result<Box<dyn Scheme>, Error>>;

const FAMILIES: &[Family] = &[
    rsa::by_name,
    p256::by_name,
    ecdsa::by_name,
    ed25519::by_name,
    ml_dsa::by_name,
    slh_dsa::by_name,
];

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("unknown scheme {0:?}")]
    UnknownScheme(String),
    #[error("unknown hash {0:?}")]
    UnknownHash(String),
    #[error("the public key does not belong to this scheme")]
    ForeignKey,
    #[error("the value is not an element of the group")]
    NotInGroup,
    #[error("SLH-DSA: {0}")]
    SlhDsa(&'static str),
    #[error("OpenSSL: {0}")]
    OpenSsl(#[from] openssl::error::ErrorStack),
    #[error("aws-lc refused the operation")]
    AwsLc(#[from] aws_lc_rs::error::Unspecified),
}

pub trait Scheme: Send + Sync {
    /// Every signature has this length, so frames need no length field.
    fn signature_len(&self) -> usize;
    fn generate(&self) -> Result<Box<dyn Signer>, Error>;
    fn verifier(&self, public_key: &[u8]) -> Result<Box<dyn Verifier>, Error>;
}

pub trait Signer: Send + Sync {
    fn public_key(&self) -> Result<Vec<u8>, Error>;
    /// `signature` must have the scheme's length.
    fn sign(&self, message: &[u8], signature: &mut [u8]) -> Result<(), Error>;
}

pub trait Verifier: Send + Sync {
    fn verify(&self, message: &[u8], signature: &[u8]) -> bool;
}

pub fn scheme(signature: &str, hash: &str) -> Result<Box<dyn Scheme>, Error> {
    let hash = Hash::by_name(hash)?;
    FAMILIES
        .iter()
        .find_map(|family| family(signature, hash))
        .unwrap_or_else(|| Err(Error::UnknownScheme(signature.to_owned())))
}

/// A group for Diffie-Hellman. Elements and secrets are big-endian bytes.
pub trait Group: Send + Sync {
    fn element_len(&self) -> usize;
    fn secret(&self) -> Result<Vec<u8>, Error>;
    /// The element, or else the generator, taken `secret` times. It checks the element.
    fn multiply(&self, element: Option<&[u8]>, secret: &[u8]) -> Result<Vec<u8>, Error>;
    /// The part of an element from which keys and further secrets come: a point's x.
    fn coordinate<'a>(&self, element: &'a [u8]) -> &'a [u8];
}

/// `dh-BITS` or `ecdh-CURVE`.
pub fn group(name: &str, form: Form) -> Result<Box<dyn Group>, Error> {
    match name.split_once('-') {
        Some(("dh", bits)) => Ok(Box::new(modular::Modular::of(bits)?)),
        Some(("ecdh", curve)) => Ok(Box::new(Curve::by_name(curve, form)?)),
        _ => Err(Error::UnknownScheme(name.to_owned())),
    }
}

pub fn random<const N: usize>() -> Result<[u8; N], Error> {
    let mut bytes = [0; N];
    aws_lc_rs::rand::fill(&mut bytes)?;
    Ok(bytes)
}

pub fn sha256(parts: &[&[u8]]) -> Vec<u8> {
    aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, &parts.concat()).as_ref().to_vec()
}

pub fn openssl_version() -> &'static str {
    openssl::version::version()
}

#[cfg(test)]
mod tests {
    use super::*;

    const LENGTHS: &[(&str, &str, usize)] = &[
        ("rsa-512", "md5", 64),
        ("rsa-704", "sha256", 88),
        ("rsa-1024", "sha1", 128),
        ("ecdsa-sect113r1", "sha1", 30),
        ("ecdsa-sect163k1", "sha256", 42),
        ("ecdsa-secp160r1", "md5", 42),
        ("ecdsa-prime256v1", "sha256", 64),
        ("ed25519", "sha256", 64),
        ("ml-dsa-44", "sha256", 2420),
        ("ml-dsa-65", "sha256", 3309),
    ];

    fn sign(scheme: &dyn Scheme, signer: &dyn Signer, message: &[u8]) -> Vec<u8> {
        let mut signature = vec![0; scheme.signature_len()];
        signer.sign(message, &mut signature).unwrap();
        signature
    }

    #[test]
    fn signatures_verify_and_have_the_stated_length() {
        for &(name, hash, length) in LENGTHS {
            let scheme = scheme(name, hash).unwrap();
            let signer = scheme.generate().unwrap();
            let verifier = scheme.verifier(&signer.public_key().unwrap()).unwrap();
            assert_eq!(scheme.signature_len(), length, "{name}");
            // Enough rounds to meet integers with leading zero bytes.
            for round in 0..300u32 {
                let signature = sign(&*scheme, &*signer, &round.to_be_bytes());
                assert!(verifier.verify(&round.to_be_bytes(), &signature), "{name}");
            }
        }
    }

    #[test]
    fn altered_messages_signatures_and_keys_are_refused() {
        for &(name, hash, _) in LENGTHS {
            let scheme = scheme(name, hash).unwrap();
            let signer = scheme.generate().unwrap();
            let verifier = scheme.verifier(&signer.public_key().unwrap()).unwrap();
            let signature = sign(&*scheme, &*signer, b"packet");
            let mut flipped = signature.clone();
            flipped[5] ^= 1;
            let by_stranger = sign(&*scheme, &*scheme.generate().unwrap(), b"packet");

            assert!(!verifier.verify(b"pocket", &signature), "{name}");
            assert!(!verifier.verify(b"packet", &flipped), "{name}");
            assert!(!verifier.verify(b"packet", &signature[1..]), "{name}");
            assert!(!verifier.verify(b"packet", &[]), "{name}");
            assert!(!verifier.verify(b"packet", &by_stranger), "{name}");
            assert!(verifier.verify(b"packet", &signature), "{name}");
            assert!(scheme.verifier(b"not a key").is_err(), "{name}");
        }
    }

    #[test]
    fn the_hash_is_part_of_the_scheme() {
        for name in ["rsa-1024", "ecdsa-sect163k1"] {
            let md5 = scheme(name, "md5").unwrap();
            let signer = md5.generate().unwrap();
            let key = signer.public_key().unwrap();
            let verifier = scheme(name, "sha1").unwrap().verifier(&key).unwrap();
            assert!(!verifier.verify(b"packet", &sign(&*md5, &*signer, b"packet")), "{name}");
        }
    }

    #[test]
    fn slh_dsa_signs_and_refuses() {
        let scheme = scheme("slh-dsa-sha2-128f", "sha256").unwrap();
        let signer = scheme.generate().unwrap();
        let verifier = scheme.verifier(&signer.public_key().unwrap()).unwrap();
        let signature = sign(&*scheme, &*signer, b"packet");
        assert_eq!(signature.len(), 17_088);
        assert!(verifier.verify(b"packet", &signature));
        assert!(!verifier.verify(b"pocket", &signature) && !verifier.verify(b"packet", &[]));
    }

    #[test]
    fn both_sides_of_every_group_reach_one_key_and_refuse_what_is_not_in_it() {
        let curves = [Form::Tagged, Form::Bare, Form::Compressed, Form::OnlyX].into_iter();
        let curves = curves.zip([41, 40, 21, 20]).map(|(form, len)| ("ecdh-secp160r1", form, len));
        for (name, form, length) in curves.chain([("dh-512", Form::Bare, 64)]) {
            let group = group(name, form).unwrap();
            let (a, b) = (group.secret().unwrap(), group.secret().unwrap());
            let key = |own: &[u8], other: &[u8]| {
                let public = group.multiply(None, other).unwrap();
                assert_eq!((public.len(), group.element_len()), (length, length));
                group.coordinate(&group.multiply(Some(&public), own).unwrap()).to_vec()
            };
            assert_eq!(key(&a, &b), key(&b, &a));
            assert_ne!(key(&a, &b), key(&a, &a));
            assert!(group.multiply(Some(&vec![0xff; length]), &a).is_err(), "{name}");
            assert!(group.multiply(Some(&[0]), &a).is_err(), "{name}");
        }
    }

    #[test]
    fn unknown_names_are_errors() {
        for name in ["rsa-", "rsa-100", "rsa-1025", "ecdsa-nope", "dsa", ""] {
            assert!(matches!(scheme(name, "sha256"), Err(Error::UnknownScheme(_))), "{name}");
        }
        assert!(matches!(scheme("ed25519", "crc32"), Err(Error::UnknownHash(_))));
    }
}
