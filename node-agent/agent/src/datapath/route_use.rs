//! Tells other threads which routes the packet path uses, and which it lacks.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use hoplab_protocols::Onward;

use crate::sys::cancel::{Inbox, mailbox};

/// Well within any time after which an unused route ends.
const REPEATED_AFTER: Duration = Duration::from_millis(50);

/// Nodes are named by link address.
#[derive(Clone, Copy)]
pub struct RouteUse {
    pub source: Ipv4Addr,
    pub to: Ipv4Addr,
    pub onward: Onward<Ipv4Addr>,
}

pub type Listener = Box<dyn Fn(RouteUse) + Send>;

/// It outlasts a daemon that is stopped and started again.
#[derive(Clone)]
pub struct RouteUses(Arc<Mutex<Inbox<RouteUse>>>);

impl RouteUses {
    pub fn lock(&self) -> MutexGuard<'_, Inbox<RouteUse>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Default)]
pub struct RouteReporter {
    pub listeners: Vec<Listener>,
    last: HashMap<[Ipv4Addr; 2], (Onward<Ipv4Addr>, Instant)>,
}

impl RouteReporter {
    pub fn add_listener(&mut self) -> Result<RouteUses> {
        let (listener, uses) = mailbox()?;
        self.listeners.push(Box::new(move |used| listener.send(used)));
        Ok(RouteUses(Arc::new(Mutex::new(uses))))
    }

    pub fn report(&mut self, used: impl FnOnce() -> RouteUse) {
        if self.listeners.is_empty() {
            return;
        }
        let (used, now) = (used(), Instant::now());
        let last = self.last.get(&[used.source, used.to]);
        if last.is_none_or(|&(onward, at)| onward != used.onward || now >= at + REPEATED_AFTER) {
            self.last.insert([used.source, used.to], (used.onward, now));
            self.listeners.iter().for_each(|listener| listener(used));
        }
    }
}
