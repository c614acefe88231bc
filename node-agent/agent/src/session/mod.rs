//! What a user does by hand while a trial is held: programs, captures and changes of links.

mod channel;
mod program;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, ensure};
use tokio::sync::mpsc::UnboundedSender;

use self::channel::{CHUNK, Channel, Order};
use crate::host::{self, Filter, Interfaces};
use crate::results::log::{Log, printable};
use crate::sandbox::Sandbox;
use crate::setup::capture::Tap;
use crate::setup::environment::TrialEnvironment;
use crate::sys::cancel::{Mailbox, Service, mailbox};
use crate::wire::{FromAgent, Network, Plan, SessionInput, SessionJob, SessionOutput};

const MOST_OPEN: usize = 16;
const MOST_NOTED: usize = 20;
const LONGEST_NOTE: usize = 200;

/// Of one lease.
#[derive(Default)]
pub struct Sessions(Mutex<State>);

#[derive(Default)]
struct State {
    trial: Option<Arc<HeldTrial>>,
    /// Of a standing network.
    kept: Option<Sandbox>,
    open: BTreeMap<u32, (Mailbox<Order>, Service<()>)>,
    /// Programs and captures. In a standing network, they or their files outlast the trial.
    started: Vec<String>,
    link_changes: Vec<String>,
}

/// What sessions need of a trial.
struct HeldTrial {
    plan: Plan,
    interfaces: Interfaces,
    sandbox: Sandbox,
    filter: Arc<Filter>,
    log: Log,
    /// `None` once the trial is taken down. The lock keeps a change from coming after that.
    in_force: Mutex<Option<Network>>,
}

fn lock<T>(value: &Mutex<T>) -> MutexGuard<'_, T> {
    value.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Sessions {
    pub fn kept_sandbox(&self) -> Option<Sandbox> {
        lock(&self.0).kept.clone()
    }

    /// From now on sessions can be opened, if the plan has a hold.
    pub fn begin_trial(&self, plan: &Plan, environment: &TrialEnvironment, log: &Log) {
        let parts = environment.sandbox.clone().zip(environment.filter.clone());
        let Some((hold, (sandbox, filter))) = plan.hold.zip(parts) else { return };
        let mut state = lock(&self.0);
        state.kept = hold.lasts.then(|| sandbox.clone());
        state.trial = Some(Arc::new(HeldTrial {
            plan: plan.clone(),
            interfaces: environment.interfaces.clone(),
            sandbox,
            filter,
            log: log.clone(),
            in_force: Mutex::new(Some(plan.network.clone())),
        }));
    }

    /// Gives what was done by hand.
    pub fn end_trial(&self) -> Vec<String> {
        let mut state = lock(&self.0);
        let done = [state.started.clone(), std::mem::take(&mut state.link_changes)].concat();
        let (trial, lasts) = (state.trial.take(), state.kept.is_some());
        drop(state);
        trial.iter().for_each(|trial| *lock(&trial.in_force) = None);
        if !lasts {
            self.end_all();
        }
        done
    }

    /// Returns once their programs have ended.
    pub fn end_all(&self) {
        // The main thread must not wait for the lock meanwhile.
        let ended = std::mem::take(&mut *lock(&self.0));
        drop(ended);
    }

    /// The session's output goes to `outbox`, and it ends with that connection.
    pub fn open(
        &self,
        run: &str,
        session: u32,
        job: SessionJob,
        outbox: UnboundedSender<FromAgent>,
    ) {
        let blank = SessionOutput { run: run.to_owned(), session, ..SessionOutput::default() };
        if let Err(error) = self.start(job, blank.clone(), outbox.clone()) {
            let _ = outbox.send(channel::last_message(blank, Err(error)));
        }
    }

    pub fn give(&self, input: SessionInput) {
        self.order(input.session, Order::Input(input));
    }

    pub fn close(&self, session: u32) {
        self.order(session, Order::Close);
    }

    fn order(&self, session: u32, order: Order) {
        if let Some((orders, _)) = lock(&self.0).open.get(&session) {
            orders.send(order);
        }
    }

    fn start(
        &self,
        job: SessionJob,
        blank: SessionOutput,
        outbox: UnboundedSender<FromAgent>,
    ) -> Result<()> {
        let mut state = lock(&self.0);
        let trial = state.trial.clone().context("the node has no network set up")?;
        state.open.retain(|_, (_, thread)| !thread.has_ended());
        let is_brief = matches!(job, SessionJob::Links { .. });
        ensure!(
            is_brief || state.open.len() < MOST_OPEN,
            "the node has {MOST_OPEN} sessions, the limit"
        );
        let words = words_for(&job);
        let notes = if is_brief { &mut state.link_changes } else { &mut state.started };
        if !words.is_empty() {
            trial.log.say(format!("by hand: {words}"));
            if notes.len() < MOST_NOTED && !notes.contains(&words) {
                notes.push(words);
            }
        }
        let (session, (orders, inbox)) = (blank.session, mailbox()?);
        let thread = Service::spawn("session", move |stop| {
            let mut channel = Channel::new(blank, outbox, inbox, stop);
            let outcome = trial.serve(job, &mut channel);
            channel.end(outcome);
            Ok(())
        })?;
        state.open.insert(session, (orders, thread));
        Ok(())
    }
}

fn words_for(job: &SessionJob) -> String {
    let words = match job {
        SessionJob::Program { program, .. } => format!("ran {}", program.name),
        SessionJob::Capture { .. } => "captured frames".to_owned(),
        SessionJob::Links { news, .. } => news.clone(),
    };
    printable(words.as_bytes()).chars().take(LONGEST_NOTE).collect()
}

impl HeldTrial {
    /// Gives the exit status.
    fn serve(&self, job: SessionJob, channel: &mut Channel) -> Result<i32> {
        match job {
            SessionJob::Program { program, terminal } => {
                program::run(&self.sandbox, &program, terminal, channel)
            }
            SessionJob::Capture { snap } => self.capture(snap, channel),
            SessionJob::Links { network, .. } => self.change_links(*network).map(|()| 0),
        }
    }

    fn capture(&self, snap: u16, channel: &mut Channel) -> Result<i32> {
        let mut tap = Tap::open(&self.interfaces, &self.plan.network, snap)?;
        loop {
            let piece = tap.take(if channel.has_room() { CHUNK } else { 0 })?;
            match piece.is_empty() {
                true => drop(channel.wait(tap.watched())?),
                false => channel.send(&piece, &[]),
            }
            // Frames gather meanwhile, so that each does not take a message of its own.
            if piece.len() < CHUNK {
                channel.pause()?;
            }
        }
    }

    fn change_links(&self, network: Network) -> Result<()> {
        let mut in_force = lock(&self.in_force);
        let before = in_force.as_mut().context("the trial has ended")?;
        self.filter.replace(&self.plan, &network)?;
        host::reroute(&self.interfaces, before, &network)?;
        *before = network;
        Ok(())
    }
}
