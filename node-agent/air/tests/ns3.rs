//! The model alone, against the table that `bench/air/ns3.py` writes.

mod common;

#[test]
fn udp_goodput_is_within_5_percent_of_ns3_and_within_10_with_hidden_stations() {
    let cases: Vec<_> = common::against_ns3().collect();
    assert!(cases.len() > 80, "the table has only {} rows of UDP", cases.len());
    let misses: Vec<_> = cases
        .iter()
        .filter(|case| {
            (case.model / case.ns3 - 1.0).abs() > if case.is_hidden { 0.10 } else { 0.05 }
        })
        .map(|case| format!("{}: {:.3}, and ns-3 has {}", case.name, case.model, case.ns3))
        .collect();
    assert!(misses.is_empty(), "{misses:#?}");
}
