//! What a node reports: signed batches and their spool, the log, and live gauges.

pub mod gauges;
pub mod log;
pub mod recorder;
pub mod spool;

use crate::wire::{Failure, FailureKind};

/// With the whole chain of causes as its text, and the kind of the outermost one that has any.
pub fn failure_of(error: &anyhow::Error) -> Failure {
    let kind = error.downcast_ref::<Failure>().map_or(FailureKind::Other, |failure| failure.kind);
    kind.with(format!("{error:#}"))
}

#[cfg(test)]
mod tests {
    use anyhow::anyhow;

    use super::*;

    #[test]
    fn a_kind_survives_more_context_and_never_comes_from_the_text() {
        let error = anyhow!("no nft").context(FailureKind::Setup.with("unfit")).context("trial 3");
        let failure = failure_of(&error);
        assert_eq!(
            (failure.kind, &*failure.message),
            (FailureKind::Setup, "trial 3: unfit: no nft")
        );
        assert_eq!(failure_of(&anyhow!("cannot set up")).kind, FailureKind::Other);
    }
}
