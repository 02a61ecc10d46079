//! `XRETRY`: redelivery and dead letters.

use std::collections::BTreeSet;

use ringtide_tests::{
    Client, Launch, Reply, Server, THREAD_COUNTS, alongside, at_each_thread_count, wait_until,
};

/// No test lasts this long. `age` makes an entry overdue instead.
const HOUR: u64 = 3_600_000;

/// Makes the group `g`, and entries from `1-0` on.
fn queue(client: &mut Client, key: &str, len: usize, policy: &str) {
    client.check(format!("XGROUP CREATE {key} g 0 MKSTREAM"), "+OK");
    client.check(format!("XRETRY {key} g {policy}"), "+OK");
    client.pipeline((1..=len).map(|number| format!("XADD {key} {number}-0 n {number}")));
}

fn age(client: &mut Client, key: &str, id: &str, hours: u64) {
    let claim = format!("XCLAIM {key} g lost 0 {id} IDLE {} JUSTID", hours * HOUR);
    client.check(claim, &format!(r#"["{id}"]"#));
}

fn ids(reply: &Reply) -> Vec<String> {
    if reply.is_null() {
        return Vec::new();
    }
    let entries = reply[0][1].items().iter();
    entries.map(|entry| entry[0].text().to_owned()).collect()
}

fn read(client: &mut Client, key: &str, options: &str) -> Vec<String> {
    ids(&client.call(format!("XREADGROUP GROUP g c {options} STREAMS {key} >")))
}

fn pending(client: &mut Client, key: &str) -> i64 {
    client.call(format!("XPENDING {key} g"))[0].integer()
}

#[test]
fn a_policy_is_read_back_and_a_bad_one_changes_nothing() {
    at_each_thread_count(|server| {
        let mut client = server.client();
        client.check("XRETRY s g AFTER 5", "-NOGROUP ...");
        queue(&mut client, "s", 0, "deadletter d maxdeliveries 3 after 50");
        client.check("SET text v", "+OK");
        for (arguments, error) in [
            ("s other", "-NOGROUP ..."),
            ("text g AFTER 5", "-WRONGTYPE ..."),
            ("s g AFTER", "-ERR syntax error"),
            ("s g NONE AFTER 5", "-ERR syntax error"),
            ("s g AFTER 0", "-ERR AFTER must be an integer from 1 ..."),
            ("s g AFTER 1.5", "-ERR AFTER must be ..."),
            ("s g AFTER 5 AFTER 6", "-ERR AFTER is given twice"),
            ("s g AFTER 5 MAXDELIVERIES 2", "-ERR ... together"),
            ("s g AFTER 5 DEADLETTER d", "-ERR ... together"),
            ("s g MAXDELIVERIES 2 DEADLETTER d", "-ERR ... needs AFTER"),
            ("s g AFTER 5 MAXDELIVERIES 0 DEADLETTER d", "-ERR MAXDEL..."),
            ("s g AFTER 5 DISCARD", "-ERR ... together"),
            ("s g AFTER 5 DISCARD DEADLETTER d", "-ERR ... each other"),
            ("s g AFTER 5 BACKOFF 2", "-ERR syntax error"),
            ("s g AFTER 5 BACKOFF 0.9 50", "-ERR the factor ..."),
            ("s g AFTER 5 BACKOFF inf 50", "-ERR the factor ..."),
            ("s g AFTER 5 BACKOFF 2 4", "-ERR the longest wait ..."),
            ("s g AFTER 5 MAXDELIVERIES 1 DEADLETTER s", "-ERR DEADL..."),
        ] {
            client.check(format!("XRETRY {arguments}"), error);
        }
        let whole = r#"["after" :50 "maxdeliveries" :3 "deadletter" "d"]"#;
        client.check("XRETRY s g", whole);
        client.pipeline(["COPY s copy", "RENAME s moved"]);
        client.check("XRETRY moved g", whole);
        let unlimited = r#"["after" :50 "maxdeliveries" $-1 "deadletter" $-1]"#;
        client.check("XRETRY copy g", unlimited);
        client.check("XRETRY moved g NONE", "+OK");
        client.check("XRETRY moved g", "*-1");
    });
}

#[test]
fn overdue_entries_come_before_new_ones_and_change_hands() {
    at_each_thread_count(|server| {
        let client = &mut server.client();
        queue(client, "s", 6, &format!("AFTER {HOUR}"));
        assert_eq!(read(client, "s", "COUNT 3"), ["1-0", "2-0", "3-0"]);
        age(client, "s", "1-0", 2);
        age(client, "s", "3-0", 3);
        assert_eq!(read(client, "s", "COUNT 1"), ["3-0"]);
        assert_eq!(read(client, "s", "COUNT 2"), ["1-0", "4-0"]);
        let rows = r#"[["1-0" "c" :? :2] ["2-0" "c" :? :1]]"#;
        client.check("XPENDING s g - + 2", rows);
        assert_eq!(client.info("stats", "stream_redeliveries"), 2);

        age(client, "s", "2-0", 2);
        assert_eq!(read(client, "s", "COUNT 1 NOACK"), ["2-0"]);
        assert_eq!(pending(client, "s"), 3);
        age(client, "s", "4-0", 2);
        client.check("XGROUP SETID s g 3-0", "+OK");
        assert_eq!(read(client, "s", ""), ["4-0", "5-0", "6-0"]);
        age(client, "s", "4-0", 2);
        client.check("XRETRY s g NONE", "+OK");
        assert!(read(client, "s", "").is_empty());
    });
}

#[test]
fn each_delivery_waits_longer_until_the_last_is_discarded() {
    at_each_thread_count(|server| {
        let client = &mut server.client();
        let growth = format!("AFTER {HOUR} BACKOFF 2.5 {}", 10 * HOUR);
        queue(client, "s", 5, &format!("{growth} MAXDELIVERIES 5 DISCARD"));
        read(client, "s", "");
        // The waits are 1, 2.5, 6.25, 10 and 10 hours. Entry n is on its nth delivery.
        let idle_for = |client: &mut Client, hours: [u64; 5]| {
            client.transaction((1..).zip(hours).map(|(n, hours)| {
                let idle_ms = hours * HOUR;
                format!("XCLAIM s g lost 0 {n}-0 IDLE {idle_ms} RETRYCOUNT {n}")
            }));
        };
        idle_for(client, [0, 2, 6, 9, 9]);
        assert!(read(client, "s", "").is_empty());
        idle_for(client, [3, 3, 6, 11, 9]);
        assert_eq!(read(client, "s", ""), ["1-0", "4-0", "2-0"]);
        age(client, "s", "5-0", 11);
        wait_until("the discard", || pending(client, "s") == 4);
        assert_eq!(client.info("stats", "stream_discards"), 1);

        client.check("COPY s copy", ":1");
        let policy = r#"[... "backoff" "2.5" "maxwait" :36000000 "discard" :1]"#;
        client.check("XRETRY copy g", policy);
        let dead = server.key_on(1, "dead");
        let policy = format!("{growth} MAXDELIVERIES 1 DEADLETTER {dead}");
        let keys = format!(r#"["s" "{dead}"]"#);
        client.check(format!("COMMAND GETKEYS XRETRY s g {policy}"), &keys);

        queue(client, "quick", 1, "AFTER 5 BACKOFF 3 1000");
        let began = std::time::Instant::now();
        for _ in 0..4 {
            assert_eq!(read(client, "quick", "BLOCK 0"), ["1-0"]);
        }
        assert!(began.elapsed().as_millis() >= 5 + 15 + 45 - 1);
    });
}

#[test]
fn a_blocked_reader_is_woken_whatever_makes_an_entry_overdue() {
    at_each_thread_count(|server| {
        let (client, mut worker) = (&mut server.client(), server.client());
        let (key, other) = (&server.key_on(1, "s"), server.key_on(0, "other"));
        queue(client, key, 1, &format!("AFTER {HOUR}"));
        queue(client, &other, 0, "NONE");
        read(client, key, "");
        let block = format!("XREADGROUP GROUP g w BLOCK 0 STREAMS {other} {key} > >");
        for cause in [
            format!("XNACK {key} g FAIL IDS 1 1-0"),
            format!("XCLAIM {key} g lost 0 1-0 IDLE {}", HOUR - 20),
            format!("XRETRY {key} g AFTER 20"),
        ] {
            worker.send(&block);
            client.wait_for_blocked(1);
            assert!(!client.call(cause).is_error());
            assert_eq!(ids(&worker.read()), ["1-0"]);
        }

        // Both wait before anything is pending, and the first never acknowledges.
        client.check(format!("XACK {key} g 1-0"), ":1");
        let mut workers = [worker, server.client()];
        workers.iter_mut().for_each(|worker| worker.send(&block));
        client.wait_for_blocked(2);
        client.call(format!("XADD {key} 2-0 n 2"));
        for worker in &mut workers {
            assert_eq!(ids(&worker.read()), ["2-0"]);
        }
    });
}

#[test]
fn the_last_timeout_makes_a_dead_letter_and_wakes_its_readers() {
    at_each_thread_count(|server| {
        let [mut client, mut watcher, mut subscriber] = [(); 3].map(|()| server.client());
        let (key, dead) = (&server.key_on(0, "s"), server.key_on(1, "dead"));
        for client in [&mut client, &mut watcher, &mut subscriber] {
            client.check("SELECT 3", "+OK");
        }
        let client = &mut client;
        let policy = format!("AFTER 10 MAXDELIVERIES 3 DEADLETTER {dead}");
        queue(client, key, 1, &policy);
        watcher.send(format!("XREAD BLOCK 0 STREAMS {dead} 0"));
        subscriber.check(format!("XSUBSCRIBE {dead} 0"), "... :1]");
        for _ in 0..3 {
            assert_eq!(read(client, key, "BLOCK 0"), ["1-0"]);
        }
        let origin = format!(r#""source-stream" "{key}" "source-group" "g" "source-id" "1-0""#);
        let letters = format!(r#"[["?-0" ["n" "1" {origin} "deliveries" "3"]]]"#);
        watcher.expect(&format!(r#"[["{dead}" {letters}]]"#));
        subscriber.expect(&format!(r#"["xmessage" "{dead}" {letters}]"#));
        assert_eq!(pending(client, key), 0);
        assert!(read(client, key, "").is_empty());
        client.check(format!("XLEN {key}"), ":1");
        assert_eq!(client.info("stats", "stream_dead_letters"), 1);
    });
}

#[test]
fn no_client_sees_an_entry_both_pending_and_dead_or_neither() {
    const LEN: usize = 1000;
    at_each_thread_count(|server| {
        let client = &mut server.client();
        let dead = server.key_on(1, "dead");
        let keys = [0, 1, 2].map(|shard| server.key_on(shard, &format!("s{shard}-")));
        for key in &keys {
            queue(client, key, LEN, "NONE");
            read(client, key, "");
        }
        let mut looks = vec![format!("XLEN {dead}")];
        looks.extend(keys.iter().map(|key| format!("XPENDING {key} g")));
        let watch = |_: &(dyn Fn() -> bool + Sync)| {
            let mut client = server.client();
            wait_until("all are dead", || {
                let seen = client.transaction(&looks);
                let pending: i64 = seen.items()[1..].iter().map(|it| it[0].integer()).sum();
                assert_eq!(seen[0].integer() + pending, 3 * LEN as i64);
                pending == 0
            });
        };
        alongside(watch, || {
            let policy = format!("AFTER 1 MAXDELIVERIES 1 DEADLETTER {dead}");
            (keys.iter()).for_each(|key| client.check(format!("XRETRY {key} g {policy}"), "+OK"));
        });
        let letters = client.call(format!("XRANGE {dead} - +"));
        let distinct: BTreeSet<_> = letters.items().iter().map(|letter| &letter[1]).collect();
        assert_eq!(distinct.len(), 3 * LEN);
    });
}

#[test]
fn a_letter_that_is_refused_stays_pending_and_is_logged_counted_and_sent_later() {
    at_each_thread_count(|server| {
        let client = &mut server.client();
        let (key, dead) = (&server.key_on(0, "s"), server.key_on(1, "dead"));
        let delete = format!("DEL {dead}");
        for (spoil, cause, mend) in [
            (format!("SET {dead} v"), "not hold a stream", &*delete),
            (
                format!("XADD {dead} {0}-{0} f v", u64::MAX),
                "last possible ID",
                &delete,
            ),
            (
                "CONFIG SET maxmemory 1".to_owned(),
                "maxmemory is reached",
                "CONFIG SET maxmemory 0",
            ),
        ] {
            client.pipeline(["FLUSHALL", "CONFIG RESETSTAT"]);
            let policy = format!("AFTER 1 MAXDELIVERIES 1 DEADLETTER {dead}");
            queue(client, key, 1, &policy);
            assert!(!client.call(spoil).is_error());
            read(client, key, "");
            wait_until("two attempts have failed", || {
                client.info("stats", "stream_dead_letter_faults") >= 2
            });
            assert_eq!(server.log().matches(cause).count(), 1);
            assert_eq!(pending(client, key), 1);
            assert!(read(client, key, "").is_empty());
            client.call(mend);
            wait_until("it is sent", || pending(client, key) == 0);
            client.check(format!("XLEN {dead}"), ":1");
        }
    });
}

#[test]
fn a_fatal_entry_is_a_letter_at_once_and_a_deleted_one_never() {
    at_each_thread_count(|server| {
        let client = &mut server.client();
        let policy = format!("AFTER {HOUR} MAXDELIVERIES 5 DEADLETTER dead");
        queue(client, "s", 3, &policy);
        read(client, "s", "");
        client.transaction([
            "XNACK s g FAIL IDS 1 1-0",
            "XNACK s g FATAL IDS 2 2-0 3-0",
            "XDEL s 1-0 2-0",
        ]);
        assert!(read(client, "s", "").is_empty());
        wait_until("nothing is pending", || pending(client, "s") == 0);
        client.check("XRANGE dead - +", r#"[["?-0" ["n" "3" ...]]]"#);
        assert_eq!(client.info("stats", "stream_dead_letters"), 1);
        assert_eq!(client.info("stats", "stream_vanished_pending"), 2);
    });
}

#[test]
fn an_entry_that_was_trimmed_unacknowledged_leaves_a_letter_or_a_line_in_the_log() {
    at_each_thread_count(|server| {
        let client = &mut server.client();
        let (key, dead) = (&server.key_on(0, "s"), server.key_on(1, "dead"));
        let policy = format!("AFTER 20 MAXDELIVERIES 5 DEADLETTER {dead}");
        for (key, policy) in [(&**key, &*policy), ("plain", "AFTER 20")] {
            queue(client, key, 3, policy);
            read(client, key, "");
            client.check(format!("XTRIM {key} MAXLEN 1"), ":2");
            wait_until("one is left", || pending(client, key) == 1);
        }
        let letter = |id| {
            let origin = format!(r#""source-stream" "{key}" "source-group" "g""#);
            format!(r#"["?-?" [{origin} "source-id" "{id}" "deliveries" "1"]]"#)
        };
        let letters = format!("[{} {}]", letter("1-0"), letter("2-0"));
        client.check(format!("XRANGE {dead} - +"), &letters);
        assert_eq!(client.info("stats", "stream_vanished_pending"), 4);
        assert_eq!(server.log().matches("cannot be retried").count(), 1);

        // These two have long been overdue when they go.
        client.check(format!("XDEL {key} 3-0"), ":1");
        client.check("XTRIM plain MAXLEN 0", ":1");
        wait_until("none is left", || {
            pending(client, key) + pending(client, "plain") == 0
        });
        client.check(format!("XLEN {dead}"), ":2");
    });
}

#[test]
fn each_of_many_groups_sends_its_letter_to_its_own_shard() {
    const GROUPS: usize = 400;
    at_each_thread_count(|server| {
        let client = &mut server.client();
        let dead = [0, 1, 2].map(|shard| server.key_on(shard, &format!("dead{shard}-")));
        client.call("XADD s 1-0 f v");
        client.pipeline((0..GROUPS).map(|number| format!("XGROUP CREATE s {number} 0")));
        let group = |number: usize| {
            let key = &dead[number % 3];
            [
                format!("XRETRY s {number} AFTER 1 MAXDELIVERIES 1 DEADLETTER {key}"),
                format!("XREADGROUP GROUP {number} c STREAMS s >"),
            ]
        };
        client.transaction((0..GROUPS).flat_map(group));
        wait_until("all are sent", || {
            let lens = dead
                .iter()
                .map(|key| client.call(format!("XLEN {key}")).integer());
            lens.sum::<i64>() == GROUPS as i64
        });
    });
}

#[test]
fn a_letter_larger_than_the_room_reserved_in_the_log_arrives_whole() {
    at_each_thread_count(|server| {
        let client = &mut server.client();
        let (key, dead) = (&server.key_on(0, "s"), server.key_on(1, "dead"));
        let body = "0123456789".repeat(300_000);
        let policy = format!("AFTER 1 MAXDELIVERIES 1 DEADLETTER {dead}");
        queue(client, key, 0, &policy);
        client.call(format!("XADD {key} * body {body}"));
        read(client, key, "");
        let letters = client.call(format!("XREAD BLOCK 0 STREAMS {dead} 0"));
        assert!(letters[0][1][0][1][1].text() == body);
    });
}

#[test]
fn a_policy_works_on_after_a_restart_from_the_log_or_a_checkpoint() {
    for (threads, next) in THREAD_COUNTS.into_iter().zip([5, 2, 1]) {
        for last_words in ["PING", "SAVE"] {
            let mut server = Server::start(threads);
            let client = &mut server.client();
            let policy = format!("AFTER {HOUR} MAXDELIVERIES 2 DEADLETTER dead");
            queue(client, "s", 2, &policy);
            read(client, "s", "");
            age(client, "s", "1-0", 2);
            // The letter is refused until after the restart, and nothing touches its stream then.
            client.pipeline(["SET dead v", "XNACK s g FAIL IDS 1 2-0 RETRYCOUNT 2"]);
            client.call(last_words);
            server.restart_as(Launch::ringtide(next));
            let client = &mut server.client();
            client.check("DEL dead", ":1");
            let letter = r#"... "2-0" "deliveries" "2"]]]]]"#;
            client.check("XREAD BLOCK 0 STREAMS dead 0", letter);
            assert_eq!(read(client, "s", ""), ["1-0"]);
        }
    }
}

#[test]
fn a_policy_takes_the_rights_to_both_its_keys() {
    at_each_thread_count(|server| {
        let (mut admin, mut client) = (server.client(), server.client());
        queue(&mut admin, "s", 0, "NONE");
        admin.check("ACL SETUSER u on >p +@stream", "+OK");
        client.check("AUTH u p", "+OK");
        let set = "XRETRY s g AFTER 5 MAXDELIVERIES 1 DEADLETTER dead";
        for (keys, command, reply) in [
            ("~s", set, "-NOPERM ..."),
            ("~s %R~dead", set, "-NOPERM ..."),
            ("%W~s ~dead", set, "-NOPERM ..."),
            ("%R~s ~dead", set, "-NOPERM ..."),
            ("%R~s", "XRETRY s g NONE", "-NOPERM ..."),
            ("%W~s", "XRETRY s g", "-NOPERM ..."),
            ("%R~s", "XRETRY s g", "*-1"),
            ("~s", "XRETRY s g AFTER 5", "+OK"),
            ("~s %W~dead", set, "+OK"),
        ] {
            admin.check(format!("ACL SETUSER u resetkeys {keys}"), "+OK");
            client.check(command, reply);
        }
        admin.check(format!("COMMAND GETKEYS {set}"), r#"["s" "dead"]"#);
    });
}

#[test]
fn letters_are_held_while_the_user_who_set_the_policy_lacks_its_keys() {
    for threads in THREAD_COUNTS {
        let mut server = Server::start(threads);
        let (key, dead) = (&server.key_on(0, "s"), server.key_on(1, "dead"));
        let policy = format!("AFTER 1 MAXDELIVERIES 1 DEADLETTER {dead}");
        let (again, restored) = (format!("XRETRY {key} g {policy}"), "ACL SETUSER u allkeys");
        for (last_words, kept_key, mend) in [
            ("PING", key, restored),
            ("SAVE", &dead, &again),
            ("", &dead, "ACL SETUSER u off"),
            ("", key, "ACL DELUSER u"),
        ] {
            let mut client = server.client();
            client.pipeline(["FLUSHALL", "ACL SETUSER u on >p +@all allkeys", "AUTH u p"]);
            queue(&mut client, key, 1, &policy);
            if !last_words.is_empty() {
                client.call(last_words);
                server.restart();
            }
            let admin = &mut server.client();
            admin.check(format!("ACL SETUSER u on resetkeys ~{kept_key}"), "+OK");
            admin.call("CONFIG RESETSTAT");
            read(admin, key, "");
            wait_until("it is refused", || {
                admin.info("stats", "stream_dead_letter_faults") > 0
            });
            assert!(server.log().contains("has lost its rights"));
            admin.check(format!("EXISTS {dead}"), ":0");
            assert!(!admin.call(mend).is_error());
            wait_until("it is sent", || pending(admin, key) == 0);
            admin.check(format!("XLEN {dead}"), ":1");
        }
    }
}

#[test]
fn the_examples_of_the_manual_run() {
    ringtide_tests::run_examples("docs/retries.md");
}
