//! A session's way to its user. Output waits until the user has read what came before.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use nix::poll::PollFd;
use tokio::sync::mpsc::UnboundedSender;

use crate::sys::cancel::{CancelToken, Inbox, poll_until, readable};
use crate::wire::{Bytes, FromAgent, SESSION_WINDOW, SessionInput, SessionOutput, TerminalSize};

pub const CHUNK: usize = 32 << 10;
/// A lost connection raises no event, so it is looked for this often.
const LOOK: Duration = Duration::from_secs(1);
const GATHERING: Duration = Duration::from_millis(5);

pub enum Order {
    Input(SessionInput),
    Close,
}

pub struct Channel<'a> {
    /// What the program has not taken yet. The controller keeps it within the window.
    pub input: Vec<u8>,
    pub input_ends: bool,
    /// Set when it has changed.
    pub size: Option<TerminalSize>,
    blank: SessionOutput,
    outbox: UnboundedSender<FromAgent>,
    inbox: Inbox<Order>,
    stop: &'a CancelToken,
    sent: u64,
    read: u64,
}

pub fn last_message(blank: SessionOutput, outcome: Result<i32>) -> FromAgent {
    let error = outcome.as_ref().err().map(|error| format!("{error:#}"));
    FromAgent::Output(SessionOutput { status: Some(outcome.unwrap_or(1)), error, ..blank })
}

impl<'a> Channel<'a> {
    pub fn new(
        blank: SessionOutput,
        outbox: UnboundedSender<FromAgent>,
        inbox: Inbox<Order>,
        stop: &'a CancelToken,
    ) -> Self {
        let (input, input_ends, size, sent, read) = Default::default();
        Self { input, input_ends, size, blank, outbox, inbox, stop, sent, read }
    }

    pub fn has_room(&self) -> bool {
        self.sent.saturating_sub(self.read) < SESSION_WINDOW
    }

    pub fn send(&mut self, stdout: &[u8], stderr: &[u8]) {
        self.sent += (stdout.len() + stderr.len()) as u64;
        let (stdout, stderr) = (Bytes(stdout.to_vec()), Bytes(stderr.to_vec()));
        let message = SessionOutput { stdout, stderr, ..self.blank.clone() };
        let _ = self.outbox.send(FromAgent::Output(message));
    }

    /// The program has taken the first `count` bytes of `input`.
    pub fn note_taken(&mut self, count: usize) {
        self.input.drain(..count);
        self.blank.taken += count as u64;
        self.send(&[], &[]);
    }

    /// Says of each whether it is ready. Fails when the session must end.
    pub fn wait(&mut self, watched: Vec<PollFd>) -> Result<Vec<bool>> {
        self.wait_at_most(watched, LOOK)
    }

    pub fn pause(&mut self) -> Result<()> {
        self.wait_at_most(Vec::new(), GATHERING).map(drop)
    }

    pub fn end(self, outcome: Result<i32>) {
        let _ = self.outbox.send(last_message(self.blank, outcome));
    }

    fn wait_at_most(&mut self, watched: Vec<PollFd>, longest: Duration) -> Result<Vec<bool>> {
        let mut watched = [vec![readable(self.stop), readable(&self.inbox)], watched].concat();
        poll_until(&mut watched, Some(Instant::now() + longest))?;
        let ready: Vec<_> = watched.iter().map(|each| each.any() != Some(false)).collect();
        ensure!(!ready[0], "the network was taken down");
        ensure!(!self.outbox.is_closed(), "the control link broke");
        for order in self.inbox.take() {
            let Order::Input(given) = order else { bail!("it was closed") };
            self.input.extend(given.data.0);
            self.input_ends |= given.ends;
            self.size = given.terminal.or(self.size);
            self.read = self.read.max(given.read);
        }
        Ok(ready[2..].to_vec())
    }
}
