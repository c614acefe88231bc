//! Routers on links that a test controls.
#![allow(dead_code)]

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::net::Ipv4Addr;

use hoplab_aodv::{Action, Message, Router, Settings};

pub fn address(node: usize) -> Ipv4Addr {
    Ipv4Addr::new(198, 18, 0, node as u8 + 1)
}

pub fn node(address: Ipv4Addr) -> usize {
    usize::from(address.octets()[3]) - 1
}

/// Source, destination and number.
pub type Packet = (usize, usize, u32);

#[derive(Clone)]
pub struct Frame {
    pub from: usize,
    pub to: usize,
    pub ttl: u8,
    pub bytes: Vec<u8>,
}

pub struct Network {
    pub routers: Vec<Router<Packet>>,
    /// Sender and receiver.
    pub links: BTreeSet<(usize, usize)>,
    pub now: u64,
    pub under_way: VecDeque<Frame>,
    /// By node and destination.
    pub next_hops: BTreeMap<(usize, usize), usize>,
    /// With the time, the sender and the TTL.
    pub sent: Vec<(u64, usize, u8, Message)>,
    /// With the hops that each took.
    pub delivered: Vec<(Packet, usize)>,
    pub given_up: Vec<u64>,
}

impl Network {
    pub fn new(count: usize, links: &[(usize, usize)]) -> Self {
        Self {
            routers: (0..count).map(|node| Router::new(Settings::new(address(node)))).collect(),
            links: links.iter().flat_map(|&(a, b)| [(a, b), (b, a)]).collect(),
            now: 0,
            under_way: VecDeque::new(),
            next_hops: BTreeMap::new(),
            sent: Vec::new(),
            delivered: Vec::new(),
            given_up: Vec::new(),
        }
    }

    pub fn chain(count: usize) -> Self {
        Self::new(count, &Vec::from_iter((1..count).map(|node| (node - 1, node))))
    }

    pub fn toggle(&mut self, a: usize, b: usize) {
        for link in [(a, b), (b, a)] {
            if !self.links.remove(&link) {
                self.links.insert(link);
            }
        }
    }

    /// Data crosses the network at once, as the kernels would forward it.
    pub fn send(&mut self, packet: Packet) {
        let ((source, to, _), mut at) = (packet, packet.0);
        for hops in 0..self.routers.len() {
            let next_hop = self.next_hops.get(&(at, to)).copied();
            if at != to && next_hop.is_none() {
                let own = (at == source).then_some(packet);
                self.routers[at].lacks_route(address(source), address(to), own, self.now);
                return self.act(at);
            }
            self.routers[at].carried(address(source), address(to), self.now);
            self.act(at);
            if at == to {
                return self.delivered.push((packet, hops));
            }
            let Some(next) = next_hop.filter(|&next| self.links.contains(&(at, next))) else {
                return;
            };
            self.routers[next].heard(address(at), self.now);
            at = next;
        }
        panic!("a packet went round in a loop");
    }

    pub fn hand_over(&mut self, frame: &Frame) {
        let message = Message::parse(&frame.bytes).unwrap();
        self.routers[frame.to].receive(address(frame.from), frame.ttl, &message, self.now);
        self.act(frame.to);
    }

    /// Calls each router only when it has asked for that.
    pub fn advance(&mut self, until: u64, delivers: bool) {
        loop {
            while let Some(frame) = delivers.then(|| self.under_way.pop_front()).flatten() {
                self.hand_over(&frame);
            }
            let due = self.routers.iter().enumerate().filter_map(|(at, r)| Some((r.due()?, at)));
            let Some((due, at)) = due.min().filter(|&(due, _)| due <= until) else { break };
            self.now = self.now.max(due);
            self.routers[at].tick(self.now);
            assert!(self.routers[at].due().is_none_or(|next| next > self.now), "it would spin");
            self.act(at);
        }
        self.now = until;
    }

    pub fn run(&mut self, millis: u64) {
        self.advance(self.now + millis, true);
    }

    /// Ten packets a second.
    pub fn stream(&mut self, source: usize, to: usize, numbers: std::ops::Range<u32>) {
        for number in numbers {
            self.send((source, to, number));
            self.run(100);
        }
    }

    pub fn act(&mut self, at: usize) {
        let mut released = Vec::new();
        for action in self.routers[at].take_actions() {
            match action {
                Action::Route { to, next_hop: Some(next_hop) } => {
                    self.next_hops.insert((at, node(to)), node(next_hop));
                }
                Action::Route { to, next_hop: None } => {
                    self.next_hops.remove(&(at, node(to)));
                }
                Action::Release(packet) => released.push(packet),
                Action::NotFound { .. } => self.given_up.push(self.now),
                Action::LinkLost { .. } => {}
                Action::Send { to, ttl, message } => {
                    let reached = self.links.iter().filter(|&&(from, listener)| {
                        from == at && to.is_none_or(|to| node(to) == listener)
                    });
                    let bytes = message.encode();
                    let frames =
                        reached.map(|&(from, to)| Frame { from, to, ttl, bytes: bytes.clone() });
                    self.under_way.extend(frames);
                    self.sent.push((self.now, at, ttl, message));
                }
            }
        }
        released.into_iter().for_each(|packet| self.send(packet));
    }

    pub fn has_loop(&self) -> bool {
        self.next_hops.keys().any(|&(start, to)| {
            let way =
                std::iter::successors(Some(start), |&at| self.next_hops.get(&(at, to)).copied());
            way.take(self.routers.len() + 1).count() > self.routers.len()
        })
    }
}
