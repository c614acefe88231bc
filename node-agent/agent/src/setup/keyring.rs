//! Packet keys: this node's own, and those that the controller certified for others.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::{Context, Result};
use aws_lc_rs::signature::{ED25519, UnparsedPublicKey};
use hoplab_crypto::Signer;
use hoplab_protocols::{Authority, Certified, Credentials};

use crate::wire::{Bytes, CERTIFICATE_CONTEXT, Certificate, PacketKey, PacketPath, Scheme, Signed};

const AUTHORITY_SIGNATURE_LEN: usize = 64;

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
        let members = path.members.iter().map(|member| member.address).collect();
        let secret = path.secret.0.clone();
        Ok(Credentials { secret, ..self.for_members(name, members, &path.certificates)? })
    }

    pub fn for_members<'a>(
        &self,
        name: &Scheme,
        members: Vec<Ipv4Addr>,
        certificates: impl IntoIterator<Item = &'a Signed>,
    ) -> Result<Credentials> {
        let (controller, certificates) =
            (self.controller(name, members)?, certificates.into_iter());
        Ok(Credentials {
            signature_len: controller.scheme.signature_len(),
            signer: self.signers.get(name).cloned(),
            authority: Some(Arc::new(controller)),
            certificates: certificates
                .map(|signed| [&signed.signature.0, signed.payload.as_bytes()].concat())
                .collect(),
            secret: Vec::new(),
        })
    }

    fn controller(&self, name: &Scheme, members: Vec<Ipv4Addr>) -> Result<Controller> {
        let scheme = hoplab_crypto::scheme(&name.signature, &name.hash)?;
        let (run, key) = (self.run.clone(), self.authority.clone());
        Ok(Controller { run, key, name: name.clone(), scheme, members })
    }
}

/// Between nodes, a certificate is the controller's signature and then the text that it signed.
struct Controller {
    run: String,
    key: Bytes,
    name: Scheme,
    scheme: Box<dyn hoplab_crypto::Scheme>,
    members: Vec<Ipv4Addr>,
}

impl Authority for Controller {
    fn open(&self, certificate: &[u8]) -> Option<Certified> {
        let (signature, payload) = certificate.split_at_checked(AUTHORITY_SIGNATURE_LEN)?;
        let message = [CERTIFICATE_CONTEXT, payload].concat();
        UnparsedPublicKey::new(&ED25519, &self.key.0).verify(&message, signature).ok()?;
        let certificate = serde_json::from_slice::<Certificate>(payload).ok();
        let certificate = certificate.filter(|c| c.run == self.run && c.scheme == self.name)?;
        let member = self.members.iter().position(|&address| address == certificate.address)?;
        Some(Certified {
            member: member.try_into().ok()?,
            verifier: self.scheme.verifier(&certificate.public_key.0).ok()?.into(),
            valid: certificate.not_before..certificate.not_after,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::control::identity::Identity;

    #[test]
    fn only_the_controllers_certificates_for_this_run_and_scheme_are_accepted() {
        let folder = tempfile::tempdir().unwrap();
        let controller = Identity::open(&folder.path().join("controller"), false).unwrap();
        let stranger = Identity::open(&folder.path().join("stranger"), false).unwrap();
        let scheme = Scheme { signature: "ed25519".into(), hash: "sha256".into() };
        let keyring = Keyring::generate("run-1", controller.public_key(), &[]).unwrap();
        let authority = keyring.controller(&scheme, vec![[198, 19, 0, 1].into()]).unwrap();
        let accepts = |issuer: &Identity, run: &str, address: &str, signature: &str| {
            let payload = serde_json::json!({
                "run": run, "role": "a", "address": address, "public_key": stranger.public_key(),
                "scheme": {"signature": signature, "hash": "sha256"},
                "not_before": 0, "not_after": 1,
            })
            .to_string();
            let signature = issuer.sign(CERTIFICATE_CONTEXT, payload.as_bytes());
            authority.open(&[&signature.0, payload.as_bytes()].concat()).is_some()
        };

        assert!(accepts(&controller, "run-1", "198.19.0.1", "ed25519"));
        assert!(!accepts(&stranger, "run-1", "198.19.0.1", "ed25519"));
        assert!(!accepts(&controller, "run-2", "198.19.0.1", "ed25519"));
        assert!(!accepts(&controller, "run-1", "198.19.0.2", "ed25519"));
        assert!(!accepts(&controller, "run-1", "198.19.0.1", "rsa-512"));
    }
}
