mod common;

use common::{Network, address};
use hoplab_aodv::{Message, Router, Settings};

/// The times and TTLs of a node's own requests.
fn requests(network: &Network, node: usize) -> Vec<(u64, u8)> {
    let is_own = |m: &Message| matches!(m, Message::Request(r) if r.originator == address(node));
    let own = network.sent.iter().filter(|(_, from, _, message)| *from == node && is_own(message));
    own.map(|&(at, _, ttl, _)| (at, ttl)).collect()
}

fn numbers(network: &Network) -> Vec<u32> {
    network.delivered.iter().map(|((.., number), _)| *number).collect()
}

#[test]
fn rings_widen_at_the_rfcs_times_and_the_search_then_ends() {
    let mut network = Network::new(2, &[]);
    network.send((0, 1, 0));
    network.run(60_000);
    let rings = [(0, 1), (240, 3), (640, 5), (1200, 7), (1920, 35), (4720, 35), (10_320, 35)];
    assert_eq!(requests(&network, 0), rings);
    assert_eq!(network.given_up, [21_520]);
    assert_eq!(Settings::new(address(0)).longest_discovery(), 21_520);
}

#[test]
fn packets_wait_for_their_route_and_keep_their_order() {
    let mut network = Network::chain(6);
    network.stream(0, 5, 0..20);
    assert_eq!(numbers(&network), Vec::from_iter(0..20));
    assert!(network.delivered.iter().all(|&(_, hops)| hops == 5));
    assert_eq!(requests(&network, 0), [(0, 1), (240, 3), (640, 5)]);
}

#[test]
fn the_oldest_packets_give_way() {
    let mut network = Network::chain(3);
    (0..100).for_each(|number| network.send((0, 2, number)));
    network.run(1000);
    assert_eq!(numbers(&network), Vec::from_iter(36..100));
}

#[test]
fn a_route_in_use_stays_and_an_idle_network_falls_silent() {
    let mut network = Network::chain(4);
    network.stream(0, 3, 0..300);
    assert_eq!((network.delivered.len(), requests(&network, 0).len()), (300, 2));
    let hellos = network.sent.iter().filter(|(at, from, ..)| *at > 10_000 && *from == 3).count();
    assert!((20..=23).contains(&hellos), "{hellos}");
    network.run(3_100);
    assert!(network.next_hops.keys().all(|&(at, to)| at.abs_diff(to) == 1));
    let count = network.sent.len();
    network.run(60_000);
    assert_eq!((network.sent.len(), network.next_hops.len()), (count, 0));
    assert!(network.routers.iter().all(|router| router.due().is_none()));
}

#[test]
fn an_error_leads_the_source_round_a_broken_link() {
    let mut network = Network::new(7, &[(0, 1), (1, 2), (2, 3), (0, 4), (4, 5), (5, 6), (6, 3)]);
    network.stream(0, 3, 0..50);
    network.toggle(2, 3);
    network.stream(0, 3, 50..150);
    let errors = network.sent.iter().filter(|(.., m)| matches!(m, Message::Error { .. }));
    assert_eq!(Vec::from_iter(errors.map(|&(_, from, ..)| from))[..2], [2, 1]);
    // Between one and two HELLO intervals pass before the link counts as lost.
    assert!((10..=21).contains(&(150 - network.delivered.len())));
    assert_eq!(network.delivered.last(), Some(&((0, 3, 149), 4)));
    // The search starts from the length of the lost route.
    assert_eq!(requests(&network, 0)[2].1, 5);
}

#[test]
fn a_link_that_breaks_before_its_first_hello_is_given_up_too() {
    let mut network = Network::new(4, &[(0, 1), (0, 2), (2, 3), (3, 1)]);
    network.routers[0].lacks_route(address(0), address(1), None, 0);
    network.act(0);
    network.run(10);
    network.toggle(0, 1);
    network.stream(0, 1, 0..40);
    assert_eq!(network.delivered.last(), Some(&((0, 1, 39), 3)));
}

#[test]
fn a_relay_answers_for_the_destination_and_tells_it_the_way_back() {
    let mut network = Network::new(5, &[(0, 1), (1, 2), (2, 3), (4, 1)]);
    network.stream(0, 3, 0..10);
    network.stream(4, 3, 10..11);
    assert_eq!(requests(&network, 4).len(), 1);
    assert_eq!(network.next_hops.get(&(3, 4)), Some(&2));
}

#[test]
fn a_link_that_works_one_way_is_avoided() {
    let mut network = Network::new(4, &[(0, 1), (1, 2), (2, 3)]);
    network.links.insert((0, 3));
    network.stream(0, 3, 0..10);
    assert_eq!(network.delivered.len(), 10);
    assert!(network.delivered.iter().all(|&(_, hops)| hops == 3));
}

#[test]
fn a_gateway_answers_for_its_hosts() {
    let mut network = Network::chain(3);
    let settings = Settings { hosts: vec![address(9)], ..Settings::new(address(2)) };
    network.routers[2] = Router::new(settings);
    network.routers[0].lacks_route(address(0), address(9), None, 0);
    network.act(0);
    network.run(500);
    assert_eq!([(0, 9), (1, 9)].map(|key| network.next_hops[&key]), [1, 2]);
}

#[test]
fn a_restarted_node_relays_only_after_the_delete_period() {
    let mut network = Network::chain(3);
    network.stream(0, 2, 0..10);
    network.run(10_000);
    network.routers[1] = Router::restarted(Settings::new(address(1)), network.now);
    network.delivered.clear();
    network.stream(0, 2, 0..149);
    assert!(network.delivered.is_empty());
    network.stream(0, 2, 149..300);
    assert_eq!(numbers(&network).last(), Some(&299));
}

#[test]
fn a_node_sends_ten_requests_a_second_at_most() {
    let mut network = Network::new(60, &[]);
    (1..60).for_each(|to| network.send((0, to, 0)));
    network.run(5_000);
    let times = requests(&network, 0);
    assert!(times.len() >= 50 && times.windows(11).all(|ten| ten[10].0 - ten[0].0 >= 1000));
}
