//! `ml-dsa-44` and `ml-dsa-65` (FIPS 204) with an empty context, from aws-lc.

use aws_lc_rs::signature::{
    KeyPair, ML_DSA_44, ML_DSA_44_SIGNING, ML_DSA_65, ML_DSA_65_SIGNING, PqdsaKeyPair,
    PqdsaSigningAlgorithm, PqdsaVerificationAlgorithm,
};

use crate::{Error, Hash, Scheme, Signer, Verifier, aws_lc};

pub fn by_name(name: &str, _: Hash) -> Option<Result<Box<dyn Scheme>, Error>> {
    let scheme = match name {
        "ml-dsa-44" => MlDsa(&ML_DSA_44_SIGNING, &ML_DSA_44),
        "ml-dsa-65" => MlDsa(&ML_DSA_65_SIGNING, &ML_DSA_65),
        _ => return None,
    };
    Some(Ok(Box::new(scheme)))
}

struct MlDsa(&'static PqdsaSigningAlgorithm, &'static PqdsaVerificationAlgorithm);

impl Scheme for MlDsa {
    fn signature_len(&self) -> usize {
        self.0.signature_len()
    }

    fn generate(&self) -> Result<Box<dyn Signer>, Error> {
        Ok(Box::new(PqdsaKeyPair::generate(self.0)?))
    }

    fn verifier(&self, public_key: &[u8]) -> Result<Box<dyn Verifier>, Error> {
        aws_lc::verifier(self.1, public_key)
    }
}

impl Signer for PqdsaKeyPair {
    fn public_key(&self) -> Result<Vec<u8>, Error> {
        Ok(KeyPair::public_key(self).as_ref().to_vec())
    }

    fn sign(&self, message: &[u8], signature: &mut [u8]) -> Result<(), Error> {
        Ok(PqdsaKeyPair::sign(self, message, signature).map(drop)?)
    }
}
