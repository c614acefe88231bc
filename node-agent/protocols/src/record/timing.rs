//! Where a node's time goes, and what signatures add, for one type of packet.

use serde::{Deserialize, Serialize};

use crate::PacketBuffer;

/// Nanoseconds. Buckets 0 to 7 hold one value each; from there on, eight divide each power of two.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Histogram {
    pub counts: Vec<u64>,
    pub sum: u64,
    pub max: u64,
}

impl Histogram {
    fn add(&mut self, nanoseconds: u64) {
        let shift = (nanoseconds | 8).ilog2() - 3;
        let bucket = (u64::from(shift) * 8 + (nanoseconds >> shift)) as usize;
        if bucket >= self.counts.len() {
            self.counts.resize(bucket + 1, 0);
        }
        self.counts[bucket] += 1;
        self.sum = self.sum.saturating_add(nanoseconds);
        self.max = self.max.max(nanoseconds);
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Timing {
    pub packets: u64,
    /// Of whole frames.
    pub bytes: u64,
    pub signature_bytes: u64,
    /// All time in the node before sending that is neither of the next two.
    pub queueing: Histogram,
    /// These two hold only the packets that were verified or signed.
    pub verifying: Histogram,
    pub signing: Histogram,
    pub sending: Histogram,
}

pub fn type_of(buffer: &PacketBuffer) -> &'static str {
    macro_rules! names {
        ($($kind:literal),*) => {
            [$([concat!("outgoing_", $kind), concat!("forwarded_", $kind), concat!("incoming_", $kind)]),*]
        };
    }
    const NAMES: [[&str; 3]; 8] =
        names!("data", "tcp_ack", "confirmation", "confirmed", "cadv", "crep", "ack", "message");
    NAMES[buffer.header.kind as usize][buffer.place as usize]
}

impl Timing {
    pub(crate) fn add(&mut self, buffer: &PacketBuffer, ready: u64, sending_ns: u64) {
        self.packets += 1;
        self.bytes += buffer.bytes.len() as u64;
        self.signature_bytes += buffer.signature_bytes as u64;
        let working = buffer.verifying_ns + buffer.signing_ns;
        self.queueing.add(ready.saturating_sub(buffer.arrived + working));
        if buffer.signatures_checked > 0 {
            self.verifying.add(buffer.verifying_ns);
        }
        if buffer.signed {
            self.signing.add(buffer.signing_ns);
        }
        self.sending.add(sending_ns);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buckets_are_those_that_the_controller_assumes() {
        for (value, bucket) in
            [(0, 0), (7, 7), (15, 15), (16, 16), (17, 16), (1023, 63), (1024, 64)]
        {
            let mut histogram = Histogram::default();
            histogram.add(value);
            assert_eq!(histogram.counts.len() - 1, bucket, "{value}");
        }
    }
}
