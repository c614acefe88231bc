//! Channels on a simulated network that loses, repeats and reorders.

use std::collections::BTreeMap;

use hoplab_multiparty::reliable::{PATIENCE, Path, ReliableChannel};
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
    path: Path,
    /// When the channel has carried all that waits for it.
    free_at: u64,
}

impl Network {
    fn new(parties: Party, loss: f64, seed: u64) -> Self {
        Self::over(Path::default(), parties, loss, seed)
    }

    fn over(path: Path, parties: Party, loss: f64, seed: u64) -> Self {
        let channels = (0..parties).map(|me| ReliableChannel::new(me, parties, 9, 124).over(path));
        let (channels, dice) = (channels.collect(), fastrand::Rng::with_seed(seed));
        let under_way = BTreeMap::new();
        Self { channels, under_way, dice, loss, dead: None, now: 0, path, free_at: 0 }
    }

    fn step(&mut self) {
        let mut next = self.now + 1000 * MS;
        for (channel, _) in
            self.channels.iter_mut().zip(0..).filter(|(_, me)| self.dead != Some(*me))
        {
            next = next.min(channel.tick(self.now).unwrap_or(next));
            for datagram in channel.out.drain(..) {
                let Path { round_trip_ns, datagram_ns, .. } = self.path;
                let on_air = datagram_ns * datagram.bytes.len().min(124) as u64 / 124;
                self.free_at = self.free_at.max(self.now) + on_air;
                let arrives = self.free_at + round_trip_ns / 2 - datagram_ns;
                for &to in &datagram.to {
                    let copies = usize::from(self.dice.f64() >= self.loss)
                        * (1 + usize::from(self.dice.f64() < self.loss));
                    for _ in 0..copies {
                        let at = (arrives + self.dice.u64(1..9 * MS), self.dice.u64(..));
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
        self.awaited_at(at)
    }

    fn awaited_at(&mut self, at: usize) -> Result<Vec<u8>, Error> {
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
    fn a_long_or_slow_path_that_loses_nothing_repeats_nothing(lengths in prop::collection::vec(0..5000usize, 1..6), delay in 50..3000u64, on_air in 0..500u64, seed: u64) {
        let path = Path { round_trip_ns: 2 * (delay + on_air) * MS, datagram_ns: on_air * MS, silence_ns: 0 };
        let mut network = Network::over(path, 2, 0.0, seed);
        for (label, &length) in (0..).zip(&lengths) {
            let from = (label % 2) as Party;
            network.channels[usize::from(from)].send(vec![1 - from], label, vec![7; length], network.now);
            // The sender waits for the answer meanwhile, and so asks for it now and then.
            network.channels[usize::from(from)].expect(1 - from, label + 1, network.now);
            let at = usize::from(1 - from);
            if label == 0 {
                network.channels[at].expect(from, label, 0);
            }
            prop_assert_eq!(network.awaited_at(at).unwrap().len(), length);
        }
        prop_assert_eq!(network.channels.iter().map(|each| each.traffic.repairs).sum::<u64>(), 0);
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
