//! What a node reports: signed batches and their spool, the log, and live gauges.

pub mod gauges;
pub mod log;
pub mod recorder;
pub mod spool;
