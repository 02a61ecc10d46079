//! Clients that ask for far more memory or time than they send bytes, under a cap on both.

use ringtide_tests::{
    Client, Command, Launch, Server, alongside, at_each_thread_count, wait_until,
};

const MEGABYTE: usize = 1 << 20;

/// A new connection on each core is answered, by each shard.
fn assert_answers(server: &Server) {
    for shard in 0..server.threads() {
        let key = server.key_on(shard, "probe");
        server.client().check(format!("INCR {key}"), ":?");
    }
}

/// Waits until the server has answered a while without running another of `command`.
fn wait_until_stalled(server: &Server, command: &str) {
    let (mut observer, mut last) = (server.client(), None);
    wait_until("the commands stall", || {
        (0..5).for_each(|_| assert_answers(server));
        let stats = observer.call("INFO commandstats").to_string();
        let row = stats
            .lines()
            .find(|row| row.starts_with(&format!("cmdstat_{command}:")));
        row.is_some_and(|row| last.replace(row.to_owned()).as_deref() == Some(row))
    });
}

#[test]
fn a_stuck_subscriber_huge_claims_garbage_and_a_bad_glob_at_once_leave_the_server_small_and_answering()
 {
    at_each_thread_count(|server| {
        server.capped(200, || {
            let (mut stuck, mut globber) = (server.client(), server.client());
            stuck.call("SUBSCRIBE feed");
            let (glob, name) = (format!("{}b*", "*a".repeat(500)), "a".repeat(10_000));
            globber.call(Command::from("PSUBSCRIBE").arg(&glob));
            let claim = |number: usize| {
                let mut client = server.client();
                let start = [
                    "*1000000\r\n$500000000\r\n",
                    "*2\r\n$3\r\nGET\r\n$536870912\r\n",
                ];
                client.send_bytes(start[number % 2].as_bytes());
                client.send_bytes(&[0; 50_000]);
                client
            };
            let _claimants: Vec<Client> = (0..200).map(claim).collect();
            let mut searcher = server.client();
            searcher.call(format!("SET {name} v"));
            let disturb = |is_running: &(dyn Fn() -> bool + Sync)| {
                let (mut random, mut garbage) = (fastrand::Rng::with_seed(1), [0; 4096]);
                while is_running() {
                    random.fill(&mut garbage);
                    // The server may close before the last bytes are out.
                    let _ = server.client().try_send_bytes(&garbage);
                    searcher.check(Command::from("KEYS").arg(&glob), "[]");
                    searcher.check(format!("PUBLISH {name} m"), ":0");
                }
            };
            alongside(disturb, || {
                let mut publisher = server.client();
                let publish = Command::from("PUBLISH feed").arg(vec![0; MEGABYTE]);
                while publisher.call(publish.clone()).integer() == 1 {
                    assert_answers(server);
                }
            });
            let counter = "client_output_buffer_limit_disconnections";
            assert_eq!(searcher.info("stats", counter), 1);
        });
    });
}

#[test]
fn a_short_pipeline_of_big_reads_on_any_shards_is_held_back_and_then_answered_in_order() {
    at_each_thread_count(|server| {
        server.capped(100, || {
            let (mut client, mut leaver) = (server.client(), server.client());
            let key = |number: usize| server.key_on(number % 3, &format!("k{}", number % 3));
            let value = |number: usize| vec![(number % 3) as u8; MEGABYTE];
            for number in 0..3 {
                client.call(Command::from("RPUSH").arg(key(number)).arg(value(number)));
            }
            let read = |number| format!("LINDEX {} 0", key(number));
            let count = |number| format!("INCR {{{}}}n", key(number));
            leaver.send_all((0..300).map(read));
            client.send_all((0..300).flat_map(|number| [read(number), count(number)]));
            wait_until_stalled(server, "lindex");
            drop(leaver);
            for number in 0..300 {
                assert!(client.read().bytes() == value(number), "reply {number}");
                assert_eq!(client.read().integer(), number as i64 / 3 + 1);
            }
        });
    });
}

#[test]
fn one_request_for_many_big_values_is_written_as_it_is_read_and_shows_one_moment() {
    at_each_thread_count(|server| {
        server.capped(100, || {
            let mut writer = server.client();
            let mut value = vec![0; 4 * MEGABYTE + 1];
            fastrand::Rng::with_seed(1).fill(&mut value);
            writer.call(Command::from("SET {k}s").arg(&value));
            let push = value
                .chunks(4096)
                .fold(Command::from("RPUSH {k}l"), Command::arg);
            writer.call(push);
            let request = |count: usize| {
                let mut client = server.client();
                let mut commands = vec!["MULTI".to_owned()];
                commands.push(format!("MGET{}", " {k}s {k}absent".repeat(count)));
                commands.extend(vec!["LRANGE {k}l 0 -1".to_owned(); count]);
                commands.extend(["GET {k}s", "LLEN {k}l"].map(String::from));
                client.pipeline(commands);
                client.send("EXEC");
                wait_until("the reply begins", || client.is_readable());
                client
            };
            let (_stuck, readers) = ([100, 100].map(request), [2, 2].map(request));
            writer.pipeline(["SET {k}s new", "DEL {k}l"]);
            for mut reader in readers {
                let reply = reader.read();
                let [values, _, range, string, len] = reply.items() else {
                    panic!("five replies")
                };
                assert!(values.items()[2].bytes() == value && values.items()[3].is_null());
                assert!(
                    range
                        .items()
                        .iter()
                        .map(|item| item.bytes())
                        .eq(value.chunks(4096))
                );
                assert!(string.bytes() == value);
                assert_eq!(len.integer(), 1025);
            }
        });
    });
}

#[test]
fn one_message_that_matches_many_patterns_is_not_copied_past_the_output_limit() {
    at_each_thread_count(|server| {
        server.capped(200, || {
            let mut greedy = server.client();
            let patterns = (1..=500).map(|stars| format!("PSUBSCRIBE f{}", "*".repeat(stars)));
            greedy.pipeline(patterns);
            let mut publisher = server.client();
            publisher.check(
                Command::from("PUBLISH feed").arg(vec![0; 2 * MEGABYTE]),
                ":500",
            );
            let counter = "client_output_buffer_limit_disconnections";
            wait_until("it is dropped", || publisher.info("stats", counter) == 1);
        });
    });
}

#[test]
fn a_client_that_writes_without_end_and_never_reads_is_closed_at_the_query_buffer_limit() {
    let flags = [
        "--pipeline-output-limit",
        "2mb",
        "--client-query-buffer-limit",
        "12mb",
    ];
    let server = Launch::ringtide(2).flags(&flags).start();
    server.capped(100, || {
        let mut client = server.client();
        client.call(Command::from("SET k").arg(vec![0; 1000]));
        let requests = Command::from("GET k").encode().repeat(10_000);
        assert!((0..1000).any(|_| client.try_send_bytes(&requests).is_err()));
        let counter = "client_query_buffer_limit_disconnections";
        assert_eq!(server.client().info("stats", counter), 1);
        wait_until("the cause is logged", || {
            server.log().contains("reads no replies")
        });
    });
}
