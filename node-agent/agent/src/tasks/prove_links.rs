//! Who hears whom. Every node broadcasts full-size probes, and reports whose reached it and whose
//! its filter dropped. Broadcasts get no retries, so they go on until all nodes are satisfied.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{PreparedTask, TaskContext, TaskOutput};
use crate::host::NeighbourFilter;
use crate::host::broadcast::Broadcaster;
use crate::radio::wifi;
use crate::sys::cancel::{CancelToken, Service, Wake, readable};
use crate::wire::Cell;

/// Sent even if all neighbours answer at once, so that a leak has several chances to show.
const FIRST_PROBES: u32 = 3;
const FIRST_GAP: Duration = Duration::from_millis(1);
const RETRY_GAP: Duration = Duration::from_millis(25);
/// Virtual nodes share one machine, which copies each probe for each other node.
const GAP_PER_COPY: Duration = Duration::from_micros(50);
/// A full-size broadcast takes 12 ms of a real channel, at the lowest rate.
const RADIO_GAP_PER_NODE: Duration = Duration::from_millis(30);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    port: u16,
    patience_ms: u32,
}

/// One node's full-size probes, and its count of the others'.
pub struct Probes {
    pub broadcaster: Broadcaster,
    probe: Vec<u8>,
    filter: Option<NeighbourFilter>,
    pub heard: BTreeMap<Ipv4Addr, u64>,
    /// By the neighbour filter.
    refused: BTreeMap<Ipv4Addr, u64>,
}

#[derive(Serialize)]
struct Facts<'a> {
    heard: &'a BTreeMap<Ipv4Addr, u64>,
    /// By the sender's address in the filter that is in use.
    dropped: BTreeMap<String, u64>,
    filter_intact: bool,
    cell: Option<Cell>,
}

impl Probes {
    pub fn open(context: &TaskContext, port: u16) -> Result<Self> {
        let size = context.plan.network.mtu.saturating_sub(context.family().ip_and_udp_headers());
        Self::of_size(context, port, context.tag(), size)
    }

    pub fn of_size(context: &TaskContext, port: u16, tag: u32, size: u16) -> Result<Self> {
        let network = &context.plan.network;
        // The sender is named inside: the kernel may pick another of the interface's addresses.
        let mut probe = [tag.to_be_bytes(), network.address.octets()].concat();
        probe.resize(size.max(8).into(), 0);
        let (heard, refused) = Default::default();
        let broadcaster =
            Broadcaster::open(&context.environment.interfaces, network, context.family(), port)?;
        Ok(Self { broadcaster, probe, filter: NeighbourFilter::of(network), heard, refused })
    }

    pub fn send(&self) {
        self.broadcaster.send(&self.probe);
    }

    pub fn drain(&mut self) -> Result<()> {
        let mut buffer = vec![0; self.probe.len() + 1];
        while let Some((length, from)) = self.broadcaster.receive(&mut buffer)? {
            let (tag, sender) = (&buffer[..4], &buffer[4..8]);
            if length == self.probe.len() && *tag == self.probe[..4] && *sender != self.probe[4..8]
            {
                let sender = Ipv4Addr::from(<[u8; 4]>::try_from(sender)?);
                let admitted = self.filter.as_ref().is_none_or(|filter| filter.admits(from));
                let counts = if admitted { &mut self.heard } else { &mut self.refused };
                *counts.entry(sender).or_default() += 1;
            }
        }
        Ok(())
    }
}

pub struct LinkProof {
    task: Task,
    probes: Option<Probes>,
    exchange: Option<Service<Probes>>,
}

impl Task {
    pub fn prepare(&self, context: &TaskContext) -> Result<LinkProof> {
        let probes = Some(Probes::open(context, self.port)?);
        Ok(LinkProof { task: self.clone(), probes, exchange: None })
    }
}

fn by_text(counts: &BTreeMap<impl ToString, u64>) -> BTreeMap<String, u64> {
    counts.iter().map(|(sender, &count)| (sender.to_string(), count)).collect()
}

fn neighbours(context: &TaskContext) -> BTreeSet<Ipv4Addr> {
    context.plan.network.audible().map(|neighbour| neighbour.address).collect()
}

impl PreparedTask for LinkProof {
    fn run(&mut self, context: &TaskContext) -> Result<()> {
        let (network, satisfied) = (&context.plan.network, CancelToken::new()?);
        let listed = 1 + network.neighbours.len() + network.blocked.len();
        let nodes = listed as u32 + u32::from(network.unlisted);
        let on_radio =
            context.environment.on_wifi || !context.environment.interfaces.others.is_empty();
        let exchange = Exchange {
            probes: self.probes.take().context("the proof has run already")?,
            gap: if on_radio {
                RADIO_GAP_PER_NODE * nodes
            } else {
                RETRY_GAP.max(GAP_PER_COPY * nodes * nodes)
            },
            awaited: neighbours(context),
            satisfied: satisfied.clone(),
        };
        self.exchange = Some(Service::spawn("proof", |stop| exchange.run(stop))?);
        let patience = Duration::from_millis(self.task.patience_ms.into());
        context.wait(Some(readable(&satisfied)), Some(Instant::now() + patience)).map(drop)
    }

    fn finish(self: Box<Self>, context: &TaskContext, output: &mut TaskOutput) -> Result<()> {
        let probes = self.exchange.context("no probe was sent")?.stop()?;
        let filter = context.environment.filter.as_ref();
        let reading = filter.map(|filter| filter.read(self.task.port)).transpose()?;
        let intact = reading.as_ref().is_none_or(|reading| reading.intact);
        let dropped = match reading {
            Some(reading) => by_text(&reading.dropped_probes),
            None => by_text(&probes.refused),
        };
        let cell =
            context.environment.on_wifi.then(|| wifi::cell(&context.node.radio_host())).transpose();
        let known = cell.as_ref().ok().cloned().flatten();
        output.report(Facts {
            heard: &probes.heard,
            dropped,
            filter_intact: intact,
            cell: known,
        })?;
        cell?;
        // The controller words the verdict. This error only keeps all nodes from measuring.
        ensure!(
            intact && probes.heard.keys().eq(&neighbours(context)),
            "the topology does not hold"
        );
        Ok(())
    }
}

struct Exchange {
    probes: Probes,
    gap: Duration,
    awaited: BTreeSet<Ipv4Addr>,
    satisfied: CancelToken,
}

impl Exchange {
    fn run(mut self, stop: &CancelToken) -> Result<Probes> {
        let (mut sent, mut due) = (0, Instant::now());
        loop {
            let wake = stop.wait(Some(readable(&self.probes.broadcaster)), Some(due))?;
            self.probes.drain()?;
            if wake == Wake::Raised {
                return Ok(self.probes);
            }
            if Instant::now() >= due {
                // More would only fill the queue of a slow link, and hold up what comes next.
                if sent < FIRST_PROBES || !self.probes.broadcaster.has_unsent() {
                    self.probes.send();
                    sent += 1;
                }
                due = Instant::now() + if sent < FIRST_PROBES { FIRST_GAP } else { self.gap };
            }
            self.awaited.retain(|neighbour| !self.probes.heard.contains_key(neighbour));
            if sent >= FIRST_PROBES && self.awaited.is_empty() {
                self.satisfied.raise();
            }
        }
    }
}
