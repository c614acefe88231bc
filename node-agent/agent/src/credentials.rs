//! Packet keys: this node's own, and those that the controller certified for others.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use aws_lc_rs::signature::{ED25519, UnparsedPublicKey};
use hoplab_crypto::Signer;
use hoplab_protocols::{Certified, Credentials};

use crate::wire::{Bytes, CERTIFICATE_CONTEXT, Certificate, PacketKey, PacketPath, Scheme, Signed};

/// Lives as long as one lease; its private keys are never written down.
pub struct Keyring {
    run: String,
    authority: Bytes,
    signers: HashMap<Scheme, Arc<dyn Signer>>,
}

impl Keyring {
    pub fn generate(run: &str, authority: Bytes, schemes: &[Scheme]) -> Result<Self> {
        let mut signers = HashMap::new();
        for scheme in schemes {
            let signer = hoplab_crypto::scheme(&scheme.signature, &scheme.hash)
                .and_then(|scheme| scheme.generate())
                .with_context(|| format!("cannot make a {} key", scheme.signature))?;
            signers.insert(scheme.clone(), signer.into());
        }
        Ok(Self { run: run.to_owned(), authority, signers })
    }

    pub fn public_keys(&self) -> Result<Vec<PacketKey>> {
        let describe = |(scheme, signer): (&Scheme, &Arc<dyn Signer>)| {
            Ok(PacketKey { scheme: scheme.clone(), public_key: Bytes(signer.public_key()?) })
        };
        self.signers.iter().map(describe).collect()
    }

    pub fn credentials(&self, path: &PacketPath) -> Result<Credentials> {
        let Some(name) = &path.scheme else { return Ok(Credentials::default()) };
        let scheme = hoplab_crypto::scheme(&name.signature, &name.hash)?;
        let mut certified = HashMap::new();
        for signed in &path.certificates {
            let certificate = self.open(signed)?;
            ensure!(certificate.scheme == *name, "a certificate is for another scheme");
            let verifier = scheme.verifier(&certificate.public_key.0)?;
            let valid = certificate.not_before..certificate.not_after;
            certified.insert(certificate.address, Certified { verifier, valid });
        }
        let signer = self.signers.get(name).cloned();
        Ok(Credentials { signature_len: Some(scheme.signature_len()), signer, certified })
    }

    fn open(&self, signed: &Signed) -> Result<Certificate> {
        let message = [CERTIFICATE_CONTEXT, signed.payload.as_bytes()].concat();
        UnparsedPublicKey::new(&ED25519, &self.authority.0)
            .verify(&message, &signed.signature.0)
            .context("a certificate was not signed by the controller")?;
        let certificate: Certificate = serde_json::from_str(&signed.payload)?;
        ensure!(certificate.run == self.run, "a certificate belongs to another run");
        Ok(certificate)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::identity::Identity;

    #[test]
    fn only_the_controllers_certificates_for_this_run_are_accepted() {
        let folder = tempfile::tempdir().unwrap();
        let controller = Identity::open(&folder.path().join("controller")).unwrap();
        let stranger = Identity::open(&folder.path().join("stranger")).unwrap();
        let keyring = Keyring::generate("run-1", controller.public_key(), &[]).unwrap();
        let issue = |issuer: &Identity, run: &str| {
            let payload = serde_json::json!({
                "run": run, "role": "a", "address": "198.19.0.1", "public_key": "",
                "scheme": {"signature": "ed25519", "hash": "sha256"},
                "not_before": 0, "not_after": 1,
            })
            .to_string();
            Signed { signature: issuer.sign(CERTIFICATE_CONTEXT, payload.as_bytes()), payload }
        };

        assert!(keyring.open(&issue(&controller, "run-1")).is_ok());
        assert!(keyring.open(&issue(&controller, "run-2")).is_err());
        assert!(keyring.open(&issue(&stranger, "run-1")).is_err());
    }
}
