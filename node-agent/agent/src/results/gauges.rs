//! The latest value of each figure, sent to the controller once a second.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hoplab_protocols::Totals;

use crate::wire::Gauge;

#[derive(Default)]
struct Figures {
    of_this_run: BTreeMap<Gauge, f64>,
    since_start: Totals,
}

#[derive(Clone, Default)]
pub struct Gauges(Arc<Mutex<Figures>>);

impl Gauges {
    pub fn set(&self, name: Gauge, value: f64) {
        self.lock().of_this_run.insert(name, value);
    }

    /// Adds what one trial's path has done since `before`.
    pub fn count(&self, now: Totals, before: Totals) {
        let sum = &mut self.lock().since_start;
        sum.signatures_made += now.signatures_made - before.signatures_made;
        sum.signatures_checked += now.signatures_checked - before.signatures_checked;
        sum.rejected += now.rejected - before.rejected;
    }

    pub fn clear(&self) {
        self.lock().of_this_run.clear();
    }

    pub fn read(&self) -> BTreeMap<Gauge, f64> {
        let Figures { of_this_run, since_start } = &*self.lock();
        let counts = [
            (Gauge::SignaturesMade, since_start.signatures_made as f64),
            (Gauge::SignaturesChecked, since_start.signatures_checked as f64),
            (Gauge::PacketsRejected, since_start.rejected as f64),
        ];
        let latest = of_this_run.iter().map(|(&name, &value)| (name, value));
        latest.chain(counts).collect()
    }

    fn lock(&self) -> MutexGuard<'_, Figures> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
