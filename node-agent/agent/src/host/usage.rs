//! CPU time and radio bytes, as totals that only grow.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::time::{ClockId, clock_gettime};
use nix::unistd::{SysconfVar, sysconf};

use super::{Family, InterfaceName, process};
use crate::wire::Usage;

const ETHERNET_HEADER: u64 = 14;
/// With timestamps.
const TCP_HEADER_BEYOND_UDP: u64 = 32 - 8;
const BY_ECN: [&str; 4] = ["InNoECTPkts", "InECT0Pkts", "InECT1Pkts", "InCEPkts"];

/// Those of the packet path, each counted by itself.
#[derive(Default)]
pub struct Datagrams {
    pub sent: AtomicU64,
    pub received: AtomicU64,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    rx_bytes: u64,
    rx_frames: u64,
    tx_bytes: u64,
    tx_frames: u64,
    pub tx_dropped: u64,
}

#[derive(Clone)]
pub struct UsageCounter {
    interface: InterfaceName,
    /// Those that other radios bring up for a trial.
    other_interfaces: Vec<&'static str>,
    /// A virtual node's CPU time is that of its own processes, not the machine's.
    pub is_virtual: bool,
    /// Android hides both from a process.
    pub sees_machine_cpu: bool,
    pub sees_traffic: bool,
    started: Instant,
    datagrams: Arc<Datagrams>,
}

/// The totals at one moment, and what it takes to undo the kernel's merging of packets.
pub struct Reading {
    pub totals: Usage,
    /// Segments that arrived as part of an earlier one.
    merged_in: u64,
    /// TCP segments and UDP datagrams that this node's sockets sent, each counted by itself.
    originated: u64,
    traffic: Traffic,
    datagrams_sent: u64,
    datagrams_received: u64,
}

impl UsageCounter {
    pub fn new(
        interface: InterfaceName,
        other_interfaces: Vec<&'static str>,
        is_virtual: bool,
    ) -> Self {
        let shows = |path| fs::read(path).is_ok_and(|text| !text.is_empty());
        Self {
            interface,
            other_interfaces,
            is_virtual,
            sees_machine_cpu: shows("/proc/stat"),
            sees_traffic: shows("/proc/self/net/dev"),
            started: Instant::now(),
            datagrams: Arc::default(),
        }
    }

    pub fn datagrams(&self) -> Arc<Datagrams> {
        self.datagrams.clone()
    }

    pub fn read(&self) -> Result<Reading> {
        self.read_with(true)
    }

    /// For each second's live sample. It spares the kernel's longest table.
    pub fn totals(&self) -> Result<Usage> {
        Ok(self.read_with(false)?.totals)
    }

    fn read_with(&self, counts_segments: bool) -> Result<Reading> {
        let agent: Duration = clock_gettime(ClockId::CLOCK_PROCESS_CPUTIME_ID)?.into();
        let per_second = sysconf(SysconfVar::CLK_TCK)?.context("no clock tick")? as f64;
        let (mut busy, mut stolen) = (0, 0.0);
        if self.sees_machine_cpu {
            let ticks = ticks(&fs::read_to_string("/proc/stat")?);
            (busy, stolen) = ticks.context("cannot read /proc/stat")?;
        }
        let cpu_seconds = if self.is_virtual || !self.sees_machine_cpu {
            (agent + process::cpu_time_of_children()?).as_secs_f64()
        } else {
            busy as f64 / per_second
        };
        let (mut traffic, mut tables) = (Traffic::default(), None);
        if self.sees_traffic {
            traffic = self.traffic()?;
            let more = counts_segments.then(|| fs::read_to_string("/proc/self/net/netstat"));
            tables = Some(
                fs::read_to_string("/proc/self/net/snmp")? + &more.transpose()?.unwrap_or_default(),
            );
        }
        let sum = |group, names: &[&str]| {
            let Some(tables) = &tables else { return Ok(0) };
            let counts = names.iter().map(|name| counter(tables, group, name));
            counts.sum::<Option<u64>>().context("cannot read the kernel's IP counters")
        };
        // A kernel may have no IPv6.
        let table6 = fs::read_to_string("/proc/self/net/snmp6").unwrap_or_default();
        let sum6 = |group: &str, names: &[&str]| -> u64 {
            let rows = table6.lines().filter_map(|row| row.strip_prefix(group)?.split_once('\t'));
            let named = rows.filter(|(name, _)| names.contains(&name.trim()));
            named.filter_map(|(_, count)| count.parse::<u64>().ok()).sum()
        };
        // Of all IP counters, only these count the segments within a merged packet.
        let segments_in =
            if counts_segments { sum("IpExt:", &BY_ECN)? + sum6("Ip6", &BY_ECN) } else { 0 };
        let packets_in = sum("Ip:", &["InReceives"])? + sum6("Ip6", &["InReceives"]);
        let datagrams_out = sum("Udp:", &["OutDatagrams"])? + sum6("Udp6", &["OutDatagrams"]);
        Ok(Reading {
            totals: Usage {
                seconds: self.started.elapsed().as_secs_f64(),
                cpu_seconds,
                agent_cpu_seconds: agent.as_secs_f64(),
                instrument_cpu_seconds: process::instrument_cpu_time().as_secs_f64(),
                stolen_seconds: stolen / per_second,
                tx_bytes: traffic.tx_bytes,
                rx_bytes: traffic.rx_bytes,
                kernel_forwarded: sum("Ip:", &["ForwDatagrams"])?
                    + sum6("Ip6", &["OutForwDatagrams"]),
            },
            merged_in: segments_in.saturating_sub(packets_in),
            originated: sum("Tcp:", &["OutSegs", "RetransSegs"])? + datagrams_out,
            traffic,
            datagrams_sent: self.datagrams.sent.load(Relaxed),
            datagrams_received: self.datagrams.received.load(Relaxed),
        })
    }

    fn traffic(&self) -> Result<Traffic> {
        let mut traffic = traffic_of(self.interface.as_str())?;
        for other in self.other_interfaces.iter().filter_map(|name| traffic_of(name).ok()) {
            traffic.rx_bytes += other.rx_bytes;
            traffic.tx_bytes += other.tx_bytes;
        }
        Ok(traffic)
    }

    pub fn since(&self, start: &Reading, family: Family, kernel_forwards: bool) -> Result<Usage> {
        let end = self.read()?;
        let (now, then) = (end.totals, start.totals);
        let reset = || format!("the counters of {} were reset", self.interface);
        let mut usage = Usage {
            seconds: now.seconds - then.seconds,
            cpu_seconds: (now.cpu_seconds - then.cpu_seconds).max(0.0),
            agent_cpu_seconds: now.agent_cpu_seconds - then.agent_cpu_seconds,
            instrument_cpu_seconds: now.instrument_cpu_seconds - then.instrument_cpu_seconds,
            stolen_seconds: now.stolen_seconds - then.stolen_seconds,
            tx_bytes: now.tx_bytes.checked_sub(then.tx_bytes).with_context(reset)?,
            rx_bytes: now.rx_bytes.checked_sub(then.rx_bytes).with_context(reset)?,
            kernel_forwarded: now.kernel_forwarded.saturating_sub(then.kernel_forwarded),
        };
        let growth = |count: fn(&Reading) -> u64| count(&end).saturating_sub(count(start));
        let (merged_in, tx_frames) = (growth(|r| r.merged_in), growth(|r| r.traffic.tx_frames));
        if usage.kernel_forwarded > 0 {
            usage.kernel_forwarded += merged_in;
        }
        let udp_headers = ETHERNET_HEADER + u64::from(family.ip_and_udp_headers());
        let tcp_headers = udp_headers + TCP_HEADER_BEYOND_UDP;
        // A radio counts whole frames. A veth counts one header for a merged packet.
        if self.is_virtual && kernel_forwards {
            let segments_out = growth(|r| r.originated) + usage.kernel_forwarded;
            usage.rx_bytes += merged_in * tcp_headers;
            usage.tx_bytes += segments_out.saturating_sub(tx_frames) * tcp_headers;
        } else if self.is_virtual {
            let (sent, received) = (growth(|r| r.datagrams_sent), growth(|r| r.datagrams_received));
            let merged_in = received.saturating_sub(growth(|r| r.traffic.rx_frames));
            usage.rx_bytes += merged_in * udp_headers;
            usage.tx_bytes += sent.saturating_sub(tx_frames) * udp_headers;
        }
        Ok(usage)
    }
}

fn numbers(text: &str) -> Option<Vec<u64>> {
    text.split_whitespace().map(|field| field.parse().ok()).collect()
}

/// Busy ticks of all cores, and stolen ticks per core.
fn ticks(stat: &str) -> Option<(u64, f64)> {
    let ticks = numbers(stat.lines().next()?.strip_prefix("cpu ")?)?;
    let &[user, nice, system, _idle, _iowait, irq, softirq, stolen] = ticks.first_chunk()?;
    let cores = stat.lines().skip(1).filter(|line| line.starts_with("cpu")).count().max(1);
    Some((user + nice + system + irq + softirq, stolen as f64 / cores as f64))
}

pub fn traffic_of(interface: &str) -> Result<Traffic> {
    traffic_in(&fs::read_to_string("/proc/self/net/dev")?, interface)
        .with_context(|| format!("there is no interface {interface}"))
}

fn traffic_in(devices: &str, interface: &str) -> Option<Traffic> {
    let mut rows = devices.lines().filter_map(|line| line.split_once(':'));
    let counters = numbers(rows.find(|(name, _)| name.trim() == interface)?.1)?;
    let &[rx_bytes, rx_frames, _, _, _, _, _, _, tx_bytes, tx_frames, _, tx_dropped] =
        counters.first_chunk()?;
    Some(Traffic { rx_bytes, rx_frames, tx_bytes, tx_frames, tx_dropped })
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
        let stat = "cpu  1 2 4 1000 2000 8 16 4000 0 0\ncpu0 1 2\ncpu1 1 2\nintr 1\n";
        assert_eq!(ticks(stat), Some((31, 2000.0)));
    }

    #[test]
    fn bytes_come_from_the_named_interface_only() {
        let devices = "Inter-| Receive\n face |bytes\n wlan01: 1 0 0 0 0 0 0 0 2 0 0 0\n\
                       wlan0:30 3 0 0 0 0 0 0 40 4 0 5\n";
        let wlan0 =
            Traffic { rx_bytes: 30, rx_frames: 3, tx_bytes: 40, tx_frames: 4, tx_dropped: 5 };
        assert_eq!(traffic_in(devices, "wlan0"), Some(wlan0));
        assert_eq!(traffic_in(devices, "wlan"), None);
    }
}
