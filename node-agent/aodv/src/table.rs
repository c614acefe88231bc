//! The routing table, and the rules for sequence numbers that keep it free of loops.
//!
//! The RFC allows readings that form loops (van Glabbeek, Höfner, Tan and Portmann, "Sequence
//! Numbers Do Not Guarantee Loop Freedom"). Here a destination's number never falls and is never
//! forgotten, and it rises whenever a route that others may have learned ends, by expiry too.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

/// Numbers wrap around (6.1).
pub fn is_newer(one: u32, other: u32) -> bool {
    (one.wrapping_sub(other) as i32).is_positive()
}

pub fn newest(one: Option<u32>, other: Option<u32>) -> Option<u32> {
    match one.zip(other) {
        Some((one, other)) => Some(if is_newer(one, other) { one } else { other }),
        None => one.or(other),
    }
}

pub struct Route {
    pub next_hop: Ipv4Addr,
    pub hops: u8,
    pub sequence: Option<u32>,
    /// A message gave the number with this route, so the route may be passed on under it.
    pub is_confirmed: bool,
    pub is_valid: bool,
    /// Of a valid route, when it expires. Of any other, when it ended.
    pub until: u64,
    /// Neighbours that may send to the destination through this node.
    pub precursors: BTreeSet<Ipv4Addr>,
}

/// A route, as a message describes it.
pub struct Offer {
    pub next_hop: Ipv4Addr,
    pub hops: u8,
    pub sequence: u32,
    pub until: u64,
}

#[derive(Default)]
pub struct Table {
    routes: BTreeMap<Ipv4Addr, Route>,
    /// Each destination with its new next hop, until the router takes them.
    pub changes: Vec<(Ipv4Addr, Option<Ipv4Addr>)>,
}

impl Table {
    pub fn get(&self, to: Ipv4Addr) -> Option<&Route> {
        self.routes.get(&to)
    }

    pub fn valid(&mut self, to: Ipv4Addr) -> Option<&mut Route> {
        self.routes.get_mut(&to).filter(|route| route.is_valid)
    }

    pub fn all_valid(&self) -> impl Iterator<Item = (Ipv4Addr, &Route)> {
        self.routes.iter().filter(|(_, route)| route.is_valid).map(|(&to, route)| (to, route))
    }

    /// Takes the route if it is fresher or shorter (6.2). Says whether the table now has a valid
    /// one that is at least as good, since only then may the message be passed on.
    pub fn consider(&mut self, to: Ipv4Addr, offer: Offer) -> bool {
        if let Some(route) = self.routes.get_mut(&to) {
            if route.sequence.is_some_and(|own| is_newer(own, offer.sequence)) {
                return route.is_valid;
            }
            if route.sequence == Some(offer.sequence) && route.is_valid && route.hops <= offer.hops
            {
                route.is_confirmed = true;
                if route.next_hop == offer.next_hop {
                    route.until = route.until.max(offer.until);
                }
                return true;
            }
        }
        let route = self.set(to, offer.next_hop, offer.hops, offer.until);
        (route.sequence, route.is_confirmed) = (Some(offer.sequence), true);
        true
    }

    /// Any message shows a route to its sender, but no sequence number.
    pub fn add_neighbour(&mut self, neighbour: Ipv4Addr, until: u64) {
        self.set(neighbour, neighbour, 1, until);
    }

    pub fn keep_until(&mut self, to: Ipv4Addr, until: u64) {
        if let Some(route) = self.valid(to) {
            route.until = route.until.max(until);
        }
    }

    /// `reported` is the number that an error gave. Returns the neighbours that used the route.
    pub fn invalidate(
        &mut self,
        to: Ipv4Addr,
        reported: Option<u32>,
        now: u64,
    ) -> BTreeSet<Ipv4Addr> {
        let Some(route) = self.routes.get_mut(&to).filter(|route| route.is_valid) else {
            return BTreeSet::new();
        };
        let raised = route.sequence.map(|own| own.wrapping_add(route.is_confirmed.into()));
        (route.sequence, route.until) = (newest(raised, reported), now);
        (route.is_valid, route.is_confirmed) = (false, false);
        self.changes.push((to, None));
        std::mem::take(&mut route.precursors)
    }

    /// The next search then starts with the smallest ring.
    pub fn forget_hops(&mut self) {
        self.routes.values_mut().filter(|route| !route.is_valid).for_each(|route| route.hops = 0);
    }

    fn set(&mut self, to: Ipv4Addr, next_hop: Ipv4Addr, hops: u8, until: u64) -> &mut Route {
        let route = self.routes.entry(to).or_insert(Route {
            next_hop,
            hops,
            sequence: None,
            is_confirmed: false,
            is_valid: false,
            until,
            precursors: BTreeSet::new(),
        });
        if !route.is_valid || route.next_hop != next_hop {
            self.changes.push((to, Some(next_hop)));
        }
        route.until = if route.is_valid { route.until.max(until) } else { until };
        (route.next_hop, route.hops, route.is_valid) = (next_hop, hops, true);
        route
    }
}
