//! This node's own frames that are ready, and wait for a daemon to find their route.

use super::{Forwarder, Onward, Sink};
use crate::packet_buffer::Place;

/// As many as the daemon itself would keep for four destinations.
const MOST: usize = 256;

impl Forwarder {
    /// Takes those out of the output that have no route, and puts those back that have one now.
    pub(super) fn hold_unrouted(&mut self, sink: &mut impl Sink) {
        let (patience, now, step) =
            (self.context.setup.route_patience, self.context.now, self.context.step);
        if patience == 0 {
            return;
        }
        let (earlier, mut all) = (self.unrouted.len(), std::mem::take(&mut self.unrouted));
        all.append(&mut self.context.out);
        for (place, buffer) in all.into_iter().enumerate() {
            let session = buffer.header.session;
            let is_own = buffer.place == Place::Source && buffer.fault.is_none();
            let may_wait = is_own && session.step >= step && now < buffer.arrived + patience;
            if !may_wait || buffer.through.or(sink.next_hop(session.destination)).is_some() {
                self.context.out.push(buffer);
                continue;
            }
            if place >= earlier {
                sink.note_way(session.source, session.destination, Onward::NoRoute);
            }
            self.unrouted.push(buffer);
        }
        // The oldest give way, and count as unsent.
        self.context.out.extend(self.unrouted.drain(..self.unrouted.len().saturating_sub(MOST)));
    }
}
