//! Where the threads run, what they cost while idle, and how they stop.

use std::{fs, thread};

use rustix::process::Signal;
use rustix::thread::{CpuSet, sched_getaffinity};

use crate::client::echo;
use crate::server::{Server, ringtide};

/// The CPUs that each core may run on, in the order of the cores.
fn cpus_of_cores(flags: &[&str]) -> Vec<String> {
    let mut statuses = Server::start(ringtide(flags)).thread_files("status");
    statuses.retain(|status| status.starts_with("Name:\tcore-"));
    statuses.sort();
    // An executor's helper thread inherits its name.
    statuses.dedup_by(|a, b| a.lines().next() == b.lines().next());
    statuses.iter().map(|status| allowed_list(status)).collect()
}

fn allowed_list(status: &str) -> String {
    let mut lines = status.lines();
    let list = lines.find_map(|line| line.strip_prefix("Cpus_allowed_list:\t"));
    list.unwrap().to_owned()
}

#[test]
fn cores_are_pinned_only_if_they_fill_the_cpus_or_a_list_says_so() {
    let allowed = sched_getaffinity(None).unwrap();
    let cpus = (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu));
    let cpus: Vec<String> = cpus.map(|cpu| cpu.to_string()).collect();
    let all = allowed_list(&fs::read_to_string("/proc/thread-self/status").unwrap());
    assert_eq!(cpus_of_cores(&["--threads", "1"]), [all.as_str()]);
    if cpus.len() < 5 {
        assert_eq!(cpus_of_cores(&["--threads", "5"]), [all.as_str(); 5]);
    }
    if cpus.len() < 10 && thread::available_parallelism().unwrap().get() == cpus.len() {
        assert_eq!(cpus_of_cores(&["--threads", &cpus.len().to_string()]), cpus);
    }
    let last = cpus.last().unwrap().as_str();
    assert_eq!(cpus_of_cores(&["--server-cpulist", last]), [last; 2]);

    let refusal = Server::try_start(ringtide(&["--server-cpulist", "1023"])).err();
    assert!(refusal.unwrap().contains("--server-cpulist"));
}

#[test]
fn signals_that_do_not_ask_for_a_stop_leave_it_running() {
    let server = Server::with_threads(2);
    let client = server.connect();
    for (signal, name) in [
        (Signal::HUP, "SIGHUP"),
        (Signal::USR1, "SIGUSR1"),
        (Signal::USR2, "SIGUSR2"),
    ] {
        server.signal(signal);
        server.read_log_until(name).unwrap();
        client.ping();
    }
}

#[test]
fn an_idle_server_uses_under_one_percent_of_a_cpu() {
    for threads in [1, 5] {
        let server = Server::with_threads(threads);
        let client = server.connect();
        client.ping();
        server.wait_until_idle();
        client.ping();
    }
}

#[test]
fn a_signal_stops_it_cleanly_even_with_a_stuck_client() {
    for (signal, threads) in [(Signal::TERM, 1), (Signal::TERM, 5), (Signal::INT, 2)] {
        let mut server = Server::with_threads(threads);
        let (idle, stuck) = (server.connect(), server.connect());
        idle.ping();
        stuck.send(&echo(0, 16 << 20).0);
        stuck.expect(b"$");

        server.signal(signal);
        assert_eq!(server.exit_status().code(), Some(0));
        idle.expect_end();
    }
}

#[test]
fn it_can_start_on_its_port_straight_after_being_killed() {
    let mut server = Server::with_threads(2);
    for _ in 0..5 {
        let client = server.connect();
        client.ping();
        server.signal(Signal::KILL);
        server.exit_status();
        server = Server::try_start_on(&mut ringtide(&[]), server.port).unwrap();
    }
    server.connect().ping();
}
