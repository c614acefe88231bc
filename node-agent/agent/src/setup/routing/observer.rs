//! Notes when the node finds routes and changes them, and counts what its daemon sends.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::host::family::node_of;
use crate::host::routing_frames::{Count, FrameCounter};
use crate::host::{Interfaces, KernelRoutes, process};
use crate::sys::cancel::{CancelToken, Service, poll_until, readable};
use crate::wire::{NextHop, Plan, RoutingUse};

/// Bounds the report of one step.
const MOST_CHANGES: usize = 20_000;

pub struct Observer {
    state: Arc<Mutex<State>>,
    interfaces: Interfaces,
    _thread: Service<()>,
}

/// For next hops that the kernel's routes do not show.
#[derive(Clone)]
pub struct NextHopNotes(Arc<Mutex<State>>);

impl NextHopNotes {
    /// As in `NextHop`.
    pub fn note(&self, source: Option<Ipv4Addr>, to: Ipv4Addr, via: Option<Ipv4Addr>) {
        lock(&self.0).note(source, to, via);
    }

    pub fn in_force(&self) -> Vec<NextHop> {
        lock(&self.0).next_hops()
    }
}

struct State {
    routes: KernelRoutes,
    counter: Option<FrameCounter>,
    /// All nodes that the links lead to at the start.
    reachable: BTreeSet<Ipv4Addr>,
    /// When each of those first had a route.
    found: BTreeMap<Ipv4Addr, Instant>,
    observed: BTreeSet<Ipv4Addr>,
    /// By source and destination, as in `NextHop`.
    in_force: BTreeMap<(Option<Ipv4Addr>, Ipv4Addr), Ipv4Addr>,
    /// The start of the present step, and the changes since.
    step: Option<(Instant, Vec<NextHop>)>,
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Observer {
    /// `None` with static routes that nothing can leave.
    pub fn start(plan: &Plan, interfaces: &Interfaces) -> Result<Option<Self>> {
        let network = &plan.network;
        if network.user_space || (network.daemon.is_none() && plan.observed.is_none()) {
            return Ok(None);
        }
        let (reachable, observed) =
            (network.destinations(), BTreeSet::from_iter(plan.observed.iter().flatten().copied()));
        let count = |daemon| FrameCounter::open(interfaces, network, daemon);
        // A daemon of layer 2 reports its own.
        let is_in_kernel = |_: &_| network.daemon.as_ref().is_none_or(|d| d.ether_type.is_none());
        let nodes = reachable.union(&observed).copied().filter(is_in_kernel);
        let mut state = State {
            routes: KernelRoutes::watch(network, nodes)?,
            counter: network.daemon.as_ref().map(count).transpose()?,
            found: BTreeMap::new(),
            in_force: BTreeMap::new(),
            step: None,
            reachable,
            observed,
        };
        for to in &state.reachable | &state.observed {
            state.note(None, to, state.routes.next_hop(to));
        }
        let sockets = state.counter.iter().flat_map(|counter| &counter.sockets).map(AsFd::as_fd);
        let sources = sockets.chain([state.routes.as_fd()]).map(|fd| fd.try_clone_to_owned());
        let (sources, state) =
            (sources.collect::<Result<Vec<_>, _>>()?, Arc::new(Mutex::new(state)));
        let theirs = state.clone();
        let thread = Service::spawn("routes", move |stop| watch(&theirs, &sources, stop))?;
        Ok(Some(Self { state, interfaces: interfaces.clone(), _thread: thread }))
    }

    pub fn notes(&self) -> NextHopNotes {
        NextHopNotes(self.state.clone())
    }

    /// When each node first had a route, in order, and how many have had none.
    pub fn found(&self) -> (Vec<Instant>, usize) {
        let state = lock(&self.state);
        let mut times = Vec::from_iter(state.found.values().copied());
        times.sort_unstable();
        (times, state.reachable.len() - state.found.len())
    }

    /// `start` may be a little ahead.
    pub fn begin_step(&self, start: Instant) -> Result<()> {
        let mut state = lock(&self.state);
        state.catch_up()?;
        state.counter.as_mut().map(FrameCounter::take).transpose()?;
        state.step = Some((start, state.next_hops()));
        Ok(())
    }

    pub fn end_step(&self) -> Result<Option<RoutingUse>> {
        let mut state = lock(&self.state);
        state.catch_up()?;
        let count = state.counter.as_mut().map(FrameCounter::take).transpose()?;
        let Count { packets, bytes, missed } = count.unwrap_or_default();
        Ok(state.step.take().map(|(start, changes)| RoutingUse {
            seconds: start.elapsed().as_secs_f64(),
            control_packets: packets,
            control_bytes: bytes,
            missed,
            next_hops: (changes.len() < MOST_CHANGES).then_some(changes),
            aliases: self
                .interfaces
                .names()
                .flat_map(|name| name.addresses())
                .map(node_of)
                .collect(),
        }))
    }
}

fn watch(state: &Mutex<State>, sources: &[OwnedFd], stop: &CancelToken) -> Result<()> {
    let mut charged = Duration::ZERO;
    loop {
        let mut watched: Vec<_> = sources.iter().map(readable).chain([readable(stop)]).collect();
        poll_until(&mut watched, None)?;
        if watched.last().is_some_and(|stop| stop.any() == Some(true)) {
            return Ok(());
        }
        lock(state).catch_up()?;
        process::charge_thread_to_instrument(&mut charged)?;
    }
}

impl State {
    fn next_hops(&self) -> Vec<NextHop> {
        let hop = |(&(source, to), &via)| NextHop { at_ms: 0, source, to, via: Some(via) };
        self.in_force.iter().map(hop).collect()
    }

    fn catch_up(&mut self) -> Result<()> {
        for (to, via) in self.routes.refresh()? {
            self.note(None, to, via);
        }
        let Some(counter) = &mut self.counter else { return Ok(()) };
        counter.catch_up()?;
        if self.step.as_ref().is_some_and(|&(start, _)| Instant::now() < start) {
            counter.count = Count::default();
        }
        Ok(())
    }

    fn note(&mut self, source: Option<Ipv4Addr>, to: Ipv4Addr, via: Option<Ipv4Addr>) {
        if source.is_none() && via.is_some() && self.reachable.contains(&to) {
            self.found.entry(to).or_insert_with(Instant::now);
        }
        let before = match via.filter(|_| self.observed.contains(&to)) {
            Some(via) => self.in_force.insert((source, to), via),
            None => self.in_force.remove(&(source, to)),
        };
        let is_news = before != via && self.observed.contains(&to);
        if let Some((start, changes)) = self.step.as_mut().filter(|_| is_news) {
            let at_ms = start.elapsed().as_millis() as u32;
            changes.extend((changes.len() < MOST_CHANGES).then_some(NextHop {
                at_ms,
                source,
                to,
                via,
            }));
        }
    }
}
