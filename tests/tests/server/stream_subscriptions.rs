//! `XSUBSCRIBE`: each entry comes once and in order, or a gap says that it will not.

use std::ops::RangeInclusive;

use ringtide_tests::{
    Client, Command, Launch, Reply, Server, THREAD_COUNTS, alongside, at_each_thread_count,
    in_parallel, wait_until,
};

/// Adds the entries `n-0` with the field `n`, and a body of `body_len` bytes.
fn add(client: &mut Client, key: &str, numbers: RangeInclusive<u64>, body_len: usize) {
    let add = |n| Command::from(format!("XADD {key} {n}-0 n {n} body")).arg(vec![b'x'; body_len]);
    for reply in client.pipeline(numbers.map(add)) {
        assert!(!reply.is_error(), "{reply}");
    }
}

fn number(id: &Reply) -> u64 {
    id.text().strip_suffix("-0").unwrap().parse().unwrap()
}

fn subscriber(server: &Server, key: &str, after: &str) -> Client {
    let mut client = server.client();
    let confirmation = format!(r#"["xsubscribe" "{key}" :1]"#);
    client.check(format!("XSUBSCRIBE {key} {after}"), &confirmation);
    client
}

/// Checks that a message goes on from `seen`, and returns its last number.
#[track_caller]
fn take(frame: &Reply, key: &str, mut seen: u64) -> u64 {
    assert_eq!([frame[0].text(), frame[1].text()], ["xmessage", key]);
    assert!(!frame[2].items().is_empty());
    for entry in frame[2].items() {
        seen += 1;
        assert_eq!(number(&entry[0]), seen);
        assert_eq!(entry[1][1].text(), seen.to_string());
    }
    seen
}

#[track_caller]
fn expect_entries(client: &mut Client, key: &str, numbers: RangeInclusive<u64>) {
    let mut seen = numbers.start() - 1;
    while seen < *numbers.end() {
        seen = take(&client.read(), key, seen);
    }
    assert_eq!(seen, *numbers.end());
}

/// Reads from `seen` to `last`, and returns how many gaps there were.
fn read_across_gaps(client: &mut Client, key: &str, mut seen: u64, last: u64) -> usize {
    let mut gap_count = 0;
    while seen < last {
        let frame = client.read();
        if frame[0].text() == "xgap" {
            assert!(
                number(&frame[2]) == seen && number(&frame[3]) > seen,
                "{frame}"
            );
            (seen, gap_count) = (number(&frame[3]), gap_count + 1);
        } else {
            seen = take(&frame, key, seen);
        }
    }
    assert_eq!(seen, last);
    gap_count
}

#[test]
fn frames_are_arrays_in_resp2_and_pushes_in_resp3() {
    at_each_thread_count(|server| {
        for (hello, mark, null) in [("HELLO 2", "", "$-1"), ("HELLO 3", ">", "_")] {
            let (mut writer, mut client) = (server.client(), server.client());
            let (a, b) = (server.key_on(0, "a"), server.key_on(1, "b"));
            let adds = [(&a, 1), (&a, 2), (&b, 3)].map(|(key, n)| format!("XADD {key} {n} f {n}"));
            writer.call("FLUSHALL");
            writer.pipeline(adds);
            let expect_ok = |client: &mut Client| {
                if hello == "HELLO 3" {
                    client.expect("+OK");
                }
            };
            client.call(hello);
            client.send(format!("XSUBSCRIBE {a} 1 {b} $"));
            client.expect(&format!(r#"{mark}["xsubscribe" "{a}" :1]"#));
            client.expect(&format!(r#"{mark}["xsubscribe" "{b}" :2]"#));
            expect_ok(&mut client);
            client.expect(&format!(r#"{mark}["xmessage" "{a}" [["2-0" ["f" "2"]]]]"#));
            writer.call(format!("XADD {b} 4 f 4"));
            client.expect(&format!(r#"{mark}["xmessage" "{b}" [["4-0" ["f" "4"]]]]"#));
            client.send_all([
                &format!("XUNSUBSCRIBE other {b}"),
                "XUNSUBSCRIBE",
                "XUNSUBSCRIBE",
            ]);
            client.expect(&format!(r#"{mark}["xunsubscribe" "other" :2]"#));
            client.expect(&format!(r#"{mark}["xunsubscribe" "{b}" :1]"#));
            expect_ok(&mut client);
            client.expect(&format!(r#"{mark}["xunsubscribe" "{a}" :0]"#));
            expect_ok(&mut client);
            client.expect(&format!(r#"{mark}["xunsubscribe" {null} :0]"#));
            expect_ok(&mut client);
            writer.call(format!("XADD {a} 5 f 5"));
            client.check(format!("XLEN {a}"), ":3");
        }
    });
}

#[test]
fn a_resp2_subscriber_is_in_subscribed_mode_until_it_has_left_streams_and_channels() {
    at_each_thread_count(|server| {
        let mut client = subscriber(server, "s", "$");
        client.check("GET k", "-ERR Can't execute 'get'...");
        client.check("PING", r#"["pong" ""]"#);
        client.check("SUBSCRIBE c", r#"["subscribe" "c" :1]"#);
        client.check("UNSUBSCRIBE", r#"["unsubscribe" "c" :0]"#);
        client.check("GET k", "-ERR Can't execute 'get'...");
        let mut other = server.client();
        other.check("CLIENT LIST TYPE pubsub", "...flags=P ... xsub=1 ...");
        client.check("RESET", "+RESET");
        other.call("XADD s * f v");
        client.check("XLEN s", ":1");
    });
}

#[test]
fn a_bad_request_subscribes_to_none_of_its_keys() {
    at_each_thread_count(|server| {
        let mut client = server.client();
        client.call("SET text 1");
        client.check("XSUBSCRIBE s 0 t", "-ERR wrong number of arguments...");
        client.check("XSUBSCRIBE s 0 t >", "-ERR Invalid stream ID...");
        client.check("XSUBSCRIBE s 0 text 0", "-WRONGTYPE ...");
        assert!(
            client
                .transaction(["XSUBSCRIBE s 0"])
                .matches("-EXECABORT ...")
        );
        client.check("XADD s 1 f v", r#""1-0""#);
        client.check("CLIENT INFO", "... xsub=0 ...");
    });
}

#[test]
fn those_who_join_during_writes_get_each_entry_once() {
    const LAST: u64 = 3000;
    at_each_thread_count(|server| {
        let write = |_: &(dyn Fn() -> bool + Sync)| {
            let mut writer = server.client();
            (0..LAST / 10).for_each(|n| add(&mut writer, "s", 10 * n + 1..=10 * n + 10, 100));
        };
        let join = |index: u64| {
            let mut client = server.client();
            let length = |client: &mut Client| client.call("XLEN s").integer() as u64;
            wait_until("it is its turn", || length(&mut client) >= index * 400);
            let after = [0, length(&mut client)][index as usize % 2];
            let is_resp3 = index / 2 % 2 == 1;
            client.call(if is_resp3 { "HELLO 3" } else { "HELLO 2" });
            client.check(format!("XSUBSCRIBE s {after}"), "... :1]");
            if is_resp3 {
                client.expect("+OK");
            }
            expect_entries(&mut client, "s", after + 1..=LAST);
            client.check("XUNSUBSCRIBE", r#"...["xunsubscribe" "s" :0]"#);
        };
        alongside(write, || in_parallel(0..6, join));
    });
}

#[test]
fn subscribing_again_moves_the_position_and_nothing_follows_an_unsubscribe() {
    at_each_thread_count(|server| {
        let (mut writer, mut client) = (server.client(), server.client());
        add(&mut writer, "s", 1..=2000, 1000);
        for after in [0, 1500, 700] {
            client.send(format!("XSUBSCRIBE s {after}"));
            while client.read()[0].text() == "xmessage" {}
            take(&client.read(), "s", after);
        }
        client.send_all(["XUNSUBSCRIBE s", "XLEN s"]);
        while client.read()[0].text() == "xmessage" {}
        client.expect(":2000");
        client.check("PING", "+PONG");
    });
}

#[test]
fn a_resp3_subscriber_runs_commands_and_hears_while_it_is_blocked() {
    at_each_thread_count(|server| {
        let (mut writer, mut client) = (server.client(), server.client());
        add(&mut writer, "s", 1..=1000, 1000);
        client.call("HELLO 3");
        client.send_all(["XSUBSCRIBE s 0", "XRANGE s - +", "BLPOP jobs 0"]);
        client.expect(r#">["xsubscribe" "s" :1]"#);
        client.expect("+OK");
        let (mut seen, mut has_range) = (0, false);
        while seen < 1000 || !has_range {
            match client.read() {
                Reply::Array(range) => has_range = range.len() == 1000,
                push => seen = take(&push, "s", seen),
            }
        }
        writer.wait_for_blocked(1);
        add(&mut writer, "s", 1001..=1001, 0);
        expect_entries(&mut client, "s", 1001..=1001);
    });
}

#[test]
fn trimmed_entries_are_a_gap_also_after_a_restart_and_deleted_ones_are_not() {
    for threads in ringtide_tests::THREAD_COUNTS {
        let mut server = Server::start(threads);
        let mut writer = server.client();
        add(&mut writer, "s", 1..=9, 0);
        writer.pipeline(["XTRIM s MINID 5", "XDEL s 5"]);
        for way_to_keep in ["PING", "SAVE", "PING"] {
            let mut late = subscriber(&server, "s", "2");
            late.expect(r#"["xgap" "s" "2-0" "4-0"]"#);
            expect_entries(&mut late, "s", 6..=9);
            expect_entries(&mut subscriber(&server, "s", "4"), "s", 6..=9);
            server.client().call(way_to_keep);
            server.restart();
        }
        server.client().call("XTRIM s MAXLEN 0");
        let mut late = subscriber(&server, "s", "7");
        late.expect(r#"["xgap" "s" "7-0" "9-0"]"#);
        add(&mut server.client(), "s", 10..=10, 0);
        expect_entries(&mut late, "s", 10..=10);
    }
}

#[test]
fn a_trim_that_spares_older_entries_is_a_gap_and_the_spared_still_come() {
    at_each_thread_count(|server| {
        let mut writer = server.client();
        add(&mut writer, "s", 1..=4, 0);
        writer.pipeline(["XGROUP CREATE s g 0", "XREADGROUP GROUP g c STREAMS s >"]);
        writer.pipeline(["XACK s g 2 3", "XTRIM s MAXLEN 0 ACKED"]);
        let mut client = subscriber(server, "s", "0");
        client.expect(r#"["xgap" "s" "0-0" "3-0"]"#);
        client.expect(r#"["xmessage" "s" [["1-0" ["n" "1" "body" ""]] ["4-0" ...]]]"#);
        client.check("PING", r#"["pong" ""]"#);
    });
}

#[test]
fn the_ok_of_resp3_keeps_its_place_among_the_replies_and_can_be_skipped() {
    at_each_thread_count(|server| {
        let mut client = server.client();
        let (a, b) = (server.key_on(0, "a"), server.key_on(1, "b"));
        client.pipeline(["HELLO 3", "SET k 1", "SET k2 2"]);
        let subscribe = format!("XSUBSCRIBE {a} 0 {b} 0");
        client.send_all(["GET k2", &subscribe, "GET k", "XUNSUBSCRIBE", "GET k2"]);
        let confirmed = [">... :1]", ">... :2]"];
        let left = [">... :1]", ">... :0]", "+OK", r#""2""#];
        let frames = [&[r#""2""#][..], &confirmed, &["+OK", r#""1""#], &left];
        frames.concat().iter().for_each(|it| client.expect(it));
        client.send_all(["CLIENT REPLY SKIP", &subscribe, "GET k"]);
        confirmed.iter().for_each(|it| client.expect(it));
        client.expect(r#""1""#);
    });
}

#[test]
fn an_id_from_a_stream_that_had_the_name_before_is_a_gap() {
    at_each_thread_count(|server| {
        let mut writer = server.client();
        let below_third = format!("2-{}", u64::MAX);
        for ending in ["DEL s", "FLUSHALL", "RENAME s away", "PEXPIREAT s 1"] {
            writer.call("FLUSHALL");
            add(&mut writer, "s", 1..=2, 0);
            writer.call(ending);
            let mut early = subscriber(server, "s", "1-0");
            early.expect(r#"["xgap" "s" "1-0" "0-0"]"#);
            add(&mut writer, "s", 3..=3, 0);
            let mut late = subscriber(server, "s", "1-0");
            late.expect(&format!(r#"["xgap" "s" "1-0" "{below_third}"]"#));
            let whole = ["0", &below_third].map(|after| subscriber(server, "s", after));
            for mut client in [early, late].into_iter().chain(whole) {
                expect_entries(&mut client, "s", 3..=3);
            }
        }
    });
}

#[test]
fn a_stream_remembers_where_it_began_when_its_first_entries_are_deleted() {
    let mut server = Server::start(2);
    add(&mut server.client(), "s", 3..=5, 0);
    server.client().check("XDEL s 3 4", ":2");
    for way_to_keep in ["PING", "SAVE", "PING"] {
        expect_entries(&mut subscriber(&server, "s", "3-0"), "s", 5..=5);
        subscriber(&server, "s", "1-0").expect(r#"["xgap" "s" "1-0" "2-..."]"#);
        server.client().call(way_to_keep);
        server.restart();
    }
}

#[test]
fn an_id_beyond_the_last_is_a_gap_and_no_entry_is_skipped() {
    at_each_thread_count(|server| {
        let mut writer = server.client();
        add(&mut writer, "s", 1..=2, 0);
        let mut client = subscriber(server, "s", "9-0");
        client.expect(r#"["xgap" "s" "9-0" "0-0"]"#);
        add(&mut writer, "s", 3..=3, 0);
        expect_entries(&mut client, "s", 1..=3);

        // IDs from the clock cannot have been given out again, so nothing is repeated.
        let last = 1_600_000_000_000;
        add(&mut writer, "t", last - 1..=last, 0);
        let mut client = subscriber(server, "t", &format!("{}-0", last + 9));
        client.expect(&format!(r#"["xgap" "t" "{}-0" "{last}-0"]"#, last + 9));
        add(&mut writer, "t", last + 1..=last + 1, 0);
        expect_entries(&mut client, "t", last + 1..=last + 1);
    });
}

#[test]
fn a_subscriber_goes_back_with_the_last_id() {
    at_each_thread_count(|server| {
        let (mut writer, mut client) = (server.client(), subscriber(server, "s", "$"));
        add(&mut writer, "s", 1..=5, 0);
        expect_entries(&mut client, "s", 1..=5);
        writer.transaction(["XTRIM s MAXLEN 0", "XSETID s 2-0", "XADD s 3-0 n 3"]);
        expect_entries(&mut client, "s", 3..=3);
        writer.call("XSETID s 9-0");
        let mut other = subscriber(server, "s", "$");
        writer.pipeline(["XSETID s 3-0", "XADD s 4-0 n 4"]);
        expect_entries(&mut client, "s", 4..=4);
        expect_entries(&mut other, "s", 4..=4);
    });
}

/// More than the kernel's buffers take.
const FLOOD: u64 = 400;
const FLOOD_BODY_LEN: usize = 50_000;

#[test]
fn a_slow_subscriber_takes_no_buffer_and_is_never_dropped() {
    at_each_thread_count(|server| {
        let mut writer = server.client();
        writer.check(
            "CONFIG SET client-output-buffer-limit 'pubsub 16kb 1kb 0'",
            "+OK",
        );
        let mut slow = subscriber(server, "s", "$");
        add(&mut writer, "s", 1..=FLOOD, FLOOD_BODY_LEN);
        let list = writer.call("CLIENT LIST TYPE pubsub");
        let mut fields = list.text().split(' ');
        let held = fields.find_map(|field| field.strip_prefix("tot-mem="));
        assert!(held.unwrap().parse::<u64>().unwrap() < 1 << 20, "{list}");
        expect_entries(&mut slow, "s", 1..=FLOOD);
    });
}

#[test]
fn a_slow_subscriber_is_told_what_a_trim_or_a_deletion_took_from_it() {
    for threads in THREAD_COUNTS {
        // The log's buffers would hide what the subscriber holds.
        let server = &Launch::ringtide(threads)
            .flags(&["--appendonly", "no"])
            .start();
        let mut writer = server.client();
        for (key, removal) in [("s", "XTRIM s MAXLEN 3"), ("t", "DEL t")] {
            add(&mut writer, key, 1..=FLOOD, FLOOD_BODY_LEN);
            let mut slow = subscriber(server, key, "0");
            writer.call(removal);
            wait_until("the subscriber holds nothing back", || {
                writer.info("memory", "used_memory") < FLOOD * FLOOD_BODY_LEN as u64 / 2
            });
            assert_eq!(read_across_gaps(&mut slow, key, 0, FLOOD), 1);
        }
    }
}

#[test]
fn a_subscription_outlives_its_stream_and_takes_the_next_from_its_start() {
    at_each_thread_count(|server| {
        let mut writer = server.client();
        let mut clients = [(); 3].map(|()| subscriber(server, "s", "$"));
        for ending in [
            "DEL s",
            "FLUSHALL",
            "FLUSHDB ASYNC",
            "RENAME s away",
            "MOVE s 1",
            "SWAPDB 0 2",
            "PEXPIRE s 1",
            "SET s text PX 1",
        ] {
            let last_entry = "XADD s 3 n 3";
            add(&mut writer, "s", 1..=2, 0);
            writer.transaction([last_entry, ending]);
            wait_until("it is gone", || writer.call("EXISTS s").integer() == 0);
            (clients.iter_mut()).for_each(|client| expect_entries(client, "s", 1..=3));
        }
        writer.call("SWAPDB 0 1");
        (clients.iter_mut()).for_each(|client| expect_entries(client, "s", 1..=3));
        for (replacement, last) in [("RENAME t s", 5), ("COPY t s REPLACE", 2)] {
            add(&mut writer, "t", 1..=last, 0);
            writer.call(replacement);
            (clients.iter_mut()).for_each(|client| expect_entries(client, "s", 1..=last));
        }
    });
}

#[test]
fn a_subscription_stays_with_the_database_in_which_it_was_made() {
    at_each_thread_count(|server| {
        let (mut writer, mut client) = (server.client(), server.client());
        client.pipeline(["HELLO 3", "SELECT 1", "XSUBSCRIBE s $", "SELECT 0"]);
        client.expect("+OK");
        writer.pipeline(["XADD s 7 n 7", "SELECT 1", "XADD s 1 n 1"]);
        expect_entries(&mut client, "s", 1..=1);
    });
}

#[test]
fn a_long_replay_does_not_starve_the_connections_other_streams() {
    at_each_thread_count(|server| {
        let (mut writer, mut client) = (server.client(), server.client());
        let (long, short) = (server.key_on(0, "long"), server.key_on(0, "short"));
        add(&mut writer, &long, 1..=100, FLOOD_BODY_LEN);
        add(&mut writer, &short, 1..=1, 0);
        client.check(format!("XSUBSCRIBE {long} 0 {short} 0"), "... :1]");
        client.expect("... :2]");
        assert!((0..10).any(|_| client.read()[1].text() == short));
    });
}

#[test]
fn the_examples_of_the_manual_run() {
    ringtide_tests::run_examples("docs/subscribing.md");
}
