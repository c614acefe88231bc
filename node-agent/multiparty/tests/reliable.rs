//! Channels on a simulated network that loses, repeats and reorders.

use std::collections::BTreeMap;

use hoplab_multiparty::reliable::{PATIENCE, ReliableChannel};
use hoplab_multiparty::{Error, Party};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const MS: u64 = 1_000_000;

struct Network {
    channels: Vec<ReliableChannel>,
    under_way: BTreeMap<(u64, u64), (Party, Vec<u8>)>,
    dice: fastrand::Rng,
    loss: f64,
    dead: Option<Party>,
    now: u64,
}

impl Network {
    fn new(parties: Party, loss: f64, seed: u64) -> Self {
        let channels = (0..parties).map(|me| ReliableChannel::new(me, parties, 9, 124)).collect();
        let dice = fastrand::Rng::with_seed(seed);
        Self { channels, under_way: BTreeMap::new(), dice, loss, dead: None, now: 0 }
    }

    fn step(&mut self) {
        let mut next = self.now + 1000 * MS;
        for (channel, _) in
            self.channels.iter_mut().zip(0..).filter(|(_, me)| self.dead != Some(*me))
        {
            next = next.min(channel.tick(self.now).unwrap_or(next));
            for datagram in channel.out.drain(..) {
                for &to in &datagram.to {
                    let copies = usize::from(self.dice.f64() >= self.loss)
                        * (1 + usize::from(self.dice.f64() < self.loss));
                    for _ in 0..copies {
                        let at = (self.now + self.dice.u64(1..9 * MS), self.dice.u64(..));
                        self.under_way.insert(at, (to, datagram.bytes.clone()));
                    }
                }
            }
        }
        self.now = next;
        if let Some(first) = self.under_way.first_entry().filter(|first| first.key().0 <= next) {
            let ((at, _), (to, bytes)) = first.remove_entry();
            self.now = at;
            self.channels[usize::from(to)].receive(&bytes, at);
        }
    }

    fn receive(&mut self, at: usize, from: Party, label: u32) -> Result<Vec<u8>, Error> {
        self.channels[at].expect(from, label, self.now);
        loop {
            if let Some(outcome) = self.channels[at].take() {
                return outcome;
            }
            assert!(self.now < 3_600_000 * MS, "it hangs");
            self.step();
        }
    }
}

proptest! {
    #![proptest_config(Config { cases: 60, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn messages_arrive_whole_and_only_losses_are_repaired(lengths in prop::collection::vec(0..9000usize, 1..5), lossy: bool, seed: u64) {
        let mut network = Network::new(3, if lossy { 0.6 } else { 0.0 }, seed);
        let body = |length: usize| (0..length).map(|at| (at * 7 + length) as u8).collect::<Vec<_>>();
        let to = |label: u32| if label % 2 == 0 { vec![1] } else { vec![1, 2] };
        for (label, &length) in (0..).zip(&lengths) {
            network.channels[0].send(to(label), label, body(length), 0);
        }
        for (label, &length) in lengths.iter().enumerate().rev() {
            for at in to(label as u32) {
                prop_assert_eq!(network.receive(at.into(), 0, label as u32).unwrap(), body(length));
            }
        }
        let (traffic, pieces) = (network.channels[0].traffic, lengths.iter().map(|l| l.div_ceil(100).max(1)));
        prop_assert!(traffic.pieces <= pieces.sum::<usize>() as u64 && (lossy || traffic.repairs == 0));
    }

    #[test]
    fn no_datagram_makes_it_panic(datagrams in prop::collection::vec((prop::array::uniform5(0..8u32), prop::collection::vec(any::<u8>(), 0..12)), 0..40)) {
        let mut channel = ReliableChannel::new(0, 3, 9, 124);
        channel.send(vec![1], 1, vec![5; 300], 0);
        for (words, body) in datagrams {
            channel.expect(1, words[2], 0);
            let datagram = [&9u32.to_be_bytes(), words.map(u32::to_be_bytes).as_flattened(), &body].concat();
            channel.receive(&datagram[..datagram.len() - usize::from(words[0] == 7) * 20], 0);
            prop_assert!(channel.take().and_then(Result::ok).is_none_or(|message| message.len() < 100));
        }
    }
}

#[test]
fn a_dead_party_is_named_to_all_in_time_and_a_slow_one_is_waited_for() {
    let mut network = Network::new(3, 0.3, 1);
    network.channels[1].expect(0, 0, 0);
    while network.now < 5 * PATIENCE {
        network.step();
    }
    assert!(network.channels[1].take().is_none());
    let died = network.now;
    network.dead = Some(0);
    // It waits for one that waits for the dead.
    assert!(matches!(network.receive(2, 1, 0), Err(Error::Silent(0))));
    assert!(network.now - died < PATIENCE + 5000 * MS);
}
