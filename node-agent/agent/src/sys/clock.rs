//! The real-time clock as the controller last saw it.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant, SystemTime};

static TOLD: Mutex<Option<(Instant, Duration)>> = Mutex::new(None);

fn read() -> (Instant, Duration) {
    (Instant::now(), SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default())
}

/// Since 1970, for the controller, which works out this node's offset from it.
pub fn tell() -> Duration {
    TOLD.lock().unwrap_or_else(PoisonError::into_inner).insert(read()).1
}

/// What was told, and when. Times counted from there fit that offset even if the clock is set.
pub fn told() -> (Instant, Duration) {
    TOLD.lock().unwrap_or_else(PoisonError::into_inner).unwrap_or_else(read)
}
