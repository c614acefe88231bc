//! A cable between a gateway and a host that has no radio. Each direction has the whole rate.

use std::collections::VecDeque;

use crate::settings::WireSettings;

/// Ethernet's preamble, header, checksum and gap, and its least payload.
const FRAMING_BYTES: u64 = 38;
const LEAST_BYTES: u64 = 46;

pub struct Wire {
    pub settings: WireSettings,
    queue: usize,
    /// From the gateway, and from the host: when each waiting frame will have left.
    leaving: [VecDeque<u64>; 2],
}

impl Wire {
    pub fn new(settings: WireSettings, queue: usize) -> Self {
        Self { settings, queue, leaving: Default::default() }
    }

    /// Who gets the frame by the cable, if anyone does.
    pub fn far_end(&self, from: usize, to: Option<usize>) -> Option<usize> {
        let WireSettings { gateway, host, .. } = self.settings;
        let end = [(gateway, host), (host, gateway)].into_iter().find(|&(near, _)| near == from)?.1;
        to.is_none_or(|to| to == end).then_some(end)
    }

    /// When it arrives. `None` if the queue is full.
    pub fn carry(&mut self, from: usize, ready: u64, bytes: u64) -> Option<u64> {
        let leaving = &mut self.leaving[usize::from(from == self.settings.host)];
        while leaving.front().is_some_and(|&at| at <= ready) {
            leaving.pop_front();
        }
        if leaving.len() >= self.queue {
            return None;
        }
        let bits = 8 * (bytes.max(LEAST_BYTES) + FRAMING_BYTES);
        let sending = self.settings.rate.map_or(0, |rate| bits * 1_000_000_000 / rate);
        let left = leaving.back().map_or(ready, |&at| at) + sending;
        leaving.push_back(left);
        Some(left + self.settings.delay)
    }
}
