//! What a schedule means for one node: the moments at which its filter or its routes change. No I/O.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::net::Ipv4Addr;

use anyhow::{Context, Result, ensure};

use crate::host::SetChange;
use crate::host::{BLOCKED, loss};
use crate::wire::{Mac, Network, Schedule};

#[derive(Debug, Default)]
pub struct Moment {
    pub at_ms: u32,
    pub sets: Vec<SetChange>,
    /// Each destination with its next hop, if it has one.
    pub routes: Vec<(Ipv4Addr, Option<Ipv4Addr>)>,
}

/// What is in force on a node.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    /// Each set with each sender in it, as far as the schedule has a say.
    members: BTreeSet<(String, Mac)>,
    /// Empty under a routing daemon.
    next_hops: BTreeMap<Ipv4Addr, Option<Ipv4Addr>>,
}

impl State {
    /// As a trial sets the node up.
    pub fn planned(schedule: &Schedule, network: &Network) -> Self {
        let others = schedule.nodes.iter().map(|node| node.0).filter(|&to| to != network.address);
        let mut next_hops: BTreeMap<_, _> = others.map(|to| (to, None)).collect();
        next_hops.extend(network.neighbours.iter().map(|each| (each.address, Some(each.address))));
        next_hops.extend(network.routes.iter().map(|route| (route.to, Some(route.via))));
        next_hops.retain(|_, _| network.daemon.is_none());
        Self {
            members: network.blocked.iter().map(|&mac| (BLOCKED.into(), mac)).collect(),
            next_hops,
        }
    }

    pub fn unreachable(&self) -> Vec<(Ipv4Addr, Option<Ipv4Addr>)> {
        self.next_hops.iter().filter(|(_, via)| via.is_none()).map(|(&to, _)| (to, None)).collect()
    }

    pub fn apply(&mut self, moment: &Moment) {
        for SetChange { set, sender, enters } in &moment.sets {
            let member = (set.clone(), *sender);
            let _ =
                if *enters { self.members.insert(member) } else { self.members.remove(&member) };
        }
        self.next_hops.extend(moment.routes.iter().copied());
    }

    /// What leads from here to `goal`.
    pub fn way_to(&self, goal: &Self) -> Moment {
        let change = |member: &(String, Mac)| {
            let (set, sender) = member.clone();
            SetChange { set, sender, enters: goal.members.contains(member) }
        };
        let routes = goal.next_hops.iter().filter(|&(to, via)| self.next_hops.get(to) != Some(via));
        Moment {
            at_ms: 0,
            sets: self.members.symmetric_difference(&goal.members).map(change).collect(),
            routes: routes.map(|(&to, &via)| (to, via)).collect(),
        }
    }
}

/// By node: the neighbour of `source` on a shortest path there. Each node picks its own, and since
/// every hop gets nearer, the routes have no loops.
fn first_hops(neighbours: &[Vec<usize>], source: usize) -> Vec<Option<usize>> {
    let (mut first, mut frontier) = (vec![None; neighbours.len()], VecDeque::from([source]));
    while let Some(nearer) = frontier.pop_front() {
        for &node in &neighbours[nearer] {
            if node != source && first[node].is_none() {
                first[node] = first[nearer].or(Some(node));
                frontier.push_back(node);
            }
        }
    }
    first
}

/// Says whether the link is now up.
fn toggle(neighbours: &mut [Vec<usize>], one: u16, other: u16) -> bool {
    let mut is_up = false;
    for (at, to) in [(one, other), (other, one)].map(|(a, b)| (usize::from(a), usize::from(b))) {
        let place = neighbours[at].binary_search(&to);
        is_up = place.is_err();
        match place {
            Ok(place) => drop(neighbours[at].remove(place)),
            Err(place) => neighbours[at].insert(place, to),
        }
    }
    is_up
}

pub fn own_place(schedule: &Schedule, network: &Network) -> Result<u16> {
    let ends = schedule.changes.iter().map(|&(_, a, b)| a.max(b));
    let named = ends.chain(schedule.links.iter().map(|&(a, b)| a.max(b)));
    let named = named.chain(schedule.destinations.iter().copied());
    let last = named.chain(schedule.losses.iter().map(|change| change.sender)).max();
    ensure!(usize::from(last.unwrap_or(0)) < schedule.nodes.len(), "the schedule names no node");
    let own = schedule.nodes.iter().position(|node| node.0 == network.address);
    Ok(own.context("the schedule leaves this node out")?.try_into()?)
}

/// In order of time.
pub fn moments(schedule: &Schedule, network: &Network) -> Result<Vec<Moment>> {
    let (own, nodes) = (own_place(schedule, network)?, &schedule.nodes);
    let mut neighbours = vec![Vec::new(); nodes.len()];
    schedule.links.iter().for_each(|&(one, other)| _ = toggle(&mut neighbours, one, other));
    let (mut moments, planned) =
        (BTreeMap::<u32, Moment>::new(), State::planned(schedule, network));
    let mut next_hops: Vec<_> = nodes.iter().map(|node| *planned.next_hops.get(&node.0)?).collect();
    for together in schedule.changes.chunk_by(|one, next| one.0 == next.0) {
        let mut moment = Moment { at_ms: together[0].0, ..Moment::default() };
        for &(_, one, other) in together {
            let enters = !toggle(&mut neighbours, one, other);
            if one == own || other == own {
                let sender = nodes[usize::from(if one == own { other } else { one })].1;
                moment.sets.push(SetChange { set: BLOCKED.into(), sender, enters });
            }
        }
        if !schedule.destinations.is_empty() {
            let first = first_hops(&neighbours, own.into());
            for to in schedule.destinations.iter().map(|&to| usize::from(to)) {
                let via = first[to].map(|first| nodes[first].0);
                if std::mem::replace(&mut next_hops[to], via) != via {
                    moment.routes.push((nodes[to].0, via));
                }
            }
        }
        if !(moment.sets.is_empty() && moment.routes.is_empty()) {
            moments.insert(moment.at_ms, moment);
        }
    }
    let mut in_force = vec![None; nodes.len()];
    for change in &schedule.losses {
        let (at_ms, place, now) = (change.at_ms, usize::from(change.sender), loss::set_for(change));
        let before = std::mem::replace(&mut in_force[place], now.clone());
        let moment = moments.entry(at_ms).or_insert_with(|| Moment { at_ms, ..Moment::default() });
        for (set, enters) in [(&before, false), (&now, true)].into_iter().filter(|_| before != now)
        {
            moment.sets.extend(set.clone().map(|set| SetChange {
                set,
                sender: nodes[place].1,
                enters,
            }));
        }
    }
    Ok(moments.into_values().collect())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{from_value, json};

    use super::*;

    const NODES: u16 = 6;

    fn node(place: u16) -> (Ipv4Addr, Mac) {
        (Ipv4Addr::new(198, 18, 0, place as u8 + 1), Mac([2, 0, 0, 0, 0, place as u8]))
    }

    /// Of a node that starts with no link.
    fn network(own: u16) -> Network {
        let blocked: Vec<_> = (0..NODES).filter(|&other| other != own).map(|n| node(n).1).collect();
        let (address, mac) = node(own);
        let network = json!({"address": address, "mac": mac, "mtu": 1500, "neighbours": [],
            "routes": [], "blocked": blocked, "probe_ports": []});
        from_value(network).unwrap()
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 128,
            rng_seed: proptest::test_runner::RngSeed::Fixed(50),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn after_any_changes_filters_match_the_links_and_routes_are_shortest_paths(
            toggles in prop::collection::vec((0..NODES, 1..NODES), 0..40),
        ) {
            let changes: Vec<_> =
                (0..).zip(toggles).map(|(n, (a, step))| (n / 2 * 50, a, (a + step) % NODES)).collect();
            let schedule: Schedule = from_value(json!({"step": 2, "links": [], "losses": [],
                "destinations": (0..NODES).collect::<Vec<_>>(),
                "nodes": (0..NODES).map(node).collect::<Vec<_>>(), "changes": changes,
                "sampling": {"port": 1, "first_ms": 0, "interval_ms": 1, "count": 0}})).unwrap();
            let count = usize::from(NODES);
            let mut hops = vec![vec![99; count]; count];
            for &(_, a, b) in &changes {
                let (a, b) = (usize::from(a), usize::from(b));
                (hops[a][b], hops[b][a]) = (100 - hops[a][b], 100 - hops[a][b]);
            }
            for via in 0..count {
                hops[via][via] = 0;
                for (a, b) in (0..count * count).map(|both| (both / count, both % count)) {
                    hops[a][b] = hops[a][b].min(hops[a][via] + hops[via][b]);
                }
            }
            for own in 0..NODES {
                let planned = State::planned(&schedule, &network(own));
                let mut state = planned.clone();
                moments(&schedule, &network(own)).unwrap().iter().for_each(|each| state.apply(each));
                for other in (0..NODES).filter(|&other| other != own) {
                    let distance = hops[usize::from(own)][usize::from(other)];
                    let is_blocked = state.members.contains(&(BLOCKED.into(), node(other).1));
                    prop_assert_eq!(is_blocked, distance != 1);
                    let via = state.next_hops[&node(other).0].map(|via| via.octets()[3] - 1);
                    let rest = via.map_or(98, |via| hops[usize::from(via)][usize::from(other)]);
                    prop_assert_eq!(1 + rest, distance);
                }
                state.apply(&state.way_to(&planned));
                prop_assert_eq!(state, planned);
            }
        }
    }
}
