//! Each limit refuses what is beyond it, says why, and lets everything else go on.

use std::fs;

use ringtide_tests::{Client, Command, Launch, Server, THREAD_COUNTS, wait_until};

const OOM: &str = "OOM command not allowed when used memory > 'maxmemory'.";

fn at_each_thread_count_with(flags: &[&str], test: impl Fn(&Server)) {
    for threads in THREAD_COUNTS {
        test(&Launch::ringtide(threads).flags(flags).start());
    }
}

fn configured(setting: &str) -> Server {
    let server = Server::start(2);
    server
        .client()
        .check(format!("CONFIG SET {setting}"), "+OK");
    server
}

fn subscriber(server: &Server) -> Client {
    let mut client = server.client();
    client.call("SUBSCRIBE feed");
    client
}

#[test]
fn a_request_beyond_a_limit_is_refused_before_the_rest_of_it_is_sent() {
    let server = configured("proto-max-bulk-len 1mb proto-max-args 1024 proto-max-inline-len 1kb");
    let mut client = server.client();
    client.check(Command::from("SET k").arg(vec![0; 1 << 20]), "+OK");
    client.check(format!("DEL{}", " a".repeat(1023)), ":0");
    client.send_bytes(format!("DEL {}\n", "a".repeat(1020)).as_bytes());
    client.expect(":0");
    for (start, cause) in [
        ("*2\r\n$3\r\nGET\r\n$1048577\r\n", "invalid bulk length"),
        ("*1025\r\n", "invalid multibulk length"),
        (&"a".repeat(1025), "too big inline request"),
    ] {
        let mut client = server.client();
        client.send_bytes(start.as_bytes());
        client.expect(&format!("-ERR Protocol error: {cause}"));
        client.expect_close();
    }
}

#[test]
fn a_request_or_transaction_beyond_the_query_buffer_is_told_so_and_closed() {
    let server = configured("client-query-buffer-limit 1mb");
    let set = |len| Command::from("SET k").arg(vec![0; len]).encode();
    let transaction = [b"MULTI\r\n".to_vec(), set(600_000), set(500_000)].concat();
    for (bytes, earlier_replies) in [(&set(2 << 20)[..1_100_000], 0), (&transaction, 2)] {
        let mut client = server.client();
        // The server may close before the last bytes are out.
        let _ = client.try_send_bytes(bytes);
        (0..earlier_replies).for_each(|_| assert!(!client.read().is_error()));
        client.expect("-ERR ... exceeds client-query-buffer-limit");
        client.expect_close();
    }
    let mut client = server.client();
    client.check("EXISTS k", ":0");
    let counter = "client_query_buffer_limit_disconnections";
    assert_eq!(client.info("stats", counter), 2);
}

#[test]
fn watched_keys_count_towards_the_query_buffer_until_they_are_let_go() {
    at_each_thread_count_with(&["--client-query-buffer-limit", "1mb"], |server| {
        let mut client = server.client();
        let watch = |byte| Command::from("WATCH").arg(vec![byte; 300_000]);
        for byte in 0..4 {
            client.check("UNWATCH", "+OK");
            (0..2).for_each(|_| client.check(watch(byte), "+OK"));
        }
        client.check(watch(4), "+OK");
        if !client.call("PING").is_error() {
            client.expect("-ERR ... exceeds client-query-buffer-limit");
        }
        client.expect_close();
        let counter = "client_query_buffer_limit_disconnections";
        assert_eq!(server.client().info("stats", counter), 1);
    });
}

#[test]
fn maxclients_holds_across_cores_until_a_client_leaves() {
    at_each_thread_count_with(&["--maxclients", "3"], |server| {
        let [mut first, _second, third] = [(); 3].map(|()| subscriber(server));
        let mut extra = server.client();
        extra.expect("-ERR max number of clients reached");
        extra.expect_close();
        first.call("RESET");
        assert_eq!(first.info("stats", "rejected_connections"), 1);
        drop(third);
        wait_until("two are left", || {
            first.info("clients", "connected_clients") == 2
        });
        server.client().check("PING", "+PONG");
    });
}

#[test]
fn timeout_closes_the_idle_but_not_those_who_wait() {
    let server = Server::start(2);
    let (mut listener, mut worker) = (subscriber(&server), server.client());
    worker.send("BLPOP jobs 0");
    let mut idle = server.client();
    idle.wait_for_blocked(1);
    idle.check("CONFIG SET timeout 2", "+OK");
    idle.expect_close();
    server.client().pipeline(["RPUSH jobs a", "PUBLISH feed b"]);
    worker.expect(r#"["jobs" "a"]"#);
    listener.expect(r#"["message" "feed" "b"]"#);
}

#[test]
fn timeout_closes_a_client_that_leaves_its_replies_unread() {
    let server = configured("timeout 1");
    let mut stuck = server.client();
    let set = Command::from("SET k").arg(vec![0; 1 << 20]).encode();
    stuck.send_bytes(&[set, b"GET k\r\n".repeat(200)].concat());
    wait_until("the replies begin", || stuck.is_readable());
    wait_until("it is closed", || {
        server.client().info("clients", "connected_clients") == 1
    });
}

#[test]
fn tcp_keepalive_arms_the_kernels_timer_on_new_connections() {
    const KEEPALIVE_TIMER: &str = "02:";
    for (seconds, expected) in [(0, false), (60, true)] {
        let server = configured(&format!("tcp-keepalive {seconds}"));
        let mut client = server.client();
        client.call("PING");
        let port = client.socket().local_addr().unwrap().port();
        let ends = format!(":{:04X} 0100007F:{port:04X} ", server.port());
        wait_until("the timer is as set", || {
            let table = fs::read_to_string("/proc/net/tcp").unwrap();
            let row = table.lines().find(|row| row.contains(&ends));
            let timer = row.and_then(|row| row.split_whitespace().nth(5));
            timer.is_some_and(|timer| {
                timer.starts_with(if expected { KEEPALIVE_TIMER } else { "00:" })
            })
        });
    }
}

#[test]
fn a_slow_subscriber_is_dropped_logged_and_counted_while_the_others_get_everything() {
    for limit in ["pubsub 2mb 0 0", "pubsub 0 1mb 1"] {
        at_each_thread_count_with(&["--client-output-buffer-limit", limit], |server| {
            let (_stuck, mut reader) = (subscriber(server), subscriber(server));
            let mut publisher = server.client();
            for number in 0..=255 {
                let payload = vec![number; 100_000];
                publisher.call(Command::from("PUBLISH feed").arg(&payload));
                assert!(reader.read().items()[2].bytes() == payload);
            }
            let counter = "client_output_buffer_limit_disconnections";
            wait_until("one is dropped", || publisher.info("stats", counter) == 1);
            publisher.check("PUBLISH feed last", ":1");
            reader.expect(r#"["message" "feed" "last"]"#);
            assert!(server.log().contains("client-output-buffer-limit"));
        });
    }
}

#[test]
fn the_output_limit_of_normal_clients_closes_one_that_does_not_read() {
    let server = configured("client-output-buffer-limit 'normal 256kb 0 0'");
    let (mut stuck, mut other) = (server.client(), server.client());
    other.call(Command::from("SET k").arg(vec![0; 100_000]));
    stuck.send_all(["GET k"; 500]);
    let counter = "client_output_buffer_limit_disconnections";
    wait_until("it is dropped", || other.info("stats", counter) == 1);
}

#[test]
fn long_patterns_and_channels_are_refused_wherever_they_are_taken() {
    let server = configured("max-pattern-len 1kb max-channel-len 1kb");
    let mut client = server.client();
    let (long, wide) = ("a*".repeat(513), format!("*{}*", "a?".repeat(129)));
    for start in [
        "PSUBSCRIBE a",
        "KEYS",
        "SCAN 0 MATCH",
        "PUBSUB CHANNELS",
        "CONFIG GET",
        "COMMAND LIST FILTERBY PATTERN",
    ] {
        client.check(format!("{start} {long}"), "-ERR ... max-pattern-len");
        client.check(format!("{start} {wide}"), "-ERR ... max-pattern-span");
    }
    for start in ["SUBSCRIBE a", "SSUBSCRIBE", "PUBLISH", "SPUBLISH"] {
        client.check(format!("{start} {long} b"), "-ERR ... max-channel-len");
    }
    client.check(format!("KEYS *{}*", "a".repeat(1022)), "[]");
    client.check("PUBLISH a b", ":0");
}

#[test]
fn a_request_cannot_multiply_its_reply_by_repeating_a_name() {
    at_each_thread_count_with(&["--max-argument-repeats", "3"], |server| {
        let mut client = server.client();
        client.pipeline(["XGROUP CREATE s g 0 MKSTREAM", "XADD s 1-0 f v"]);
        let id = client.call("CLIENT ID").integer().to_string();
        for (start, words) in [
            ("XREAD STREAMS", &["s", "0"][..]),
            ("XREADGROUP GROUP g c STREAMS", &["s", "0"]),
            ("COMMAND INFO", &["acl"]),
            ("COMMAND DOCS", &["acl"]),
            ("CLIENT LIST ID", &[&id]),
        ] {
            let request = |count| {
                let runs = words.iter().map(|word| format!(" {word}").repeat(count));
                format!("{start}{}", runs.collect::<String>())
            };
            assert!(!client.call(request(3)).is_error(), "{start}");
            client.check(request(4), "-ERR ... max-argument-repeats");
        }
        client.check(
            "COMMAND DOCS acl ACL Acl aCL",
            "-ERR ... max-argument-repeats",
        );
        client.check("XREAD STREAMS a b c d $ $ $ $", "*-1");
    });
}

#[test]
fn a_long_name_of_a_client_is_refused_wherever_it_is_taken() {
    let server = configured("max-client-name-len 1kb");
    let (mut client, longest) = (server.client(), "n".repeat(1024));
    for start in [
        "CLIENT SETNAME",
        "HELLO 2 SETNAME",
        "CLIENT SETINFO LIB-NAME",
        "CLIENT SETINFO LIB-VER",
    ] {
        assert!(!client.call(format!("{start} {longest}")).is_error());
        client.check(
            format!("{start} {longest}x"),
            "-ERR ... max-client-name-len",
        );
    }
    assert!(!client.call("CLIENT INFO").text().contains("nx"));
}

#[test]
fn maxmemory_refuses_writes_while_consumers_go_on_and_freed_memory_lets_them_in_again() {
    at_each_thread_count_with(&["--appendonly", "no"], |server| {
        let (mut client, mut queued) = (server.client(), server.client());
        client.call("XGROUP CREATE s g 0 MKSTREAM");
        client.pipeline(["XADD s 1-0 f v", "RPUSH jobs a"]);
        queued.pipeline(["MULTI", "SET k v"]);
        let limit = client.info("memory", "used_memory") + (4 << 20);
        client.check(format!("CONFIG SET maxmemory {limit}"), "+OK");
        let mut append = || {
            let mut value = vec![0; 50_000];
            fastrand::Rng::with_seed(1).fill(&mut value);
            client.call(Command::from("XADD s * f").arg(value))
        };
        let stored = (0..1000).take_while(|_| !append().is_error()).count();
        assert!((40..200).contains(&stored), "{stored}");
        // Well under what is in use, so that a buffer's release does not end the state.
        client.check(format!("CONFIG SET maxmemory {}", limit - (2 << 20)), "+OK");

        for write in ["XADD s * f v", "SET k v", "RPUSH jobs b"] {
            client.check(write, &format!("-{OOM}"));
        }
        queued.check("EXEC", &format!("-EXECABORT ... because of: {OOM}"));
        let replies = client.pipeline(["MULTI", "SET k v", "EXEC"]);
        assert!(replies[1].matches(&format!("-{OOM}")) && replies[2].matches("-EXECABORT ..."));
        assert!(
            client
                .transaction(["LPOP jobs", "GET k"])
                .matches(r#"["a" $-1]"#)
        );
        client.check("XLEN s", &format!(":{}", stored + 1));
        client.check("XREADGROUP GROUP g c COUNT 1 STREAMS s >", r#"..."1-0"..."#);
        client.check("XACK s g 1-0", ":1");
        client.check("PUBLISH feed a", ":0");
        client.check("XTRIM s MAXLEN 0", ":?");
        wait_until("writes are taken", || !client.call("SET k v").is_error());
        client.check(
            "CONFIG SET maxmemory-policy allkeys-lru",
            "-ERR ...noeviction",
        );
    });
}

#[test]
fn beyond_the_reply_limit_a_transaction_skips_reads_and_gives_each_write_its_true_reply() {
    at_each_thread_count_with(&["--transaction-reply-limit", "1mb"], |server| {
        for shard in 0..2 {
            let (mut client, key) = (server.client(), server.key_on(shard, "k"));
            client.call(Command::from(format!("SET {key}")).arg(vec![b'a'; 100_000]));
            let mut commands = vec![format!("GET {key}"); 12];
            commands.extend([format!("GETDEL {key}"), format!("INCR {key}")]);
            let reply = client.transaction(commands);
            let [.., last, skipped, taken, count] = reply.items() else {
                panic!("{reply}")
            };
            assert_eq!(last.bytes().len(), 100_000);
            assert!(skipped.matches("-ERR the read is skipped: ..."));
            assert!(taken.bytes() == last.bytes());
            assert_eq!(count.integer(), 1);
        }
    });
}

#[test]
fn the_reply_limit_holds_for_all_the_shards_of_a_transaction_together() {
    at_each_thread_count_with(&["--transaction-reply-limit", "1mb"], |server| {
        let mut client = server.client();
        let keys @ [one, other] = &[0, 1].map(|shard| server.key_on(shard, &format!("k{shard}:")));
        for key in keys {
            client.call(Command::from(format!("SET {key}")).arg(vec![b'a'; 50_000]));
        }
        let mut count_answered = |commands: Vec<String>| {
            let reply = client.transaction(commands);
            reply.items().iter().filter(|it| !it.is_error()).count()
        };
        assert_eq!(count_answered(vec![format!("MGET {one} {other}"); 40]), 11);
        let gets = (0..80).map(|it| format!("GET {}", keys[it % 2]));
        assert_eq!(count_answered(gets.collect()), 21);
    });
}

#[test]
fn a_transaction_returns_every_item_that_it_pops_however_far_beyond_the_reply_limit() {
    at_each_thread_count_with(&["--transaction-reply-limit", "1mb"], |server| {
        let mut client = server.client();
        // Items of the first size are copied into the reply, and those of the second are not.
        let item = |number: usize| vec![number as u8; [100_000, 1 << 20][number % 8 / 7]];
        for shards in [1, 2] {
            let key = |number: usize| server.key_on(number % shards, "jobs");
            client.pipeline((0..48).map(|it| Command::from("RPUSH").arg(key(it)).arg(item(it))));
            let reply = client.transaction((0..48).map(|it| format!("LPOP {}", key(it))));
            assert!((0..48).all(|it| reply[it].bytes() == item(it)));
            client.check("DBSIZE", ":0");
        }
    });
}
