//! Groups of real processes: what their clients and operators see, and what they outlive.

mod cluster;
mod delays;
mod faults;
mod founding;
mod ledger;
mod operating;
mod partitions;
mod replicas;
mod restarts;
mod sentinel;

/// For tests that count on no election: a busy machine must not look like a dead host.
const STEADY: [&str; 2] = ["--election-timeout-ms", "1000"];

fn steady<'a>(flags: &[&'a str]) -> Vec<&'a str> {
    [&STEADY[..], flags].concat()
}
