//! babeld, kept to the experiment's interfaces, addresses and a port of its own.

use std::io::Read;
use std::net::Ipv4Addr;

use anyhow::{Result, bail};

use crate::host::process::Child;
use crate::host::{Interfaces, Journal, LINK_ADDRESSES};
use crate::wire::Babel;

/// Killed when dropped. The journal removes its routes.
pub struct Babeld(pub Child);

impl Babeld {
    pub fn start(
        journal: &Journal,
        interfaces: &Interfaces,
        address: Ipv4Addr,
        settings: &Babel,
    ) -> Result<Self> {
        let hello = f64::from(settings.hello_ms) / 1e3;
        let mut statements = vec![
            format!("protocol-port {}", settings.port),
            "skip-kernel-setup true".to_owned(),
            "random-id true".to_owned(),
            format!("redistribute local ip {address}/32 allow"),
            "redistribute local deny".to_owned(),
            format!("in ip {LINK_ADDRESSES} allow"),
            "in deny".to_owned(),
            format!("install ip {LINK_ADDRESSES} pref-src {address}"),
        ];
        for interface in interfaces.names() {
            statements.push(format!("interface {interface} type wireless hello-interval {hello}"));
        }
        // It deletes its state file when it has read it.
        let state = journal.folder().join("babel-state").to_string_lossy().into_owned();
        let mut arguments = vec!["-c", "/dev/null", "-I", "", "-S", &state];
        arguments.extend(statements.iter().flat_map(|statement| ["-C", statement]));
        Child::spawn("babeld", &arguments).map(Self)
    }

    /// Call when its output is readable, which it only is at the end.
    pub fn explain_end(&mut self) -> Result<()> {
        self.0.stdout.read_to_end(&mut Vec::new())?;
        let (status, complaints) = self.0.finish()?;
        bail!("babeld ended with {status}: {}", complaints.lines().last().unwrap_or(""))
    }
}
