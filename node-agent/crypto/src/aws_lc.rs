//! What the schemes from aws-lc share.

use aws_lc_rs::signature::{ParsedPublicKey, VerificationAlgorithm};

use crate::{Error, Verifier};

pub fn verifier(
    algorithm: &'static dyn VerificationAlgorithm,
    public_key: &[u8],
) -> Result<Box<dyn Verifier>, Error> {
    Ok(Box::new(ParsedPublicKey::new(algorithm, public_key).map_err(|_| Error::ForeignKey)?))
}

impl Verifier for ParsedPublicKey {
    fn verify(&self, message: &[u8], signature: &[u8]) -> bool {
        self.verify_sig(message, signature).is_ok()
    }
}
