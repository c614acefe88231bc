//! The clock and the cores that a forwarder works with.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::Result;
use hoplab_protocols::{Machine, PacketBuffer};
use rayon_core::{ThreadPool, ThreadPoolBuilder};

/// A sleep can overrun by a millisecond or more, so the end of a wait is spent awake.
const AWAKE_NS: u64 = 3_000_000;

pub struct Cores {
    zero: Instant,
    /// All but the calling thread. `None` if that is the only one.
    helpers: Option<ThreadPool>,
}

impl Cores {
    pub fn new(zero: Instant, cores: usize) -> Result<Self> {
        let helpers = cores.saturating_sub(1);
        let pool = ThreadPoolBuilder::new().num_threads(helpers).thread_name(|_| "crypto".into());
        Ok(Self { zero, helpers: (helpers > 0).then(|| pool.build()).transpose()? })
    }

    pub fn instant(&self, nanoseconds: u64) -> Option<Instant> {
        self.zero.checked_add(Duration::from_nanos(nanoseconds))
    }
}

impl Machine for Cores {
    fn now(&self) -> u64 {
        self.zero.elapsed().as_nanos() as u64
    }

    fn wait_until(&self, moment: u64) {
        std::thread::sleep(Duration::from_nanos(moment.saturating_sub(self.now() + AWAKE_NS)));
        while self.now() < moment {
            std::thread::yield_now();
        }
    }

    fn cores(&self) -> usize {
        1 + self.helpers.as_ref().map_or(0, ThreadPool::current_num_threads)
    }

    fn share(&self, buffers: &mut [PacketBuffer], work: &(dyn Fn(&mut PacketBuffer) + Sync)) {
        let Some(helpers) = &self.helpers else { return buffers.iter_mut().for_each(work) };
        let threads = self.cores().min(buffers.len());
        let left = Mutex::new(buffers.iter_mut());
        let take_turns = || std::iter::from_fn(|| left.lock().ok()?.next()).for_each(work);
        helpers.in_place_scope(|scope| {
            (1..threads).for_each(|_| scope.spawn(|_| take_turns()));
            take_turns();
        });
    }
}
