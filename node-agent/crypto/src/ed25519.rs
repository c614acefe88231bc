//! `ed25519` (RFC 8032), from aws-lc. The scheme fixes its own hash.

use aws_lc_rs::signature::{ED25519, Ed25519KeyPair, KeyPair, ParsedPublicKey};

use crate::{Error, Hash, Scheme, Signer, Verifier};

pub fn by_name(name: &str, _: Hash) -> Option<Result<Box<dyn Scheme>, Error>> {
    (name == "ed25519").then(|| Ok(Box::new(Ed25519) as _))
}

struct Ed25519;

impl Scheme for Ed25519 {
    fn signature_len(&self) -> usize {
        64
    }

    fn generate(&self) -> Result<Box<dyn Signer>, Error> {
        Ok(Box::new(Ed25519KeyPair::generate().map_err(|_| Error::AwsLc)?))
    }

    fn verifier(&self, public_key: &[u8]) -> Result<Box<dyn Verifier>, Error> {
        Ok(Box::new(ParsedPublicKey::new(&ED25519, public_key).map_err(|_| Error::ForeignKey)?))
    }
}

impl Signer for Ed25519KeyPair {
    fn public_key(&self) -> Result<Vec<u8>, Error> {
        Ok(KeyPair::public_key(self).as_ref().to_vec())
    }

    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, Error> {
        Ok(self.try_sign(message).map_err(|_| Error::AwsLc)?.as_ref().to_vec())
    }
}

impl Verifier for ParsedPublicKey {
    fn verify(&self, message: &[u8], signature: &[u8]) -> bool {
        self.verify_sig(message, signature).is_ok()
    }
}
