//! `hoplab-agent reencode`: writes back each document of the protocol as this agent understands it.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::radio::Wanted;
use crate::tasks::AnyTask;
use crate::wire::{Batch, Certificate, FromAgent, FromController};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Document {
    FromAgent(FromAgent),
    FromController(FromController),
    Batch(Box<Batch>),
    Certificate(Certificate),
}

pub fn run() -> Result<()> {
    for line in std::io::stdin().lines() {
        match reencode(&line?) {
            Ok(document) => println!("{document}"),
            Err(error) => println!("{}", serde_json::json!({ "error": error.to_string() })),
        }
    }
    Ok(())
}

fn reencode(line: &str) -> serde_json::Result<String> {
    let mut document = serde_json::from_str(line)?;
    if let Document::FromController(FromController::Execute { plan }) = &mut document {
        if let Some(radios) = &mut plan.radios {
            radios.drivers = serde_json::to_value(Wanted::deserialize(&radios.drivers)?)?;
        }
        for task in plan.steps.iter_mut().filter_map(|step| step.task.as_mut()) {
            *task = serde_json::to_value(AnyTask::deserialize(&*task)?)?;
        }
    }
    serde_json::to_string(&document)
}
