//! When single probes reached and left this node, from which an RTT is taken apart hop by hop.

use crate::PacketBuffer;
use crate::context::Context;

/// Of one step: a thousand probes and their replies.
const MOST_PASSAGES: usize = 2_000;

/// Nanoseconds on this node's clock.
pub struct Passage {
    pub step: u16,
    /// The first bytes of the probe's payload.
    pub label: [u8; 8],
    pub is_reply: bool,
    pub arrived: u64,
    pub left: u64,
    pub verifying: u64,
    pub signing: u64,
}

#[derive(Default)]
pub struct Tracer {
    pub passages: Vec<Passage>,
    in_step: (u16, usize),
    /// By direction: the IP id and label of a probe whose last fragment is still to come.
    open: [Option<(u16, [u8; 8])>; 2],
}

impl Tracer {
    /// A probe in several fragments is represented by the last, which the application waits for.
    pub(crate) fn note(
        &mut self,
        buffer: &PacketBuffer,
        left: u64,
        context: &Context,
    ) -> Option<()> {
        let session = buffer.header.session;
        let flow = context.flow(session.step).filter(|flow| flow.traced)?;
        let packet =
            buffer.packet().filter(|p| flow.includes(p) && buffer.header.mark.is_none())?;
        if let Some([_, to_port]) = packet.ports() {
            let label = *packet.payload().first_chunk()?;
            self.open[usize::from(to_port != flow.port)] = Some((packet.id(), label));
        }
        if !packet.is_last_fragment() {
            return None;
        }
        let direction =
            self.open.iter().position(|o| o.is_some_and(|(id, _)| id == packet.id()))?;
        let (_, label) = self.open[direction].take()?;
        if session.step > self.in_step.0 {
            self.in_step = (session.step, 0);
        }
        self.in_step.1 += 1;
        (self.in_step.1 <= MOST_PASSAGES).then(|| {
            self.passages.push(Passage {
                step: session.step,
                label,
                is_reply: direction == 1,
                arrived: buffer.arrived,
                left,
                verifying: buffer.verifying_ns,
                signing: buffer.signing_ns,
            });
        })
    }
}
