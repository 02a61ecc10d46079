//! Starting, idling and stopping.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};
use std::{fs, thread};

use ringtide_tests::{
    Client, Command, Launch, Server, THREAD_COUNTS, at_each_thread_count, wait_until,
};

/// Connections in each state that could hold up a stop or keep a core awake.
fn lingering_clients(server: &Server) -> [Client; 4] {
    let mut clients = [(); 4].map(|()| server.client());
    clients[0].send("BLPOP a b c 0");
    clients[1].call("SUBSCRIBE news");
    clients[2].pipeline(["SET lock v EX 1000", "WATCH a", "MULTI", "INCR n"]);
    clients[3].wait_for_blocked(1);
    clients[3].send_bytes(b"*2\r\n$3\r\nGET\r\n$5\r\nha");
    clients
}

#[test]
fn a_signal_or_shutdown_stops_the_server_cleanly() {
    for threads in THREAD_COUNTS {
        for signal in [Some(libc::SIGTERM), Some(libc::SIGINT), None] {
            let mut server = Server::start(threads);
            let (clients, mut admin) = (lingering_clients(&server), server.client());
            match signal {
                Some(signal) => server.signal(signal),
                None => admin.send("SHUTDOWN"),
            }
            assert_eq!(server.wait_for_exit().code(), Some(0), "after {signal:?}");
            clients
                .into_iter()
                .for_each(|mut client| client.expect_close());
        }
    }
}

#[test]
fn a_client_that_never_reads_does_not_hold_up_a_stop() {
    let mut server = Server::start(2);
    let mut stalled = server.client();
    stalled.check(format!("SET big {}", "x".repeat(1 << 20)), "+OK");
    stalled.send_all(["GET big"; 32]);
    stalled.read();
    server.signal(libc::SIGTERM);
    assert_eq!(server.wait_for_exit().code(), Some(0));
}

#[test]
fn a_killed_server_can_be_started_again_on_its_port_at_once() {
    let mut server = Server::start(2);
    for threads in [5, 1, 2, 2] {
        let _clients = lingering_clients(&server);
        server.restart_as(Launch::ringtide(threads));
        server.client().check("PING", "+PONG");
    }
}

#[track_caller]
fn assert_refused(flags: &[&str], mentions: &[&str]) {
    let (status, output) = Launch::ringtide(2).flags(flags).refusal();
    assert!(matches!(status.code(), Some(1 | 2)), "{status}: {output}");
    let names_the_cause = |line: &str| mentions.iter().all(|word| line.contains(word));
    assert!(output.lines().any(names_the_cause), "{output}");
}

#[test]
fn a_taken_port_is_refused_with_the_cause_and_the_fix() {
    let first = Server::start(2);
    let port = first.port().to_string();
    assert_refused(&["--port", &port], &[&port, "in use", "--port"]);
    first.client().check("PING", "+PONG");
}

#[test]
fn a_bad_flag_is_refused_by_name() {
    assert_refused(&["--appendonly", "maybe"], &["appendonly"]);
    assert_refused(&["--busy-poll-us", "soon"], &["busy-poll-us"]);
    assert_refused(&["--port", "65536"], &["port"]);
    assert_refused(&["--no-such-flag", "1"], &["no-such-flag"]);
}

/// The time that each of the server's threads has spent on a CPU.
fn cpu_times(server: &Server) -> BTreeMap<String, Duration> {
    let tasks = fs::read_dir(format!("/proc/{}/task", server.process_id())).unwrap();
    let time = |task: fs::DirEntry| {
        let stat = fs::read_to_string(task.path().join("schedstat")).ok()?;
        let nanoseconds = stat.split(' ').next()?.parse().ok()?;
        Some((
            task.file_name().into_string().ok()?,
            Duration::from_nanos(nanoseconds),
        ))
    };
    let times: BTreeMap<_, _> = tasks.flatten().filter_map(time).collect();
    assert!(times.len() >= server.threads());
    times
}

#[test]
fn an_idle_server_uses_under_one_percent_of_a_core() {
    at_each_thread_count(|server| {
        let _clients = lingering_clients(server);
        let used = || cpu_times(server).into_values().sum::<Duration>();
        let mut shares = Vec::new();
        // A later window forgives what was left of start-up, or a moment of heavy contention.
        let is_idle = (0..10).any(|_| {
            let (start, before) = (Instant::now(), used());
            thread::sleep(Duration::from_secs(1));
            shares.push(
                used()
                    .saturating_sub(before)
                    .div_duration_f64(start.elapsed()),
            );
            shares.last().is_some_and(|&share| share < 0.01)
        });
        assert!(is_idle, "shares of a core: {shares:?}");
    });
}

/// `PING` is answered by the core that has the connection, so the busiest thread gives it away.
#[test]
fn connections_are_spread_evenly_over_the_cores() {
    for threads in [2, 5] {
        let server = Launch::ringtide(threads)
            .flags(&["--busy-poll-us", "0"])
            .start();
        let mut clients: Vec<_> = (0..threads * 3).map(|_| server.client()).collect();
        let mut connections = BTreeMap::<_, usize>::new();
        clients
            .iter_mut()
            .for_each(|client| client.check("PING", "+PONG"));
        for client in &mut clients {
            let before = cpu_times(&server);
            client.send_bytes(&b"PING\r\n".repeat(10_000));
            (0..10_000).for_each(|_| drop(client.read()));
            let growth = |(id, time): &(String, Duration)| {
                time.saturating_sub(before.get(id).copied().unwrap_or_default())
            };
            let (busiest, _) = cpu_times(&server).into_iter().max_by_key(growth).unwrap();
            *connections.entry(busiest).or_default() += 1;
        }
        assert_eq!(
            connections.into_values().collect::<Vec<_>>(),
            vec![3; threads]
        );
    }
}

#[test]
fn closed_connections_give_back_their_descriptors() {
    at_each_thread_count(|server| {
        // Only sockets count, since a core may open its log after the first reply.
        let open = || {
            let descriptors = fs::read_dir(format!("/proc/{}/fd", server.process_id())).unwrap();
            let targets = descriptors.filter_map(|it| fs::read_link(it.ok()?.path()).ok());
            targets
                .filter(|it| it.to_string_lossy().starts_with("socket:"))
                .count()
        };
        let mut observer = server.client();
        observer.call("PING");
        let before = open();
        for _ in 0..20 {
            observer.wait_for_blocked(0);
            lingering_clients(server);
        }
        wait_until("only the observer is left", || {
            open() <= before && observer.info("clients", "connected_clients") == 1
        });
    });
}

#[test]
fn every_write_is_synced_by_default_and_the_start_names_the_policy() {
    let server = Launch::with_defaults(2).start();
    let policy = server.client().call("CONFIG GET appendfsync");
    assert_eq!(policy.items()[1].text(), "always");
    assert!(server.log().contains("appendfsync=always"));

    let server = Launch::with_defaults(2).flags(&["--appendfsync", "everysec"]);
    assert!(server.start().log().contains("appendfsync=everysec"));
}

#[test]
fn an_idle_server_gives_the_memory_of_a_deleted_value_back() {
    let server = Launch::ringtide(2).flags(&["--appendonly", "no"]).start();
    let (mut client, mut value) = (server.client(), vec![0; 3000]);
    fastrand::Rng::with_seed(1).fill(&mut value);
    let before = server.resident_mebibytes();
    for write in ["XADD stream * f", "RPUSH list"] {
        let batch = vec![Command::from(write).arg(&value); 500];
        (0..40).for_each(|_| drop(client.pipeline(batch.clone())));
    }
    assert!(server.resident_mebibytes() > before + 100.0);
    client.check("DEL stream list", ":2");
    wait_until("the memory is given back", || {
        server.resident_mebibytes() < before + 30.0
    });
}
