//! A node as the agent found it, and what a trial sets up on it.

pub mod capture;
pub mod checks;
pub mod environment;
pub mod feed;
pub mod hardware;
pub mod inspection;
pub mod keyring;
pub mod node;
pub mod routing;
pub mod schedule;
pub mod undo;
