//! Users' own programs, and what they leave behind.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Bytes;

/// By path, below the programs' folder.
pub type Files = BTreeMap<String, Bytes>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Program {
    /// For the log.
    pub name: String,
    pub arguments: Vec<String>,
    pub environment: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProgramSpec {
    pub program: Program,
    pub timeout_ms: u32,
    /// A service is ready once it has opened this port.
    pub port: Option<u16>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Programs {
    /// For all of them.
    pub environment: BTreeMap<String, String>,
    pub setup: Vec<ProgramSpec>,
    pub services: Vec<ProgramSpec>,
    /// On the packet path, with the role of each member.
    pub protocol: Option<Program>,
    pub members: Vec<String>,
    /// The user's own routing daemon.
    pub routing: Option<Program>,
    /// They may open packet sockets, to watch the frames of others.
    #[serde(default)]
    pub overhear: bool,
    /// The experiment has no program here. The sandbox is for a held trial's sessions.
    #[serde(default)]
    pub only_by_hand: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FilePiece {
    pub name: String,
    pub data: Bytes,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LogLine {
    /// Since the plan came.
    pub time_s: f64,
    pub source: String,
    pub text: String,
}
