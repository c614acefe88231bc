//! The parameters of section 10, and the times that follow from them.

use std::net::Ipv4Addr;

#[derive(Clone, Debug)]
pub struct Settings {
    pub address: Ipv4Addr,
    /// Hosts behind this node, for which it answers as their gateway.
    pub hosts: Vec<Ipv4Addr>,
    /// Messages about addresses outside this node's prefix of that length are ignored.
    pub prefix_len: u8,
    pub hello_interval: u64,
    pub allowed_hello_loss: u64,
    pub active_route_timeout: u64,
    pub node_traversal_time: u64,
    pub net_diameter: u8,
    pub first_sequence: u32,
    /// For the jitter of broadcasts.
    pub seed: u64,
}

pub(crate) const TTL_START: u8 = 1;
pub(crate) const TTL_INCREMENT: u8 = 2;
pub(crate) const TTL_THRESHOLD: u8 = 7;
pub(crate) const RREQ_RETRIES: u8 = 2;
/// Of requests, and of errors.
pub(crate) const MESSAGES_PER_SECOND: usize = 10;
const TIMEOUT_BUFFER: u64 = 2;

impl Settings {
    /// With the RFC's defaults.
    pub fn new(address: Ipv4Addr) -> Self {
        Self {
            address,
            hosts: Vec::new(),
            prefix_len: 16,
            hello_interval: 1000,
            allowed_hello_loss: 2,
            active_route_timeout: 3000,
            node_traversal_time: 40,
            net_diameter: 35,
            first_sequence: 1,
            seed: address.to_bits().into(),
        }
    }

    /// From a first request until the last one is given up.
    pub fn longest_discovery(&self) -> u64 {
        let rings = (TTL_START..=TTL_THRESHOLD).step_by(TTL_INCREMENT.into());
        let whole = (0..=RREQ_RETRIES).map(|retry| self.net_traversal_time() << retry);
        rings.map(|ttl| self.ring_traversal_time(ttl)).chain(whole).sum()
    }

    pub(crate) fn is_own(&self, address: Ipv4Addr) -> bool {
        address == self.address || self.hosts.contains(&address)
    }

    pub(crate) fn is_in_network(&self, address: Ipv4Addr) -> bool {
        (address.to_bits() ^ self.address.to_bits()).leading_zeros() >= self.prefix_len.into()
    }

    pub(crate) fn net_traversal_time(&self) -> u64 {
        2 * self.node_traversal_time * u64::from(self.net_diameter)
    }

    pub(crate) fn ring_traversal_time(&self, ttl: u8) -> u64 {
        2 * self.node_traversal_time * (u64::from(ttl) + TIMEOUT_BUFFER)
    }

    pub(crate) fn path_discovery_time(&self) -> u64 {
        2 * self.net_traversal_time()
    }

    pub(crate) fn my_route_timeout(&self) -> u64 {
        2 * self.active_route_timeout
    }

    pub(crate) fn delete_period(&self) -> u64 {
        5 * self.active_route_timeout.max(self.hello_interval)
    }

    pub(crate) fn longest_silence(&self) -> u64 {
        self.allowed_hello_loss * self.hello_interval
    }

    pub(crate) fn next_hop_wait(&self) -> u64 {
        self.node_traversal_time + 10
    }

    pub(crate) fn blacklist_timeout(&self) -> u64 {
        u64::from(RREQ_RETRIES) * self.net_traversal_time()
    }
}
