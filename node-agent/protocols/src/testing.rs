//! A chain of forwarders in memory, with a clock that moves only when it is told to.

use std::collections::VecDeque;
use std::net::Ipv4Addr;
use std::sync::Arc;

use hoplab_crypto::{Scheme, Signer};

use crate::*;

pub const SECOND: u64 = context::SECOND;
pub const PORT: u16 = 20_002;
/// Steps 1 and 2 are measurements.
pub const STEPS: u16 = 5;
const EPOCH: u64 = 1_000;

pub fn address(node: Member) -> Ipv4Addr {
    Ipv4Addr::new(198, 19, 0, node as u8 + 1)
}

pub fn checksum(bytes: &[u8]) -> u16 {
    let word = |pair: &[u8]| u64::from(pair[0]) << 8 | u64::from(*pair.get(1).unwrap_or(&0));
    !((bytes.chunks(2).map(word).sum::<u64>() + 0xfffe) % 0xffff + 1) as u16
}

pub fn ip(from: Member, to: Member, ttl: u8, protocol: u8, content: &[u8]) -> Vec<u8> {
    let [high, low] = (20 + content.len() as u16).to_be_bytes();
    let mut packet = vec![0x45, 0, high, low, 0, 0, 0, 0, ttl, protocol, 0, 0];
    packet.extend([address(from).octets(), address(to).octets()].as_flattened());
    let sum = checksum(&packet);
    packet[10..12].copy_from_slice(&sum.to_be_bytes());
    packet.extend(content);
    packet
}

pub fn udp(from: Member, to: Member, payload: &[u8]) -> Vec<u8> {
    let header = [40_000, PORT, 8 + payload.len() as u16, 0].map(u16::to_be_bytes);
    ip(from, to, 64, 17, &[header.as_flattened(), payload].concat())
}

/// Its certificates are unsigned: member u16, expiry u64, public key.
struct Issuer(Box<dyn Scheme>);

impl Authority for Issuer {
    fn open(&self, certificate: &[u8]) -> Option<Certified> {
        let (member, rest) = certificate.split_first_chunk()?;
        let (expiry, key) = rest.split_first_chunk()?;
        Some(Certified {
            member: Member::from_be_bytes(*member),
            verifier: self.0.verifier(key).ok()?.into(),
            valid: 0..u64::from_be_bytes(*expiry),
        })
    }
}

pub struct Clock(pub u64);

impl Machine for Clock {
    fn now(&self) -> u64 {
        self.0
    }

    fn wait_until(&self, _: u64) {}

    fn cores(&self) -> usize {
        2
    }

    /// Backwards, to show that order does not depend on which core finishes first.
    fn share(&self, buffers: &mut [PacketBuffer], work: &(dyn Fn(&mut PacketBuffer) + Sync)) {
        buffers.iter_mut().rev().for_each(work);
    }
}

#[derive(Clone, Debug)]
pub struct Datagram {
    pub from: Member,
    pub to: Member,
    pub bytes: Vec<u8>,
}

#[derive(Default)]
pub struct World {
    acting: Member,
    pub air: VecDeque<Datagram>,
    pub delivered: Vec<Vec<u8>>,
    pub visits: Vec<(Member, Visit)>,
    pub has_no_routes: bool,
}

impl Sink for World {
    fn next_hop(&self, destination: Member) -> Option<Member> {
        (destination != self.acting && !self.has_no_routes)
            .then(|| if destination > self.acting { self.acting + 1 } else { self.acting - 1 })
    }

    fn transmit(&mut self, to: Member, datagrams: &[u8], length: usize) -> bool {
        assert!(length <= 1472);
        let from = self.acting;
        self.air.extend(datagrams.chunks(length).map(|b| Datagram { from, to, bytes: b.to_vec() }));
        true
    }

    fn deliver(&mut self, packets: &mut dyn Iterator<Item = &[u8]>) -> bool {
        self.delivered.extend(packets.map(<[u8]>::to_vec));
        true
    }

    fn visit(&mut self, visit: Visit) {
        self.visits.push((self.acting, visit));
    }
}

/// Four nodes' keys. Making them is slow, so chains can share them.
pub struct Keys {
    issuer: Arc<Issuer>,
    signers: Vec<Arc<dyn Signer>>,
    pub lifetime: u64,
}

impl Keys {
    pub fn new(signature: &str) -> Self {
        let scheme = hoplab_crypto::scheme(signature, "sha256").expect("a known scheme");
        let signers = (0..4).map(|_| scheme.generate().expect("a key").into()).collect();
        Self { issuer: Arc::new(Issuer(scheme)), signers, lifetime: 300 }
    }

    pub fn certificate(&self, member: Member, now: u64) -> Vec<u8> {
        let key = self.signers[usize::from(member)].public_key().expect("a public key");
        let expiry = EPOCH + now / SECOND + self.lifetime;
        [&member.to_be_bytes()[..], &expiry.to_be_bytes(), &key].concat()
    }
}

pub struct Chain<'a> {
    keys: &'a Keys,
    pub nodes: Vec<Forwarder>,
    pub clock: Clock,
    pub world: World,
    pub station_is_open: bool,
}

impl<'a> Chain<'a> {
    /// Nodes 0 to 3, in step 1.
    pub fn new(keys: &'a Keys, settings: &Settings, adjust: impl Fn(&mut Setup)) -> Self {
        let node = |me: Member| {
            let flow = Flow {
                protocol: 17,
                port: PORT,
                least_payload: 16,
                traced: true,
                beside: Vec::new(),
            };
            let mut setup = Setup {
                round_trip: 0,
                route_patience: 0,
                me,
                hosts: Vec::new(),
                addresses: (0..4).map(|node| address(node).into()).collect(),
                trial: 7,
                epoch: EPOCH,
                room: 1472,
                relays: 2,
                queue: 512,
                flows: (0..STEPS).map(|step| matches!(step, 1 | 2).then(|| flow.clone())).collect(),
                flow_ports: 20_000..30_000,
                misbehaviour: None,
                device: None,
            };
            adjust(&mut setup);
            let credentials = Credentials {
                signature_len: keys.issuer.0.signature_len(),
                signer: Some(keys.signers[usize::from(me)].clone()),
                authority: Some(keys.issuer.clone()),
                certificates: (0..4).map(|member| keys.certificate(member, 0)).collect(),
                secret: vec![me as u8; 32],
            };
            Forwarder::new(setup, settings, &credentials).expect("valid settings")
        };
        let (nodes, world) = ((0..4).map(node).collect(), World::default());
        let mut chain = Self { keys, nodes, clock: Clock(0), world, station_is_open: true };
        chain.enter(1);
        chain
    }

    pub fn enter(&mut self, step: u16) {
        self.nodes.iter_mut().for_each(|node| node.enter(step, 0, self.clock.0));
    }

    pub fn send(&mut self, from: Member, packet: &[u8]) {
        self.clock.0 += 1;
        self.nodes[usize::from(from)].originate(packet, self.clock.0);
    }

    pub fn hear(&mut self, datagram: &Datagram) {
        self.clock.0 += 1;
        let node = &mut self.nodes[usize::from(datagram.to)];
        node.receive(Some(datagram.from), &datagram.bytes, self.clock.0);
    }

    /// Lets every node do all that is due. What they send stays in the air.
    pub fn work(&mut self) {
        for (member, node) in (0..).zip(&mut self.nodes) {
            self.world.acting = member;
            while node.due().is_some_and(|due| due <= self.clock.0) {
                node.work(&self.clock, &mut self.world);
            }
        }
    }

    /// As in the agent, each node works when its routes have changed.
    pub fn restore_routes(&mut self) {
        self.world.has_no_routes = false;
        for (member, node) in (0..).zip(&mut self.nodes) {
            self.world.acting = member;
            node.work(&self.clock, &mut self.world);
        }
    }

    pub fn run(&mut self) {
        self.run_through(|_| true);
    }

    /// Until all is quiet. `carries` may alter a datagram, and says whether it arrives.
    pub fn run_through(&mut self, mut carries: impl FnMut(&mut Datagram) -> bool) {
        for _ in 0..10_000 {
            self.work();
            let visits = std::mem::take(&mut self.world.visits);
            if self.world.air.is_empty() && visits.is_empty() {
                return;
            }
            for mut datagram in std::mem::take(&mut self.world.air) {
                if carries(&mut datagram) {
                    self.hear(&datagram);
                }
            }
            for (member, visit) in visits.into_iter().filter(|_| self.station_is_open) {
                let Visit { number, exchange: exchanged, buy: bought, renew } = visit;
                let certificate = renew.then(|| Bytes(self.keys.certificate(member, self.clock.0)));
                let answer = Served { number, exchanged, bought, certificate };
                self.nodes[usize::from(member)].served(&answer, self.clock.0);
            }
        }
        panic!("the nodes never fall quiet");
    }

    /// A count for each node, in step 1.
    pub fn each(&mut self, count: impl Fn(&Counters) -> u64) -> Vec<u64> {
        self.nodes.iter_mut().map(|node| count(&node.report().counters[1])).collect()
    }

    pub fn rejected(&mut self, reason: &str) -> Vec<u64> {
        self.each(|counters| counters.rejected.get(reason).copied().unwrap_or(0))
    }

    pub fn passed(&mut self) -> Vec<u64> {
        self.each(|counters| counters.sessions.iter().map(|session| session.passed).sum())
    }
}
