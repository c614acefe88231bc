//! What a node keeps of the packets that it handles: counts, times, and single probes' passages.

mod counters;
mod timing;
mod trace;

pub use counters::{Counters, Dropped, Reject};
pub use trace::{Passage, Tracer};
