//! CPU time and radio bytes, as totals that only grow.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::time::{ClockId, clock_gettime};
use nix::unistd::{SysconfVar, sysconf};

use super::{InterfaceName, process};
use crate::wire::Usage;

#[derive(Clone)]
pub struct Meter {
    interface: InterfaceName,
    /// A virtual node's CPU time is that of its own processes, not the machine's.
    own_processes_only: bool,
    started: Instant,
}

impl Meter {
    pub fn new(interface: InterfaceName, own_processes_only: bool) -> Self {
        Self { interface, own_processes_only, started: Instant::now() }
    }

    pub fn totals(&self) -> Result<Usage> {
        let agent: Duration = clock_gettime(ClockId::CLOCK_PROCESS_CPUTIME_ID)?.into();
        let cpu_seconds = if self.own_processes_only {
            (agent + process::cpu_time_of_children()?).as_secs_f64()
        } else {
            let per_second = sysconf(SysconfVar::CLK_TCK)?.context("no clock tick")?;
            let ticks = busy_ticks(&fs::read_to_string("/proc/stat")?);
            ticks.context("cannot read /proc/stat")? as f64 / per_second as f64
        };
        let devices = fs::read_to_string("/proc/self/net/dev")?;
        let (rx_bytes, tx_bytes) = bytes_of(&devices, self.interface.as_str())
            .with_context(|| format!("there is no interface {}", self.interface))?;
        let kernel_forwarded = forwarded(&fs::read_to_string("/proc/self/net/snmp")?)
            .context("cannot read the kernel's IP counters")?;
        let seconds = self.started.elapsed().as_secs_f64();
        Ok(Usage {
            seconds,
            cpu_seconds,
            agent_cpu_seconds: agent.as_secs_f64(),
            tx_bytes,
            rx_bytes,
            kernel_forwarded,
        })
    }

    pub fn since(&self, start: Usage) -> Result<Usage> {
        let now = self.totals()?;
        let reset = || format!("the counters of {} were reset", self.interface);
        Ok(Usage {
            seconds: now.seconds - start.seconds,
            cpu_seconds: (now.cpu_seconds - start.cpu_seconds).max(0.0),
            agent_cpu_seconds: now.agent_cpu_seconds - start.agent_cpu_seconds,
            tx_bytes: now.tx_bytes.checked_sub(start.tx_bytes).with_context(reset)?,
            rx_bytes: now.rx_bytes.checked_sub(start.rx_bytes).with_context(reset)?,
            kernel_forwarded: now.kernel_forwarded.saturating_sub(start.kernel_forwarded),
        })
    }
}

fn numbers(text: &str) -> Option<Vec<u64>> {
    text.split_whitespace().map(|field| field.parse().ok()).collect()
}

fn busy_ticks(stat: &str) -> Option<u64> {
    let ticks = numbers(stat.lines().next()?.strip_prefix("cpu ")?)?;
    let [user, nice, system, _idle, _iowait, irq, softirq] = ticks.first_chunk()?;
    Some(user + nice + system + irq + softirq)
}

fn bytes_of(devices: &str, interface: &str) -> Option<(u64, u64)> {
    let mut rows = devices.lines().filter_map(|line| line.split_once(':'));
    let counters = numbers(rows.find(|(name, _)| name.trim() == interface)?.1)?;
    Some((*counters.first()?, *counters.get(8)?))
}

fn forwarded(snmp: &str) -> Option<u64> {
    let mut rows = snmp.lines().filter(|line| line.starts_with("Ip:")).map(str::split_whitespace);
    let (names, values) = (rows.next()?, rows.next()?);
    names.zip(values).find(|&(name, _)| name == "ForwDatagrams")?.1.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn idle_waiting_and_stolen_time_are_not_busy() {
        assert_eq!(busy_ticks("cpu  1 2 4 1000 2000 8 16 4000 0 0\ncpu0 1 2\n"), Some(31));
    }

    #[test]
    fn bytes_come_from_the_named_interface_only() {
        let devices = "Inter-| Receive\n face |bytes\n wlan01: 1 0 0 0 0 0 0 0 2 0\n\
                       wlan0:30 3 0 0 0 0 0 0 40 4\n";
        assert_eq!(bytes_of(devices, "wlan0"), Some((30, 40)));
        assert_eq!(bytes_of(devices, "wlan"), None);
    }
}
