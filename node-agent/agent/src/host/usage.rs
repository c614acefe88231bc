//! CPU time and radio bytes, as totals that only grow.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::time::{ClockId, clock_gettime};
use nix::unistd::{SysconfVar, sysconf};

use super::{InterfaceName, process};
use crate::wire::Usage;

/// Ethernet, IPv4, and TCP with timestamps.
const TCP_FRAME_HEADERS: u64 = 14 + 20 + 32;

#[derive(Clone)]
pub struct Meter {
    interface: InterfaceName,
    /// A virtual node's CPU time is that of its own processes, not the machine's.
    is_virtual: bool,
    started: Instant,
}

/// The totals at one moment, and what it takes to undo the kernel's merging of TCP segments.
pub struct Reading {
    pub totals: Usage,
    /// Segments that arrived as part of an earlier one.
    merged_in: u64,
    /// TCP segments and UDP datagrams that this node's sockets sent, each counted by itself.
    originated: u64,
    tx_frames: u64,
}

impl Meter {
    pub fn new(interface: InterfaceName, is_virtual: bool) -> Self {
        Self { interface, is_virtual, started: Instant::now() }
    }

    pub fn read(&self) -> Result<Reading> {
        let agent: Duration = clock_gettime(ClockId::CLOCK_PROCESS_CPUTIME_ID)?.into();
        let cpu_seconds = if self.is_virtual {
            (agent + process::cpu_time_of_children()?).as_secs_f64()
        } else {
            let per_second = sysconf(SysconfVar::CLK_TCK)?.context("no clock tick")?;
            let ticks = busy_ticks(&fs::read_to_string("/proc/stat")?);
            ticks.context("cannot read /proc/stat")? as f64 / per_second as f64
        };
        let devices = fs::read_to_string("/proc/self/net/dev")?;
        let (rx_bytes, tx_bytes, tx_frames) = traffic_of(&devices, self.interface.as_str())
            .with_context(|| format!("there is no interface {}", self.interface))?;
        let tables = fs::read_to_string("/proc/self/net/snmp")?
            + &fs::read_to_string("/proc/self/net/netstat")?;
        let sum = |group, names: &[&str]| {
            let counts = names.iter().map(|name| counter(&tables, group, name));
            counts.sum::<Option<u64>>().context("cannot read the kernel's IP counters")
        };
        // Of all IP counters, only these count the segments within a merged packet.
        let segments_in = sum("IpExt:", &["InNoECTPkts", "InECT0Pkts", "InECT1Pkts", "InCEPkts"])?;
        Ok(Reading {
            totals: Usage {
                seconds: self.started.elapsed().as_secs_f64(),
                cpu_seconds,
                agent_cpu_seconds: agent.as_secs_f64(),
                tx_bytes,
                rx_bytes,
                kernel_forwarded: sum("Ip:", &["ForwDatagrams"])?,
            },
            merged_in: segments_in.saturating_sub(sum("Ip:", &["InReceives"])?),
            originated: sum("Tcp:", &["OutSegs", "RetransSegs"])? + sum("Udp:", &["OutDatagrams"])?,
            tx_frames,
        })
    }

    pub fn since(&self, start: &Reading, kernel_forwards: bool) -> Result<Usage> {
        let end = self.read()?;
        let (now, then) = (end.totals, start.totals);
        let reset = || format!("the counters of {} were reset", self.interface);
        let mut usage = Usage {
            seconds: now.seconds - then.seconds,
            cpu_seconds: (now.cpu_seconds - then.cpu_seconds).max(0.0),
            agent_cpu_seconds: now.agent_cpu_seconds - then.agent_cpu_seconds,
            tx_bytes: now.tx_bytes.checked_sub(then.tx_bytes).with_context(reset)?,
            rx_bytes: now.rx_bytes.checked_sub(then.rx_bytes).with_context(reset)?,
            kernel_forwarded: now.kernel_forwarded.saturating_sub(then.kernel_forwarded),
        };
        let merged_in = end.merged_in.saturating_sub(start.merged_in);
        if usage.kernel_forwarded > 0 {
            usage.kernel_forwarded += merged_in;
        }
        // A radio counts whole frames. A veth counts one header for a merged packet.
        if self.is_virtual && kernel_forwards {
            let segments_out =
                end.originated.saturating_sub(start.originated) + usage.kernel_forwarded;
            let merged_out =
                segments_out.saturating_sub(end.tx_frames.saturating_sub(start.tx_frames));
            usage.rx_bytes += merged_in * TCP_FRAME_HEADERS;
            usage.tx_bytes += merged_out * TCP_FRAME_HEADERS;
        }
        Ok(usage)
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

/// Bytes received, bytes sent and frames sent.
fn traffic_of(devices: &str, interface: &str) -> Option<(u64, u64, u64)> {
    let mut rows = devices.lines().filter_map(|line| line.split_once(':'));
    let counters = numbers(rows.find(|(name, _)| name.trim() == interface)?.1)?;
    Some((*counters.first()?, *counters.get(8)?, *counters.get(9)?))
}

/// A group is a line of names, then a line of values.
fn counter(tables: &str, group: &str, name: &str) -> Option<u64> {
    let mut rows = tables.lines().filter(|line| line.starts_with(group)).map(str::split_whitespace);
    let (names, values) = (rows.next()?, rows.next()?);
    names.zip(values).find(|&(found, _)| found == name)?.1.parse().ok()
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
        assert_eq!(traffic_of(devices, "wlan0"), Some((30, 40, 4)));
        assert_eq!(traffic_of(devices, "wlan"), None);
    }
}
