//! The node's own Ed25519 key, which never leaves it.

use std::path::Path;

use anyhow::{Context, Result};
use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};

use crate::sys::atomic_file;
use crate::wire::Bytes;

pub struct Identity(Ed25519KeyPair);

impl Identity {
    /// Opens the PKCS#8 key at `path`, or makes one there.
    pub fn open(path: &Path) -> Result<Self> {
        if let Some(stored) = atomic_file::read_if_present(path)? {
            let key = Ed25519KeyPair::from_pkcs8(&stored);
            return key.map(Self).with_context(|| format!("{} is damaged", path.display()));
        }
        let key = Ed25519KeyPair::generate()?;
        atomic_file::write(path, key.to_pkcs8v1()?.as_ref())?;
        Ok(Self(key))
    }

    pub fn public_key(&self) -> Bytes {
        Bytes(self.0.public_key().as_ref().to_vec())
    }

    pub fn sign(&self, context: &[u8], message: &[u8]) -> Bytes {
        Bytes(self.0.sign(&[context, message].concat()).as_ref().to_vec())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_key_outlasts_a_restart_and_a_damaged_one_is_not_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("node.key");
        let first = Identity::open(&path).unwrap().public_key();
        assert_eq!(Identity::open(&path).unwrap().public_key(), first);

        std::fs::write(&path, "junk").unwrap();
        assert!(Identity::open(&path).is_err());
        assert_eq!(std::fs::read(&path).unwrap(), b"junk");
    }
}
