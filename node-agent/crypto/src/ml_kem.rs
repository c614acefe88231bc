//! `ml-kem-512`, `ml-kem-768` and `ml-kem-1024` (FIPS 203), from aws-lc.

use aws_lc_rs::kem::{
    Algorithm, DecapsulationKey, EncapsulationKey, ML_KEM_512, ML_KEM_768, ML_KEM_1024,
};

use crate::Error;

pub struct Kem(&'static Algorithm);
pub struct Opener(DecapsulationKey);

impl Kem {
    pub fn by_name(name: &str) -> Option<Self> {
        Some(Self(match name {
            "ml-kem-512" => &ML_KEM_512,
            "ml-kem-768" => &ML_KEM_768,
            "ml-kem-1024" => &ML_KEM_1024,
            _ => return None,
        }))
    }

    /// With the public key.
    pub fn generate(&self) -> Result<(Opener, Vec<u8>), Error> {
        let key = DecapsulationKey::generate(self.0)?;
        let public = key.encapsulation_key()?.key_bytes()?.as_ref().to_vec();
        Ok((Opener(key), public))
    }

    /// The ciphertext, and the secret in it.
    pub fn encapsulate(&self, public_key: &[u8]) -> Result<(Vec<u8>, Vec<u8>), Error> {
        let key = EncapsulationKey::new(self.0, public_key).map_err(|_| Error::ForeignKey)?;
        let (ciphertext, secret) = key.encapsulate()?;
        Ok((ciphertext.as_ref().to_vec(), secret.as_ref().to_vec()))
    }
}

impl Opener {
    pub fn decapsulate(&self, ciphertext: &[u8]) -> Result<Vec<u8>, Error> {
        Ok(self.0.decapsulate(ciphertext.into())?.as_ref().to_vec())
    }
}
