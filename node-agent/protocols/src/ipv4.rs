//! The few fields of an IPv4 header that forwarding needs.

use std::net::Ipv4Addr;

const MIN_HEADER_LEN: usize = 20;
const TTL: usize = 8;
const CHECKSUM: usize = 10;

#[derive(Debug)]
pub struct Header {
    pub source: Ipv4Addr,
    pub destination: Ipv4Addr,
    pub ttl: u8,
    pub packet_len: usize,
}

impl Header {
    /// Reads the header of the whole packet with which `bytes` starts.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let fixed: &[u8; MIN_HEADER_LEN] = bytes.first_chunk()?;
        let packet_len = usize::from(u16::from_be_bytes([fixed[2], fixed[3]]));
        let address =
            |at: usize| Ipv4Addr::new(fixed[at], fixed[at + 1], fixed[at + 2], fixed[at + 3]);
        let whole = (MIN_HEADER_LEN..=bytes.len()).contains(&packet_len);
        (fixed[0] >> 4 == 4 && whole).then(|| Self {
            source: address(12),
            destination: address(16),
            ttl: fixed[TTL],
            packet_len,
        })
    }
}

/// Lowers the TTL as `relays` routers would have. The checksum is updated as in RFC 1624, not
/// computed anew, so that a damaged header stays invalid.
pub fn age(packet: &mut [u8], relays: u8) {
    let word = |packet: &[u8], at: usize| u16::from_be_bytes([packet[at], packet[at + 1]]);
    let before = word(packet, TTL);
    packet[TTL] = packet[TTL].saturating_sub(relays);
    let mut sum =
        u32::from(!word(packet, CHECKSUM)) + u32::from(!before) + u32::from(word(packet, TTL));
    while sum > 0xffff {
        sum = (sum & 0xffff) + (sum >> 16);
    }
    packet[CHECKSUM..CHECKSUM + 2].copy_from_slice(&(!(sum as u16)).to_be_bytes());
}
