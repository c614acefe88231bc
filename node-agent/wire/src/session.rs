//! What a user does by hand on a node whose trial is held.

use serde::{Deserialize, Serialize};

use super::{Bytes, Network, Program};

/// Where a trial waits for its user.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Hold {
    /// Nodes meet once more before this step, or after the last.
    pub step: u16,
    /// Sessions and the programs' folder go on into the next trial.
    pub lasts: bool,
}

/// The number of that meeting. No step's barrier has it.
pub const HOLD_BARRIER: u32 = 1 << 17;

/// The most bytes that a node sends of a session before the user has read them.
pub const SESSION_WINDOW: u64 = 256 << 10;

/// Rows and columns.
pub type TerminalSize = [u16; 2];

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum SessionJob {
    Program {
        program: Program,
        terminal: Option<TerminalSize>,
    },
    /// Its output is pcap.
    Capture {
        snap: u16,
    },
    Links {
        network: Box<Network>,
        /// For the log. Empty if the change is not this node's.
        news: String,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SessionInput {
    pub run: String,
    pub session: u32,
    pub data: Bytes,
    /// No more data will come.
    pub ends: bool,
    pub terminal: Option<TerminalSize>,
    /// The bytes of output that the user has read so far.
    pub read: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SessionOutput {
    pub run: String,
    pub session: u32,
    pub stdout: Bytes,
    pub stderr: Bytes,
    /// The bytes of input that the program has taken so far.
    pub taken: u64,
    /// Set in the last message, as a shell would give it.
    pub status: Option<i32>,
    pub error: Option<String>,
}
