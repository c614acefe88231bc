//! `rsa-BITS`: RSASSA-PKCS1-v1_5 with exponent 65537. Public keys are PKCS#1 DER.

use std::sync::{Mutex, PoisonError};

use openssl::error::ErrorStack;
use openssl::pkey::{PKey, Private, Public};
use openssl::pkey_ctx::{PkeyCtx, PkeyCtxRef};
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
    /// Setting a context up costs as much as verifying with a short key, so they are kept.
    idle: Mutex<Vec<PkeyCtx<Part>>>,
}

impl<Part> Key<Part> {
    fn new(key: Rsa<Part>, hash: Hash) -> Result<Self, Error> {
        Ok(Self { key: PKey::from_rsa(key)?, hash, idle: Mutex::default() })
    }

    fn apply<T>(
        &self,
        message: &[u8],
        init: fn(&mut PkeyCtxRef<Part>) -> Result<(), ErrorStack>,
        operation: impl FnOnce(&mut PkeyCtxRef<Part>, &[u8]) -> Result<T, ErrorStack>,
    ) -> Result<T, Error> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = idle().pop();
        let mut context = kept.map(Ok::<_, ErrorStack>).unwrap_or_else(|| {
            let mut context = PkeyCtx::new(&self.key)?;
            init(&mut context)?;
            context.set_signature_md(self.hash.md())?;
            Ok(context)
        })?;
        let outcome = self.hash.with_digest(message, |digest| Ok(operation(&mut context, digest)?));
        idle().push(context);
        outcome
    }
}

impl Scheme for RsaScheme {
    fn signature_len(&self) -> usize {
        self.bits as usize / 8
    }

    fn generate(&self) -> Result<Box<dyn Signer>, Error> {
        Ok(Box::new(Key::new(Rsa::generate(self.bits)?, self.hash)?))
    }

    fn verifier(&self, public_key: &[u8]) -> Result<Box<dyn Verifier>, Error> {
        let key = Rsa::public_key_from_der_pkcs1(public_key)?;
        if key.size() as usize != self.signature_len() {
            return Err(Error::ForeignKey);
        }
        Ok(Box::new(Key::new(key, self.hash)?))
    }
}

impl Signer for Key<Private> {
    fn public_key(&self) -> Result<Vec<u8>, Error> {
        Ok(self.key.rsa()?.public_key_to_der_pkcs1()?)
    }

    fn sign(&self, message: &[u8], signature: &mut [u8]) -> Result<(), Error> {
        self.apply(message, PkeyCtxRef::sign_init, |context, digest| {
            context.sign(digest, Some(signature)).map(drop)
        })
    }
}

impl Verifier for Key<Public> {
    fn verify(&self, message: &[u8], signature: &[u8]) -> bool {
        self.apply(message, PkeyCtxRef::verify_init, |context, digest| {
            context.verify(digest, signature)
        })
        .unwrap_or(false)
    }
}
