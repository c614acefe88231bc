//! The latest value of each figure, sent to the controller once a second.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

#[derive(Clone, Default)]
pub struct Gauges(Arc<Mutex<BTreeMap<&'static str, f64>>>);

impl Gauges {
    pub fn set(&self, name: &'static str, value: f64) {
        self.lock().insert(name, value);
    }

    pub fn clear(&self) {
        self.lock().clear();
    }

    pub fn read(&self) -> BTreeMap<String, f64> {
        self.lock().iter().map(|(&name, &value)| (name.to_owned(), value)).collect()
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<&'static str, f64>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
