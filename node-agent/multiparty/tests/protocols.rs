//! Each protocol between threads, with counts held to the papers' formulas.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use hoplab_multiparty::contract::{self, Order};
use hoplab_multiparty::establishment::{self, Attack, Method};
use hoplab_multiparty::{Error, Label, Party, Record, Side, Transport, group};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

/// By sender, receiver and label.
type Letters = Mutex<BTreeMap<(Party, Party, Label), Vec<u8>>>;
/// A byte to flip: in the message with this sender, receiver and label, at this place.
type Damage = Option<((Party, Party, Label), usize)>;

struct InMemory<'a>(Party, &'a (Letters, Condvar), Instant, Damage);

impl Transport for InMemory<'_> {
    fn send(&mut self, to: &[Party], label: Label, body: &[u8]) {
        for &to in to {
            let (key, mut body) = ((self.0, to, label), body.to_vec());
            if let Some((_, place)) = self.3.filter(|(damaged, _)| *damaged == key) {
                let place = place % body.len();
                body[place] ^= 1;
            }
            assert!(self.1.0.lock().unwrap().insert(key, body).is_none(), "a label is reused");
        }
        self.1.1.notify_all();
    }

    fn receive(&mut self, from: Party, label: Label) -> Result<Vec<u8>, Error> {
        let ((letters, bell), key) = (self.1, (from, self.0, label));
        let waited =
            bell.wait_timeout_while(letters.lock().unwrap(), Duration::from_secs(60), |all| {
                !all.contains_key(&key)
            });
        waited.unwrap().0.get(&key).cloned().ok_or(Error::Silent(from))
    }

    fn now(&self) -> u64 {
        self.2.elapsed().as_nanos() as u64
    }

    fn wait_until(&mut self, moment: u64) -> Result<(), Error> {
        std::thread::sleep(Duration::from_nanos(moment.saturating_sub(self.now())));
        Ok(())
    }
}

fn talk(
    parties: Party,
    damage: Damage,
    part: impl Fn(&mut Side) -> Result<(), Error> + Sync,
) -> Vec<Record> {
    let (holes, zero, costs) = (Default::default(), Instant::now(), BTreeMap::new());
    let take_part = |me| {
        let mut transport = InMemory(me, &holes, zero, damage);
        let mut side = Side::new(me, parties, &mut transport, &costs);
        part(&mut side).map(|()| side.record).unwrap()
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..parties).map(|me| scope.spawn(move || take_part(me))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

/// Messages, and their bytes.
fn sent(records: &[Record], class: &str) -> (u64, u64) {
    let all = records.iter().flat_map(|record| &record.sent).filter(|sent| sent.class == class);
    all.fold((0, 0), |(count, bytes), sent| (count + sent.count, bytes + sent.bytes))
}

fn done(records: &[Record], operation: &str) -> u64 {
    records.iter().filter_map(|record| record.operations.get(operation)).sum()
}

fn keys<'a>(records: &'a [Record], name: &str) -> Vec<&'a String> {
    records.iter().filter_map(|record| record.digests.get(name)).collect()
}

fn sign(parties: Party, options: &contract::Options, breaker: Option<(Party, u16)>) -> Vec<Record> {
    let scheme = hoplab_crypto::scheme("ed25519", "sha256").unwrap();
    talk(parties, None, |side| {
        let signer = scheme.generate()?;
        let keys = contract::Keys {
            signer: &*signer,
            signature_len: scheme.signature_len(),
            certificate: &signer.public_key()?,
            open: &|_, key| scheme.verifier(key).ok().map(Arc::from),
        };
        let breaks_off_at = breaker.filter(|(party, _)| *party == side.me).map(|(_, step)| step);
        contract::run(side, &contract::Options { breaks_off_at, ..options.clone() }, &keys)
    })
}

fn options() -> impl Strategy<Value = contract::Options> {
    use Order::*;
    let orders =
        prop::sample::select(vec![RoundRobin, Rotating, BounceBack, AlmostArbitrary, Chaotic]);
    (1..8u16, any::<[bool; 2]>(), orders, any::<u32>()).prop_map(
        |(prolongations, [semi_sequential, piggyback], order, seed)| contract::Options {
            prolongations,
            semi_sequential,
            piggyback,
            order,
            seed,
            breaks_off_at: None,
        },
    )
}

fn establish(options: &establishment::Options, damage: Damage) -> Vec<Record> {
    let (parties, secrets) =
        (2 + Party::from(options.method == Method::Kerberos), [[1; 16], [2; 16]]);
    talk(parties, damage, |side| {
        let known = secrets.get(usize::from(side.me)).map_or(secrets.as_flattened(), |own| own);
        establishment::run(side, options, known)
    })
}

fn of(method: Method, compressed: bool, attack: Option<Attack>) -> establishment::Options {
    let lifetime_ms = if attack == Some(Attack::ExpiredTicket) { 20 } else { 60_000 };
    establishment::Options { method, compressed, lifetime_ms, attack }
}

proptest! {
    #![proptest_config(Config { cases: 120, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_contract_is_signed_with_the_papers_counts(parties in 2..7u16, options in options()) {
        let (records, n, g) = (sign(parties, &options, None), u64::from(parties), u64::from(options.prolongations));
        let signatures = if options.semi_sequential { g * (n - 1) + 1 } else { g * n };
        let exchanges = match (options.piggyback, options.semi_sequential) {
            (true, _) => signatures,
            (false, false) => g * n * (n - 1) / 2,
            (false, true) => g * (n * (n + 1) - 4) / 2 + 1,
        };
        prop_assert!(records.iter().all(|record| record.holds == Some(options.prolongations)));
        prop_assert_eq!((done(&records, "sign"), done(&records, "verify")), (signatures, signatures * (n - 1)));
        prop_assert_eq!(sent(&records, "exchanges").0, exchanges);
        prop_assert_eq!(sent(&records, "closing").0, (n - 2) * u64::from(options.piggyback));
    }

    #[test]
    fn breaking_off_gains_one_step_at_most(parties in 2..7u16, options in options(), (who, when) in any::<(u16, u16)>()) {
        let (who, step) = (who % parties, when % options.prolongations + 1);
        let mut holds: Vec<_> = sign(parties, &options, Some((who, step))).iter().filter_map(|record| record.holds).collect();
        let breakers = holds.remove(who.into());
        prop_assert!(holds.iter().all(|&victims| victims < step && breakers <= victims + 1), "{breakers} {holds:?}");
    }

    #[test]
    fn a_group_has_one_key_and_a_new_one_after_a_leave(parties in 3..20u16, leaver: u16, tree: bool, curve: bool) {
        let (group, leaver) = (if curve { "ecdh-secp112r1" } else { "dh-512" }.into(), leaver % parties);
        let options = group::Options { group, tree, leaver: Some(leaver) };
        let (records, n) = (talk(parties, None, |side| group::run(side, &options)), u64::from(parties));
        let (before, after) = (keys(&records, "key"), keys(&records, "key_after_leave"));
        prop_assert_eq!((before.len() as u64, after.len() as u64), (n, n - 1));
        prop_assert!(!records[usize::from(leaver)].digests.contains_key("key_after_leave"));
        prop_assert!(before.iter().all(|key| *key == before[0]) && after.iter().all(|key| *key == after[0]));
        prop_assert_ne!(before[0], after[0]);
        let k = if !curve { 64 } else if tree { 14 } else { 29 };
        let upflow = |n: u64| (n, ((n + 3) * n / 2 - 3) * k);
        let join = |i: u64| 2 * u64::from(i.next_power_of_two().ilog2()) * k + (2 * i - 1) * 3;
        if tree {
            prop_assert_eq!(sent(&records, "messages"), (3 * (n - 1), (2..=n).map(join).sum()));
            prop_assert_eq!(sent(&records, "leave").0, 1);
        } else {
            prop_assert_eq!((sent(&records, "messages"), sent(&records, "leave")), (upflow(n), upflow(n - 1)));
        }
    }

    #[test]
    fn kerberos_refuses_any_altered_bit_after_the_request(way in 0..3usize, place: usize) {
        let damaged = [(2, 0, 0), (0, 1, 0), (1, 0, 0)][way];
        let records = establish(&of(Method::Kerberos, false, None), Some((damaged, place)));
        prop_assert!(records.iter().any(|record| record.refused.is_some()));
        prop_assert!(records[0].digests.is_empty());
    }
}

#[test]
fn the_last_party_of_a_step_gains_exactly_one_by_breaking_off() {
    for (semi_sequential, piggyback) in [(false, false), (false, true), (true, false), (true, true)]
    {
        let order = Order::RoundRobin;
        let options = contract::Options {
            prolongations: 5,
            semi_sequential,
            piggyback,
            order,
            seed: 1,
            breaks_off_at: None,
        };
        let holds: Vec<_> = sign(3, &options, Some((2, 1))).iter().map(|r| r.holds).collect();
        assert_eq!(holds, [Some(0), Some(0), Some(1)]);
    }
}

#[test]
fn keys_are_established_with_the_papers_sizes_and_operations() {
    for (method, compressed, messages) in [
        (Method::Kerberos, false, (4, (160 + 768 + 512 + 128) / 8)),
        (Method::Ecdh, false, (2, 160)),
        (Method::Ecmqv, false, (2, 160)),
        (Method::Ecmqv, true, (2, 98)),
        (Method::MlKem, false, (2, 32 + 1184 + 1088)),
    ] {
        let records = establish(&of(method, compressed, None), None);
        let held = keys(&records, "key");
        assert_eq!((held.len(), held.iter().collect::<BTreeSet<_>>().len()), (2, 1));
        assert_eq!(sent(&records, "messages"), messages);
        let blocks = 8 * u64::from(method == Method::Kerberos);
        assert_eq!((done(&records, "encrypt"), done(&records, "decrypt")), (blocks, blocks));
    }
}

#[test]
fn each_attack_is_refused_by_the_responder() {
    for (method, compressed, attack, why) in [
        (Method::Kerberos, false, Attack::ReplayedTicket, "replayed"),
        (Method::Kerberos, false, Attack::ExpiredTicket, "expired"),
        (Method::Ecmqv, false, Attack::WrongStaticKey, "static key"),
        (Method::Ecmqv, false, Attack::OffCurvePoint, "not on the curve"),
        (Method::Ecdh, true, Attack::OffCurvePoint, "not on the curve"),
    ] {
        let records = establish(&of(method, compressed, Some(attack)), None);
        assert!(records[1].refused.is_some_and(|given| given.contains(why)), "{attack:?}");
        assert!(keys(&records, "key").is_empty(), "{attack:?}");
    }
}
