//! A chain of forwarders, joined by hand.

use std::net::Ipv4Addr;
use std::sync::Arc;

use hoplab_crypto::Signer;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::scp::VerifyAt;
use crate::*;

const NOW: u64 = 1_000;
const EXPIRY: u64 = 2_000;
const LAST: usize = 3;

fn address(node: usize) -> Ipv4Addr {
    Ipv4Addr::new(198, 19, 0, node as u8 + 1)
}

fn checksum(header: &[u8]) -> u16 {
    let sum: u32 = header.chunks(2).map(|w| u32::from(u16::from_be_bytes([w[0], w[1]]))).sum();
    let folded = (sum & 0xffff) + (sum >> 16);
    !((folded & 0xffff) + (folded >> 16)) as u16
}

fn packet(ttl: u8, payload: &[u8]) -> Vec<u8> {
    let [high, low] = (20 + payload.len() as u16).to_be_bytes();
    let mut packet = vec![0x45, 0, high, low, 0, 0, 0, 0, ttl, 17, 0, 0];
    packet.extend(address(0).octets());
    packet.extend(address(LAST).octets());
    let sum = checksum(&packet);
    packet[10..12].copy_from_slice(&sum.to_be_bytes());
    packet.extend(payload);
    packet
}

/// Holds the last frame or packet that a forwarder put out.
#[derive(Default)]
struct Output(Option<Vec<u8>>);

impl Outlet for Output {
    fn send_toward(&mut self, _: Ipv4Addr, frame: &[u8]) -> bool {
        self.0.replace(frame.to_vec()).is_none()
    }

    fn deliver(&mut self, packet: &[u8]) -> bool {
        self.0.replace(packet.to_vec()).is_none()
    }
}

struct Chain(Vec<Forwarder>);

impl Chain {
    fn new(settings: Settings) -> Self {
        let scheme = hoplab_crypto::scheme("ed25519", "sha256").unwrap();
        let signer: Arc<dyn Signer> = scheme.generate().unwrap().into();
        let node = |index| {
            let verifier = scheme.verifier(&signer.public_key().unwrap()).unwrap();
            let credentials = Credentials {
                signature_len: Some(scheme.signature_len()),
                signer: (index == 0).then(|| signer.clone()),
                certified: [(address(0), Certified { verifier, valid: 0..EXPIRY })].into(),
            };
            let members = (0..=LAST).map(address).collect();
            Forwarder::new(address(index), members, 7, 2, settings.build(credentials).unwrap())
        };
        Self((0..=LAST).map(node).collect())
    }

    fn scp(sign_every: u32, tolerance: u32, verify_at: VerifyAt) -> Self {
        Self::new(Settings::Scp(scp::Settings { sign_every, tolerance, verify_at }))
    }

    fn originate(&mut self, step: u16, packet: &[u8]) -> Vec<u8> {
        let mut output = Output::default();
        self.0[0].originate(step, packet, &mut output);
        output.0.unwrap()
    }

    fn offer(&mut self, node: usize, now: u64, mut frame: Vec<u8>) -> Option<Vec<u8>> {
        let mut output = Output::default();
        self.0[node].receive(0, now, &mut frame, &mut output);
        output.0
    }

    fn carry(&mut self, frame: Vec<u8>) -> Option<Vec<u8>> {
        (1..=LAST).try_fold(frame, |frame, node| self.offer(node, NOW, frame))
    }

    fn send(&mut self, step: u16, packet: &[u8]) -> Option<Vec<u8>> {
        let frame = self.originate(step, packet);
        self.carry(frame)
    }

    fn each(&self, count: impl Fn(&Counters) -> u64) -> Vec<u64> {
        self.0.iter().map(|node| count(&node.counters()[0])).collect()
    }

    fn rejected(&self, reason: Reject) -> Vec<u64> {
        self.each(|counters| counters.rejected.get(reason.name()).copied().unwrap_or(0))
    }
}

#[test]
fn the_destination_may_leave_verifying_to_the_relays() {
    let mut chain = Chain::scp(1, 0, VerifyAt::Relays);
    assert!(chain.send(0, &packet(64, b"x")).is_some());
    assert_eq!(chain.each(|c| c.verified), [0, 1, 1, 0]);
}

#[test]
fn each_step_starts_with_a_signed_packet_and_has_its_own_counters() {
    let mut chain = Chain::scp(2, 0, VerifyAt::All);
    chain.send(0, &packet(64, b"x"));
    chain.send(1, &packet(64, b"x"));
    let verified: Vec<_> = chain.0[1].counters().iter().map(|c| c.verified).collect();
    assert_eq!(verified, [1, 1]);
}

#[test]
fn a_stripped_signature_is_refused() {
    let mut chain = Chain::scp(1, 5, VerifyAt::All);
    let mut frame = chain.originate(0, &packet(64, b"x"));
    frame.truncate(frame.len() - 64);
    assert_eq!(chain.carry(frame), None);
    assert_eq!(chain.rejected(Reject::MissingSignature), [0, 1, 0, 0]);
}

#[test]
fn an_expired_certificate_is_refused() {
    let mut chain = Chain::scp(1, 0, VerifyAt::All);
    let frame = chain.originate(0, &packet(64, b"x"));
    assert_eq!(chain.offer(1, EXPIRY, frame.clone()), None);
    assert_eq!(chain.rejected(Reject::ExpiredCertificate), [0, 1, 0, 0]);
    assert!(chain.offer(1, EXPIRY - 1, frame).is_some());
}

#[test]
fn a_packet_runs_out_of_hops_as_it_would_in_the_kernel() {
    let mut chain = Chain::new(Settings::Pass(pass::Settings {}));
    assert!(chain.send(0, &packet(3, b"x")).is_some());
    assert_eq!(chain.send(0, &packet(2, b"x")), None);
    assert_eq!(chain.rejected(Reject::HopLimit), [0, 0, 1, 0]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(2004),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_lth_packet_is_signed_and_all_arrive_whole(
        l in 1..6u32,
        ttl in 3..=255u8,
        payloads in vec(vec(any::<u8>(), 0..200), 1..20),
    ) {
        let mut chain = Chain::scp(l, 0, VerifyAt::All);
        for payload in &payloads {
            prop_assert_eq!(chain.send(0, &packet(ttl, payload)), Some(packet(ttl - 2, payload)));
        }
        let sent = payloads.len() as u64;
        let signed = sent.div_ceil(l.into());
        prop_assert_eq!(chain.each(|c| c.signed), [signed, 0, 0, 0]);
        prop_assert_eq!(chain.each(|c| c.verified), [0, signed, signed, signed]);
        prop_assert_eq!(chain.each(|c| c.forwarded), [0, sent, sent, 0]);
    }

    #[test]
    fn no_altered_bit_passes_and_the_original_still_does(
        at in any::<prop::sample::Index>(),
        bit in 0..8u8,
    ) {
        let mut chain = Chain::scp(1, 0, VerifyAt::All);
        let frame = chain.originate(0, &packet(64, b"payload"));
        let mut altered = frame.clone();
        altered[1 + at.index(frame.len() - 1)] ^= 1 << bit;
        prop_assert_eq!(chain.offer(1, NOW, altered), None);
        prop_assert!(chain.carry(frame).is_some());
    }

    #[test]
    fn each_frame_passes_once_in_any_order(l in 1..4u32, order in vec(0..12usize, 1..40)) {
        let mut chain = Chain::scp(l, 12, VerifyAt::All);
        let frames: Vec<_> = (0..12).map(|_| chain.originate(0, &packet(64, b"x"))).collect();
        for (turn, &index) in order.iter().enumerate() {
            let first_time = !order[..turn].contains(&index);
            prop_assert_eq!(chain.carry(frames[index].clone()).is_some(), first_time);
        }
    }

    #[test]
    fn at_most_l_plus_s_packets_pass_between_signatures(l in 2..5u32, s in 0..6u32) {
        let mut chain = Chain::scp(l, s, VerifyAt::All);
        let mut passed = 0;
        for sequence in 0..l * 20 {
            let frame = chain.originate(0, &packet(64, b"x"));
            if sequence % l != 0 && chain.carry(frame).is_some() {
                passed += 1;
            }
        }
        prop_assert_eq!(passed, l + s);
        // The next signature lets the flow go on.
        prop_assert!(chain.send(0, &packet(64, b"signed")).is_some());
        prop_assert!(chain.send(0, &packet(64, b"unsigned")).is_some());
    }

    #[test]
    fn truncated_and_random_frames_are_counted_and_dropped(
        keep in 0..100usize,
        noise in vec(any::<u8>(), 0..80),
    ) {
        let mut chain = Chain::scp(1, 0, VerifyAt::All);
        let mut frame = chain.originate(0, &packet(64, b"payload"));
        frame.truncate(keep);
        frame.extend(noise);
        prop_assert_eq!(chain.offer(1, NOW, frame), None);
        let rejected = chain.0[1].counters().iter().flat_map(|c| c.rejected.values());
        prop_assert_eq!(rejected.sum::<u64>(), 1);
    }
}
