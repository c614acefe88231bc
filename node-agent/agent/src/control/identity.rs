//! The node's own Ed25519 key, which never leaves it.

use std::path::Path;

use anyhow::{Result, bail};
use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};

use crate::sys::copied_file;
use crate::wire::Bytes;

pub struct Identity(Ed25519KeyPair);

impl Identity {
    /// Opens the PKCS#8 key at `path`, or makes one there.
    pub fn open(path: &Path, is_enrolled: bool) -> Result<Self> {
        match copied_file::read(path, |stored| Ed25519KeyPair::from_pkcs8(stored).ok()) {
            Ok(Some(key)) => return Ok(Self(key)),
            Err(error) if is_enrolled => bail!(
                "{error:#}, and it has no good copy. Remove it, free this node's name with \
                 `hoplab node revoke`, and enrol the node again"
            ),
            // The power may have failed at the very first start. No controller knows that key.
            Err(_) => std::fs::rename(path, path.with_extension("damaged"))?,
            Ok(None) => {}
        }
        let key = Ed25519KeyPair::generate()?;
        copied_file::write(path, key.to_pkcs8v1()?.as_ref())?;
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
    fn the_key_outlasts_damage_and_an_enrolled_one_is_never_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("node.key");
        let first = Identity::open(&path, false).unwrap().public_key();
        std::fs::write(&path, "").unwrap();
        assert_eq!(Identity::open(&path, true).unwrap().public_key(), first);

        for name in ["node.key", "node.key.copy"] {
            std::fs::write(folder.path().join(name), "junk").unwrap();
        }
        let error = Identity::open(&path, true).err().unwrap().to_string();
        assert!(error.contains("node.key is damaged") && error.contains("hoplab node revoke"));
        assert_eq!(std::fs::read(&path).unwrap(), b"junk");
        assert_ne!(Identity::open(&path, false).unwrap().public_key(), first);
    }
}
