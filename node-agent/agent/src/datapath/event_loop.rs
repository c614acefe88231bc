//! The thread that moves packets between the kernel and the forwarder.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::sync::mpsc;

use anyhow::Result;
use hoplab_protocols::{Forwarder, Machine, Member, Onward, Report, Served, Sink, Totals, Visit};

use super::cores::Cores;
use super::link_socket::LinkSocket;
use super::overhearing::Overhearing;
use super::route_use::{RouteReporter, RouteUse};
use super::service_station::Visitor;
use super::{NextHops, PacketPort};
use crate::host::NeighbourFilter;
use crate::results::gauges::Gauges;
use crate::sys::cancel::{CancelToken, Inbox, poll_until, readable};
use crate::wire;

const SETTLE_NS: u64 = 2_000_000_000;
const PUBLISH_NS: u64 = 250_000_000;
/// From each side in one turn, so that a flood in one direction cannot starve the other.
const INTAKE: usize = 128;
/// A wait shorter than this means that input was already there, and more may be.
const NO_SLEEP_NS: u64 = 10_000;
/// If a datagram seems older, the real-time clock was set in between.
const LONGEST_IN_SOCKET_NS: u64 = 10_000_000_000;

pub enum Command {
    /// The sender is dropped once the step before is settled.
    Enter(u16, mpsc::Sender<()>),
    Served(Served),
}

pub struct Ends {
    applications: Box<dyn PacketPort>,
    routes: Box<dyn NextHops>,
    radio: LinkSocket,
    link_addresses: Vec<Ipv4Addr>,
    /// By link address and by alias. Without those that the neighbour filter keeps out.
    members: HashMap<Ipv4Addr, Member>,
    /// By destination.
    next_hops: Vec<Option<Member>>,
    visitor: Visitor,
    reporter: RouteReporter,
    pub overhearing: Option<Overhearing>,
}

impl Ends {
    pub fn new(
        applications: Box<dyn PacketPort>,
        routes: Box<dyn NextHops>,
        radio: LinkSocket,
        all: &[wire::Member],
        filter: Option<NeighbourFilter>,
        visitor: Visitor,
        reporter: RouteReporter,
    ) -> Self {
        let mut members = HashMap::new();
        for (member, number) in all.iter().zip(0..) {
            members
                .extend(member.alias.into_iter().chain([member.link_address]).map(|a| (a, number)));
        }
        members.retain(|&address, _| filter.as_ref().is_none_or(|filter| filter.admits(address)));
        let (link_addresses, next_hops) =
            (all.iter().map(|m| m.link_address).collect(), Vec::new());
        let mut ends = Self {
            applications,
            routes,
            radio,
            link_addresses,
            members,
            next_hops,
            visitor,
            reporter,
            overhearing: None,
        };
        ends.look_up_routes();
        ends
    }

    fn look_up_routes(&mut self) {
        let next_hop = |&address| self.members.get(&self.routes.toward(address)?).copied();
        self.next_hops = self.link_addresses.iter().map(next_hop).collect();
    }
}

impl Sink for Ends {
    fn next_hop(&self, destination: Member) -> Option<Member> {
        *self.next_hops.get(usize::from(destination))?
    }

    fn transmit(&mut self, neighbour: Member, datagrams: &[u8], length: usize) -> bool {
        self.radio.send(self.link_addresses[usize::from(neighbour)], datagrams, length)
    }

    fn deliver(&mut self, packets: &mut dyn Iterator<Item = &[u8]>) -> bool {
        self.applications.write(packets).is_ok()
    }

    fn note_way(&mut self, source: Member, destination: Member, onward: Onward<Member>) {
        let address = |member| self.link_addresses[usize::from(member)];
        let (source, to) = (address(source), address(destination));
        self.reporter.report(|| RouteUse { source, to, onward: onward.map(address) });
    }

    fn visit(&mut self, visit: Visit) {
        (self.visitor)(visit);
    }
}

pub struct EventLoop {
    forwarder: Forwarder,
    ends: Ends,
    cores: Cores,
    inbox: Inbox<Command>,
    /// Who waits for the accounts, and until when.
    settling: Option<(mpsc::Sender<()>, u64)>,
    lost_in_kernel: u64,
    gauges: Gauges,
    published: Totals,
}

impl EventLoop {
    pub fn new(
        forwarder: Forwarder,
        ends: Ends,
        cores: Cores,
        inbox: Inbox<Command>,
        gauges: Gauges,
    ) -> Self {
        let published = Totals::default();
        Self { forwarder, ends, cores, inbox, settling: None, lost_in_kernel: 0, gauges, published }
    }

    pub fn run(mut self, stop: &CancelToken) -> Result<Report> {
        let mut publish_at = 0;
        loop {
            let mut watched = [
                readable(stop),
                readable(&self.inbox),
                readable(&self.ends.routes),
                readable(&self.ends.radio),
                readable(&self.ends.applications),
                self.ends.overhearing.as_ref().map_or(readable(stop), |own| readable(&own.socket)),
            ];
            let give_up = self.settling.as_ref().map(|&(_, at)| at);
            let due = self.forwarder.due().into_iter().chain(give_up).min();
            let before = self.cores.now();
            poll_until(&mut watched, due.and_then(|due| self.cores.instant(due)))?;
            let [stopped, commanded, rerouted, incoming, outgoing, overheard] =
                watched.map(|fd| fd.any() == Some(true));
            if stopped {
                self.publish();
                return Ok(self.forwarder.report());
            }
            // A lone packet must not wait for a second read that finds nothing.
            let busy = due == Some(0) || self.cores.now() - before < NO_SLEEP_NS;
            let wanted = if busy { INTAKE } else { 1 };
            if commanded {
                self.obey()?;
            }
            if rerouted {
                self.ends.routes.refresh()?;
                self.ends.look_up_routes();
            }
            if incoming {
                self.take_from_radio(wanted)?;
            }
            if overheard {
                self.overhear()?;
            }
            if outgoing {
                self.take_from_applications(wanted)?;
            }
            self.forwarder.work(&self.cores, &mut self.ends);
            self.settling.take_if(|(_, at)| self.forwarder.settled() || self.cores.now() >= *at);
            // No timer: an idle path sleeps, and its last counts go out with the next step.
            if commanded || before >= publish_at {
                publish_at = before + PUBLISH_NS;
                self.publish();
            }
        }
    }

    fn publish(&mut self) {
        let now = self.forwarder.totals();
        self.gauges.count(now, std::mem::replace(&mut self.published, now));
    }

    fn obey(&mut self) -> Result<()> {
        for command in self.inbox.take() {
            match command {
                Command::Served(answer) => self.forwarder.served(&answer, self.cores.now()),
                Command::Enter(step, settled) => {
                    let lost = self.ends.radio.lost()? + self.ends.applications.lost()?;
                    let before = std::mem::replace(&mut self.lost_in_kernel, lost);
                    self.forwarder.enter(step, lost.saturating_sub(before), self.cores.now());
                    let patience = SETTLE_NS + 4 * self.forwarder.round_trip();
                    self.settling = Some((settled, self.cores.now() + patience));
                }
            }
        }
        Ok(())
    }

    fn take_from_radio(&mut self, wanted: usize) -> Result<()> {
        let mut taken = 0;
        while taken < wanted {
            let Some(arrival) = self.ends.radio.receive()? else { break };
            let waited =
                Some(arrival.waited.as_nanos() as u64).filter(|&w| w < LONGEST_IN_SOCKET_NS);
            let arrived = self.cores.now().saturating_sub(waited.unwrap_or(0));
            let from = self.ends.members.get(&arrival.from).copied();
            taken += arrival.datagrams.len();
            arrival.datagrams.for_each(|datagram| self.forwarder.receive(from, datagram, arrived));
        }
        Ok(())
    }

    fn overhear(&mut self) -> Result<()> {
        let Ends { overhearing: Some(overhearing), members, .. } = &mut self.ends else {
            return Ok(());
        };
        overhearing.read(INTAKE, |ends, datagram| {
            if let [Some(&from), Some(&to)] = ends.map(|address| members.get(&address)) {
                self.forwarder.overhear(from, to, datagram);
            }
        })
    }

    fn take_from_applications(&mut self, wanted: usize) -> Result<()> {
        let mut taken = 0;
        while taken < wanted {
            let now = self.cores.now();
            match self
                .ends
                .applications
                .read(&mut |packet| self.forwarder.originate(packet, now))?
            {
                0 => break,
                count => taken += count,
            }
        }
        Ok(())
    }
}
