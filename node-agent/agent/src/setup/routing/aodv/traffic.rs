//! Tells the router which routes the kernel uses, so that it keeps them, and whom the node hears.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use anyhow::Result;
use hoplab_aodv::{PORT, Router, Settings};

use crate::host::InterfaceName;
use crate::host::packet_socket::{
    self, Field, IPV4, OUTGOING, PacketSocket, Pattern, TO_ANOTHER_HOST, is,
};
use crate::host::routing_frames::OWN_PORTS;

/// Frames are read in batches, since waking for each would slow down the forwarding.
const BATCH_MS: u64 = 100;
/// The pairs of a batch with this many frames are left out for a while.
const BUSY: usize = 64;
/// For this long they are then let in again, to see whether they go on. A full socket loses the
/// frames of other pairs too, so it is short.
const CHECK_MS: u64 = 5;
/// A socket's filter has room for these.
const MOST_LEFT_OUT: usize = 200;
const UDP: u8 = 17;

pub struct Traffic {
    /// Two for each interface. Arrivals must have passed the filter to count.
    sockets: Vec<(PacketSocket, Vec<Pattern>)>,
    /// Learned from AODV's own messages, which nobody forwards.
    neighbours: BTreeMap<[u8; 6], Ipv4Addr>,
    /// Sources and destinations, and until when.
    left_out: (BTreeSet<[Ipv4Addr; 2]>, u64),
    /// Those that were left out until the present batch.
    were_busy: BTreeSet<[Ipv4Addr; 2]>,
    pause_ms: u64,
    /// `None` while there is no traffic.
    batch_at: Option<u64>,
}

impl Traffic {
    pub fn open(interfaces: &[InterfaceName], settings: &Settings) -> Result<Self> {
        let hosts = u32::MAX >> settings.prefix_len;
        let (first, last) =
            (settings.address.to_bits() & !hosts, settings.address.to_bits() | hosts);
        let outside = |at| {
            [0..=first.saturating_sub(1), last..=u32::MAX]
                .map(|range| vec![(Field::FourBytes(at), range)])
        };
        let not_ipv4 = [0..=u32::from(IPV4) - 1, u32::from(IPV4) + 1..=0xffff];
        let mut sent = Vec::from(not_ipv4.map(|range| vec![(Field::TwoBytes(12), range)]));
        sent.extend(
            [vec![(Field::Direction, 0..=OUTGOING - 1)]]
                .into_iter()
                .chain(outside(26))
                .chain(outside(30)),
        );
        // A proof's probes do not cross the channel, so they say nothing about a link.
        let of_a_proof = vec![
            is(Field::Byte(23), UDP),
            (
                Field::TwoBytes(36),
                u32::from(*OWN_PORTS.start()) + 1..=u32::from(*OWN_PORTS.start()) + 9,
            ),
        ];
        let arrived = [vec![is(Field::Direction, TO_ANOTHER_HOST)], of_a_proof]
            .into_iter()
            .chain(outside(26));
        let arrived: Vec<_> = arrived.collect();
        let mut sockets = Vec::new();
        for interface in interfaces {
            for (protocol, never) in [(packet_socket::ALL, &sent), (IPV4, &arrived)] {
                sockets.push((
                    PacketSocket::open(interface, protocol, never, 256 << 10)?,
                    never.clone(),
                ));
            }
        }
        // Short enough that neither a route nor a link seems unused meanwhile.
        let pause_ms = (settings.active_route_timeout / 4).min(settings.hello_interval / 2);
        let (neighbours, left_out, were_busy, batch_at) = Default::default();
        Ok(Self { sockets, neighbours, left_out, were_busy, pause_ms, batch_at })
    }

    pub fn due(&self) -> Option<u64> {
        self.batch_at
    }

    /// The sockets that wake the daemon: none while a batch is being gathered.
    pub fn awaited(&self) -> impl Iterator<Item = &PacketSocket> {
        self.sockets.iter().map(|(socket, _)| socket).filter(|_| self.batch_at.is_none())
    }

    /// With `at_once`, also of a batch that is not yet due.
    pub fn report<Packet>(
        &mut self,
        router: &mut Router<Packet>,
        now: u64,
        at_once: bool,
    ) -> Result<()> {
        if self.batch_at.is_some_and(|at| now < at) && !at_once {
            return Ok(());
        }
        let (mut pairs, mut count, mut frame) = (BTreeSet::new(), 0, [0; 38]);
        for (socket, _) in &self.sockets {
            let mut taken = 0;
            while taken < 4 * BUSY && socket.receive(&mut frame)?.is_some() {
                taken += 1;
                let address =
                    |at: usize| Ipv4Addr::from([0, 1, 2, 3].map(|place| frame[at + place]));
                let (sender, ends) =
                    (std::array::from_fn(|place| frame[6 + place]), [26, 30].map(address));
                if frame[23] == UDP && frame[36..] == PORT.to_be_bytes() {
                    self.neighbours.insert(sender, ends[0]);
                    continue;
                }
                self.neighbours.get(&sender).into_iter().for_each(|&from| router.heard(from, now));
                pairs.extend((frame[0] & 1 == 0 && router.is_in_network(ends[1])).then_some(ends));
            }
            count += taken + BUSY * usize::from(socket.missed()? > 0);
        }
        pairs.iter().for_each(|&[source, to]| router.carried(source, to, now));
        // A full socket may have hidden another busy pair.
        let wait = if count >= BUSY { CHECK_MS } else { BATCH_MS.min(self.pause_ms) };
        self.batch_at = (count > 0 || !self.left_out.0.is_empty()).then_some(now + wait);

        // A fast flow would fill the sockets, and hide a slow one.
        let (left_out, until) = &mut self.left_out;
        let were_busy = std::mem::take(&mut self.were_busy);
        pairs.retain(|ends| count >= BUSY || were_busy.contains(ends));
        if !left_out.is_empty() && now >= *until {
            (self.were_busy, self.batch_at) = (std::mem::take(left_out), Some(now + CHECK_MS));
        } else if !pairs.is_empty() {
            *until = if left_out.is_empty() { now + self.pause_ms } else { *until };
            left_out.extend(pairs);
        } else {
            return Ok(());
        }
        let pattern = |ends: &[Ipv4Addr; 2]| {
            vec![is(Field::FourBytes(26), ends[0]), is(Field::FourBytes(30), ends[1])]
        };
        let busy: Vec<_> = left_out.iter().take(MOST_LEFT_OUT).map(pattern).collect();
        self.sockets
            .iter()
            .try_for_each(|(socket, never)| socket.leave_out(&[&never[..], &busy].concat()))
    }
}
