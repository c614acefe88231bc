//! The real-time clock as the controller last saw it, and a clock that counts suspended time.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use nix::time::{ClockId, clock_gettime};

static TOLD: Mutex<Option<(Instant, Duration)>> = Mutex::new(None);

fn read() -> (Instant, Duration) {
    (Instant::now(), SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default())
}

/// Unlike `Instant`, it goes on while the machine is suspended.
pub fn since_boot() -> Duration {
    clock_gettime(ClockId::CLOCK_BOOTTIME).expect("every Linux has this clock").into()
}

/// Of a moment near now, in seconds since 1970. `None` if the clock has plainly been set since.
pub fn instant_of(seconds: f64) -> Option<Instant> {
    let (now, since_1970) = read();
    let ahead = seconds - since_1970.as_secs_f64();
    let gap = Duration::try_from_secs_f64(ahead.abs()).ok().filter(|gap| gap.as_secs() < 10)?;
    if ahead < 0.0 { now.checked_sub(gap) } else { now.checked_add(gap) }
}

/// Since 1970, for the controller, which works out this node's offset from it.
pub fn tell() -> Duration {
    TOLD.lock().unwrap_or_else(PoisonError::into_inner).insert(read()).1
}

/// What was told, and when. Times counted from there fit that offset even if the clock is set.
pub fn told() -> (Instant, Duration) {
    TOLD.lock().unwrap_or_else(PoisonError::into_inner).unwrap_or_else(read)
}
