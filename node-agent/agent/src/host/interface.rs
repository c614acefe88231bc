//! A network interface, by a name that is safe to put in a rule or a path.

use std::fmt;
use std::net::{IpAddr, UdpSocket};
use std::os::fd::AsRawFd;
use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use netlink_packet_core::Emitable;
use netlink_packet_route::link::{LinkFlags, LinkHeader};
use nix::libc;
use nix::net::if_::InterfaceFlags;
use nix::sys::socket::SockProtocol;
use serde::{Deserialize, Serialize};

use super::netlink::{self, Request};
use super::process;
use crate::wire::{Link, Mac};

const ETHERNET_MTU: u16 = 1500;
/// The crate's type for a whole link would bring the code for every kind of link.
const IFLA_ADDRESS: u16 = 1;
const IFLA_MTU: u16 = 4;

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
    pub fn first_wifi(sysfs: &Path) -> Option<Self> {
        let all = std::fs::read_dir(sysfs.join("class/net")).ok()?.flatten();
        let wireless = all.filter(|net| net.path().join("phy80211").exists());
        wireless.filter_map(|net| net.file_name().into_string().ok()).min()?.parse().ok()
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn index(&self) -> Result<u32> {
        nix::net::if_::if_nametoindex(self.as_str())
            .with_context(|| format!("there is no interface {self}"))
    }

    pub fn exists(&self) -> bool {
        self.index().is_ok()
    }

    pub fn show(&self) -> Result<LinkInfo> {
        let (index, socket) = (self.index()?, netlink::open(SockProtocol::NetlinkRoute)?);
        let question = LinkHeader { index, ..LinkHeader::default() };
        let link = netlink::ask(&socket, Request::new(libc::RTM_GETLINK, &question))
            .with_context(|| format!("cannot read the state of {self}"))?;
        let header = LinkHeader::parse(&link)?;
        let attribute = |kind| netlink::nested(&link[header.buffer_len()..], &[kind]);
        let mac = attribute(IFLA_ADDRESS).and_then(|bytes| bytes.try_into().ok());
        let mtu = attribute(IFLA_MTU).and_then(<[u8]>::first_chunk).context("no MTU")?;
        Ok(LinkInfo {
            address: Mac(mac.with_context(|| format!("{self} has no Ethernet-style address"))?),
            mtu: u32::from_ne_bytes(*mtu),
            is_up: header.flags.contains(LinkFlags::Up),
        })
    }

    pub fn addresses(&self) -> Vec<IpAddr> {
        if all_addresses().next().is_none() {
            return self.first_address().into_iter().collect();
        }
        all_addresses().filter(|(name, ..)| *name == self.0).map(|(_, ip, _)| ip).collect()
    }

    /// Android closes netlink, but answers this older call.
    #[allow(unsafe_code)]
    fn first_address(&self) -> Option<IpAddr> {
        let socket = UdpSocket::bind("0.0.0.0:0").ok()?;
        // An `ifreq`: 16 bytes of name, then the answer's family, port and address.
        let mut request = [0; size_of::<libc::ifreq>()];
        request[..self.0.len()].copy_from_slice(self.0.as_bytes());
        // SAFETY: the kernel reads and writes one `ifreq`, which is the size of `request`.
        let status = unsafe {
            libc::ioctl(socket.as_raw_fd(), libc::SIOCGIFADDR as _, request.as_mut_ptr())
        };
        let address: [u8; 4] = request[20..24].try_into().ok()?;
        (status == 0).then_some(address.into())
    }

    /// Read anew for each run: NetworkManager and Android change MAC addresses. `control` is this
    /// end of the connection to the controller.
    pub fn link(&self, control: Option<IpAddr>, privileged: bool) -> Result<Link> {
        let (mac, mtu) = match self.show() {
            Ok(shown) => (shown.address, shown.mtu.try_into().unwrap_or(u16::MAX)),
            // Android tells a process neither.
            Err(_) if !privileged => (Mac([0; 6]), ETHERNET_MTU),
            Err(error) => return Err(error),
        };
        let own = self.addresses();
        let address = own.iter().find_map(|address| match address {
            IpAddr::V4(address) => Some(*address),
            IpAddr::V6(_) => None,
        });
        let tunnelled = all_addresses().any(|(_, ip, tunnel)| tunnel && Some(ip) == control);
        let manages = control.is_some_and(|control| own.contains(&control))
            || (tunnelled && self.has_default_route());
        Ok(Link { interface: self.to_string(), mac, mtu, address, manages })
    }

    fn has_default_route(&self) -> bool {
        let routes = process::run("ip", &["route", "show", "default", "dev", self.as_str()], "");
        routes.is_ok_and(|routes| !routes.is_empty())
    }
}

pub struct LinkInfo {
    pub address: Mac,
    mtu: u32,
    pub is_up: bool,
}

/// Each with its interface, and whether that is a tunnel. Empty on Android.
fn all_addresses() -> impl Iterator<Item = (String, IpAddr, bool)> {
    nix::ifaddrs::getifaddrs().into_iter().flatten().filter_map(|entry| {
        let address = entry.address?;
        let v4 = address.as_sockaddr_in().map(|address| address.ip().into());
        let ip = v4.or(address.as_sockaddr_in6().map(|address| address.ip().into()))?;
        Some((entry.interface_name, ip, entry.flags.contains(InterfaceFlags::IFF_POINTOPOINT)))
    })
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
