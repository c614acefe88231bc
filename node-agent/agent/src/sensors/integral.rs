//! Readings summed to energy. A span with a gap in its readings has no figure. No I/O.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::Reading;
use crate::wire::EnergyUse;

/// A reading that takes this long says nothing about the present.
const STALE: Duration = Duration::from_secs(10);
/// A counter's power over less time than this is noise.
const SHORTEST_SPAN_S: f64 = 0.5;

pub struct Integral {
    joules: f64,
    at: Instant,
    /// It holds until the next reading.
    held_watts: f64,
    shown_watts: Option<f64>,
    failing: bool,
    failures: u64,
    last_error: String,
}

pub struct Mark {
    at: Instant,
    joules: f64,
    failures: u64,
    sound: bool,
    last_error: String,
}

impl Integral {
    pub fn new(at: Instant) -> Self {
        let last_error = "the meter gave no fresh reading".to_owned();
        Self {
            joules: 0.0,
            at,
            held_watts: 0.0,
            shown_watts: None,
            failing: true,
            failures: 0,
            last_error,
        }
    }

    pub fn add(&mut self, reading: Result<Reading>, now: Instant) {
        let span = now - std::mem::replace(&mut self.at, now);
        self.joules += self.held_watts * span.as_secs_f64();
        self.failing = false;
        match reading {
            Ok(Reading::Watts(watts)) if watts.is_finite() && watts >= 0.0 => {
                (self.held_watts, self.shown_watts) = (watts, Some(watts));
                self.failures += u64::from(span > STALE);
            }
            Ok(Reading::Watts(watts)) => self.fail(format!("the meter read {watts} W")),
            Ok(Reading::Joules(joules)) => {
                self.joules += joules;
                if span.as_secs_f64() >= SHORTEST_SPAN_S {
                    self.shown_watts = Some(joules / span.as_secs_f64());
                }
            }
            Err(error) => self.fail(format!("{error:#}")),
        }
    }

    fn fail(&mut self, why: String) {
        (self.failing, self.shown_watts, self.last_error) = (true, None, why);
        self.failures += 1;
    }

    pub fn watts(&self) -> Option<f64> {
        self.shown_watts
    }

    pub fn mark(&self, now: Instant) -> Mark {
        let span = now - self.at;
        Mark {
            at: now,
            joules: self.joules + self.held_watts * span.as_secs_f64(),
            failures: self.failures,
            sound: !self.failing && span <= STALE,
            last_error: self.last_error.clone(),
        }
    }
}

impl Mark {
    pub fn since(self, start: &Self) -> EnergyUse {
        let whole = start.sound && self.sound && start.failures == self.failures;
        EnergyUse {
            seconds: (self.at - start.at).as_secs_f64(),
            joules: whole.then_some(self.joules - start.joules),
            error: (!whole).then_some(self.last_error),
        }
    }
}

#[cfg(test)]
mod tests {
    use anyhow::anyhow;

    use super::*;

    #[test]
    fn power_holds_between_readings_and_a_gap_spoils_only_its_own_span() {
        let zero = Instant::now();
        let at = |seconds| zero + Duration::from_secs(seconds);
        let mut integral = Integral::new(zero);
        let before_any = integral.mark(zero);
        integral.add(Ok(Reading::Watts(2.0)), at(0));
        let start = integral.mark(at(1));
        integral.add(Ok(Reading::Watts(5.0)), at(2));
        assert_eq!(integral.mark(at(4)).since(&start).joules, Some(2.0 + 10.0));
        assert_eq!(integral.mark(at(4)).since(&before_any).joules, None);
        assert_eq!(integral.mark(at(20)).since(&start).joules, None);

        integral.add(Err(anyhow!("unplugged")), at(5));
        integral.add(Ok(Reading::Watts(3.0)), at(6));
        let later = integral.mark(at(6));
        assert_eq!(integral.mark(at(7)).since(&start).error.unwrap(), "unplugged");
        assert_eq!(integral.mark(at(7)).since(&later).joules, Some(3.0));
    }
}
