//! 802.11 networks for the model alone. Their hosts take no time.
#![allow(dead_code)]

use hoplab_air::{Access, Air, Frame, Reach, Settings, Tally};
use serde_json::{Value, from_value};

pub const US: u64 = 1_000;
pub const SECOND: u64 = 1_000_000_000;
const RUNS: u64 = 3;
const IP_AND_UDP_HEADERS: u64 = 28;

/// Stations in one room. A test of the controller holds `types.json` to what it sends.
pub fn room(standard: &str, stations: usize, rts: bool) -> Settings {
    let types: Value = serde_json::from_str(include_str!("../types.json")).unwrap();
    let of_type = |key: &str| types[standard][key].clone();
    let mut access: Access = from_value(of_type("access")).unwrap();
    if let Access::Dcf(dcf) = &mut access {
        dcf.rts = rts;
    }
    let retries = from_value(of_type("retries")).unwrap();
    let overhead_bytes = from_value(of_type("overhead_bytes")).unwrap();
    let stations = vec![Default::default(); stations];
    Settings { stations, access, retries, overhead_bytes, queue: 100, ..Settings::default() }
}

/// Each station hears only the one before and the one after.
pub fn hidden_chain(standard: &str, stations: usize, rts: bool) -> Settings {
    let links = (1..stations).flat_map(|to| [(to - 1, to), (to, to - 1)]).collect();
    let reach = Reach { is_limited: true, links, ..Reach::default() };
    Settings { reach, ..room(standard, stations, rts) }
}

/// Sends as much UDP as fits along each route. Gives Mbit/s of payload by route, and the tally.
pub fn saturate(
    settings: &Settings,
    routes: &[Vec<usize>],
    payload: u64,
    seconds: u64,
    seed: u64,
) -> (Vec<f64>, Tally) {
    let (mut air, warm_up) = (Air::new(settings, seed, 0, 0), seconds * SECOND / 4);
    let mut arrived = vec![0; routes.len()];
    let frame = |route: usize, hop: usize, sent| {
        let (from, to) = (routes[route][hop], Some(routes[route][hop + 1]));
        let bytes = payload + IP_AND_UDP_HEADERS;
        Frame { from, to, bytes, sent, spared: false, content: (route, hop + 1) }
    };
    for now in (0..warm_up + seconds * SECOND).step_by(1_000_000) {
        for route in 0..routes.len() {
            (0..12).for_each(|_| air.offer(frame(route, 0, now)));
        }
        while let Some(at) = air.due().filter(|&at| at < now + 1_000_000) {
            let Some((_, Frame { content: (route, hop), .. })) = air.take(at, at) else { continue };
            match routes[route].get(hop + 1) {
                Some(_) => air.offer(frame(route, hop, at)),
                None => arrived[route] += u64::from(at >= warm_up),
            }
        }
    }
    let mbps = |frames| (frames * payload * 8) as f64 / seconds as f64 / 1e6;
    (arrived.into_iter().map(mbps).collect(), air.tally())
}

/// A row of `ns3.csv`.
pub struct Case {
    /// Its columns up to the figures.
    pub name: String,
    pub is_hidden: bool,
    pub ns3: f64,
    pub model: f64,
}

/// The table's UDP rows, each with what the model gives.
pub fn against_ns3() -> impl Iterator<Item = Case> {
    include_str!("../ns3.csv").lines().filter_map(|line| {
        let cells: Vec<_> = line.split(',').collect();
        let [standard, layout, size, rts, "udp", payload, ns3, _, _, seconds] = cells[..] else {
            return None;
        };
        let (size, is_hidden): (usize, _) = (size.parse().unwrap(), layout == "hidden");
        let network = if is_hidden { hidden_chain } else { room };
        let routes = match layout {
            "star" => (0..size).map(|sender| vec![sender, size]).collect(),
            _ => vec![(0..=size).collect()],
        };
        // As long as ns-3's runs, since the queues of a chain fill slowly.
        let seconds = seconds.parse().unwrap();
        let settings = network(standard, size + 1, rts == "1");
        let run = |seed| saturate(&settings, &routes, payload.parse().unwrap(), seconds, seed).0;
        let model = (0..RUNS).flat_map(run).sum::<f64>() / RUNS as f64;
        Some(Case { name: cells[..6].join(","), is_hidden, ns3: ns3.parse().unwrap(), model })
    })
}

/// A frame of a test: its sender, its receiver, and when it is sent.
pub type Sent = (usize, Option<usize>, u64);
/// A frame's place among those sent, who got it, and how long it took.
pub type Got = (usize, usize, u64);

/// Sends full-size frames, and runs until all is done.
pub fn carry(settings: &Settings, seed: u64, frames: &[Sent]) -> (Vec<Got>, Tally) {
    let (mut air, mut got) = (Air::new(settings, seed, 0, 0), Vec::new());
    let mut run_until = |air: &mut Air<usize>, end: u64| {
        while let Some(due) = air.due().filter(|&due| due < end) {
            got.extend(air.take(due, due).map(|(to, frame)| (frame.content, to, due - frame.sent)));
        }
    };
    for (content, &(from, to, sent)) in frames.iter().enumerate() {
        run_until(&mut air, sent);
        air.offer(Frame { from, to, bytes: 1500, sent, spared: false, content });
    }
    run_until(&mut air, u64::MAX);
    (got, air.tally())
}

/// So far apart that none meets another.
pub fn spaced(from: usize, to: Option<usize>, count: u64) -> Vec<Sent> {
    (1..=count).map(|number| (from, to, number * SECOND / 5)).collect()
}
