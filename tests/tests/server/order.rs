//! One order across shards, as clients on real sockets see it.

use std::sync::Mutex;
use std::time::SystemTime;

use ringtide_tests::{
    Client, History, Reply, Server, alongside, at_each_thread_count, in_parallel,
};

const KEYS: usize = 6;
const ROUNDS: usize = 60;

/// One connection pipelines `write` to each key in turn, so no key is ever ahead of an earlier one.
fn race_a_writer(
    server: &Server,
    write: fn(&str) -> String,
    read: impl Fn(&mut Client, &[String]) -> Vec<i64> + Sync,
) {
    let keys: Vec<String> = (0..KEYS)
        .map(|shard| server.key_on(shard, &format!("step{shard}:")))
        .collect();
    let writes: Vec<String> = keys
        .iter()
        .cycle()
        .take(8 * KEYS)
        .map(|key| write(key))
        .collect();
    let (mut writer, mut reader) = (server.client(), server.client());
    alongside(
        |goes_on| {
            while goes_on() {
                let counts = read(&mut reader, &keys);
                assert!(
                    counts.is_sorted_by(|earlier, later| earlier >= later),
                    "a later write without an earlier one: {counts:?}"
                );
            }
        },
        || (0..ROUNDS).for_each(|_| drop(writer.pipeline(&writes))),
    );
}

fn count(reply: &Reply) -> i64 {
    if reply.is_null() {
        0
    } else {
        reply.text().parse().unwrap()
    }
}

#[test]
fn one_read_of_all_keys_sees_a_prefix_of_a_pipeline() {
    at_each_thread_count(|server| {
        race_a_writer(
            server,
            |key| format!("INCR {key}"),
            |reader, keys| {
                let counts: Vec<_> = reader
                    .call(format!("MGET {}", keys.join(" ")))
                    .items()
                    .iter()
                    .map(count)
                    .collect();
                assert!(
                    counts[0] <= counts[KEYS - 1] + 1,
                    "not one moment: {counts:?}"
                );
                counts
            },
        );
    });
}

#[test]
fn a_pipeline_that_reads_the_later_stream_first_finds_the_earlier_entry() {
    at_each_thread_count(|server| {
        race_a_writer(
            server,
            |key| format!("XADD {key} * f v"),
            |reader, keys| {
                let lengths = reader.pipeline(keys.iter().rev().map(|key| format!("XLEN {key}")));
                lengths.iter().rev().map(Reply::integer).collect()
            },
        );
    });
}

#[test]
fn an_announced_entry_can_be_read_at_once() {
    at_each_thread_count(|server| {
        let (mut writer, mut listener, mut reader) =
            (server.client(), server.client(), server.client());
        listener.check("SUBSCRIBE news", "...");
        for len in 1..=ROUNDS {
            let keys = [0, 1].map(|shard| server.key_on(shard, &format!("stream{shard}:")));
            for key in &keys {
                let (append, publish) =
                    (format!("XADD {key} * f v"), format!("PUBLISH news {key}"));
                match len % 2 {
                    0 => writer.send_all([&append, &publish]),
                    _ => writer.send_all(["MULTI", &publish, &append, "EXEC"]),
                }
            }
            for _ in &keys {
                let key = listener.read()[2].text().to_owned();
                reader.check(format!("XLEN {key}"), &format!(":{len}"));
            }
        }
    });
}

#[test]
fn one_order_explains_all_that_pipelining_clients_see() {
    at_each_thread_count(|server| {
        let (mut control, mut explained) = (server.client(), 0);
        for seed in 0..20 {
            control.check("FLUSHDB", "+OK");
            let history = Mutex::new(History::new(seed));
            let history_now = || history.lock().unwrap();
            in_parallel([(); 3].map(|()| server.client()), |mut client| {
                let id = history_now().add_connection();
                for _ in 0..12 {
                    let lines = history_now().send(id);
                    for reply in client.pipeline(lines) {
                        history_now().receive(id, reply);
                    }
                }
            });
            let verdict = history_now().close(|key, reading| control.read_key(key, reading), false);
            explained += usize::from(verdict.assert_possible());
        }
        assert!(explained >= 15, "most searches gave up");
    });
}

#[test]
fn a_time_to_live_does_not_start_before_its_command_is_sent_to_a_busy_core() {
    const LIFE_MS: i64 = 1_000_000;
    let server = Server::start(2);
    let keys = [0, 1].map(|shard| server.key_on(shard, "lease"));
    let lists = [0, 1].map(|shard| server.key_on(shard, "list"));
    let numbers: String = (0..5000).map(|number| format!(" {number}")).collect();
    let keep_busy = |is_running: &(dyn Fn() -> bool + Sync)| {
        in_parallel(&lists, |list| {
            let mut client = server.client();
            client.call(format!("RPUSH {list}{numbers}"));
            while is_running() {
                client.pipeline([format!("SORT {list} LIMIT 0 1"), "DBSIZE".to_owned()]);
            }
        })
    };
    alongside(keep_busy, || {
        let mut clients = [server.client(), server.client()];
        for round in 0..100 {
            let (client, key) = (&mut clients[round % 2], &keys[round / 2 % 2]);
            let sent_ms = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
            client.check(format!("SET {key} v PX {LIFE_MS}"), "+OK");
            let start_ms = client.call(format!("PEXPIRETIME {key}")).integer() - LIFE_MS;
            assert!(start_ms >= sent_ms, "{} ms early", sent_ms - start_ms);
        }
    });
}
