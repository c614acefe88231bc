//! An enrolment token: `hoplab.SECRET.PIN`, where PIN identifies the controller's TLS key.

use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, bail};

use crate::sys::copied_file;

/// SHA-256 of the controller's SubjectPublicKeyInfo.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pin(pub [u8; 32]);

pub struct Token {
    pub text: String,
    pub pin: Pin,
}

impl FromStr for Pin {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut digest = [0; 32];
        hex::decode_to_slice(text.trim(), &mut digest).context("it is cut short or altered")?;
        Ok(Self(digest))
    }
}

impl FromStr for Token {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}').trim();
        let ["hoplab", _, pin] = text.split('.').collect::<Vec<_>>()[..] else {
            bail!("it is not a hoplab token");
        };
        Ok(Self { text: text.to_owned(), pin: pin.parse()? })
    }
}

impl Token {
    pub fn read(path: &Path) -> Result<Self> {
        let read = || std::fs::read_to_string(path)?.parse();
        read().with_context(|| format!("cannot use the token in {}", path.display()))
    }
}

impl Pin {
    /// The token's pin, which is kept at `path` for starts without a token.
    pub fn remembered(path: &Path, token: Option<&Token>) -> Result<Option<Self>> {
        let stored = copied_file::read(path, |bytes| String::from_utf8_lossy(bytes).parse().ok());
        match token {
            Some(token) if !matches!(stored, Ok(Some(pin)) if pin == token.pin) => {
                copied_file::write(path, hex::encode(token.pin.0).as_bytes())?;
                Ok(Some(token.pin))
            }
            _ => stored.map_err(|error| {
                anyhow!("{error:#}. Join the node again, or give the agent --token-file once")
            }),
        }
    }
}
