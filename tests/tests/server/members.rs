//! Hashes, sets and sorted sets that are large, or whose replies are.

use std::collections::BTreeSet;

use ringtide_tests::{Client, Reply, Server, at_each_thread_count, wait_until};

const LEN: usize = 3000;

/// Long enough that all of them fill several slices of a reply.
fn member(number: usize) -> String {
    format!("{number:0100}")
}

fn fill(client: &mut Client, start: &str, words: impl Fn(usize) -> String) {
    let command = |first| {
        format!(
            "{start} {}",
            (first..first + 100)
                .map(&words)
                .collect::<Vec<_>>()
                .join(" ")
        )
    };
    assert!(
        !client
            .pipeline((0..LEN).step_by(100).map(command))
            .iter()
            .any(Reply::is_error)
    );
}

fn fill_all(client: &mut Client) {
    fill(client, "HSET hash", |it| format!("{} {it}", member(it)));
    fill(client, "SADD set", member);
    fill(client, "ZADD zset", |it| format!("{it} {}", member(it)));
}

fn numbers(reply: &Reply) -> Vec<usize> {
    reply
        .items()
        .iter()
        .map(|item| item.text().parse().unwrap())
        .collect()
}

fn sorted(reply: &Reply) -> Vec<usize> {
    let mut numbers = numbers(reply);
    numbers.sort_unstable();
    numbers
}

#[test]
fn a_long_reply_shows_the_value_as_it_was_when_the_command_ran() {
    at_each_thread_count(|server| {
        let client = &mut server.client();
        fill_all(client);
        let replies = client.transaction([
            "HKEYS hash",
            "SMEMBERS set",
            "ZRANGE zset 10 -11 REV",
            "SRANDMEMBER set 2000",
            "ZRANDMEMBER zset -5000",
            "ZPOPMIN zset 2900",
            "SPOP set 5000",
            "DEL hash",
            "ZRANGE zset 0 -1",
        ]);
        assert!(sorted(&replies[0]).into_iter().eq(0..LEN));
        assert!(sorted(&replies[1]).into_iter().eq(0..LEN));
        assert!(numbers(&replies[2]).into_iter().eq((10..LEN - 10).rev()));
        assert_eq!(BTreeSet::from_iter(numbers(&replies[3])).len(), 2000);
        let drawn = sorted(&replies[4]);
        assert!(drawn.len() == 5000 && drawn[0] < 100 && drawn[4999] > LEN - 100);
        assert!(
            numbers(&replies[5])
                .into_iter()
                .eq((0..2900).flat_map(|it| [it, it]))
        );
        assert!(sorted(&replies[6]).into_iter().eq(0..LEN));
        assert!(numbers(&replies[8]).into_iter().eq(2900..LEN));
    });
}

#[test]
fn an_endless_draw_and_a_field_named_often_are_written_as_the_client_reads() {
    let server = Server::start(2);
    let (client, mut idle) = (&mut server.client(), [server.client(), server.client()]);
    client.check(format!("HSET hash f {}", "x".repeat(100_000)), ":1");
    let before = client.info("memory", "used_memory");
    idle[0].send("HRANDFIELD hash -4000000000000000000 WITHVALUES");
    idle[1].send(format!("HMGET hash{}", " f".repeat(5000)));
    wait_until("both replies have begun", || {
        idle.iter_mut().all(Client::is_readable)
    });
    assert!(client.info("memory", "used_memory") < before + (20 << 20));
    let replies = client.transaction(["HMGET hash f g f f", "HSET hash f short"]);
    assert!(replies[0][1].is_null() && replies[0][3].bytes().len() == 100_000);
}

#[test]
fn a_scan_of_each_type_returns_every_member_once() {
    let server = Server::start(2);
    let client = &mut server.client();
    fill_all(client);
    for (scan, step) in [("HSCAN hash", 2), ("SSCAN set", 1), ("ZSCAN zset", 2)] {
        let (mut cursor, mut seen) = ("0".to_owned(), Vec::new());
        while cursor != "0" || seen.is_empty() {
            let page = client.call(format!("{scan} {cursor} COUNT 200"));
            assert!(page[1].items().len() <= 200 * step);
            seen.extend(numbers(&page[1]).into_iter().step_by(step));
            cursor = page[0].text().to_owned();
        }
        seen.sort_unstable();
        assert!(seen.into_iter().eq(0..LEN), "{scan}");
    }
}

#[test]
fn random_pops_take_each_member_once() {
    let server = Server::start(1);
    let client = &mut server.client();
    fill(client, "SADD set", member);
    let mut popped: Vec<_> = client
        .pipeline(["SPOP set 700"; 5])
        .iter()
        .flat_map(numbers)
        .collect();
    popped.sort_unstable();
    assert!(popped.into_iter().eq(0..LEN));
    client.check("EXISTS set", ":0");
}

#[test]
fn many_fields_that_expire_at_once_are_never_shown_and_go_by_themselves() {
    at_each_thread_count(|server| {
        let client = &mut server.client();
        fill(client, "HSET hash", |it| format!("{it} {it}"));
        let fields: Vec<_> = (1..LEN).map(|it| it.to_string()).collect();
        client.call(format!(
            "HPEXPIRE hash 20 FIELDS {} {}",
            LEN - 1,
            fields.join(" ")
        ));
        wait_until("the fields have expired", || {
            let seen = client.transaction([
                "HLEN hash",
                "HVALS hash",
                "HEXISTS hash 7",
                "HSCAN hash 0 COUNT 9999 NOVALUES",
            ]);
            let len = seen[0].integer() as usize;
            assert_eq!([1, LEN][seen[2].integer() as usize], len);
            assert_eq!([seen[1].items().len(), seen[3][1].items().len()], [len; 2]);
            len == 1
        });
        wait_until("they are removed", || {
            client.info("stats", "expired_subkeys") == LEN as u64 - 1
        });
        assert!(client.call("INFO keyspace").text().contains("subexpiry=0"));
    });
}

#[test]
fn fields_go_on_expiring_after_a_restart_a_rename_and_a_swap() {
    let mut server = Server::start(2);
    let client = &mut server.client();
    client.pipeline([
        "HSETEX saved EX 3 FIELDS 1 a 1",
        "SAVE",
        "HSETEX logged EX 3 FIELDS 1 a 1",
        "HSETEX kept EX 3 FIELDS 1 a 1",
    ]);
    client.pipeline(["HSET kept a 2", "RENAME logged renamed", "SWAPDB 0 1"]);
    server.restart();
    let client = &mut server.client();
    client.check("SELECT 1", "+OK");
    wait_until("the hashes have gone", || {
        client.call("DBSIZE").integer() == 1
    });
    client.check("HGET kept a", "\"2\"");
}

#[test]
fn large_values_survive_checkpoints_and_restarts() {
    let mut server = Server::start(2);
    let client = &mut server.client();
    fill_all(client);
    client.pipeline([
        "ZUNIONSTORE union 2 zset set",
        "SAVE",
        "COPY zset copy",
        "ZREMRANGEBYRANK zset 5 -6",
        "SPOP set 100",
    ]);
    client.pipeline([
        format!("HINCRBY hash {} 1", member(7)),
        "SAVE".into(),
        "ZPOPMAX copy 70".into(),
    ]);
    let read = [
        "HGETALL hash",
        "SMEMBERS set",
        "ZRANGE zset 0 -1",
        "ZRANGE copy 0 -1",
        "ZRANGE union 0 -1 WITHSCORES",
    ];
    let before = client.pipeline(read);
    assert_eq!(before[2].items().len(), 10);
    server.kill();
    server.restart();
    assert!(server.client().pipeline(read) == before);
}
