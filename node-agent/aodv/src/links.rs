//! Keeping routes: their use, HELLOs, lost links and errors (6.8 to 6.11).

use std::collections::BTreeSet;
use std::net::Ipv4Addr;

use crate::table::Offer;
use crate::{Action, Message, Reply, Router};

/// So many fit in any frame.
const DESTINATIONS_PER_ERROR: usize = 64;

/// What is known of one neighbour.
#[derive(Default)]
pub(crate) struct Link {
    /// Set while it must be heard: since its HELLO, or since data went to it. Then it is the later
    /// of that moment and its last packet.
    watched_since: Option<u64>,
    /// Until then, it counts as hearing this node.
    two_way_until: u64,
    /// Set if a reply to it has had no acknowledgment.
    ack_due: Option<u64>,
}

impl<Packet> Router<Packet> {
    /// Any packet from a neighbour shows that the link is there.
    pub fn heard(&mut self, neighbour: Ipv4Addr, now: u64) {
        let since = self.links.get_mut(&neighbour).and_then(|link| link.watched_since.as_mut());
        since.into_iter().for_each(|since| *since = now.max(*since));
    }

    /// A data packet was sent, forwarded or received.
    pub fn carried(&mut self, source: Ipv4Addr, to: Ipv4Addr, now: u64) {
        self.tick(now);
        self.active_until = self.now + self.settings.active_route_timeout;
        for end in [source, to] {
            let Some(next_hop) = self.table.valid(end).map(|route| route.next_hop) else {
                continue;
            };
            self.table.keep_until(end, self.active_until);
            self.table.keep_until(next_hop, self.active_until);
            if end == to {
                // If only a HELLO started the watch, a link that broke before it would stay in use.
                self.links.entry(next_hop).or_default().watched_since.get_or_insert(self.now);
            }
        }
        self.say_hello();
    }

    pub(crate) fn links_due(&self) -> impl Iterator<Item = u64> {
        let watched = self.links.values().filter_map(|link| link.watched_since);
        let hello = (self.hello_at < self.active_until).then_some(self.hello_at);
        watched.map(|since| since + self.settings.longest_silence() + 1).chain(hello)
    }

    pub(crate) fn say_hello(&mut self) {
        if self.now >= self.active_until {
            self.active_until = 0;
        } else if self.now >= self.hello_at {
            let hello = Reply {
                wants_ack: false,
                hops: 0,
                destination: self.settings.address,
                destination_sequence: self.sequence,
                originator: self.settings.address,
                lifetime: self.settings.longest_silence() as u32,
            };
            self.broadcast(1, Message::Reply(hello));
        }
    }

    pub(crate) fn take_hello(&mut self, from: Ipv4Addr, sequence: u32) {
        if self.is_blacklisted(from) {
            return;
        }
        let until = self.now + self.settings.longest_silence();
        self.table.add_neighbour(from, until);
        self.table.consider(from, Offer { next_hop: from, hops: 1, sequence, until });
        self.links.entry(from).or_default().watched_since = Some(self.now);
    }

    pub(crate) fn watch_links(&mut self) {
        let (now, silence) = (self.now, self.settings.longest_silence());
        let is_lost =
            |link: &mut Link| link.watched_since.take_if(|at| now > *at + silence).is_some();
        let lost = self.links.iter_mut().filter_map(|(&at, link)| is_lost(link).then_some(at));
        for neighbour in lost.collect::<Vec<_>>() {
            let broken = self.table.all_valid().filter(|(_, route)| route.next_hop == neighbour);
            let broken: Vec<_> = broken.map(|(to, _)| (to, None)).collect();
            // A neighbour that is on no active route has only stopped its HELLOs.
            if broken.iter().any(|&(to, _)| to != neighbour) {
                self.act(Action::LinkLost { neighbour });
            }
            self.end_routes(broken);
        }
    }

    pub(crate) fn take_error(&mut self, from: Ipv4Addr, unreachable: &[(Ipv4Addr, u32)]) {
        let leads_there = |to| self.table.get(to).is_some_and(|route| route.next_hop == from);
        let broken = unreachable.iter().filter(|&&(to, _)| leads_there(to) && to != from);
        self.end_routes(broken.map(|&(to, sequence)| (to, Some(sequence))).collect());
    }

    /// The packet's previous hop is not known, so all neighbours are told.
    pub(crate) fn report_unroutable(&mut self, to: Ipv4Addr) {
        if self.now < self.quiet_until {
            self.quiet_until = self.now + self.settings.delete_period();
        }
        self.send_error(None, &[to]);
    }

    fn end_routes(&mut self, broken: Vec<(Ipv4Addr, Option<u32>)>) {
        let (mut users, mut used) = (BTreeSet::new(), Vec::new());
        for (to, reported) in broken {
            let precursors = self.table.invalidate(to, reported, self.now);
            used.extend((!precursors.is_empty()).then_some(to));
            users.extend(precursors);
        }
        let only_user = users.first().copied().filter(|_| users.len() == 1);
        used.chunks(DESTINATIONS_PER_ERROR).for_each(|some| self.send_error(only_user, some));
    }

    fn send_error(&mut self, to: Option<Ipv4Addr>, destinations: &[Ipv4Addr]) {
        if !self.errors.admits(self.now) {
            return;
        }
        let sequence = |to| self.table.get(to).and_then(|route| route.sequence).unwrap_or(0);
        let unreachable = destinations.iter().map(|&to| (to, sequence(to))).collect();
        let message = Message::Error { no_delete: false, unreachable };
        match to {
            Some(_) => self.act(Action::Send { to, ttl: 1, message }),
            None => self.broadcast(1, message),
        }
    }

    /// Says whether a reply to that neighbour is to ask for an acknowledgment.
    pub(crate) fn await_ack(&mut self, neighbour: Ipv4Addr) -> bool {
        let (link, now) = (self.links.entry(neighbour).or_default(), self.now);
        let is_in_doubt = now >= link.two_way_until;
        let is_awaited =
            link.ack_due.is_some_and(|due| now < due + self.settings.blacklist_timeout());
        if is_in_doubt && !is_awaited {
            link.ack_due = Some(now + self.settings.next_hop_wait());
        }
        is_in_doubt
    }

    pub(crate) fn take_ack(&mut self, from: Ipv4Addr) {
        let link = self.links.entry(from).or_default();
        (link.ack_due, link.two_way_until) = (None, self.now + self.settings.delete_period());
    }

    /// Its link seems to work one way, so its requests could never be answered (6.8).
    pub(crate) fn is_blacklisted(&self, neighbour: Ipv4Addr) -> bool {
        let due = self.links.get(&neighbour).and_then(|link| link.ack_due);
        due.is_some_and(|due| (due..due + self.settings.blacklist_timeout()).contains(&self.now))
    }
}
