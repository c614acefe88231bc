//! Prints the model's Mbit/s for each UDP row of the table from ns-3.

#[path = "../tests/common/mod.rs"]
mod common;

fn main() {
    for case in common::against_ns3() {
        println!("{},{},{}", case.name, case.ns3, case.model);
    }
}
