//! Incremental contract signing, after Stini, Baselt and Mauve, "Feasibility of Incremental
//! Contract Signing". Parties sign one contract again and again with ever later expiry. Each hands
//! over its next signature only after it has verified the others' last.

mod order;
mod signer;

use std::sync::Arc;

use hoplab_crypto::{Signer, Verifier};
use serde::{Deserialize, Serialize};

use crate::{Error, Party, Side};
pub use order::Order;
use signer::{Halt, Signatory};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Options {
    pub prolongations: u16,
    pub semi_sequential: bool,
    /// Signatures go round a ring together.
    pub piggyback: bool,
    pub order: Order,
    /// The same for all parties. It decides the shuffled orders, and is part of the contract.
    pub seed: u32,
    /// This party hands over no signature for this step or a later one.
    pub breaks_off_at: Option<u16>,
}

pub type OpenCertificate<'a> = &'a dyn Fn(Party, &[u8]) -> Option<Arc<dyn Verifier>>;

pub struct Keys<'a> {
    pub signer: &'a dyn Signer,
    pub signature_len: usize,
    pub certificate: &'a [u8],
    pub open: OpenCertificate<'a>,
}

pub fn run(side: &mut Side, options: &Options, keys: &Keys) -> Result<(), Error> {
    if side.parties < 2 || options.prolongations == 0 {
        return Err(Error::Plan("a contract needs two parties and a step"));
    }
    let mut party = Signatory::meet(side, options, keys)?;
    party.side.mark("began");
    let outcome = if options.piggyback { ring(&mut party) } else { direct(&mut party) };
    if let Err(Halt::Error(error)) = outcome {
        return Err(error);
    }
    party.side.mark("ended");
    party.part()
}

fn direct(party: &mut Signatory) -> Result<(), Halt> {
    let (options, me) = (party.options, party.side.me);
    let mut dice = fastrand::Rng::with_seed(options.seed.into());
    let mut order: Vec<_> = (0..party.side.parties).collect();
    for step in 1..=options.prolongations {
        // In a semi-sequential step, the last party's signature serves the next step too.
        let chained = options.semi_sequential && step > 1;
        if step > 1 {
            order = options.order.next(&order, usize::from(step) - 1, chained, &mut dice);
        }
        let (first, rest) = order.split_at(chained.into());
        let (middle, last) = rest.split_at(rest.len() - usize::from(options.semi_sequential));
        if middle.contains(&me) {
            party.sign(step)?;
            exchange_pairwise(party, middle)?;
            last.iter().chain(first).for_each(|&to| party.hand_own("exchanges", to));
        } else {
            if last == [me] {
                party.sign(step.saturating_add(1).min(options.prolongations))?;
            }
            middle.iter().try_for_each(|&from| party.take(from))?;
        }
        party.verify()?;
        if let Some(&last) = last.first().filter(|&&last| last != me) {
            party.take(last)?;
            party.verify()?;
        }
        party.side.others().into_iter().try_for_each(|other| party.require(other, step))?;
        if last == [me] {
            party.side.others().into_iter().for_each(|to| party.hand_own("exchanges", to));
        }
        party.go_on()?;
    }
    Ok(())
}

/// All sign for the same step, so a reply need not wait for the other's signature to be verified.
fn exchange_pairwise(party: &mut Signatory, among: &[Party]) -> Result<(), Halt> {
    let place = among.iter().position(|&other| other == party.side.me).unwrap_or_default();
    for &earlier in &among[..place] {
        party.take(earlier)?;
        party.hand_own("replies", earlier);
    }
    for &later in &among[place + 1..] {
        party.hand_own("exchanges", later);
        party.take(later)?;
    }
    Ok(())
}

/// Turn k is that of party k mod n. Once all is signed, n - 2 more turns spread the last signatures.
fn ring(party: &mut Signatory) -> Result<(), Halt> {
    let (options, count) = (party.options, usize::from(party.side.parties));
    let (steps, shared) =
        (usize::from(options.prolongations), usize::from(options.semi_sequential));
    let signatures = steps * (count - shared) + shared;
    let step_of = |turn: usize| (turn / (count - shared) + 1).min(steps) as u16;
    let (party_of, end) = (|turn: usize| (turn % count) as Party, signatures + count - 2);
    for turn in (usize::from(party.side.me)..=end).step_by(count) {
        if turn < signatures {
            party.sign(step_of(turn))?;
        }
        if turn > 0 {
            party.take(party_of(turn - 1))?;
            party.verify()?;
        }
        for earlier in turn.saturating_sub(count - 1)..turn.min(signatures) {
            party.require(party_of(earlier), step_of(earlier))?;
        }
        party.go_on()?;
        if turn < end {
            let class = if turn < signatures { "exchanges" } else { "closing" };
            party.hand_all(class, party_of(turn + 1));
        }
    }
    Ok(())
}
