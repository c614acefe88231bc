//! One node's state, and what goes in and out of it.

use std::collections::{BTreeMap, VecDeque};
use std::net::Ipv4Addr;

use crate::discovery::Search;
use crate::links::Link;
use crate::settings::MESSAGES_PER_SECOND;
use crate::table::Table;
use crate::{Message, Settings};

/// `Packet` is whatever the caller has wait for a route.
#[derive(Debug, PartialEq, Eq)]
pub enum Action<Packet> {
    /// To a neighbour, or as a broadcast.
    Send {
        to: Option<Ipv4Addr>,
        ttl: u8,
        message: Message,
    },
    Route {
        to: Ipv4Addr,
        next_hop: Option<Ipv4Addr>,
    },
    /// Its route is there now.
    Release(Packet),
    /// No request was answered, and the packets that waited are dropped.
    NotFound {
        to: Ipv4Addr,
    },
    LinkLost {
        neighbour: Ipv4Addr,
    },
}

pub struct Router<Packet> {
    pub(crate) settings: Settings,
    pub(crate) now: u64,
    pub(crate) sequence: u32,
    pub(crate) request_id: u32,
    pub(crate) table: Table,
    pub(crate) searches: BTreeMap<Ipv4Addr, Search<Packet>>,
    /// By originator and id: until when a request counts as a repetition.
    pub(crate) seen: BTreeMap<(Ipv4Addr, u32), u64>,
    /// Requests to pass on, each with its time and its TTL.
    pub(crate) delayed: Vec<(u64, u8, Message)>,
    pub(crate) links: BTreeMap<Ipv4Addr, Link>,
    /// It is part of an active route until then, and so sends HELLOs.
    pub(crate) active_until: u64,
    pub(crate) hello_at: u64,
    /// After a restart, it takes no part in discovery until then (6.13).
    pub(crate) quiet_until: u64,
    pub(crate) requests: RateLimit,
    pub(crate) errors: RateLimit,
    pub(crate) jitter: fastrand::Rng,
    actions: Vec<Action<Packet>>,
}

/// The times of the latest messages.
#[derive(Default)]
pub(crate) struct RateLimit(VecDeque<u64>);

impl RateLimit {
    pub fn free_at(&self) -> u64 {
        if self.0.len() < MESSAGES_PER_SECOND { 0 } else { self.0[0] + 1000 }
    }

    pub fn admits(&mut self, now: u64) -> bool {
        if now < self.free_at() {
            return false;
        }
        self.0.push_back(now);
        self.0.drain(..self.0.len().saturating_sub(MESSAGES_PER_SECOND));
        true
    }
}

impl<Packet> Router<Packet> {
    pub fn new(settings: Settings) -> Self {
        Self {
            now: 0,
            sequence: settings.first_sequence,
            request_id: settings.first_sequence,
            table: Table::default(),
            searches: BTreeMap::new(),
            seen: BTreeMap::new(),
            delayed: Vec::new(),
            links: BTreeMap::new(),
            active_until: 0,
            hello_at: 0,
            quiet_until: 0,
            requests: RateLimit::default(),
            errors: RateLimit::default(),
            jitter: fastrand::Rng::with_seed(settings.seed),
            actions: Vec::new(),
            settings,
        }
    }

    /// For a node that has lost its state while others may still route through it. Others keep its
    /// numbers, so they go on from the clock, which counts faster than any router does.
    pub fn restarted(settings: Settings, now: u64) -> Self {
        let (quiet_until, first_sequence) = (now + settings.delete_period(), now as u32);
        Self { now, quiet_until, ..Self::new(Settings { first_sequence, ..settings }) }
    }

    /// `ttl` is the one with which the message arrived.
    pub fn receive(&mut self, from: Ipv4Addr, ttl: u8, message: &Message, now: u64) {
        self.tick(now);
        if self.settings.is_own(from) || !self.settings.is_in_network(from) {
            return;
        }
        self.heard(from, now);
        match *message {
            Message::Request(request) => self.take_request(from, ttl, request),
            Message::Reply(reply) => self.take_reply(from, reply),
            Message::Error { no_delete: false, ref unreachable } => {
                self.take_error(from, unreachable)
            }
            // A node upstream of a local repair keeps its route (6.12).
            Message::Error { no_delete: true, .. } => {}
            Message::ReplyAck => self.take_ack(from),
        }
        self.end_searches();
    }

    /// A data packet has found no route. One of this node's own waits for one, and `packet` is
    /// `None` if the caller keeps it meanwhile.
    pub fn lacks_route(
        &mut self,
        source: Ipv4Addr,
        to: Ipv4Addr,
        packet: Option<Packet>,
        now: u64,
    ) {
        self.tick(now);
        if self.settings.is_own(to) || !self.settings.is_in_network(to) {
            return;
        }
        if let Some(next_hop) = self.table.valid(to).map(|route| route.next_hop) {
            // Mostly the route has just come. But if it was lost, the packet would return for ever.
            self.act(Action::Route { to, next_hop: Some(next_hop) });
            packet.into_iter().for_each(|packet| self.act(Action::Release(packet)));
        } else if self.settings.is_own(source) {
            self.search(to, packet);
        } else {
            self.report_unroutable(to);
        }
    }

    pub fn is_in_network(&self, address: Ipv4Addr) -> bool {
        self.settings.is_in_network(address)
    }

    /// Does what is due.
    pub fn tick(&mut self, now: u64) {
        self.now = self.now.max(now);
        self.watch_links();
        let expired = self.table.all_valid().filter(|(_, route)| route.until <= self.now);
        for to in expired.map(|(to, _)| to).collect::<Vec<_>>() {
            self.table.invalidate(to, None, self.now);
        }
        self.go_on_searching();
        self.say_hello();
    }

    /// When [`Self::tick`] must be called, if nothing else is before.
    pub fn due(&self) -> Option<u64> {
        let expiries = self.table.all_valid().map(|(_, route)| route.until);
        expiries.chain(self.searches_due()).chain(self.links_due()).min()
    }

    /// Ends all routes and searches without a word. It is safe at any time.
    pub fn forget(&mut self) {
        for to in self.table.all_valid().map(|(to, _)| to).collect::<Vec<_>>() {
            self.table.invalidate(to, None, self.now);
        }
        self.table.forget_hops();
        (self.searches, self.delayed, self.links, self.active_until) = Default::default();
    }

    /// In the order in which they are to be carried out.
    pub fn take_actions(&mut self) -> Vec<Action<Packet>> {
        self.note_changes();
        std::mem::take(&mut self.actions)
    }

    pub(crate) fn act(&mut self, action: Action<Packet>) {
        self.note_changes();
        self.actions.push(action);
    }

    pub(crate) fn broadcast(&mut self, ttl: u8, message: Message) {
        // A little early, so that neighbours' HELLOs do not stay in step and collide.
        let interval = self.settings.hello_interval;
        self.hello_at = self.now + interval - self.jitter.u64(..=interval / 10);
        self.act(Action::Send { to: None, ttl, message });
    }

    fn note_changes(&mut self) {
        let changes = self.table.changes.drain(..);
        self.actions.extend(changes.map(|(to, next_hop)| Action::Route { to, next_hop }));
    }
}
