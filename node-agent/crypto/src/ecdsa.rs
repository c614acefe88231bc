//! `ecdsa-CURVE`, by OpenSSL's curve names. Public keys are compressed points. A signature is
//! r then s, each as wide as the group order: 42 bytes on sect163k1.

use openssl::asn1::Asn1Object;
use openssl::bn::{BigNum, BigNumContext};
use openssl::ec::{EcGroup, EcKey, EcPoint, PointConversionForm};
use openssl::ecdsa::EcdsaSig;
use openssl::pkey::{Private, Public};

use crate::{Error, Hash, Scheme, Signer, Verifier};

pub fn by_name(name: &str, hash: Hash) -> Option<Result<Box<dyn Scheme>, Error>> {
    let curve = Asn1Object::from_str(name.strip_prefix("ecdsa-")?).ok()?.nid();
    let scheme = EcGroup::from_curve_name(curve).map(|group| {
        let width = group.order_bits().div_ceil(8) as usize;
        Box::new(EcdsaScheme { group, width, hash }) as _
    });
    Some(scheme.map_err(Error::from))
}

struct EcdsaScheme {
    group: EcGroup,
    width: usize,
    hash: Hash,
}

struct Key<Part> {
    key: EcKey<Part>,
    width: usize,
    hash: Hash,
}

impl Scheme for EcdsaScheme {
    fn signature_len(&self) -> usize {
        2 * self.width
    }

    fn generate(&self) -> Result<Box<dyn Signer>, Error> {
        Ok(Box::new(Key { key: EcKey::generate(&self.group)?, width: self.width, hash: self.hash }))
    }

    fn verifier(&self, public_key: &[u8]) -> Result<Box<dyn Verifier>, Error> {
        let point = EcPoint::from_bytes(&self.group, public_key, &mut *BigNumContext::new()?)?;
        let key = EcKey::from_public_key(&self.group, &point)?;
        key.check_key()?;
        Ok(Box::new(Key { key, width: self.width, hash: self.hash }))
    }
}

impl Signer for Key<Private> {
    fn public_key(&self) -> Result<Vec<u8>, Error> {
        let form = PointConversionForm::COMPRESSED;
        Ok(self.key.public_key().to_bytes(self.key.group(), form, &mut *BigNumContext::new()?)?)
    }

    fn sign(&self, message: &[u8], signature: &mut [u8]) -> Result<(), Error> {
        let made =
            self.hash.with_digest(message, |digest| Ok(EcdsaSig::sign(digest, &self.key)?))?;
        for (half, number) in signature.chunks_mut(self.width).zip([made.r(), made.s()]) {
            half.copy_from_slice(&number.to_vec_padded(self.width as i32)?);
        }
        Ok(())
    }
}

impl Verifier for Key<Public> {
    fn verify(&self, message: &[u8], signature: &[u8]) -> bool {
        let check = || -> Result<bool, Error> {
            let (r, s) = signature.split_at(self.width);
            let signature =
                EcdsaSig::from_private_components(BigNum::from_slice(r)?, BigNum::from_slice(s)?)?;
            self.hash.with_digest(message, |digest| Ok(signature.verify(digest, &self.key)?))
        };
        signature.len() == 2 * self.width && check().unwrap_or(false)
    }
}
