//! What a node reports.

use std::collections::BTreeMap;

use hoplab_protocols::{Claim, Counters};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{EnergyUse, Failure, FailureKind, FilePiece, LogLine, NodeEnvironment, WifiUse};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Batch {
    pub protocol: u32,
    pub run: String,
    pub trial: u32,
    pub role: String,
    /// Counts from 0 within the trial.
    pub number: u32,
    pub samples: Vec<Sample>,
    pub steps: Vec<StepReport>,
    pub claims: Vec<Claim>,
    /// Pieces of one name follow each other.
    #[serde(default)]
    pub files: Vec<FilePiece>,
    #[serde(default)]
    pub log: Vec<LogLine>,
    /// Set on the trial's last batch.
    pub end: Option<TrialEnd>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sample {
    pub step: u16,
    pub metric: String,
    pub sequence: u32,
    /// Since the step began.
    pub time_s: f64,
    /// `None` for a probe that was lost.
    pub value: Option<f64>,
    pub detail: BTreeMap<String, f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StepReport {
    pub step: u16,
    pub facts: Map<String, Value>,
    pub error: Option<String>,
    pub error_kind: Option<FailureKind>,
    pub usage: Usage,
    pub draw: Option<EnergyUse>,
    pub wifi: Option<WifiUse>,
    /// For how long the agent did not get to run.
    pub stalled_seconds: f64,
    pub routing: Option<super::RoutingUse>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Usage {
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub agent_cpu_seconds: f64,
    /// The part of `cpu_seconds` that served hoplab itself.
    pub instrument_cpu_seconds: f64,
    /// For how long a hypervisor kept a core waiting, on average over the cores.
    pub stolen_seconds: f64,
    pub tx_bytes: u64,
    pub rx_bytes: u64,
    /// IP packets that the kernel passed on for others.
    pub kernel_forwarded: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TrialEnd {
    pub error: Option<String>,
    pub error_kind: Option<FailureKind>,
    /// One entry per step; empty when the agent was not on the packet path.
    pub packets: Vec<Counters>,
    /// The largest IP packet that applications could send unfragmented.
    pub mtu: Option<u16>,
    pub surroundings: Option<NodeEnvironment>,
    #[serde(default)]
    pub warnings: Vec<String>,
    /// What happened to the node and spoiled the trial. It goes on from the node's name.
    pub fault: Option<String>,
    /// It came at the trial's start or end, where other nodes may have had it unnoticed.
    #[serde(default)]
    pub fault_may_be_shared: bool,
    pub schedule: Option<super::ScheduleReport>,
    /// What a user did on the node. Each goes on from the node's name.
    #[serde(default)]
    pub by_hand: Vec<String>,
}

impl TrialEnd {
    /// The first failure stands.
    pub fn fail(&mut self, failure: Failure) {
        if self.error.is_none() {
            (self.error, self.error_kind) = (Some(failure.message), Some(failure.kind));
        }
    }
}

impl Sample {
    /// `detail` is a struct of numbers. A flag becomes 0 or 1, and `None` is left out.
    pub fn add_detail(&mut self, detail: impl Serialize) {
        let Ok(Value::Object(fields)) = serde_json::to_value(detail) else { return };
        for (name, value) in fields {
            let number = value.as_f64().or(value.as_bool().map(|flag| u8::from(flag).into()));
            self.detail.extend(number.map(|number| (name, number)));
        }
    }

    pub fn with_detail(mut self, detail: impl Serialize) -> Self {
        self.add_detail(detail);
        self
    }
}
