//! When one station may next send: its backoff counter, and all that holds the counter back.

use fastrand::Rng;

use crate::DcfSettings;

pub struct Backoff {
    dice: Rng,
    window: u64,
    /// It runs on with an empty queue, so the next frame may find it at zero.
    slots: u64,
    /// The frame found the channel idle, and drew no backoff.
    is_skipped: bool,
    /// The end of the DIFS or EIFS that last began.
    not_before: u64,
    /// The network allocation vector: others have announced an exchange that lasts until then.
    nav: u64,
    /// Set if an RTS announced it. It lapses then, unless a frame has followed.
    nav_lapses: Option<u64>,
}

impl Backoff {
    pub fn new(settings: &DcfSettings, dice: Rng) -> Self {
        let (slots, is_skipped, not_before, nav, nav_lapses) = Default::default();
        Self { dice, window: settings.window, slots, is_skipped, not_before, nav, nav_lapses }
    }

    /// If the channel stays idle.
    pub fn ends(&self, settings: &DcfSettings) -> u64 {
        self.counts_from(settings) + self.slots * settings.slot
    }

    /// The channel turns busy. Only whole slots have counted.
    pub fn freeze(&mut self, settings: &DcfSettings, now: u64) {
        let idle = now.saturating_sub(self.counts_from(settings));
        self.slots = self.slots.saturating_sub(idle / settings.slot);
    }

    /// Likewise, for another's signal. A frame that had hoped to go without a backoff draws one.
    pub fn defer(&mut self, settings: &DcfSettings, now: u64) {
        self.freeze(settings, now);
        if std::mem::take(&mut self.is_skipped) {
            self.slots = self.dice.u64(..=self.window);
        }
    }

    pub fn hold_until(&mut self, time: u64) {
        self.not_before = self.not_before.max(time);
    }

    /// A frame that was read ends an EIFS early.
    pub fn hold_only_until(&mut self, time: u64) {
        self.not_before = time;
    }

    /// A frame has come. One that finds the channel idle listens for a DIFS, and takes no backoff.
    pub fn begin(&mut self, settings: &DcfSettings, now: u64, hears_signal: bool) {
        if hears_signal || self.nav() > now {
            if self.slots == 0 {
                self.slots = self.dice.u64(..=self.window);
            }
        } else if self.slots == 0 || self.ends(settings) <= now {
            (self.slots, self.is_skipped) = (0, true);
            self.hold_until(now + settings.difs);
        }
    }

    /// After an attempt. The window doubles if the same frame is tried again.
    pub fn restart(&mut self, settings: &DcfSettings, now: u64, is_retry: bool) {
        let doubled = (2 * self.window + 1).min(settings.largest_window);
        self.window = if is_retry { doubled } else { settings.window };
        (self.slots, self.is_skipped) = (self.dice.u64(..=self.window), false);
        self.hold_until(now + settings.difs);
    }

    pub fn nav(&self) -> u64 {
        self.nav.min(self.nav_lapses.unwrap_or(u64::MAX))
    }

    pub fn set_nav(&mut self, until: u64, lapses: Option<u64>) {
        if until > self.nav() {
            (self.nav, self.nav_lapses) = (until, lapses);
        }
    }

    /// The radio has begun to follow a frame.
    pub fn confirm_nav(&mut self, now: u64) {
        if let Some(lapsed) = self.nav_lapses.take().filter(|&at| at <= now) {
            self.nav = self.nav.min(lapsed);
        }
    }

    fn counts_from(&self, settings: &DcfSettings) -> u64 {
        self.not_before.max(self.nav() + settings.difs)
    }
}
