//! `REPLICAOF`, against a master that the tests play. `scripts/compat` has real ones.

mod commands;
mod dumps;
pub mod master;
mod restarts;

use ringtide_tests::{Client, wait_until};

/// The line of `INFO replication` that says why the following has stopped, once it has.
#[track_caller]
fn cause_of_stop(client: &mut Client) -> String {
    wait_for_state(client, "stopped");
    let info = client.call("INFO replication").to_string();
    let cause = info.lines().find(|it| it.starts_with("follow_error:"));
    cause.unwrap().to_owned()
}

#[track_caller]
fn wait_for_state(client: &mut Client, state: &str) {
    let line = format!("follow_state:{state}");
    wait_until(&line, || {
        client.call("INFO replication").to_string().contains(&line)
    });
}
