//! Finding routes: requests in expanding rings, and replies (6.3 to 6.7).

use std::collections::VecDeque;
use std::net::Ipv4Addr;

use crate::settings::{RREQ_RETRIES, TTL_INCREMENT, TTL_START, TTL_THRESHOLD};
use crate::table::{Offer, is_newer, newest};
use crate::{Action, Message, Reply, Request, Router};

/// For each destination. The oldest packet gives way.
const WAITING_PACKETS: usize = 64;
const MOST_SEARCHES: usize = 1024;
const MOST_SEEN: usize = 1 << 16;
/// Neighbours that pass a request on at the same moment would collide (RFC 5148).
const LONGEST_JITTER: u64 = 10;

pub(crate) struct Search<Packet> {
    /// Of the next request.
    ttl: u8,
    /// Requests so far that went to the whole network.
    floods: u8,
    due: u64,
    waiting: VecDeque<Packet>,
}

impl<Packet> Router<Packet> {
    pub(crate) fn search(&mut self, to: Ipv4Addr, packet: Option<Packet>) {
        if self.searches.len() >= MOST_SEARCHES && !self.searches.contains_key(&to) {
            return;
        }
        let recent = self.table.get(to).filter(|route| {
            route.hops > 0 && self.now < route.until + self.settings.delete_period()
        });
        let ttl = recent.map_or(TTL_START, |route| route.hops.saturating_add(TTL_INCREMENT));
        let fresh = Search { ttl, floods: 0, due: self.quiet_until, waiting: VecDeque::new() };
        let waiting = &mut self.searches.entry(to).or_insert(fresh).waiting;
        waiting.extend(packet);
        waiting.drain(..waiting.len().saturating_sub(WAITING_PACKETS));
        self.go_on_searching();
    }

    pub(crate) fn searches_due(&self) -> impl Iterator<Item = u64> {
        let searches = self.searches.values().map(|search| search.due.max(self.requests.free_at()));
        searches.chain(self.delayed.iter().map(|&(at, ..)| at))
    }

    pub(crate) fn go_on_searching(&mut self) {
        let now = self.now;
        let (due, later): (Vec<_>, _) = self.delayed.drain(..).partition(|&(at, ..)| at <= now);
        self.delayed = later;
        due.into_iter().for_each(|(_, ttl, request)| self.broadcast(ttl, request));

        let mut due: Vec<_> = self.searches.iter().map(|(&to, search)| (search.due, to)).collect();
        due.sort_unstable();
        for (_, to) in due.into_iter().take_while(|&(at, _)| at <= now) {
            let Some(search) = self.searches.get_mut(&to) else { continue };
            if search.floods > RREQ_RETRIES {
                self.searches.remove(&to);
                self.act(Action::NotFound { to });
            } else if self.requests.admits(now) {
                let (mut ttl, settings) = (search.ttl, &self.settings);
                if ttl > TTL_THRESHOLD {
                    ttl = settings.net_diameter;
                    search.due = now + (settings.net_traversal_time() << search.floods);
                    search.floods += 1;
                } else {
                    search.due = now + settings.ring_traversal_time(ttl);
                    search.ttl += TTL_INCREMENT;
                }
                self.request(to, ttl);
            }
        }
    }

    /// Of the destinations that have a route now.
    pub(crate) fn end_searches(&mut self) {
        for to in self.searches.keys().copied().collect::<Vec<_>>() {
            if self.table.valid(to).is_some() {
                let waiting = self.searches.remove(&to).into_iter().flat_map(|s| s.waiting);
                waiting.for_each(|packet| self.act(Action::Release(packet)));
            }
        }
    }

    fn request(&mut self, destination: Ipv4Addr, ttl: u8) {
        self.sequence = self.sequence.wrapping_add(1);
        self.request_id = self.request_id.wrapping_add(1);
        let request = Request {
            // Nearly all traffic gets an answer.
            gratuitous: true,
            destination_only: false,
            hops: 0,
            id: self.request_id,
            destination,
            destination_sequence: self.table.get(destination).and_then(|route| route.sequence),
            originator: self.settings.address,
            originator_sequence: self.sequence,
        };
        self.broadcast(ttl, Message::Request(request));
    }

    pub(crate) fn take_request(&mut self, from: Ipv4Addr, ttl: u8, request: Request) {
        let (Request { originator, destination, .. }, now) = (request, self.now);
        if self.is_blacklisted(from) || !self.is_news(from, &request) {
            return;
        }
        let Some(hops) = request.hops.checked_add(1) else { return };
        let on_the_way = 2 * u64::from(hops) * self.settings.node_traversal_time;
        let until = now + self.settings.path_discovery_time().saturating_sub(on_the_way);
        let back = Offer { next_hop: from, hops, sequence: request.originator_sequence, until };
        if !self.table.consider(originator, back) || now < self.quiet_until {
            return;
        }
        if self.settings.is_own(destination) {
            return self.answer_as_destination(&request);
        }
        let known = self.table.get(destination);
        let sequence = newest(known.and_then(|route| route.sequence), request.destination_sequence);
        // A route that leads back to the asker is of no use to it.
        let knows_enough = known.is_some_and(|route| {
            route.is_confirmed && route.sequence == sequence && route.next_hop != from
        });
        if knows_enough && !request.destination_only {
            self.answer_from_table(originator, destination);
            if request.gratuitous {
                self.answer_from_table(destination, originator);
            }
        } else if ttl > 1 {
            let request = Request { hops, destination_sequence: sequence, ..request };
            let at = now + self.jitter.u64(..=LONGEST_JITTER);
            self.delayed.push((at, ttl - 1, Message::Request(request)));
        }
    }

    fn is_news(&mut self, from: Ipv4Addr, request: &Request) -> bool {
        let (settings, now) = (&self.settings, self.now);
        self.table.add_neighbour(from, now + settings.active_route_timeout);
        self.seen.retain(|_, &mut until| now < until);
        let (key, until) = ((request.originator, request.id), now + settings.path_discovery_time());
        [request.originator, request.destination].iter().all(|&end| settings.is_in_network(end))
            && !settings.is_own(request.originator)
            && self.seen.len() < MOST_SEEN
            && self.seen.insert(key, until).is_none()
    }

    fn answer_as_destination(&mut self, request: &Request) {
        if let Some(asked) = request.destination_sequence.filter(|&n| is_newer(n, self.sequence)) {
            self.sequence = asked;
        }
        self.send_reply(Reply {
            wants_ack: false,
            hops: (request.destination != self.settings.address).into(),
            destination: request.destination,
            destination_sequence: self.sequence,
            originator: request.originator,
            lifetime: self.settings.my_route_timeout() as u32,
        });
    }

    fn answer_from_table(&mut self, originator: Ipv4Addr, destination: Ipv4Addr) {
        let Some(route) = self.table.valid(destination).filter(|r| r.is_confirmed) else { return };
        let Some(destination_sequence) = route.sequence else { return };
        let (hops, lifetime) = (route.hops, route.until.saturating_sub(self.now) as u32);
        let wants_ack = false;
        let reply =
            Reply { wants_ack, hops, destination, destination_sequence, originator, lifetime };
        self.send_reply(reply);
    }

    /// Towards its originator. From then on, both next hops depend on this node.
    fn send_reply(&mut self, reply: Reply) {
        self.table.keep_until(reply.originator, self.now + self.settings.active_route_timeout);
        let Some(back) = self.table.valid(reply.originator).map(|r| r.next_hop) else { return };
        if let Some(onward) = self.table.valid(reply.destination).map(|route| route.next_hop) {
            for (to, user) in
                [(reply.destination, back), (onward, back), (reply.originator, onward)]
            {
                self.table
                    .valid(to)
                    .into_iter()
                    .for_each(|route| _ = route.precursors.insert(user));
            }
        }
        let message = Message::Reply(Reply { wants_ack: self.await_ack(back), ..reply });
        // ns-3 takes a reply's TTL for the hops that it may still go.
        self.act(Action::Send { to: Some(back), ttl: self.settings.net_diameter, message });
    }

    pub(crate) fn take_reply(&mut self, from: Ipv4Addr, reply: Reply) {
        let Reply { destination, originator, destination_sequence: sequence, .. } = reply;
        let until = self.now + u64::from(reply.lifetime);
        if destination == from && originator == from {
            return self.take_hello(from, sequence);
        }
        self.take_ack(from);
        if reply.wants_ack {
            self.act(Action::Send { to: Some(from), ttl: 1, message: Message::ReplyAck });
        }
        self.table.add_neighbour(from, self.now + self.settings.active_route_timeout);
        let Some(hops) = reply.hops.checked_add(1) else { return };
        if self.settings.is_own(destination) || !self.settings.is_in_network(destination) {
            return;
        }
        // It goes on even if it changed nothing here, or the asker would have to search again.
        let is_usable =
            self.table.consider(destination, Offer { next_hop: from, hops, sequence, until });
        if is_usable && !self.settings.is_own(originator) && self.now >= self.quiet_until {
            self.send_reply(Reply { hops, ..reply });
        }
    }
}
