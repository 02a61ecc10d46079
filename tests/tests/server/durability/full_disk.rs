//! A disk without room. A limit on the size of files stands in for it, since that needs no rights.

use std::ptr;
use std::time::UNIX_EPOCH;

use ringtide_tests::{Client, Scraper, Server, in_parallel, wait_until};

use super::image::Image;
use super::{NO_AUTOMATIC_CHECKPOINTS, SETUPS, launch};

fn limit_file_size(server: &Server, bytes: u64) {
    let limit = libc::rlimit {
        rlim_cur: bytes,
        rlim_max: libc::RLIM_INFINITY,
    };
    let process = server.process_id().cast_signed();
    // SAFETY: the call reads `limit`, and writes nothing.
    let result = unsafe { libc::prlimit(process, libc::RLIMIT_FSIZE, &limit, ptr::null_mut()) };
    assert_eq!(result, 0);
}

fn push(key: &str) -> String {
    format!("RPUSH {key} {}", "x".repeat(10_000))
}

fn reports(client: &mut Client, line: &str) -> bool {
    client.call("INFO persistence").text().contains(line)
}

/// Pushes until the server refuses. Returns how often it did not.
fn fill(client: &mut Client, key: &str) -> usize {
    for accepted in 0..1000 {
        let reply = client.call(push(key));
        if reply.is_error() {
            assert!(reply.matches("-MISCONF ...No space..."), "{reply}");
            return accepted;
        }
    }
    panic!("the disk never filled");
}

#[test]
fn writes_are_refused_and_reads_served_until_there_is_room() {
    for (threads, policy) in SETUPS {
        let mut server = launch(threads, policy)
            .flags(NO_AUTOMATIC_CHECKPOINTS)
            .start();
        limit_file_size(&server, 1 << 20);
        let keys: Vec<_> = (0..5)
            .map(|n| server.key_on(n, &format!("jobs{n}-")))
            .collect();
        let accepted = in_parallel(&keys, |key| fill(&mut server.client(), key));
        let mut client = server.client();
        assert!(reports(&mut client, "aof_last_write_status:err"));
        assert!(
            server
                .log()
                .contains("writes are refused until there is room")
        );
        for (key, accepted) in keys.iter().zip(accepted) {
            client.check(format!("LLEN {key}"), &format!(":{accepted}"));
        }
        client.check("PUBLISH news full", ":0");

        limit_file_size(&server, libc::RLIM_INFINITY);
        wait_until("there is room", || {
            reports(&mut client, "aof_last_write_status:ok")
        });
        keys.iter().for_each(|key| client.check(push(key), ":?"));
        let before = Image::of(&server);
        server.restart();
        Image::of(&server).assert_is(&before, "after the disk was full");
    }
}

#[test]
fn a_transaction_with_one_full_shard_is_refused_whole() {
    let mut server = launch(2, "everysec")
        .flags(NO_AUTOMATIC_CHECKPOINTS)
        .start();
    let (full, roomy) = (server.key_on(0, "full"), server.key_on(1, "roomy"));
    let mut client = server.client();
    client.check(format!("RPUSH {roomy} job"), ":1");
    limit_file_size(&server, 1 << 20);
    fill(&mut client, &full);
    let before = Image::of(&server);
    client.check(format!("COPY {roomy} {full} REPLACE"), "-MISCONF ...");
    client.check(format!("MSET {roomy} 1 {full} 1"), "-MISCONF ...");
    for first in [format!("DEL {roomy}"), push(&roomy)] {
        let reply = client.transaction([first, push(&full)]);
        assert!(reply.matches("[-MISCONF ... -MISCONF ...]"), "{reply}");
    }
    Image::of(&server).assert_is(&before, "after the refusals");
    server.restart();
    Image::of(&server).assert_is(&before, "after a kill on a full disk");
}

#[test]
fn a_deletion_is_taken_and_kept() {
    for (threads, policy) in SETUPS {
        let mut server = launch(threads, policy)
            .flags(NO_AUTOMATIC_CHECKPOINTS)
            .start();
        limit_file_size(&server, 1 << 20);
        let mut client = server.client();
        fill(&mut client, "jobs");
        client.check("LTRIM jobs 0 1", "+OK");
        client.check("SAVE", "+OK");
        wait_until("there is room", || {
            reports(&mut client, "aof_last_write_status:ok")
        });
        assert!(fill(&mut client, "jobs") > 50);
        client.check("DEL jobs a b c", ":1");
        server.restart();
        server.client().check("DBSIZE", ":0");
    }
}

/// What consumers send, and part of each reply. `{0}` and `{1}` stand for the tags of two shards.
const DRAINING: [(&str, &str); 22] = [
    ("XGROUP CREATE {0}s g 0 MKSTREAM", "-BUSYGROUP ..."),
    ("XGROUP CREATECONSUMER {0}s g a", ":1"),
    ("XREADGROUP GROUP g a COUNT 2 STREAMS {0}s >", "[[..."),
    ("XREADGROUP GROUP g a BLOCK 0 STREAMS {0}s >", "[[..."),
    ("XCLAIM {0}s g b 0 1 JUSTID", r#"["1-0"]"#),
    (
        "XAUTOCLAIM {0}s g b 0 2 COUNT 1 JUSTID",
        r#"["3-0" ["2-0"] []]"#,
    ),
    ("XNACK {0}s g FAIL IDS 1 2", ":1"),
    ("XACK {0}s g 1", ":1"),
    ("XACKDEL {0}s g IDS 1 3", "[:1]"),
    ("XDELEX {0}s IDS 1 1", "[:1]"),
    ("XGROUP DELCONSUMER {0}s g b", ":0"),
    ("LPOP {0}l", r#""a""#),
    ("RPOP {0}l 1", r#"["j"]"#),
    ("BLPOP {1}none {0}l 0", r#"[... "b"]"#),
    ("LMPOP 2 {1}none {0}l LEFT", r#"[... ["c"]]"#),
    ("LMOVE {0}l {1}busy LEFT LEFT", r#""d""#),
    ("BRPOPLPUSH {0}l {1}busy 0", r#""i""#),
    ("LREM {1}busy 1 d", ":1"),
    ("BZPOPMIN {1}z 0", r#"[... "m" "1"]"#),
    ("SPOP {1}set", r#""m""#),
    ("EXPIRE {1}busy 9000", ":1"),
    ("GETDEL {1}text", r#""1""#),
];

#[test]
fn consumers_drain_a_full_disk_alone_and_in_transactions() {
    for (threads, policy) in SETUPS {
        let mut server = launch(threads, policy)
            .flags(NO_AUTOMATIC_CHECKPOINTS)
            .start();
        let [near, far] = [0, 1].map(|shard| format!("{{{}}}", server.key_on(shard, "tag")));
        let spell = |text: &str| text.replace("{0}", &near).replace("{1}", &far);
        let mut client = server.client();
        client.pipeline((1..=5).map(|id| spell(&format!("XADD {{0}}s {id} f v"))));
        let set_up = [
            "XGROUP CREATE {0}s g 0",
            "RPUSH {0}l a b c d e f g h i j",
            "ZADD {1}z 1 m",
            "SADD {1}set m",
            "SET {1}text 1",
        ];
        client.pipeline(set_up.map(spell));
        limit_file_size(&server, 1 << 20);
        for filler in ["{0}filler", "{1}filler"] {
            fill(&mut client, &spell(filler));
        }
        for (command, reply) in DRAINING {
            client.check(spell(command), reply);
        }
        for (commands, replies) in [
            (["XACK {0}s g 4", "XDEL {0}s 4"], "[:1 :1]"),
            (["LPOP {0}l", "LREM {1}busy 1 i"], r#"["e" :1]"#),
            (["LPOP {0}l", "SET {0}n 1"], "[-MISCONF ... -MISCONF ...]"),
            (["LPOP {0}l", "SET {1}n 1"], "[-MISCONF ... -MISCONF ...]"),
        ] {
            let reply = client.transaction(commands.map(spell));
            assert!(reply.matches(replies), "{commands:?}: {reply}");
        }
        client.check(spell("LLEN {0}l"), ":3");
        client.check(spell("XADD {0}s * f v"), "-MISCONF ...");
        let before = Image::of(&server);
        server.restart();
        Image::of(&server).assert_is(&before, "after draining a full disk");
    }
}

#[test]
fn a_checkpoint_without_room_fails_loudly_and_loses_nothing() {
    for (threads, policy) in SETUPS {
        let mut server = launch(threads, policy)
            .flags(NO_AUTOMATIC_CHECKPOINTS)
            .start();
        let mut client = server.client();
        // Each log stays under the limit, and the segment does not.
        client.pipeline(vec![push("jobs"); 80]);
        client.check("SAVE", "+OK");
        client.pipeline(vec![push("jobs"); 30]);
        limit_file_size(&server, 1 << 20);
        client.check("SAVE", "-ERR ...File too large...");
        assert!(reports(&mut client, "rdb_last_bgsave_status:err"));
        assert!(server.log().contains("a checkpoint failed"));
        client.check(push("jobs"), ":111");
        client.check("SAVE", "-ERR ...");

        limit_file_size(&server, libc::RLIM_INFINITY);
        client.check("SAVE", "+OK");
        assert!(reports(&mut client, "rdb_last_bgsave_status:ok"));
        let before = Image::of(&server);
        server.restart();
        Image::of(&server).assert_is(&before, "after failed checkpoints");
    }
}

#[test]
fn the_health_check_fails_while_the_disk_is_full() {
    let (server, scraper) = Scraper::start(launch(2, "everysec").flags(NO_AUTOMATIC_CHECKPOINTS));
    limit_file_size(&server, 1 << 20);
    fill(&mut server.client(), "jobs");
    let (status, cause) = scraper.request("GET /healthz");
    assert!(status == 503 && cause.contains("disk is full"), "{cause}");
    assert_eq!(scraper.request("GET /livez").0, 200);
    assert_eq!(scraper.scrape()["disk_full"], 1.0);
    limit_file_size(&server, libc::RLIM_INFINITY);
    wait_until("it is healthy", || scraper.request("GET /healthz").0 == 200);
}

#[test]
fn retention_goes_on_and_dead_letters_wait_for_room() {
    for (threads, policy) in SETUPS {
        let server = launch(threads, policy)
            .flags(NO_AUTOMATIC_CHECKPOINTS)
            .start();
        let (jobs, dead) = (server.key_on(0, "jobs"), server.key_on(1, "dead"));
        let (filler, ticks) = (format!("{{{dead}}}filler"), format!("{{{dead}}}ticks"));
        let mut client = server.client();
        client.pipeline([
            format!("XADD {jobs} * n 1"),
            format!("XGROUP CREATE {jobs} g 0"),
            format!("XREADGROUP GROUP g c STREAMS {jobs} >"),
            format!("SET {dead} in-the-way"),
            format!("XRETRY {jobs} g AFTER 1 MAXDELIVERIES 1 DEADLETTER {dead}"),
        ]);
        let last = client.call(format!("XADD {ticks} * n 1"));
        let added_ms: u128 = last.text().strip_suffix("-0").unwrap().parse().unwrap();
        limit_file_size(&server, 1 << 20);
        fill(&mut client, &filler);
        client.check(format!("DEL {dead}"), ":1");
        client.check(format!("XRETRY {jobs} g"), r#"["after" :1 ..."#);

        let age_ms = UNIX_EPOCH.elapsed().unwrap().as_millis() - added_ms + 200;
        client.check(format!("XRETAIN {ticks} MAXAGE {age_ms}"), "+OK");
        let faults = client.info("stats", "stream_dead_letter_faults");
        wait_until("the entry has aged, and a letter has failed", || {
            client.info("stats", "stream_retention_removals") == 1
                && client.info("stats", "stream_dead_letter_faults") > faults
        });
        client.check(format!("XPENDING {jobs} g"), "[:1 ...");

        limit_file_size(&server, libc::RLIM_INFINITY);
        client.check(format!("XREAD BLOCK 0 STREAMS {dead} 0"), "[[...");
        client.check(format!("XPENDING {jobs} g"), "[:0 ...");
    }
}

#[test]
fn a_script_may_read_and_drain_but_not_add_while_the_disk_is_full() {
    for (threads, policy) in SETUPS {
        let server = launch(threads, policy)
            .flags(NO_AUTOMATIC_CHECKPOINTS)
            .start();
        limit_file_size(&server, 1 << 20);
        let mut client = server.client();
        let accepted = fill(&mut client, "jobs");
        let add = "EVAL \"redis.call('RPUSH', KEYS[1], 1)\" 1 jobs";
        client.check(add, "-MISCONF...");
        client.check("EVAL '#!lua\nreturn 1' 1 jobs", "-MISCONF...");
        let count = "EVAL \"return redis.call('LLEN', KEYS[1])\" 1 jobs";
        client.check(count, &format!(":{accepted}"));
        let take = "redis.call('LPOP', KEYS[1]) return redis.call('INCR', 'taken')";
        client.check(format!("EVAL \"{take}\" 1 jobs"), ":1");
        client.check(count, &format!(":{}", accepted - 1));
    }
}
