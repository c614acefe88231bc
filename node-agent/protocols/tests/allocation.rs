//! Once its buffers are warm, the packet path allocates nothing for a packet. What the C libraries
//! allocate inside a signature is not seen here.

mod common;

use hoplab_protocols::testing::{Clock, udp};
use hoplab_protocols::{Member, Sink, Visit};

/// Keeps the last datagram.
struct Wire(Member, Vec<u8>);

impl Sink for Wire {
    fn next_hop(&self, _: Member) -> Option<Member> {
        Some(self.0)
    }

    fn transmit(&mut self, _: Member, datagrams: &[u8], _: usize) -> bool {
        datagrams.clone_into(&mut self.1);
        true
    }

    fn deliver(&mut self, _: &mut dyn Iterator<Item = &[u8]>) -> bool {
        true
    }

    fn visit(&mut self, _: Visit) {}
}

#[test]
fn forwarding_allocates_nothing() {
    for protocol in ["pass", "scp", "sprite"] {
        let mut chain = common::chain(protocol, serde_json::json!({}));
        // Too short to be traced.
        let (packet, mut wire) = (udp(0, 3, &[1; 4]), Wire(0, Vec::new()));
        let mut carry = |count| {
            for _ in 0..count {
                chain.nodes[0].originate(&packet, 0);
                for (member, node) in (0..).zip(&mut chain.nodes) {
                    if member > 0 {
                        node.receive(Some(member - 1), &wire.1, 0);
                    }
                    wire.0 = member + 1;
                    node.work(&Clock(0), &mut wire);
                }
            }
        };
        carry(10);
        // aws-lc-rs makes each Ed25519 signature in a buffer of its own.
        let by_library = if protocol == "pass" { 0 } else { 200 };
        assert!(allocation_counter::measure(|| carry(200)).count_total <= by_library, "{protocol}");
        assert_eq!(chain.passed(), [210; 4]);
    }
}
