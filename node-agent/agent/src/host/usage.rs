//! CPU time and radio bytes, as totals that only grow.

use std::fs;
use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::time::{ClockId, clock_gettime};
use nix::unistd::{SysconfVar, sysconf};

use super::{Family, InterfaceName, process};
use crate::wire::Usage;

const DEVICES: &str = "/proc/self/net/dev";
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
            sees_traffic: shows(DEVICES),
            started: Instant::now(),
            datagrams: Arc::default(),
        }
    }

    pub fn datagrams(&self) -> Arc<Datagrams> {
        self.datagrams.clone()
    }

    pub fn read(&self) -> Result<Reading> {
        let (traffic, ip) = (self.traffic()?, self.ip_counters(&["snmp", "netstat"])?);
        // Of all IP counters, only these count the segments within a merged packet.
        let segments_in = ip.sum("IpExt:", &BY_ECN)? + ip.sum6("Ip6", &BY_ECN);
        let packets_in = ip.sum("Ip:", &["InReceives"])? + ip.sum6("Ip6", &["InReceives"]);
        let datagrams_out = ip.sum("Udp:", &["OutDatagrams"])? + ip.sum6("Udp6", &["OutDatagrams"]);
        Ok(Reading {
            totals: self.totals_with(&traffic, &ip)?,
            merged_in: segments_in.saturating_sub(packets_in),
            originated: ip.sum("Tcp:", &["OutSegs", "RetransSegs"])? + datagrams_out,
            traffic,
            datagrams_sent: self.datagrams.sent.load(Relaxed),
            datagrams_received: self.datagrams.received.load(Relaxed),
        })
    }

    /// For each second's live sample. It spares the kernel's longest table.
    pub fn totals(&self) -> Result<Usage> {
        self.totals_with(&self.traffic()?, &self.ip_counters(&["snmp"])?)
    }

    fn totals_with(&self, traffic: &Traffic, ip: &IpCounters) -> Result<Usage> {
        let agent: Duration = clock_gettime(ClockId::CLOCK_PROCESS_CPUTIME_ID)?.into();
        let per_second = sysconf(SysconfVar::CLK_TCK)?.context("no clock tick")? as f64;
        let (mut busy, mut stolen) = (0, 0.0);
        if self.sees_machine_cpu {
            (busy, stolen) = ticks(&table("/proc/stat")?).context("cannot read /proc/stat")?;
        }
        let cpu_seconds = if self.is_virtual || !self.sees_machine_cpu {
            (agent + process::cpu_time_of_children()?).as_secs_f64()
        } else {
            busy as f64 / per_second
        };
        Ok(Usage {
            seconds: self.started.elapsed().as_secs_f64(),
            cpu_seconds,
            agent_cpu_seconds: agent.as_secs_f64(),
            instrument_cpu_seconds: process::instrument_cpu_time().as_secs_f64(),
            stolen_seconds: stolen / per_second,
            tx_bytes: traffic.tx_bytes,
            rx_bytes: traffic.rx_bytes,
            kernel_forwarded: ip.sum("Ip:", &["ForwDatagrams"])?
                + ip.sum6("Ip6", &["OutForwDatagrams"]),
        })
    }

    fn ip_counters(&self, names: &[&str]) -> Result<IpCounters> {
        let read = || names.iter().map(|name| table(&format!("/proc/self/net/{name}"))).collect();
        let ipv4: Option<io::Result<String>> = self.sees_traffic.then(read);
        // A kernel may have no IPv6.
        let ipv6 = table("/proc/self/net/snmp6").unwrap_or_default();
        Ok(IpCounters { ipv4: ipv4.transpose()?, ipv6 })
    }

    fn traffic(&self) -> Result<Traffic> {
        if !self.sees_traffic {
            return Ok(Traffic::default());
        }
        let (devices, own) = (table(DEVICES)?, self.interface.as_str());
        let mut traffic = traffic_in(&devices, own).with_context(|| missing(own))?;
        for other in self.other_interfaces.iter().filter_map(|name| traffic_in(&devices, name)) {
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

struct IpCounters {
    /// `None` if they are hidden.
    ipv4: Option<String>,
    ipv6: String,
}

impl IpCounters {
    fn sum(&self, group: &str, names: &[&str]) -> Result<u64> {
        let Some(tables) = &self.ipv4 else { return Ok(0) };
        let counts = names.iter().map(|name| counter(tables, group, name));
        counts.sum::<Option<u64>>().context("cannot read the kernel's IP counters")
    }

    fn sum6(&self, group: &str, names: &[&str]) -> u64 {
        let count = |name| {
            let (_, rest) = self.ipv6.split_once(&format!("{group}{name} "))?;
            rest.split_ascii_whitespace().next()?.parse::<u64>().ok()
        };
        names.iter().filter_map(count).sum()
    }
}

/// These files state no size, so they would be read in pieces of 32 bytes and up.
fn table(path: &str) -> io::Result<String> {
    let mut text = String::with_capacity(16 << 10);
    fs::File::open(path)?.take(u64::MAX).read_to_string(&mut text)?;
    Ok(text)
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
    traffic_in(&table(DEVICES)?, interface).with_context(|| missing(interface))
}

fn missing(interface: &str) -> String {
    format!("there is no interface {interface}")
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
    fn an_ipv6_counter_is_found_by_its_whole_name() {
        let ipv6 = "Ip6InReceivesTwice \t1\nIp6InReceives      \t20\nUdp6InReceives \t300\n".into();
        assert_eq!(IpCounters { ipv4: None, ipv6 }.sum6("Ip6", &["InReceives", "Absent"]), 20);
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
