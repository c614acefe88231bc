//! Metering plugs on the local network. Their energy totals move too seldom, so power is sampled.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{Reading, Source, power_facts};
use crate::wire::MeterFacts;

const DETAIL: &str = "at the wall, with the power supply's losses";
const LONGEST_ANSWER: u64 = 1 << 16;

struct Plug(String);

impl Plug {
    fn at(host: &str) -> Result<Self> {
        let host = host.trim_start_matches("http://").trim_end_matches('/');
        let allowed = |c: char| c.is_ascii_alphanumeric() || ".-:".contains(c);
        ensure!(
            !host.is_empty() && host.chars().all(allowed),
            "give the plug as HOST or HOST:PORT"
        );
        Ok(Self(host.to_owned()))
    }

    fn get(&self, path: &str) -> Result<Value> {
        let fetch = || {
            let request = minreq::get(format!("http://{}{path}", self.0)).with_timeout(3);
            // With SetOption128 0, Tasmota refuses a command that names no page of its own.
            let request = request.with_header("Referer", format!("http://{}/", self.0));
            let response = request.with_follow_redirects(false).send_lazy()?;
            ensure!(response.status_code != 401, "it asks for a password");
            ensure!(response.status_code == 200, "it answered {}", response.status_code);
            Ok(serde_json::from_reader(std::io::Read::take(response, LONGEST_ANSWER))?)
        };
        fetch().with_context(|| format!("the plug at {}", self.0))
    }

    fn watts(&self, path: &str, pointer: &str) -> Result<Reading> {
        let watts = self.get(path)?.pointer(pointer).and_then(Value::as_f64);
        watts.map(Reading::Watts).with_context(|| format!("the plug at {} gives no power", self.0))
    }
}

struct Shelly {
    plug: Plug,
    /// Asked when the plug first answers, which may be after the agent's start.
    has_rpc: Option<bool>,
}

pub fn open_shelly(_: &Path, host: &str) -> Result<Box<dyn Source>> {
    Ok(Box::new(Shelly { plug: Plug::at(host)?, has_rpc: None }))
}

impl Source for Shelly {
    fn facts(&self) -> MeterFacts {
        power_facts("shelly", DETAIL, 1.0, 0.1)
    }

    fn read(&mut self) -> Result<Reading> {
        if self.has_rpc.is_none() {
            self.has_rpc = Some(self.plug.get("/shelly")?["gen"].is_number());
        }
        match self.has_rpc {
            Some(true) => self.plug.watts("/rpc/Switch.GetStatus?id=0", "/apower"),
            _ => self.plug.watts("/meter/0", "/power"),
        }
    }
}

struct Tasmota(Plug);

pub fn open_tasmota(_: &Path, host: &str) -> Result<Box<dyn Source>> {
    Ok(Box::new(Tasmota(Plug::at(host)?)))
}

impl Source for Tasmota {
    // Whole watts, unless its owner has set WattRes.
    fn facts(&self) -> MeterFacts {
        let decimals = self.0.get("/cm?cmnd=WattRes").ok().and_then(|set| set["WattRes"].as_u64());
        power_facts("tasmota", DETAIL, 1.0, 10f64.powi(-(decimals.unwrap_or(0).min(3) as i32)))
    }

    fn read(&mut self) -> Result<Reading> {
        self.0.watts("/cm?cmnd=Status%208", "/StatusSNS/ENERGY/Power")
    }
}
