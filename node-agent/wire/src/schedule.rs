//! Links that change by the clock while a trial measures. Times are milliseconds since the start of
//! the schedule's first step, and nodes are places in `nodes`.

use std::net::Ipv4Addr;

use serde::{Deserialize, Serialize};

use super::Mac;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Schedule {
    /// It runs from this step until the last measurement has ended.
    pub step: u16,
    pub nodes: Vec<(Ipv4Addr, Mac)>,
    /// At the start. Under a routing daemon, this and `changes` hold only the node's own links.
    pub links: Vec<(u16, u16)>,
    /// In order of time. Each turns a link on that was off, or off that was on.
    pub changes: Vec<(u32, u16, u16)>,
    /// Those to which the node keeps its static routes right.
    pub destinations: Vec<u16>,
    /// In order of time.
    pub losses: Vec<LossChange>,
    pub sampling: Sampling,
}

/// From then on, the filter drops these shares of a sender's frames.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct LossChange {
    pub at_ms: u32,
    pub sender: u16,
    pub loss: f64,
    pub broadcast_loss: f64,
}

/// The small broadcasts by which the proof samples the links.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Sampling {
    pub port: u16,
    pub first_ms: u32,
    pub interval_ms: u32,
    pub count: u32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ScheduleReport {
    /// Each step, with its start and its end.
    pub steps: Vec<(u16, u32, u32)>,
    /// For how long the node followed the schedule.
    pub until_ms: u32,
    /// How long after its time a change was in force, at most.
    pub late_ms: f64,
    /// The kernel made every change, and found the filter as the last one had left it.
    pub filter_intact: bool,
    /// The times of the node's own probes.
    pub sent: Vec<u32>,
    /// Probes that came through: the sender, its time there, and two times here between which it
    /// came.
    pub heard: Vec<(u16, u32, u32, u32)>,
}
