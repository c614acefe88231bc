//! Waiting for sockets in a way that another thread can interrupt at once.

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Instant;

use anyhow::{Result, anyhow};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::eventfd::{EfdFlags, EventFd};

/// A flag that is raised once and can be waited for beside file descriptors.
#[derive(Clone)]
pub struct CancelToken(Arc<EventFd>);

#[derive(Debug, PartialEq, Eq)]
pub enum Wake {
    Raised,
    Ready,
    TimedOut,
}

pub fn readable(source: &impl AsFd) -> PollFd<'_> {
    PollFd::new(source.as_fd(), PollFlags::POLLIN)
}

pub fn writable(sink: &impl AsFd) -> PollFd<'_> {
    PollFd::new(sink.as_fd(), PollFlags::POLLOUT)
}

impl CancelToken {
    pub fn new() -> Result<Self> {
        Ok(Self(Arc::new(EventFd::from_flags(EfdFlags::EFD_CLOEXEC)?)))
    }

    pub fn raise(&self) {
        // Fails only if the counter would overflow, and then it is raised already.
        let _ = self.0.write(1);
    }

    pub fn wait(&self, other: Option<PollFd>, until: Option<Instant>) -> Result<Wake> {
        let mut watched = vec![readable(self)];
        watched.extend(other);
        Ok(match poll_until(&mut watched, until)? {
            false => Wake::TimedOut,
            true if watched[0].any() == Some(true) => Wake::Raised,
            true => Wake::Ready,
        })
    }
}

impl AsFd for CancelToken {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Says whether anything in `watched` became ready in time.
pub fn poll_until(watched: &mut [PollFd], until: Option<Instant>) -> Result<bool> {
    loop {
        let left = until.map(|until| until.saturating_duration_since(Instant::now()).into());
        match ppoll(watched, left, None) {
            Err(Errno::EINTR) => {}
            ready => return Ok(ready? > 0),
        }
    }
}

/// A channel whose receiving end can be waited for beside file descriptors.
pub fn mailbox<T>() -> Result<(Mailbox<T>, Inbox<T>)> {
    let bell = Arc::new(EventFd::from_flags(EfdFlags::EFD_CLOEXEC | EfdFlags::EFD_NONBLOCK)?);
    let (sender, receiver) = mpsc::channel();
    Ok((Mailbox(sender, bell.clone()), Inbox(receiver, bell)))
}

pub struct Mailbox<T>(mpsc::Sender<T>, Arc<EventFd>);
pub struct Inbox<T>(mpsc::Receiver<T>, Arc<EventFd>);

impl<T> Clone for Mailbox<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), self.1.clone())
    }
}

impl<T> Mailbox<T> {
    /// Drops the letter if the inbox is gone.
    pub fn send(&self, letter: T) {
        if self.0.send(letter).is_ok() {
            let _ = self.1.write(1);
        }
    }
}

impl<T> Inbox<T> {
    pub fn take(&self) -> Vec<T> {
        let _ = self.1.read();
        self.0.try_iter().collect()
    }
}

impl<T> AsFd for Inbox<T> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.1.as_fd()
    }
}

/// A thread that works until it is stopped or dropped.
pub struct Service<T> {
    stop: CancelToken,
    thread: Option<JoinHandle<Result<T>>>,
}

impl<T: Send + 'static> Service<T> {
    pub fn spawn(
        name: &str,
        work: impl FnOnce(&CancelToken) -> Result<T> + Send + 'static,
    ) -> Result<Self> {
        let stop = CancelToken::new()?;
        let theirs = stop.clone();
        let thread = std::thread::Builder::new().name(name.into()).spawn(move || work(&theirs))?;
        Ok(Self { stop, thread: Some(thread) })
    }

    pub fn has_ended(&self) -> bool {
        self.thread.as_ref().is_none_or(JoinHandle::is_finished)
    }

    pub fn stop(mut self) -> Result<T> {
        self.stop.raise();
        let ended = self.thread.take().and_then(|thread| thread.join().ok());
        ended.unwrap_or_else(|| Err(anyhow!("a thread of the agent panicked")))
    }
}

impl<T> Drop for Service<T> {
    fn drop(&mut self) {
        self.stop.raise();
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}
