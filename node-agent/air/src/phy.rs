//! The physical layer of 802.11: how long a frame takes, and how likely its bits survive.

use crate::Phy;
use crate::space::from_decibels;

/// A link takes the fastest rate for which its mean signal has this to spare.
const MARGIN_DB: f64 = 3.0;
/// At the ratio that a rate needs, one bit in 100,000 is wrong: 0.5 exp(-10.8).
const STEEPNESS: f64 = 10.8;
/// With this many times the needed ratio, errors are too rare to compute.
const FLAWLESS: f64 = 4.0;

#[derive(Clone, Copy, Debug)]
pub struct Rate {
    bits_per_second: u64,
    /// The signal to noise ratio, as a factor.
    needs: f64,
}

impl Rate {
    /// The logarithm of the chance that all bits of `duration` are right.
    ///
    /// The curve is that of differential phase keying, moved to the rate's own threshold.
    pub fn log_survival(self, ratio: f64, duration: u64) -> f64 {
        if ratio >= FLAWLESS * self.needs {
            return 0.0;
        }
        let bit_errors = 0.5 * (-STEEPNESS * ratio / self.needs).exp();
        (-bit_errors).ln_1p() * self.bits_per_second as f64 * duration as f64 / 1e9
    }
}

/// How one frame is sent.
#[derive(Clone, Copy, Debug)]
pub struct Modulation {
    pub rate: Rate,
    pub preamble: u64,
    pub duration: u64,
}

impl Phy {
    /// One that the standard lacks needs the signal of the next faster one.
    pub(crate) fn rate(&self, bits_per_second: u64) -> Rate {
        let known = self.rates.iter().find(|(rate, _)| *rate >= bits_per_second);
        let needs = from_decibels(known.or(self.rates.last()).map_or(0.0, |&(_, needs)| needs));
        Rate { bits_per_second, needs }
    }

    pub(crate) fn fastest_for(&self, ratio: f64) -> u64 {
        let decibels = 10.0 * ratio.log10() - MARGIN_DB;
        self.rates.iter().rfind(|(_, needs)| *needs <= decibels).unwrap_or(&self.rates[0]).0
    }

    pub(crate) fn data(&self, bytes: u64, rate: u64) -> Modulation {
        self.modulate(bytes, rate, self.preamble)
    }

    /// At the slowest basic rate, unless the link is set slower still.
    pub(crate) fn broadcast(&self, bytes: u64, limit: Option<u64>) -> Modulation {
        let rate = self.basic_rates[0].min(limit.unwrap_or(u64::MAX));
        self.modulate(bytes, rate, self.basic_preamble)
    }

    /// At the fastest basic rate that is no faster than the data.
    pub(crate) fn control(&self, bytes: u64, data_rate: u64) -> Modulation {
        let rate = self.basic_rates.iter().rfind(|&&rate| rate <= data_rate);
        self.modulate(bytes, *rate.unwrap_or(&self.basic_rates[0]), self.basic_preamble)
    }

    fn modulate(&self, bytes: u64, rate: u64, preamble: u64) -> Modulation {
        let bits = 8 * bytes + self.added_bits;
        let symbols = (bits * 1_000_000_000).div_ceil(rate * self.symbol);
        Modulation { rate: self.rate(rate), preamble, duration: preamble + symbols * self.symbol }
    }
}
