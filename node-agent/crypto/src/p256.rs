//! `ecdsa-prime256v1` with SHA-256, from aws-lc, which is faster at it. The formats are `ecdsa`'s.

use aws_lc_rs::encoding::{AsBigEndian, EcPublicKeyCompressedBin};
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{
    ECDSA_P256_SHA256_FIXED, ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair,
};

use crate::{Error, Hash, Scheme, Signer, Verifier, aws_lc};

pub fn by_name(name: &str, hash: Hash) -> Option<Result<Box<dyn Scheme>, Error>> {
    (name == "ecdsa-prime256v1" && hash == Hash::Sha256).then(|| Ok(Box::new(P256) as _))
}

struct P256;

impl Scheme for P256 {
    fn signature_len(&self) -> usize {
        64
    }

    fn generate(&self) -> Result<Box<dyn Signer>, Error> {
        Ok(Box::new(EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING)?))
    }

    fn verifier(&self, public_key: &[u8]) -> Result<Box<dyn Verifier>, Error> {
        aws_lc::verifier(&ECDSA_P256_SHA256_FIXED, public_key)
    }
}

impl Signer for EcdsaKeyPair {
    fn public_key(&self) -> Result<Vec<u8>, Error> {
        let point: EcPublicKeyCompressedBin = KeyPair::public_key(self).as_be_bytes()?;
        Ok(point.as_ref().to_vec())
    }

    fn sign(&self, message: &[u8], signature: &mut [u8]) -> Result<(), Error> {
        let made = EcdsaKeyPair::sign(self, &SystemRandom::new(), message)?;
        signature.copy_from_slice(made.as_ref());
        Ok(())
    }
}
