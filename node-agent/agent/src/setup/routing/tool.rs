//! A daemon that the system has installed. What it says goes to the trial's log.

use std::io::Read;
use std::net::UdpSocket;
use std::os::fd::{AsFd, BorrowedFd};

use anyhow::{Context, Result, anyhow, bail};

use super::{DaemonHost, RoutingDaemon};
use crate::host::process::{self, Child};
use crate::results::log::Listener;

pub(super) struct Tool {
    name: &'static str,
    child: Child,
    listener: Listener,
}

/// These daemons share their port without complaint, and each would get some of the messages.
pub(super) fn ensure_free(port: u16) -> Result<()> {
    match UdpSocket::bind(("::", port)) {
        Err(error) if error.kind() == std::io::ErrorKind::AddrInUse => {
            bail!("another program has UDP port {port}. Stop the node's own routing daemon")
        }
        _ => Ok(()),
    }
}

impl Tool {
    pub fn start(
        host: &DaemonHost,
        name: &'static str,
        program: &str,
        arguments: &[&str],
    ) -> Result<Box<dyn RoutingDaemon>> {
        let mut child = Child::spawn(program, arguments)?;
        let (_, complaints) = child.take_pipes().context("the daemon has no pipes")?;
        let listener = host.log.listen(name, complaints)?;
        Ok(Box::new(Self { name, child, listener }))
    }
}

impl RoutingDaemon for Tool {
    fn name(&self) -> &str {
        self.name
    }

    fn end(&mut self) -> BorrowedFd<'_> {
        self.child.stdout.as_fd()
    }

    fn explain_end(&mut self) -> Result<()> {
        self.child.stdout.read_to_end(&mut Vec::new())?;
        let last = self.listener.last_line();
        let (status, name) = (self.child.finish()?.0, self.name);
        Err(process::blame_signal(name, status, anyhow!("{name} ended with {status}: {last}")))
    }
}
