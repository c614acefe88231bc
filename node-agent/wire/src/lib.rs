//! The control protocol. `docs/reference/protocol.schema.json` defines it, and tests hold this crate
//! to that schema. Unknown fields are ignored, so that a newer controller may add some.

mod ability;
mod failure;
mod plan;
mod programs;
mod results;
mod routing;
mod schedule;
mod sensed;
mod session;

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

pub use hoplab_protocols::Bytes;
use hoplab_protocols::{Served, Visit};
use serde::{Deserialize, Serialize};

pub use ability::Ability;
pub use failure::*;
pub use plan::*;
pub use programs::*;
pub use results::*;
pub use routing::*;
pub use schedule::*;
pub use sensed::*;
pub use session::*;

pub const PROTOCOL: u32 = 1;

// Each signature covers one of these first, so that it cannot be reused for another purpose.
pub const HELLO_CONTEXT: &[u8] = b"hoplab hello 1\n";
pub const BATCH_CONTEXT: &[u8] = b"hoplab batch 1\n";
pub const CERTIFICATE_CONTEXT: &[u8] = b"hoplab certificate 1\n";

/// A JSON document as the exact text that was signed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Signed {
    pub payload: String,
    pub signature: Bytes,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Inventory {
    pub hardware: BTreeMap<String, String>,
    pub versions: BTreeMap<String, String>,
    pub checks: Vec<Check>,
}

/// One thing that a node can do, or cannot.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Check {
    pub ability: String,
    pub found: bool,
    pub detail: String,
    pub fix: Option<String>,
    /// Why it was not found.
    pub kind: Option<FailureKind>,
}

/// An idle node as it is now.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Inspection {
    pub number: u32,
    pub checks: Vec<Check>,
    /// What a run must leave as it was, by name.
    pub state: BTreeMap<String, String>,
    pub driver: Option<String>,
    pub quirks: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Link {
    pub interface: String,
    pub mac: Mac,
    pub mtu: u16,
    /// On the network that the interface is already in.
    pub address: Option<Ipv4Addr>,
    /// The controller is reached through this interface.
    pub manages: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PacketKey {
    pub scheme: Scheme,
    pub public_key: Bytes,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum FromAgent {
    Hello {
        protocol: u32,
        name: String,
        public_key: Bytes,
        signature: Bytes,
        token: Option<String>,
        instance: String,
        labels: BTreeMap<String, String>,
        r#virtual: bool,
        inventory: Inventory,
        unfit: Option<String>,
    },
    Ready {
        run: String,
        link: Link,
        keys: Vec<PacketKey>,
        adapters: Vec<Mac>,
        meter: Option<MeterFacts>,
    },
    Time {
        run: String,
        number: u32,
        seconds: f64,
    },
    Reached(BarrierState),
    Visit {
        run: String,
        trial: u32,
        #[serde(flatten)]
        visit: Visit,
    },
    Upload {
        batch: Signed,
    },
    Live {
        totals: Usage,
        gauges: BTreeMap<Gauge, f64>,
        meter: Option<String>,
    },
    /// What has happened in a watched trial since the last such message. It is not kept.
    News {
        run: String,
        trial: u32,
        log: Vec<LogLine>,
        /// Of the proofs.
        steps: Vec<StepReport>,
        /// All that are in force, if any has changed.
        next_hops: Option<Vec<NextHop>>,
    },
    Output(SessionOutput),
    Inspection(Inspection),
    Unrestored {
        problem: Option<String>,
    },
    Unfit {
        problem: Option<String>,
    },
    Released {
        run: String,
        reason: String,
        kind: Option<FailureKind>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum FromController {
    Challenge {
        protocols: Vec<u32>,
        nonce: Bytes,
    },
    Welcome {
        authority: Bytes,
    },
    Refused {
        reason: String,
    },
    Lease {
        run: String,
        seconds: u32,
        schemes: Vec<Scheme>,
        #[serde(default)]
        bluetooth: bool,
        #[serde(default)]
        files: Files,
    },
    AskTime {
        run: String,
        number: u32,
    },
    Inspect {
        number: u32,
    },
    Renew {
        run: String,
        /// Somebody watches the run, so the node sends news.
        #[serde(default)]
        watched: bool,
    },
    Open {
        run: String,
        session: u32,
        job: SessionJob,
    },
    Input(SessionInput),
    Close {
        run: String,
        session: u32,
    },
    Execute {
        plan: Box<Plan>,
    },
    Proceed {
        #[serde(flatten)]
        state: BarrierState,
        /// When the step is to begin, since 1970. Only for nodes that share its clock.
        at_s: Option<f64>,
    },
    Served {
        run: String,
        trial: u32,
        #[serde(flatten)]
        served: Served,
    },
    Stored {
        signature: Bytes,
        refusal: Option<String>,
    },
    Release {
        run: String,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BarrierState {
    pub run: String,
    pub trial: u32,
    pub barrier: u32,
    /// The first step that failed; -1 is the set-up before the steps.
    pub failed_step: Option<i32>,
}

impl FromAgent {
    /// A newer controller may plan what this agent lacks. Its run must hear of that.
    pub fn unreadable_plan(run: String, error: &serde_json::Error) -> Self {
        let reason = format!("this agent cannot read its plan: {error}");
        Self::released(run, FailureKind::PlanUnreadable.with(reason))
    }

    pub fn released(run: String, why: Failure) -> Self {
        Self::Released { run, reason: why.message, kind: Some(why.kind) }
    }
}
