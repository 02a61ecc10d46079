//! Groups of three and five whole servers, with the consensus that the binary has.

mod clock;
mod cluster;
mod faults;
mod files;
mod network;
mod platform;
mod process;
mod traps;
mod trial;

use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ringtide_group::Limits;

use self::faults::{Fault, OF_FILES, OF_NETWORKS, OF_PROCESSES};
use self::trial::Trial;
use crate::client::Connection;
use crate::order::Verdicts;
use crate::seeds::for_each_seed;
use crate::story::set_up;
use crate::workloads::{self, Histories};
use crate::world::SECOND;

/// Up to three at a time, so that a majority is lost now and then.
fn strike_some(trial: &mut Trial, leader: usize) {
    let count = trial.pick(&[1, 1, 2, 3]);
    for _ in 0..count {
        trial.strike(trial.pick(&[OF_NETWORKS, OF_PROCESSES]), leader);
        trial.pause();
    }
}

#[test]
fn a_group_keeps_the_promises_of_a_lone_server_on_every_host() {
    for_each_seed(1, |seed| {
        let mut trial = Trial::begin(seed, workloads::all);
        trial.work(10, |_, _| {});
    });
}

#[test]
fn partitions_freezes_and_power_cuts_lose_nothing_that_a_group_has_shown() {
    for_each_seed(3, |seed| {
        let mut trial = Trial::begin(seed, workloads::durable);
        (0..4).for_each(|_| trial.work(5, strike_some));
    });
}

#[test]
fn one_order_explains_all_that_the_leaders_of_a_group_answer() {
    let verdicts = Verdicts::default();
    for_each_seed(1, |seed| {
        let histories = Rc::new(Histories::new(seed));
        let mut trial = Trial::begin(seed, |_| vec![histories.clone()]);
        for _ in 0..4 {
            trial.work(5, strike_some);
            verdicts.add(&histories);
        }
    });
    verdicts.assert_conclusive();
}

#[test]
fn a_host_with_damaged_files_gets_its_data_from_the_group() {
    for_each_seed(1, |seed| {
        let mut trial = Trial::begin(seed, workloads::of_streams);
        for _ in 0..3 {
            trial.work(4, |trial, leader| {
                trial.strike(OF_FILES, leader);
                trial.strike(OF_NETWORKS, leader);
            });
        }
    });
}

#[test]
fn an_empty_host_gets_the_blocks_that_are_on_disk_alone() {
    for_each_seed(1, |seed| {
        let mut trial = Trial::begin(seed, |_| Vec::new());
        let cluster = trial.cluster.clone();
        cluster.has_little_memory.set(true);
        cluster.limits.update(|it| Limits {
            kept_bytes: 0,
            ..it
        });
        trial.work(1, |trial, leader| {
            Fault::PowerCutEverywhere.strike(&cluster, leader, &trial.members)
        });
        let appends = (0..30).map(|number| format!("XADD cold * number {number}"));
        set_up(
            &trial.leader().1,
            appends.chain(["SAVE".to_owned()]).collect(),
        );
        cluster.run_for(SECOND);
        let empty = trial
            .members
            .iter()
            .copied()
            .find(|&it| it != trial.leader().0);
        let empty = empty.expect("there is a replica");
        trial.work(1, |trial, _| {
            Fault::EmptyDisk.strike(&cluster, empty, &trial.members)
        });
        let has_read_blocks = || {
            cluster
                .process(empty)
                .is_some_and(|it| it.sim.world().read_count() > 0)
        };
        for attempt in 0.. {
            if has_read_blocks() {
                break;
            }
            assert!(attempt < 20, "no block was read back");
            trial.work(1, |_, _| {});
        }
        assert!(
            cluster.process(empty).is_some_and(|it| it.installs > 0),
            "no checkpoint was sent"
        );
    });
}

#[test]
fn hosts_join_and_leave_a_group_under_load_and_faults() {
    for_each_seed(2, |seed| {
        let mut trial = Trial::begin(seed, workloads::durable);
        for _ in 0..3 {
            trial.work(4, |trial, leader| {
                trial.change_members(leader, |trial| {
                    if trial.one_in(2) {
                        trial.strike(trial.pick(&[OF_NETWORKS, OF_PROCESSES]), leader);
                    }
                })
            });
        }
    });
}

#[test]
fn a_publish_on_any_host_reaches_the_subscribers_of_all_once_and_in_order() {
    const MESSAGES: usize = 20;
    // Only some seeds fill a ring just as another host's last messages arrive.
    for_each_seed(8, |seed| {
        let trial = Trial::begin(seed, |_| Vec::new());
        let (cluster, host_count) = (&trial.cluster, trial.members.len());
        let sims = || (0..host_count).map(|host| cluster.sim(host).expect("it serves"));
        let subscribed = Rc::new(AtomicU64::new(0));
        for sim in sims() {
            let subscribed = subscribed.clone();
            sim.clone().spawn("subscriber", async move {
                let mut connection = Connection::open(&sim)?;
                connection.call("PSUBSCRIBE *").await?;
                subscribed.fetch_add(1, Relaxed);
                let mut counts = vec![0; host_count];
                for _ in 0..host_count * MESSAGES {
                    let message = connection.read().await?;
                    let host: usize = message[2].text().parse().expect("a host's number");
                    assert_eq!(message[3].text(), counts[host].to_string());
                    counts[host] += 1;
                }
                Ok(())
            });
        }
        cluster.run_until("nobody subscribes", || {
            subscribed.load(Relaxed) == host_count as u64
        });
        for (host, sim) in sims().enumerate() {
            sim.clone().spawn("publisher", async move {
                let mut connection = Connection::open(&sim)?;
                for number in 0..MESSAGES {
                    connection.send(format!("PUBLISH {host} {number}"));
                    connection.expect(":1").await?;
                }
                Ok(())
            });
        }
        cluster.run_until("messages are missing", || !cluster.has_clients());
    });
}

#[test]
fn a_seed_replays_a_group_step_for_step() {
    for_each_seed(1, |seed| {
        let play = || {
            let mut trial = Trial::begin(seed, workloads::durable);
            (0..2).for_each(|_| trial.work(4, strike_some));
            (trial.cluster.steps.get(), trial.cluster.clock.now_ns())
        };
        assert_eq!(play(), play());
    });
}
