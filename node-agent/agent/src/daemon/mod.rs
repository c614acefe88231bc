//! `hoplab-agent run`: takes leases from the controller, and runs their trials.

pub mod config;
mod fitness;
pub mod lease;
mod lease_timer;
pub mod serve;
mod supervisor;
