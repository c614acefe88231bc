//! Who hands over first and last in each step.

use serde::{Deserialize, Serialize};

use crate::Party;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Order {
    RoundRobin,
    Rotating,
    BounceBack,
    AlmostArbitrary,
    Chaotic,
}

impl Order {
    /// For the step after `before`, which had that order. With `chained`, its last party is now
    /// the first. `step` counts from 0.
    pub(super) fn next(
        self,
        before: &[Party],
        step: usize,
        chained: bool,
        dice: &mut fastrand::Rng,
    ) -> Vec<Party> {
        let (mut order, count) = (before.to_vec(), before.len());
        if chained && self != Self::BounceBack {
            order.rotate_right(1);
        }
        let free = &mut order[usize::from(chained)..];
        match self {
            Self::RoundRobin => {}
            Self::Rotating => free.rotate_left(1),
            Self::BounceBack => order.reverse(),
            Self::Chaotic => dice.shuffle(free),
            Self::AlmostArbitrary => {
                // The last is known beforehand: each party has its turn at that.
                free.sort_unstable();
                free.rotate_left(step % free.len());
                dice.shuffle(&mut order[usize::from(chained)..count - 1]);
            }
        }
        order
    }
}
