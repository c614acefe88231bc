mod common;

use common::Network;
use hoplab_aodv::Message;
use proptest::prelude::*;

const NODES: usize = 6;

#[derive(Clone, Debug)]
enum Event {
    Toggle(usize, usize),
    Send(usize, usize),
    /// Any frame that is under way arrives, arrives and stays under way, or is lost.
    Arrive(usize),
    Repeat(usize),
    Lose(usize),
    /// Frames are held up meanwhile.
    Wait(u64),
    Run(u64),
    Forget(usize),
}

fn event() -> impl Strategy<Value = Event> {
    let pair = (0..NODES, 1..NODES).prop_map(|(a, step)| (a, (a + step) % NODES));
    prop_oneof![
        3 => pair.clone().prop_map(|(a, b)| Event::Toggle(a, b)),
        // Few destinations, so that their routes meet.
        8 => (2..NODES, 0..2usize).prop_map(|(a, b)| Event::Send(a, b)),
        2 => pair.prop_map(|(a, b)| Event::Send(a, b)),
        16 => (0..99usize).prop_map(Event::Arrive),
        1 => (0..99usize).prop_map(Event::Repeat),
        3 => (0..99usize).prop_map(Event::Lose),
        3 => prop_oneof![0..300u64, 0..4000u64].prop_map(Event::Wait),
        3 => (0..1500u64).prop_map(Event::Run),
        1 => (0..NODES).prop_map(Event::Forget),
    ]
}

fn apply(network: &mut Network, event: &Event) {
    match *event {
        Event::Toggle(a, b) => network.toggle(a, b),
        Event::Send(source, to) => network.send((source, to, 0)),
        Event::Wait(millis) => network.advance(network.now + millis, false),
        Event::Run(millis) => network.run(millis),
        Event::Forget(at) => {
            network.routers[at].forget();
            network.act(at);
        }
        _ if network.under_way.is_empty() => {}
        Event::Arrive(place) | Event::Repeat(place) | Event::Lose(place) => {
            let place = place % network.under_way.len();
            let frame = network.under_way[place].clone();
            if !matches!(event, Event::Repeat(_)) {
                network.under_way.remove(place);
            }
            if !matches!(event, Event::Lose(_)) {
                network.hand_over(&frame);
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(3561),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_order_loss_or_delay_of_messages_makes_a_loop(events in prop::collection::vec(event(), 300)) {
        let mut network = Network::chain(NODES);
        for event in &events {
            apply(&mut network, event);
            prop_assert!(!network.has_loop());
        }
    }

    #[test]
    fn whatever_came_before_a_connected_network_delivers(events in prop::collection::vec(event(), 100)) {
        let mut network = Network::chain(NODES);
        events.iter().for_each(|event| apply(&mut network, event));
        network.links = Network::chain(NODES).links;
        network.stream(NODES - 1, 0, 1..400);
        prop_assert!(network.delivered.contains(&((NODES - 1, 0, 399), NODES - 1)));
    }

    #[test]
    fn what_is_parsed_encodes_to_the_same_and_a_cut_one_is_refused(
        kind in 0..6u8,
        rest in prop::collection::vec(prop_oneof![0..3u8, any::<u8>()], 0..40),
    ) {
        if let Some(message) = Message::parse(&[vec![kind], rest].concat()) {
            let bytes = message.encode();
            prop_assert_eq!(Message::parse(&bytes[..bytes.len() - 1]), None);
            prop_assert_eq!(Message::parse(&bytes), Some(message));
        }
    }
}
