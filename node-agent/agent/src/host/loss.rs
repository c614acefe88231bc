//! The filter's rules that lose a share of a neighbour's frames.

use super::routing_frames::of_the_experiment;
use crate::wire::{LossChange, Network, Plan, Schedule};

const SCALE: f64 = 1e6;

/// A sender's loss is on while the set of this name holds the sender.
pub fn set_for(change: &LossChange) -> Option<String> {
    let [unicast, broadcast] =
        [change.loss, change.broadcast_loss].map(|loss| (loss * SCALE).ceil());
    (unicast + broadcast > 0.0).then(|| format!("loss_{}_{unicast}_{broadcast}", change.sender))
}

/// Each once.
pub fn sets(schedule: &Schedule) -> Vec<(String, LossChange)> {
    let named = schedule.losses.iter().filter_map(|change| Some((set_for(change)?, *change)));
    std::collections::BTreeMap::from_iter(named).into_iter().collect()
}

/// For a chain of their own. Proofs and the nodes' own meetings lose nothing.
pub fn rules(plan: &Plan, network: &Network, shared: bool) -> String {
    let mut losses: Vec<_> = (network.neighbours.iter())
        .map(|neighbour| {
            (format!("ether saddr {}", neighbour.mac), neighbour.address, neighbour.loss)
        })
        .collect();
    if let Some(schedule) = &plan.schedule {
        for (set, change) in sets(schedule) {
            let Some(&(sender, _)) = schedule.nodes.get(usize::from(change.sender)) else {
                continue;
            };
            let of = |kind| format!("ether saddr @{set} meta pkttype {kind}");
            losses.push((of("host"), sender, change.loss));
            losses.push((of("!= host"), sender, change.broadcast_loss));
        }
    }
    let kinds = if shared { of_the_experiment(network) } else { vec![String::new()] };
    let spared = network.probe_ports.iter().chain(plan.peers.iter().map(|peers| &peers.port));
    losses.retain(|&(.., loss)| loss > 0.0);
    let spared = spared.filter(|_| !losses.is_empty());
    let mut rules: String = spared.map(|port| format!("udp dport {port} return\n")).collect();
    for (frames, sender, loss) in losses {
        let lost = (loss * SCALE).round().max(1.0) - 1.0;
        // A hash of the frame's number. With a seed of 0, the kernel would draw one.
        let draw = network.loss_seed.map_or(format!("numgen random mod {SCALE}"), |seed| {
            let seed = (seed ^ u32::from(sender)).max(1);
            format!("jhash numgen inc mod {} mod {SCALE} seed {seed}", u32::MAX)
        });
        for kind in &kinds {
            rules += &format!("{frames} {kind} {draw} <= {lost} drop\n");
        }
    }
    rules
}
