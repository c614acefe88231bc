//! `rsa-BITS`: RSASSA-PKCS1-v1_5 with exponent 65537. Public keys are PKCS#1 DER.

use openssl::pkey::{PKey, Private, Public};
use openssl::rsa::Rsa;

use crate::{Error, Hash, Scheme, Signer, Verifier};

pub fn by_name(name: &str, hash: Hash) -> Option<Result<Box<dyn Scheme>, Error>> {
    let bits: u32 = name.strip_prefix("rsa-")?.parse().ok()?;
    let supported = (512..=4096).contains(&bits) && bits % 64 == 0;
    supported.then(|| Ok(Box::new(RsaScheme { bits, hash }) as _))
}

struct RsaScheme {
    bits: u32,
    hash: Hash,
}

struct Key<Part> {
    key: PKey<Part>,
    hash: Hash,
}

impl Scheme for RsaScheme {
    fn signature_len(&self) -> usize {
        self.bits as usize / 8
    }

    fn generate(&self) -> Result<Box<dyn Signer>, Error> {
        Ok(Box::new(Key { key: PKey::from_rsa(Rsa::generate(self.bits)?)?, hash: self.hash }))
    }

    fn verifier(&self, public_key: &[u8]) -> Result<Box<dyn Verifier>, Error> {
        let key = Rsa::public_key_from_der_pkcs1(public_key)?;
        if key.size() as usize != self.signature_len() {
            return Err(Error::ForeignKey);
        }
        Ok(Box::new(Key { key: PKey::from_rsa(key)?, hash: self.hash }))
    }
}

impl Signer for Key<Private> {
    fn public_key(&self) -> Result<Vec<u8>, Error> {
        Ok(self.key.rsa()?.public_key_to_der_pkcs1()?)
    }

    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, Error> {
        Ok(openssl::sign::Signer::new(self.hash.0, &self.key)?.sign_oneshot_to_vec(message)?)
    }
}

impl Verifier for Key<Public> {
    fn verify(&self, message: &[u8], signature: &[u8]) -> bool {
        openssl::sign::Verifier::new(self.hash.0, &self.key)
            .and_then(|mut verifier| verifier.verify_oneshot(signature, message))
            .unwrap_or(false)
    }
}
