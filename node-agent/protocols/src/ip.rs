//! The few fields of IPv4, IPv6, TCP and UDP that forwarding needs.

use std::net::IpAddr;

pub const TCP: u8 = 6;
pub const UDP: u8 = 17;
const FRAGMENT: u8 = 44;
const TTL: usize = 8;
const HOP_LIMIT: usize = 7;
const CHECKSUM: usize = 10;
const IPV6_HEADER_LEN: usize = 40;
const FRAGMENT_HEADER_LEN: usize = 8;

/// A whole packet.
pub struct Packet<'a> {
    pub bytes: &'a [u8],
    /// With IPv6's fragment header. Its other extensions count as payload of their own protocol.
    header_len: usize,
    protocol: u8,
    id: u16,
    is_first_fragment: bool,
    is_last_fragment: bool,
}

fn word(bytes: &[u8], at: usize) -> u16 {
    u16::from_be_bytes([bytes[at], bytes[at + 1]])
}

fn ones_complement_sum(words: &[u16]) -> u16 {
    let sum: u32 = words.iter().copied().map(u32::from).sum();
    let folded = (sum & 0xffff) + (sum >> 16);
    ((folded & 0xffff) + (folded >> 16)) as u16
}

fn is_ipv6(packet: &[u8]) -> bool {
    packet[0] >> 4 == 6
}

impl<'a> Packet<'a> {
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let fixed = bytes.first_chunk::<20>()?;
        if is_ipv6(fixed) {
            return Self::parse_ipv6(bytes);
        }
        let header_len = usize::from(fixed[0] & 0xf) * 4;
        let whole = usize::from(word(fixed, 2)) == bytes.len();
        (fixed[0] >> 4 == 4 && whole && (20..=bytes.len()).contains(&header_len)).then_some(Self {
            bytes,
            header_len,
            protocol: fixed[9],
            id: word(fixed, 4),
            is_first_fragment: word(fixed, 6) & 0x1fff == 0,
            is_last_fragment: word(fixed, 6) & 0x2000 == 0,
        })
    }

    fn parse_ipv6(bytes: &'a [u8]) -> Option<Self> {
        let rest =
            bytes.get(IPV6_HEADER_LEN..).filter(|rest| rest.len() == word(bytes, 4).into())?;
        let unsplit = [bytes[6], 0, 0, 0, 0, 0, 0, 0];
        let is_split = bytes[6] == FRAGMENT;
        let fragment = if is_split { rest.first_chunk::<FRAGMENT_HEADER_LEN>()? } else { &unsplit };
        Some(Self {
            bytes,
            header_len: IPV6_HEADER_LEN + usize::from(is_split) * FRAGMENT_HEADER_LEN,
            protocol: fragment[0],
            id: word(fragment, 6),
            is_first_fragment: word(fragment, 2) >> 3 == 0,
            is_last_fragment: word(fragment, 2) & 1 == 0,
        })
    }

    pub fn source(&self) -> IpAddr {
        if is_ipv6(self.bytes) { self.field::<16>(8).into() } else { self.field::<4>(12).into() }
    }

    pub fn destination(&self) -> IpAddr {
        if is_ipv6(self.bytes) { self.field::<16>(24).into() } else { self.field::<4>(16).into() }
    }

    fn field<const LENGTH: usize>(&self, at: usize) -> [u8; LENGTH] {
        std::array::from_fn(|place| self.bytes[at + place])
    }

    /// To a group or to everyone, and not the kernel's own talk of groups and routers.
    pub fn is_users_broadcast(&self) -> bool {
        let is_to_many = match self.destination() {
            IpAddr::V4(to) => to.is_multicast() || to.octets()[2..] == [255; 2],
            IpAddr::V6(to) => to.is_multicast(),
        };
        let kind = self.bytes.get(self.header_len).copied();
        is_to_many && matches!((self.protocol, kind), (UDP, _) | (1, Some(8)) | (58, Some(128)))
    }

    pub fn ttl(&self) -> u8 {
        self.bytes[if is_ipv6(self.bytes) { HOP_LIMIT } else { TTL }]
    }

    pub fn protocol(&self) -> u8 {
        self.protocol
    }

    pub fn id(&self) -> u16 {
        self.id
    }

    pub fn is_last_fragment(&self) -> bool {
        self.is_last_fragment
    }

    /// The TCP or UDP header, if this packet has one.
    fn transport(&self) -> Option<&'a [u8]> {
        let rest = &self.bytes[self.header_len..];
        match self.protocol() {
            _ if !self.is_first_fragment => None,
            TCP => rest.get(..usize::from(rest.get(12)? >> 4).max(5) * 4),
            UDP => rest.get(..8),
            _ => None,
        }
    }

    /// Source and destination.
    pub fn ports(&self) -> Option<[u16; 2]> {
        self.transport().map(|header| [word(header, 0), word(header, 2)])
    }

    pub fn payload(&self) -> &'a [u8] {
        &self.bytes[self.header_len + self.transport().map_or(0, <[u8]>::len)..]
    }

    /// A segment with no payload that neither opens nor closes a connection.
    pub fn is_bare_tcp_ack(&self) -> bool {
        let flags = self.transport().filter(|_| self.protocol() == TCP).map(|header| header[13]);
        self.is_last_fragment()
            && self.payload().is_empty()
            && flags.is_some_and(|flags| flags & 0x17 == 0x10)
    }
}

/// Lowers the TTL as `relays` routers would have. The checksum is updated as in RFC 1624, not
/// computed anew, so that a damaged header stays invalid.
pub fn age(packet: &mut [u8], relays: u8) {
    if is_ipv6(packet) {
        packet[HOP_LIMIT] = packet[HOP_LIMIT].saturating_sub(relays);
        return;
    }
    let before = word(packet, TTL);
    packet[TTL] = packet[TTL].saturating_sub(relays);
    let sum = ones_complement_sum(&[!word(packet, CHECKSUM), !before, word(packet, TTL)]);
    packet[CHECKSUM..CHECKSUM + 2].copy_from_slice(&(!sum).to_be_bytes());
}

/// Changes the last two whole words in a way that no TCP or UDP checksum shows.
pub fn alter_unnoticed(packet: &mut [u8]) {
    let end = packet.len() & !1;
    for (at, change) in [(end - 4, 1), (end - 2, !1)] {
        let altered = ones_complement_sum(&[word(packet, at), change]);
        packet[at..at + 2].copy_from_slice(&altered.to_be_bytes());
    }
}
