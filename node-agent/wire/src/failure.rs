//! Why something failed. The controller decides by the kind, and shows the text to people.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    /// The node could not set the trial up, which counts against it.
    Setup,
    /// It lost the other nodes at a barrier, and is fit for the next trial.
    OutOfStep,
    /// Another party of a protocol failed first.
    PeerFailed,
    LeaseLapsed,
    PlanUnreadable,
    NotWifi,
    Other,
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
}

impl FailureKind {
    pub fn with(self, message: impl Into<String>) -> Failure {
        Failure { kind: self, message: message.into() }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}
