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

#[test]
fn the_time_that_a_kernel_takes_to_relay_does_not_decide_what_a_chain_carries() {
    let goodput = |per_frame| {
        let mut settings = common::hidden_chain("802.11b", 7, false);
        settings.stations.iter_mut().for_each(|host| host.per_frame = per_frame);
        common::saturate(&settings, &[(0..7).collect()], 1472, 32, 1).0[0]
    };
    let ratio = goodput(20 * common::US) / goodput(0);
    assert!((ratio - 1.0).abs() < 0.05, "{ratio}");
}
