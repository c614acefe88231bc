//! `hoplab-agent aodv`: the AODV daemon by itself, without a controller.

use std::net::Ipv4Addr;

use anyhow::{Context, Result, ensure};
use hoplab_aodv::Settings;
use nix::sys::signal::{SigSet, Signal};

use crate::host::InterfaceName;
use crate::host::inventory::content;
use crate::setup::routing::aodv::{Daemon, Site};
use crate::sys::cancel::CancelToken;

#[derive(clap::Args)]
pub struct Options {
    /// The interface to route on. It must have its address already
    #[arg(long)]
    interface: InterfaceName,
    /// That address, with the length of the prefix that all nodes share, as in 10.0.0.1/24
    #[arg(long, value_parser = with_prefix)]
    address: (Ipv4Addr, u8),
    /// Where broadcasts go. ns-3 hears only the subnet's own address, as in 10.0.0.255
    #[arg(long, default_value_t = Ipv4Addr::BROADCAST)]
    broadcast: Ipv4Addr,
}

fn with_prefix(text: &str) -> Result<(Ipv4Addr, u8)> {
    let (address, length) = text.split_once('/').context("the prefix's length is missing")?;
    let length = length.parse().ok().filter(|length| (8..=30).contains(length));
    Ok((address.parse()?, length.context("the prefix's length must be 8 to 30")?))
}

pub fn run(options: Options) -> Result<()> {
    let Options { interface, address: (address, prefix_len), broadcast } = options;
    ensure!(interface.addresses().contains(&address.into()), "{interface} lacks {address}");
    let mut wanted = vec![(interface.as_str(), "forwarding", "1")];
    for scope in ["all", interface.as_str()] {
        wanted.extend(["send_redirects", "rp_filter"].map(|key| (scope, key, "0")));
    }
    let wrong = wanted.into_iter().filter_map(|(scope, key, value)| {
        let name = format!("net/ipv4/conf/{scope}/{key}");
        (content(format!("/proc/sys/{name}"))? != value).then(|| format!("{name}={value}"))
    });
    let wrong = wrong.collect::<Vec<_>>().join(" ");
    ensure!(wrong.is_empty(), "the kernel would not relay. Run: sudo sysctl {wrong}");

    let site = Site {
        mtu: interface.link(None, true)?.mtu,
        interfaces: vec![interface],
        broadcast,
        restarted_at: None,
        report: Box::new(|news| tracing::info!("{news}")),
    };
    // Others may remember an earlier run's sequence numbers, so they go on from the clock.
    let first_sequence = (crate::sys::clock::told().1.as_millis() / 100) as u32;
    let daemon =
        Daemon::open(Settings { prefix_len, first_sequence, ..Settings::new(address) }, site)?;
    let (signals, stop) =
        (SigSet::from_iter([Signal::SIGINT, Signal::SIGTERM]), CancelToken::new()?);
    signals.thread_block()?;
    let theirs = stop.clone();
    std::thread::spawn(move || signals.wait().map(|_| theirs.raise()));
    tracing::info!("routing for {address}/{prefix_len}");
    daemon.run(&stop, None, None)
}
