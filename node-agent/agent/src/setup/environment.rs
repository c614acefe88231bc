//! What a trial sets up on a node, and what it leaves when it is taken down.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};

use crate::datapath::{self, Listener, Onward, RouteUse, RunningPath, Watching};
use crate::host::{self, Filter, Interfaces, backbone};
use crate::radio::wifi;
use crate::results::recorder::Recorder;
use crate::sandbox::{self, Limits, Running, Sandbox};
use crate::setup::capture::Capture;
use crate::setup::keyring::Keyring;
use crate::setup::node::Node;
use crate::setup::routing::{self, Observer, RoutingDaemon};
use crate::setup::schedule::Follower;
use crate::sys::cancel::{CancelToken, poll_until, readable};
use crate::wire::{Ability, Files, Plan, TrialEnd};

const UNCARRIED: &str = "a program sent a broadcast or multicast, and this protocol carries a \
    packet to one destination only. Use protocol plain, or bind the socket to HOPLAB_INTERFACE, \
    which reaches the neighbours unsigned";

pub struct TrialEnvironment {
    pub interfaces: Interfaces,
    /// `None` if the agent itself filters.
    pub filter: Option<Arc<Filter>>,
    pub path: Option<RunningPath>,
    pub sandbox: Option<Sandbox>,
    /// The MTU that applications have, after the protocol took its share.
    pub mtu: u16,
    pub on_wifi: bool,
    pub observer: Option<Observer>,
    follower: Mutex<Option<Follower>>,
    round_trip_ns: AtomicU64,
    daemon: Mutex<Option<Box<dyn RoutingDaemon>>>,
    daemon_started: OnceLock<Instant>,
    runs_programs: bool,
    warnings: Vec<String>,
    services: Vec<Running>,
    capture: Option<Capture>,
}

impl TrialEnvironment {
    /// `kept` is the sandbox of a standing network's earlier trial.
    pub fn new(
        node: &Node,
        plan: &Plan,
        interfaces: Interfaces,
        files: &Files,
        kept: Option<Sandbox>,
        recorder: &Recorder,
    ) -> Result<Self> {
        let configure =
            || host::configure(&node.journal, &interfaces, plan, routing::starts_muted(plan));
        let configured = (!plan.network.user_space).then(configure).transpose()?;
        let (filter, warnings) = configured.unzip();
        let open = |programs| {
            ensure!(node.can(Ability::COMMANDS), "this node's owner has not allowed commands");
            let limits = Limits {
                hidden: node.secrets.clone(),
                may_route: node.can(routing::program::ABILITY),
            };
            #[cfg(target_os = "linux")]
            host::allow_ping(&node.journal, sandbox::group_of_programs())?;
            if let Some(kept) = kept {
                return Ok(kept.reopen(programs, &recorder.log));
            }
            let lasts = plan.hold.is_some_and(|hold| hold.lasts);
            let journal = if lasts { &node.lease_journal } else { &node.journal };
            Sandbox::open(limits, journal, programs, files, &recorder.log)
        };
        let capture = |snap| Capture::start(&interfaces, &plan.network, snap);
        Ok(Self {
            filter: filter.map(Arc::new),
            warnings: warnings.unwrap_or_default(),
            runs_programs: plan.programs.as_ref().is_some_and(|own| !own.only_by_hand),
            path: None,
            sandbox: plan.programs.as_ref().map(open).transpose()?,
            mtu: plan.network.mtu,
            on_wifi: interfaces.own.is_some() && node.can(wifi::ABILITY),
            observer: Observer::start(plan, &interfaces)?,
            follower: Mutex::new(Follower::prepare(plan, &interfaces)?),
            round_trip_ns: AtomicU64::default(),
            daemon: Mutex::default(),
            daemon_started: OnceLock::new(),
            services: Vec::new(),
            capture: plan.capture.map(capture).transpose()?,
            interfaces,
        })
    }

    pub fn run_setup(&self, plan: &Plan, cancel: &CancelToken) -> Result<()> {
        let Some((sandbox, programs)) = self.sandbox.as_ref().zip(plan.programs.as_ref()) else {
            return Ok(());
        };
        programs.setup.iter().try_for_each(|spec| sandbox.complete(spec, cancel))
    }

    /// `received` is when the plan came.
    pub fn open_path(
        &mut self,
        node: &Node,
        plan: &Plan,
        keyring: &Keyring,
        received: Instant,
    ) -> Result<()> {
        if let Some(path) = &plan.path {
            let (credentials, sandbox) = (keyring.credentials(path)?, self.sandbox.as_ref());
            let (network, own) =
                (&plan.network, path.members.iter().find(|m| m.address == path.address));
            if let Some(gateway) = own.and_then(|member| member.gateway) {
                self.mtu = datapath::mtu_of(plan, path, &credentials)?;
                let ends = [path.address, gateway];
                return backbone::route_through_gateway(
                    &node.journal,
                    &self.interfaces,
                    network,
                    ends,
                    self.mtu,
                );
            }
            let listener = self.observer.as_ref().map(Observer::notes).map(|notes| -> Listener {
                Box::new(move |RouteUse { source, to, onward }| {
                    let via = if let Onward::Through(via) = onward { Some(via) } else { None };
                    notes.note(Some(source), to, via);
                })
            });
            let running = RunningPath::start(
                &node.datapath_host(),
                plan,
                path,
                &credentials,
                sandbox,
                received,
                Watching { interface: self.interfaces.own.as_ref(), listener },
            )?;
            self.mtu = self.path.insert(running).mtu;
            for host in path.members.iter().filter(|m| m.gateway == Some(network.address)) {
                let ends = [host.address, host.link_address];
                backbone::route_to_host(&self.interfaces, network, ends, datapath::TUN_NAME)?;
            }
        }
        Ok(())
    }

    pub fn start_services(&mut self, plan: &Plan, cancel: &CancelToken) -> Result<()> {
        if let Some((sandbox, programs)) = self.sandbox.as_ref().zip(plan.programs.as_ref()) {
            for spec in &programs.services {
                self.services.push(sandbox.serve(spec, cancel)?);
            }
        }
        Ok(())
    }

    /// The longest that the proof's full-size probes took. On real nodes, waits follow from it.
    pub fn round_trip(&self) -> Duration {
        Duration::from_nanos(self.round_trip_ns.load(Relaxed))
    }

    pub fn note_round_trip(&self, seen: Duration) {
        self.round_trip_ns.fetch_max(seen.as_nanos() as u64, Relaxed);
    }

    /// Started by the first proof of the paths, which times it.
    pub fn daemon(&self) -> MutexGuard<'_, Option<Box<dyn RoutingDaemon>>> {
        self.daemon.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives the time since its first start, unless this is that.
    pub fn note_daemon_start(&self) -> Option<Duration> {
        self.daemon_started
            .set(Instant::now())
            .err()
            .and(self.daemon_started.get().map(Instant::elapsed))
    }

    /// Of the plan's schedule, until it is stopped.
    pub fn follower(&self) -> MutexGuard<'_, Option<Follower>> {
        self.follower.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// What has gone wrong goes into `end`. An error here is the spool's.
    pub fn teardown(mut self, tag: u32, recorder: &Recorder, end: &mut TrialEnd) -> Result<()> {
        end.warnings.append(&mut self.warnings);
        let mut outcomes: Vec<_> = self.services.drain(..).map(Running::stop).collect();
        if let Some(mut daemon) = self.daemon().take() {
            if poll_until(&mut [readable(&daemon.end())], Some(Instant::now()))? {
                outcomes.push(daemon.explain_end());
            }
        }
        match self.path.take().map(|path| path.stop(tag)) {
            None => {}
            Some(Err(error)) => outcomes.push(Err(error)),
            Some(Ok((report, passages))) => {
                // Without users' programs, they are the node's own, such as mDNS.
                if report.broadcasts > 0 && self.runs_programs {
                    outcomes.push(Err(anyhow!("{UNCARRIED} ({} packets)", report.broadcasts)));
                }
                end.packets = report.counters;
                recorder.save(passages)?;
                recorder.save_claims(&report.claims)?;
            }
        }
        let captured = self.capture.take().map(|capture| capture.stop(&mut end.warnings));
        for files in captured.into_iter().chain(self.sandbox.iter().map(Sandbox::output_files)) {
            for (name, data) in files.iter().flatten() {
                recorder.save_file(name, &data.0)?;
            }
            outcomes.push(files.map(drop));
        }
        for error in outcomes.into_iter().filter_map(Result::err) {
            end.fail(recorder.failure_of(&error));
        }
        Ok(())
    }
}
