//! A barrier that needs no leader and survives loss, repeats and reordering. No I/O.
//!
//! Nodes tell each other all they know, and merge what they hear. No node can be more than one
//! meeting ahead of another, so the verdict of the last meeting is all that a straggler needs.

use std::collections::BTreeSet;

/// The first step that failed.
pub type Verdict = Option<i32>;

const NO_FAILURE: i32 = i32::MAX;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tally {
    members: u16,
    /// How many are complete.
    pub meetings: u32,
    last_verdict: i32,
    arrived: BTreeSet<u16>,
    failed: i32,
    /// The member that gave up the trial.
    pub quitter: Option<u16>,
}

impl Tally {
    pub fn new(members: u16) -> Self {
        let (last_verdict, failed) = (NO_FAILURE, NO_FAILURE);
        Self { members, meetings: 0, last_verdict, arrived: BTreeSet::new(), failed, quitter: None }
    }

    pub fn last_verdict(&self) -> Verdict {
        Some(self.last_verdict).filter(|&step| step != NO_FAILURE)
    }

    pub fn missing(&self) -> impl Iterator<Item = u16> {
        (0..self.members).filter(|member| !self.arrived.contains(member))
    }

    pub fn has_arrived(&self, member: u16) -> bool {
        self.arrived.contains(&member)
    }

    pub fn arrive(&mut self, member: u16, failed: Verdict) {
        self.arrived.insert(member);
        self.failed = self.failed.min(failed.unwrap_or(NO_FAILURE));
        self.close_if_complete();
    }

    pub fn merge(&mut self, theirs: &Self) {
        let quitter = self.quitter.into_iter().chain(theirs.quitter).min();
        if theirs.meetings > self.meetings {
            self.clone_from(theirs);
        } else if theirs.meetings == self.meetings {
            self.arrived.extend(&theirs.arrived);
            self.failed = self.failed.min(theirs.failed);
            self.close_if_complete();
        }
        self.quitter = quitter;
    }

    fn close_if_complete(&mut self) {
        if self.arrived.len() == usize::from(self.members) {
            self.meetings += 1;
            self.last_verdict = std::mem::replace(&mut self.failed, NO_FAILURE);
            self.arrived.clear();
        }
    }

    /// `meetings u32 | last verdict i32 | failed i32 | quitter u16 | a bit for each member`
    pub fn encode(&self) -> Vec<u8> {
        let mut bits = vec![0; usize::from(self.members).div_ceil(8)];
        self.arrived.iter().for_each(|member| bits[usize::from(member / 8)] |= 1 << (member % 8));
        let words = [self.meetings as i32, self.last_verdict, self.failed].map(i32::to_be_bytes);
        [words.as_flattened(), &self.quitter.unwrap_or(u16::MAX).to_be_bytes(), &bits].concat()
    }

    pub fn decode(bytes: &[u8], members: u16) -> Option<Self> {
        let (head, bits) = bytes.split_first_chunk::<14>()?;
        let word = |at: usize| i32::from_be_bytes([0, 1, 2, 3].map(|byte| head[at + byte]));
        let has = |member: &u16| bits[usize::from(member / 8)] & (1 << (member % 8)) != 0;
        (bits.len() == usize::from(members).div_ceil(8)).then(|| Self {
            members,
            meetings: word(0) as u32,
            last_verdict: word(4),
            failed: word(8),
            quitter: Some(u16::from_be_bytes([head[12], head[13]])).filter(|&q| q < members),
            arrived: (0..members).filter(has).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const MEMBERS: u16 = 4;
    const MEETINGS: usize = 3;

    struct Member {
        tally: Tally,
        entered: usize,
        verdicts: Vec<Verdict>,
    }

    impl Member {
        fn advance(&mut self, me: usize, failures: &[Vec<Verdict>]) {
            if self.tally.meetings as usize > self.verdicts.len() {
                self.verdicts.push(self.tally.last_verdict());
            } else if self.entered == self.verdicts.len() && self.entered < MEETINGS {
                self.tally.arrive(me as u16, failures[self.entered][me]);
                self.entered += 1;
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(19003),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn all_get_the_same_verdicts_and_none_passes_early(
            failures in prop::collection::vec(
                prop::collection::vec(prop::option::of(-1..9), 4), MEETINGS),
            events in prop::collection::vec((0..4usize, any::<prop::sample::Index>(), 0..3), 0..300),
        ) {
            let fresh = |_| Member { tally: Tally::new(MEMBERS), entered: 0, verdicts: vec![] };
            let mut members: Vec<_> = (0..MEMBERS).map(fresh).collect();
            let mut ever_sent = vec![Tally::new(MEMBERS).encode()];
            for (me, pick, kind) in events {
                if kind == 0 {
                    members[me].advance(me, &failures);
                } else {
                    // Any message, however old; mostly a recent one.
                    let recent = if kind == 1 { 0 } else { ever_sent.len().saturating_sub(4) };
                    let heard = Tally::decode(pick.get::<Vec<u8>>(&ever_sent[recent..]), MEMBERS);
                    members[me].tally.merge(&heard.unwrap());
                }
                ever_sent.push(members[me].tally.encode());
                let slowest = members.iter().map(|member| member.entered).min().unwrap();
                prop_assert!(members[me].tally.meetings as usize <= slowest);
            }
            // Along a chain, where only neighbours hear each other, all get to the end.
            for me in (0..4).cycle().take(200) {
                members[me].advance(me, &failures);
                let said = members[me].tally.clone();
                for neighbour in [me.saturating_sub(1), (me + 1).min(3)] {
                    members[neighbour].tally.merge(&said);
                }
            }
            let expected: Vec<_> = failures.iter().map(|f| f.iter().flatten().min().copied()).collect();
            for member in members {
                prop_assert_eq!(&member.verdicts, &expected);
            }
        }

        #[test]
        fn only_messages_of_the_right_length_are_read(bytes: Vec<u8>, members in 1..200u16) {
            let fits = bytes.len() == Tally::new(members).encode().len();
            prop_assert_eq!(Tally::decode(&bytes, members).is_some(), fits);
        }
    }
}
