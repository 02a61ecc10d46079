use std::time::Duration;

use clap::ValueEnum;

use super::hop::Hop;
use super::{Load, Rig, model, threads};
use crate::cpus::Cpus;

const BRIEF: Duration = Duration::from_millis(10);

#[test]
fn every_load_ends_with_the_entries_that_were_acknowledged() {
    let cpus = Cpus::allowed().unwrap();
    let hop = Hop {
        latency_ns: 100.0,
        ns_a_byte: 0.1,
    };
    for &load in Load::value_variants() {
        threads::measure(load, cpus.count().min(2), BRIEF, &cpus).unwrap();
        model::measure(load, 3, BRIEF, hop).unwrap();
    }
}

#[test]
fn a_reply_without_its_entry_fails_the_run() {
    let mut rig = Rig::new(Load::Random, 2, 1).unwrap();
    rig.stations[0].counts.lines += 2;
    let error = rig.verify().unwrap_err().to_string();
    assert!(error.starts_with("wrong count"), "{error}");
}
