//! Replies come in request order, however deep the pipeline and wherever its keys live.

use std::io::Write;
use std::time::Duration;

use fastrand::Rng;
use ringtide_tests::{
    Client, Command, Server, alongside, at_each_thread_count, in_parallel, wait_until,
};

/// Commands that take every route through the server, each with the one right reply.
fn mixed_script(server: &Server, who: usize, length: usize) -> Vec<(String, String)> {
    let keys: Vec<_> = (0..5)
        .map(|n| server.key_on(n, &format!("n{who}.{n}:")))
        .collect();
    let (mut values, mut rng) = ([0; 5], Rng::with_seed(who as u64));
    let mut script = vec![(format!("MSET {} 0", keys.join(" 0 ")), "+OK".to_owned())];
    while script.len() < length {
        let (a, b, turn) = (rng.usize(..5), rng.usize(..5), script.len());
        let (key, other) = (&keys[a], &keys[b]);
        let mut add = |command: &str, reply: &str| script.push((command.into(), reply.into()));
        match rng.u8(..16) {
            0 => add(&format!("ECHO {turn}"), &format!("\"{turn}\"")),
            1 => add(
                &format!("MGET {key} {other}"),
                &format!("[\"{}\" \"{}\"]", values[a], values[b]),
            ),
            2 => add(&format!("PUBLISH nobody {turn}"), ":0"),
            3 => add("GET", "-ERR wrong number of arguments for 'get' command"),
            4 => {
                add(&format!("RPUSH {other}.jobs {turn}"), ":1");
                add(
                    &format!("BLPOP {other}.none {other}.jobs 0"),
                    &format!("[\"{other}.jobs\" \"{turn}\"]"),
                );
            }
            5 => {
                values[a] += 1;
                add("MULTI", "+OK");
                add(&format!("INCR {key}"), "+QUEUED");
                add(&format!("GET {other}"), "+QUEUED");
                add("EXEC", &format!("[:{} \"{}\"]", values[a], values[b]));
            }
            6 => {
                add("SELECT 1", "+OK");
                add(&format!("GET {key}"), "$-1");
                add("SELECT 0", "+OK");
            }
            7 => {
                add("HELLO 3", "%[...]");
                add(&format!("GET {key}.none"), "_");
                add("HELLO 2", "[...]");
                add(&format!("GET {key}.none"), "$-1");
            }
            _ => {
                values[a] += 1;
                add(&format!("INCR {key}"), &format!(":{}", values[a]));
            }
        }
    }
    script
}

#[test]
fn replies_keep_request_order_in_deep_mixed_pipelines() {
    at_each_thread_count(|server| {
        in_parallel(0..4, |who| {
            let script = mixed_script(server, who, 3000);
            let replies = server
                .client()
                .pipeline(script.iter().map(|(command, _)| command));
            for (at, ((command, wanted), got)) in script.iter().zip(replies).enumerate() {
                assert!(
                    got.matches(wanted),
                    "request {at}, {command}: wanted {wanted}, got {got}"
                );
            }
        });
    });
}

#[test]
fn a_keyless_command_sees_the_writes_pipelined_before_it() {
    at_each_thread_count(|server| {
        let mut client = server.client();
        for _ in 0..20 {
            let sets = (0..100).map(|n| format!("SET k{n} v"));
            let replies = client.pipeline(sets.chain(
                ["DBSIZE", "FLUSHDB", "SET last v", "DBSIZE", "DEL last"].map(String::from),
            ));
            assert_eq!(format!("{:?}", &replies[100..]), "[:100, +OK, +OK, :1, :1]");
        }
    });
}

/// Many clients write a whole pipeline before they read any of its replies.
#[test]
fn a_pipeline_larger_than_all_socket_buffers_can_be_sent_before_any_reply_is_read() {
    at_each_thread_count(|server| {
        let value = |n: usize| vec![n as u8; 32 << 10];
        let swaps = (0..1000).map(|n| {
            Command::from(format!("SET k{}", n % 10))
                .arg(value(n))
                .arg("GET")
        });
        let replies = server.client().pipeline(swaps);
        for (n, reply) in replies.iter().enumerate().skip(10) {
            assert!(reply.bytes() == value(n - 10), "reply {n}");
        }
    });
}

#[test]
fn floods_between_all_cores_lose_nothing() {
    const EACH: usize = 20_000;
    at_each_thread_count(|server| {
        let keys: Vec<_> = (0..5)
            .map(|n| server.key_on(n, &format!("n{n}:")))
            .collect();
        let round: Vec<_> = keys
            .iter()
            .flat_map(|key| Command::from("INCR").arg(key).encode())
            .collect();
        let flood = round.repeat(EACH / 5);
        in_parallel(0..5, |_| {
            let mut client = server.client();
            let mut socket = client.socket().try_clone().unwrap();
            let read_rising_counts = || {
                let mut latest = [0; 5];
                for n in 0..EACH {
                    let count = client.read().integer();
                    assert!(count > latest[n % 5], "reply {n} went back");
                    latest[n % 5] = count;
                }
            };
            alongside(|_| socket.write_all(&flood).unwrap(), read_rising_counts);
        });
        for key in &keys {
            server
                .client()
                .check(format!("GET {key}"), &format!("\"{EACH}\""));
        }
    });
}

#[test]
fn a_new_connection_never_gets_replies_meant_for_a_closed_one() {
    at_each_thread_count(|server| {
        in_parallel(0..3, |who| {
            for turn in 0..100 {
                server
                    .client()
                    .send_all((0..50).map(|n| format!("INCR n{n}")));
                server
                    .client()
                    .check(format!("ECHO {who}:{turn}"), &format!("\"{who}:{turn}\""));
            }
        });
    });
}

/// Sends the commands, and resets the connection without waiting for their replies.
fn send_and_reset(mut client: Client, commands: &[String]) {
    let socket = socket2::SockRef::from(client.socket());
    socket.set_linger(Some(Duration::ZERO)).unwrap();
    client.send_all(commands);
}

/// Commands that each wait for the one before, on whichever core the client is.
fn relay(server: &Server, rounds: usize) -> Vec<String> {
    let [a, b] = [0, 1].map(|shard| server.key_on(shard, &format!("n{shard}:")));
    let round = [
        format!("INCR {a}"),
        "PUBLISH news x".to_owned(),
        "MULTI".to_owned(),
        format!("INCR {a}"),
        format!("INCR {b}"),
        "EXEC".to_owned(),
    ];
    std::iter::repeat_n(round, rounds).flatten().collect()
}

#[test]
fn the_commands_of_a_client_that_leaves_without_reading_all_run() {
    at_each_thread_count(|server| {
        let (mut observer, mut subscriber) = (server.client(), server.client());
        subscriber.call("SUBSCRIBE news");
        let mut commands = relay(server, 10);
        commands.push("MSET done 1 over 1".to_owned());
        for _ in 0..10 {
            let mut client = server.client();
            client.check("PING", "+PONG");
            send_and_reset(client, &commands);
            wait_until("the client is gone", || {
                observer.info("clients", "connected_clients") == 2
            });
            observer.check("DEL done over", ":2");
            (0..10).for_each(|_| subscriber.expect(r#"["message" "news" "x"]"#));
        }
    });
}

#[test]
fn a_client_that_has_left_takes_no_job_with_its_last_commands() {
    let server = Server::start(2);
    let mut observer = server.client();
    observer.call("XGROUP CREATE s g 0 MKSTREAM");
    observer.pipeline(["XADD s * f v", "RPUSH jobs one"]);
    for taking in ["BLPOP jobs other 0", "XREADGROUP GROUP g c STREAMS s >"] {
        let mut commands = relay(&server, 10);
        commands.push(taking.to_owned());
        let mut client = server.client();
        client.check("PING", "+PONG");
        // So the reset is there before the commands have run.
        server.signal(libc::SIGSTOP);
        send_and_reset(client, &commands);
        server.signal(libc::SIGCONT);
        wait_until("the client is gone", || {
            observer.info("clients", "connected_clients") == 1
        });
    }
    observer.check("LLEN jobs", ":1");
    observer.check("XPENDING s g - + 1", "[]");
}
