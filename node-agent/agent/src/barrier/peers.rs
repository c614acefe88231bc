//! Keeping step over the experiment's own links, while the controller is out of reach.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use aws_lc_rs::{constant_time, hmac};

use super::Barrier;
use super::tally::{Tally, Verdict};
use crate::host::Interfaces;
use crate::host::broadcast::Broadcaster;
use crate::sys::cancel::{
    CancelToken, Inbox, Mailbox, Service, Wake, mailbox, poll_until, readable,
};
use crate::wire::{Failure, FailureKind, Peers, Plan};

/// Rare, since these share the air with the measurement.
const HEARTBEAT: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_millis(50);
/// News from several nodes goes out in one message.
const GATHER: Duration = Duration::from_millis(5);
const SILENCE_LIMIT: Duration = Duration::from_secs(40);
/// For the slowest node to bring its radio up.
const FIRST_MEETING: Duration = Duration::from_secs(120);
const FAREWELL: Duration = Duration::from_secs(3);
const SEAL_LEN: usize = 12;

/// The trial has failed, but the node is fit for the next.
fn out_of_step(why: impl std::fmt::Display) -> Failure {
    FailureKind::OutOfStep.with(format!("out of step: {why}"))
}

struct Arrival {
    failed: Verdict,
    /// Ask again this often before falling back on the heartbeat.
    retries: u32,
    deadline: Instant,
}

struct Running {
    arrivals: Mailbox<Arrival>,
    verdicts: Inbox<Result<Verdict>>,
    _gossip: Service<()>,
}

pub struct AmongPeers<'a> {
    plan: &'a Plan,
    peers: &'a Peers,
    cancel: &'a CancelToken,
    deadline: Instant,
    last_met: Option<Instant>,
    running: Option<Running>,
}

impl<'a> AmongPeers<'a> {
    pub fn new(plan: &'a Plan, peers: &'a Peers, cancel: &'a CancelToken) -> Self {
        let deadline = Instant::now() + Duration::from_secs(peers.seconds.into());
        Self { plan, peers, cancel, deadline, last_met: None, running: None }
    }

    fn wait(&mut self, arrival: Arrival) -> Result<Verdict> {
        let running = self.running.as_ref().context(out_of_step("its radio is not up"))?;
        let limit = arrival.deadline + FAREWELL;
        running.arrivals.send(arrival);
        loop {
            match self.cancel.wait(Some(readable(&running.verdicts)), Some(limit))? {
                Wake::Raised => bail!("the lease ended"),
                Wake::TimedOut => bail!("the thread that keeps step has failed"),
                Wake::Ready => {}
            }
            if let Some(verdict) = running.verdicts.take().into_iter().next() {
                self.last_met = Some(Instant::now());
                return verdict;
            }
        }
    }
}

impl Barrier for AmongPeers<'_> {
    fn open(&mut self, interfaces: &Interfaces) -> Result<()> {
        let roles = self.peers.roles.clone();
        let me = roles.iter().position(|role| *role == self.plan.role).context("no such peer")?;
        let ((arrivals, from_trial), (to_trial, verdicts)) = (mailbox()?, mailbox()?);
        let gossip = Gossip {
            broadcaster: Broadcaster::open(
                interfaces,
                &self.plan.network,
                crate::host::Family::V4,
                self.peers.port,
            )?,
            key: hmac::Key::new(hmac::HMAC_SHA256, &self.peers.key.0),
            me: me.try_into()?,
            tally: Tally::new(roles.len().try_into()?),
            roles,
            from_trial,
            to_trial,
            waiting: None,
            heard: HashMap::new(),
            speak_at: Instant::now(),
        };
        let _gossip = Service::spawn("peers", |stop| gossip.run(stop))?;
        self.running = Some(Running { arrivals, verdicts, _gossip });
        Ok(())
    }

    fn meet(&mut self, barrier: u32, failed: Verdict) -> Result<Verdict> {
        // A node with nothing to do in a step is at its end while others measure, and keeps quiet.
        let was_busy = self.last_met.is_some_and(|met| met.elapsed() > 4 * RETRY);
        let retries = if barrier % 2 == 0 { u32::MAX } else { 10 * u32::from(was_busy) };
        let first = self.last_met.is_none().then(|| Instant::now() + FIRST_MEETING);
        self.wait(Arrival { failed, retries, deadline: first.unwrap_or(self.deadline) })
    }

    fn part(&mut self, in_step: bool) {
        if in_step {
            // One more meeting shows that nobody still needs to hear of the last.
            let deadline = Instant::now() + FAREWELL;
            let _ = self.wait(Arrival { failed: None, retries: u32::MAX, deadline });
        }
        self.running = None;
    }
}

struct Gossip {
    broadcaster: Broadcaster,
    key: hmac::Key,
    me: u16,
    roles: Vec<String>,
    tally: Tally,
    from_trial: Inbox<Arrival>,
    to_trial: Mailbox<Result<Verdict>>,
    waiting: Option<Arrival>,
    heard: HashMap<u16, Instant>,
    speak_at: Instant,
}

impl Gossip {
    fn run(mut self, stop: &CancelToken) -> Result<()> {
        loop {
            let mut watched =
                [readable(stop), readable(&self.broadcaster), readable(&self.from_trial)];
            poll_until(&mut watched, Some(self.speak_at))?;
            if watched[0].any() == Some(true) {
                self.tally.quitter.get_or_insert(self.me);
                for _ in 0..5 {
                    self.speak();
                    std::thread::sleep(2 * GATHER);
                }
                return Ok(());
            }
            for arrival in self.from_trial.take() {
                self.tally.arrive(self.me, arrival.failed);
                (self.waiting, self.speak_at) = (Some(arrival), Instant::now());
            }
            self.listen()?;
            if let Some(outcome) = self.outcome() {
                self.waiting = None;
                self.to_trial.send(outcome);
            }
            if Instant::now() >= self.speak_at {
                self.speak();
            }
        }
    }

    fn outcome(&self) -> Option<Result<Verdict>> {
        let arrival = self.waiting.as_ref()?;
        if !self.tally.has_arrived(self.me) {
            return Some(Ok(self.tally.last_verdict()));
        }
        let role = |member: u16| self.roles[usize::from(member)].as_str();
        let silent = self.heard.iter().find(|(_, heard)| heard.elapsed() > SILENCE_LIMIT);
        let why = if let Some(quitter) = self.tally.quitter {
            format!("{} gave up", role(quitter))
        } else if let Some((&member, _)) = silent {
            format!("{} was silent for {} s", role(member), SILENCE_LIMIT.as_secs())
        } else if Instant::now() >= arrival.deadline {
            format!(
                "no word from {}",
                self.tally.missing().map(role).collect::<Vec<_>>().join(", ")
            )
        } else {
            return None;
        };
        Some(Err(anyhow::Error::msg(out_of_step(why))))
    }

    /// `seal | sender u16 | tally`
    fn speak(&mut self) {
        let body = [&self.me.to_be_bytes()[..], &self.tally.encode()].concat();
        self.broadcaster
            .send(&[&hmac::sign(&self.key, &body).as_ref()[..SEAL_LEN], &body].concat());
        let insists = self.waiting.as_mut().filter(|arrival| arrival.retries > 0);
        let pause = insists.map_or(HEARTBEAT, |arrival| {
            arrival.retries -= 1;
            RETRY
        });
        self.speak_at = Instant::now() + pause;
    }

    fn listen(&mut self) -> Result<()> {
        let mut buffer = [0; 512];
        while let Some((length, _)) = self.broadcaster.receive(&mut buffer)? {
            let Some((sender, theirs)) = self.unseal(&buffer[..length]) else { continue };
            self.heard.insert(sender, Instant::now());
            let before = self.tally.clone();
            self.tally.merge(&theirs);
            if self.tally != before || self.tally != theirs {
                self.speak_at = self.speak_at.min(Instant::now() + GATHER);
            }
        }
        Ok(())
    }

    fn unseal(&self, datagram: &[u8]) -> Option<(u16, Tally)> {
        let (seal, body) = datagram.split_at_checked(SEAL_LEN)?;
        let expected = hmac::sign(&self.key, body);
        constant_time::verify_slices_are_equal(seal, &expected.as_ref()[..SEAL_LEN]).ok()?;
        let (sender, tally) = body.split_first_chunk()?;
        let (sender, members) = (u16::from_be_bytes(*sender), self.roles.len() as u16);
        (sender != self.me && sender < members).then_some((sender, Tally::decode(tally, members)?))
    }
}
