//! `slh-dsa-sha2-128f` and `slh-dsa-sha2-128s` (FIPS 205), hedged and with an empty context.

use fips205::traits::{SerDes, Signer as _};

use crate::{Error, Hash, Scheme, Signer, Verifier};

pub fn by_name(name: &str, _: Hash) -> Option<Result<Box<dyn Scheme>, Error>> {
    match name {
        "slh-dsa-sha2-128f" => Some(Ok(Box::new(Fast))),
        "slh-dsa-sha2-128s" => Some(Ok(Box::new(Small))),
        _ => None,
    }
}

macro_rules! parameter_set {
    ($name:ident, $set:ident) => {
        struct $name;

        impl Scheme for $name {
            fn signature_len(&self) -> usize {
                fips205::$set::SIG_LEN
            }

            fn generate(&self) -> Result<Box<dyn Signer>, Error> {
                Ok(Box::new(fips205::$set::try_keygen().map_err(Error::SlhDsa)?.1))
            }

            fn verifier(&self, public_key: &[u8]) -> Result<Box<dyn Verifier>, Error> {
                let bytes = public_key.try_into().map_err(|_| Error::ForeignKey)?;
                let key = fips205::$set::PublicKey::try_from_bytes(bytes);
                Ok(Box::new(key.map_err(Error::SlhDsa)?))
            }
        }

        impl Signer for fips205::$set::PrivateKey {
            fn public_key(&self) -> Result<Vec<u8>, Error> {
                Ok(self.get_public_key().into_bytes().to_vec())
            }

            fn sign(&self, message: &[u8], signature: &mut [u8]) -> Result<(), Error> {
                signature
                    .copy_from_slice(&self.try_sign(message, &[], true).map_err(Error::SlhDsa)?);
                Ok(())
            }
        }

        impl Verifier for fips205::$set::PublicKey {
            fn verify(&self, message: &[u8], signature: &[u8]) -> bool {
                signature
                    .try_into()
                    .is_ok_and(|whole| fips205::traits::Verifier::verify(self, message, whole, &[]))
            }
        }
    };
}

parameter_set!(Fast, slh_dsa_sha2_128f);
parameter_set!(Small, slh_dsa_sha2_128s);
