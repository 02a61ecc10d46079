//! A master's commands and the bookmark are committed together.

use super::log::is_write_of_second_log;
use super::rig::{Rig, key_on};
use super::{ALWAYS, reopen};
use crate::following::Job;
use crate::keyspace::StreamPlace;

fn committed_offset(rig: &mut Rig) -> u64 {
    let conduit = rig.connect_follower();
    assert!(rig.run_job(&conduit, Job::Attach));
    conduit
        .take_report()
        .unwrap()
        .bookmark
        .unwrap()
        .place
        .offset
}

#[test]
fn a_job_that_one_log_lacks_is_neither_acknowledged_nor_recovered() {
    let (mut rig, key) = (Rig::new(2, ALWAYS), key_on(0, 2));
    let command = format!("*2\r\n$4\r\nINCR\r\n${}\r\n{key}\r\n", key.len());
    let (apply, len) = (|| Job::Apply(command.clone().into()), command.len() as u64);
    let conduit = rig.connect_follower();
    let master = "master:1".parse().unwrap();
    for job in [
        Job::Follow(master),
        Job::Resume(StreamPlace::default()),
        apply(),
    ] {
        assert!(rig.run_job(&conduit, job));
    }
    let recovered = |rig: &Rig| {
        let mut rig = reopen(rig.disk.after_power_cut(), 2);
        (rig.ask(&format!("GET {key}")), committed_offset(&mut rig))
    };

    rig.stalls = is_write_of_second_log;
    assert!(!rig.run_job(&conduit, apply()));
    assert_eq!(recovered(&rig), ("$1 1".to_owned(), len));
    rig.stalls = |_| false;
    rig.settle();
    assert_eq!(rig.received(0), "+");
    assert_eq!(recovered(&rig), ("$1 2".to_owned(), 2 * len));
}
