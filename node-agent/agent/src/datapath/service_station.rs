//! Carries a protocol's visits to the controller's service station, and the answers back.

use std::sync::{Mutex, PoisonError};

use hoplab_protocols::{Served, Visit};
use tokio::sync::mpsc::UnboundedSender;

use super::event_loop::Command;
use crate::sys::cancel::Mailbox;
use crate::wire::{FromAgent, Plan};

pub struct ServiceStation {
    to_controller: UnboundedSender<FromAgent>,
    /// The latest trial: its run, its number and its event loop.
    customer: Mutex<Option<(String, u32, Mailbox<Command>)>>,
}

pub(super) type Visitor = Box<dyn Fn(Visit) + Send>;

impl ServiceStation {
    pub fn new(to_controller: UnboundedSender<FromAgent>) -> Self {
        Self { to_controller, customer: Mutex::default() }
    }

    pub(super) fn open(&self, plan: &Plan, event_loop: Mailbox<Command>) -> Visitor {
        let (run, trial, outbox) = (plan.run.clone(), plan.trial, self.to_controller.clone());
        *self.customer.lock().unwrap_or_else(PoisonError::into_inner) =
            Some((run.clone(), trial, event_loop));
        // A visit that is lost is repeated by the protocol.
        Box::new(move |visit| {
            drop(outbox.send(FromAgent::Visit { run: run.clone(), trial, visit }))
        })
    }

    pub fn answer(&self, run: &str, trial: u32, served: &Served) {
        let customer = self.customer.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((.., event_loop)) =
            customer.as_ref().filter(|c| (c.0.as_str(), c.1) == (run, trial))
        {
            event_loop.send(Command::Served(served.clone()));
        }
    }
}
