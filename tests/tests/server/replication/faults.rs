//! `kill -9` and `SIGSTOP` lose nothing that was acknowledged, and show nothing stale.

use std::fs;
use std::sync::Mutex;
use std::thread::sleep;
use std::time::Duration;

use ringtide_tests::{Client, Endpoint, Group, History, PATIENCE, alongside, in_parallel};

use super::ledger::{Ledger, is_refusal};

/// Takes the leader away with `fault`, waits for a successor among the others, and calls `repair`.
/// Random commands go to both leaders meanwhile, and one order has to explain all their replies.
pub fn outlive(
    group: &mut Group,
    ledger: &Ledger,
    fault: impl FnOnce(&mut Group, usize),
    repair: impl FnOnce(&mut Group, usize),
) {
    let (history, hosts) = (
        Mutex::new(History::new(fastrand::u64(..))),
        group.endpoints(),
    );
    let (old, _) = group.leader();
    let clients = [(); 2].map(|()| hosts[old].connect_if_leading(PATIENCE).ok().flatten());
    let beside_the_old = |is_running: &(dyn Fn() -> bool + Sync)| {
        in_parallel(clients.into_iter().flatten(), |client| {
            converse(&history, client, is_running)
        });
    };
    alongside(beside_the_old, || {
        ledger.wait_for_progress();
        fault(group, old);
        let others = Vec::from_iter(group.others(old).iter().map(|&it| hosts[it].clone()));
        let mut turns = 0..8;
        converse(&history, Endpoint::find_leader(&others).1, || {
            turns.next().is_some()
        });
        ledger.wait_for_progress();
        repair(group, old);
    });
    group.settle();
    let call = |command: String| loop {
        let reply = group.leader().1.try_call(&command).ok();
        if let Some(reply) = reply.filter(|it| !is_refusal(it)) {
            break reply;
        }
    };
    let read =
        |key: &str, reading| (call(format!("EXISTS {key}")).integer() == 1).then(|| call(reading));
    history
        .into_inner()
        .unwrap()
        .close(read, false)
        .assert_possible();
    call("FLUSHDB".to_owned());
}

/// Ends early if the host no longer leads.
fn converse(history: &Mutex<History>, mut client: Client, mut goes_on: impl FnMut() -> bool) {
    let connection = history.lock().unwrap().add_connection();
    while goes_on() {
        let lines = history.lock().unwrap().send(connection);
        if client.try_send_all(&lines).is_err() {
            return;
        }
        for _ in lines {
            match client.try_read() {
                Ok(reply) if !reply.matches("-READONLY ...") => {
                    history.lock().unwrap().receive(connection, reply);
                }
                _ => return,
            }
        }
        sleep(Duration::from_millis(5));
    }
}

fn kill(group: &mut Group, host: usize) {
    group.servers[host].kill();
}

fn freeze(group: &mut Group, host: usize) {
    group.servers[host].signal(libc::SIGSTOP);
}

fn thaw(group: &mut Group, host: usize) {
    group.servers[host].signal(libc::SIGCONT);
}

#[test]
fn three_hosts_outlive_killed_and_frozen_leaders() {
    let flags = ["--auto-aof-rewrite-min-size", "16kb"];
    Ledger::run(&mut Group::start(3, &flags), |group, ledger| {
        for _ in 0..2 {
            outlive(group, ledger, kill, Group::restart);
            outlive(group, ledger, freeze, thaw);
        }
    });
}

#[test]
fn five_hosts_outlive_two_faults_at_once() {
    Ledger::run(&mut Group::start(5, &[]), |group, ledger| {
        let fault = |group: &mut Group, leader| {
            freeze(group, (leader + 1) % 5);
            kill(group, leader);
        };
        outlive(group, ledger, fault, |group, old| {
            thaw(group, (old + 1) % 5);
            group.restart(old);
        });
    });
}

#[test]
fn killing_all_hosts_at_once_loses_nothing() {
    Ledger::run(&mut Group::start(3, &[]), |group, ledger| {
        for first in 0..2 {
            (0..3).for_each(|host| freeze(group, host));
            (0..3).for_each(|host| kill(group, host));
            group.restart(first);
            group.restart(2);
            ledger.wait_for_progress();
            group.restart(1 - first);
        }
    });
}

#[test]
fn a_host_that_has_lost_its_disk_is_filled_again() {
    Ledger::run(&mut Group::start(3, &[]), |group, ledger| {
        outlive(group, ledger, kill, |group, old| {
            let dir = group.servers[old].dir();
            fs::remove_dir_all(&dir).unwrap();
            fs::create_dir(dir).unwrap();
            group.restart(old);
        });
    });
}
