//! `ed25519` (RFC 8032), from aws-lc. The scheme fixes its own hash.

use aws_lc_rs::signature::{ED25519, Ed25519KeyPair, KeyPair};

use crate::{Error, Hash, Scheme, Signer, Verifier, aws_lc};

pub fn by_name(name: &str, _: Hash) -> Option<Result<Box<dyn Scheme>, Error>> {
    (name == "ed25519").then(|| Ok(Box::new(Ed25519) as _))
}

struct Ed25519;

impl Scheme for Ed25519 {
    fn signature_len(&self) -> usize {
        64
    }

    fn generate(&self) -> Result<Box<dyn Signer>, Error> {
        Ok(Box::new(Ed25519KeyPair::generate()?))
    }

    fn verifier(&self, public_key: &[u8]) -> Result<Box<dyn Verifier>, Error> {
        aws_lc::verifier(&ED25519, public_key)
    }
}

impl Signer for Ed25519KeyPair {
    fn public_key(&self) -> Result<Vec<u8>, Error> {
        Ok(KeyPair::public_key(self).as_ref().to_vec())
    }

    fn sign(&self, message: &[u8], signature: &mut [u8]) -> Result<(), Error> {
        signature.copy_from_slice(self.try_sign(message)?.as_ref());
        Ok(())
    }
}
