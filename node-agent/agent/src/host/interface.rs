//! A network interface, by a name that is safe to put in a rule or a path.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::process;
use crate::wire::{Link, Mac};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct InterfaceName(String);

impl FromStr for InterfaceName {
    type Err = anyhow::Error;

    fn from_str(name: &str) -> Result<Self> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
        ensure!(
            name.len() <= 15
                && name.starts_with(|c: char| c.is_ascii_alphanumeric())
                && name.chars().all(allowed),
            "an interface name has up to 15 letters, digits, dots, dashes and underscores"
        );
        Ok(Self(name.to_owned()))
    }
}

impl TryFrom<String> for InterfaceName {
    type Error = anyhow::Error;

    fn try_from(name: String) -> Result<Self> {
        name.parse()
    }
}

impl fmt::Display for InterfaceName {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl InterfaceName {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn exists(&self) -> bool {
        nix::net::if_::if_nametoindex(self.as_str()).is_ok()
    }

    /// Read anew for each run: NetworkManager and Android change MAC addresses.
    pub fn link(&self) -> Result<Link> {
        #[derive(Deserialize)]
        struct Shown {
            address: Mac,
            mtu: u32,
        }
        let json = process::run("ip", &["-json", "link", "show", "dev", self.as_str()], "")?;
        let [shown]: [Shown; 1] = serde_json::from_str(&json)
            .with_context(|| format!("{self} has no Ethernet-style address"))?;
        let mtu = shown.mtu.try_into().unwrap_or(u16::MAX);
        Ok(Link { interface: self.to_string(), mac: shown.address, mtu })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_could_change_a_rule_or_a_path_are_refused() {
        for name in ["", "a b", "a\"", "a;b", "a\nb", "..", "a/b", "-x", "0123456789abcdef"] {
            assert!(name.parse::<InterfaceName>().is_err(), "{name:?}");
        }
        assert!("wlp3s0.10".parse::<InterfaceName>().is_ok());
    }
}
