//! Each measured path, probed end to end at its full MTU. Every link can be fine while another
//! firewall blocks forwarding, or a route takes another way.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::echo::{self, EchoSocket};
use super::{Activity, Findings, Scene};
use crate::path::IP_AND_UDP_HEADERS;
use crate::signal::{Service, readable};

const RETRY_GAP: Duration = Duration::from_millis(200);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    port: u16,
    targets: Vec<Target>,
    patience_ms: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Target {
    address: Ipv4Addr,
    hops: u8,
}

pub struct PathProof {
    task: Task,
    socket: EchoSocket,
    reflector: Service<u64>,
    /// Hops out and back.
    reached: BTreeMap<Ipv4Addr, [u8; 2]>,
}

impl Task {
    pub fn prepare(&self, scene: &Scene) -> Result<PathProof> {
        Ok(PathProof {
            task: self.clone(),
            socket: EchoSocket::prober(scene.address(), scene.tag())?,
            reflector: echo::reflector(scene.address(), self.port, scene.tag())?,
            reached: BTreeMap::new(),
        })
    }
}

impl PathProof {
    fn unreached(&self) -> Vec<Ipv4Addr> {
        let addresses = self.task.targets.iter().map(|target| target.address);
        addresses.filter(|address| !self.reached.contains_key(address)).collect()
    }
}

impl Activity for PathProof {
    fn run(&mut self, scene: &Scene) -> Result<()> {
        let give_up = Instant::now() + Duration::from_millis(self.task.patience_ms.into());
        let length = scene.mtu.saturating_sub(IP_AND_UDP_HEADERS).into();
        while !self.unreached().is_empty() && Instant::now() < give_up {
            for address in self.unreached() {
                // A missing route is reported like any other broken path.
                let _ = self.socket.probe(SocketAddrV4::new(address, self.task.port), 0, length);
            }
            let retry = Some(Instant::now() + RETRY_GAP);
            while !self.unreached().is_empty() && scene.wait(Some(readable(&self.socket)), retry)? {
                let Some(reply) = self.socket.receive()? else { continue };
                if let Some(reflection) = reply.probe.reflection {
                    self.reached.insert(*reply.from.ip(), [reflection.hops_out, reply.hops]);
                }
            }
        }
        Ok(())
    }

    fn finish(self: Box<Self>, _: &Scene, findings: &mut Findings) -> Result<()> {
        self.reflector.stop()?;
        findings.note("reached", &self.reached)?;
        let as_planned =
            |target: &Target| self.reached.get(&target.address) == Some(&[target.hops; 2]);
        ensure!(self.task.targets.iter().all(as_planned), "a path does not hold");
        Ok(())
    }
}
