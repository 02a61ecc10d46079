//! `XRETAIN`: what a policy removes, and what it spares.

use std::time::{SystemTime, UNIX_EPOCH};

use fastrand::Rng;
use ringtide_tests::{Client, Launch, Server, THREAD_COUNTS, at_each_thread_count, wait_until};

fn add(client: &mut Client, numbers: impl Iterator<Item = usize>) {
    client.pipeline(numbers.map(|number| format!("XADD s {number}-0 n {number}")));
}

fn numbers(client: &mut Client) -> Vec<usize> {
    let entries = client.call("XRANGE s - +");
    let entries = entries.items().iter();
    entries.map(|it| it[1][1].text().parse().unwrap()).collect()
}

#[track_caller]
fn wait_for(client: &mut Client, wanted: impl IntoIterator<Item = usize>) {
    let wanted = Vec::from_iter(wanted);
    wait_until(&format!("{wanted:?} are left"), || {
        numbers(client) == wanted
    });
}

#[test]
fn a_policy_is_read_back_and_a_bad_one_changes_nothing() {
    at_each_thread_count(|server| {
        let client = &mut server.client();
        client.pipeline(["XADD s * n 1", "SET text v"]);
        client.check("XRETAIN s", "*-1");
        client.check("XRETAIN s MAXAGE 9000000", "+OK");
        client.check("XRETAIN s acked maxbytes 900 maxlen 5", "+OK");
        for (arguments, error) in [
            ("missing MAXLEN 1", "-ERR no such key"),
            ("missing", "-ERR no such key"),
            ("text MAXLEN 1", "-WRONGTYPE ..."),
            ("s MAXLEN", "-ERR syntax error"),
            ("s NONE ACKED", "-ERR syntax error"),
            ("s MAXLEN -1", "-ERR MAXLEN must be an integer from 0 ..."),
            ("s MAXLEN 0 MAXBYTES 1.5mb", "-ERR MAXBYTES must be ..."),
            ("s MAXAGE 1 MAXAGE 2", "-ERR MAXAGE is given twice"),
        ] {
            client.check(format!("XRETAIN {arguments}"), error);
        }
        let policy = r#"["maxlen" :5 "maxage" $-1 "maxbytes" :900 "acked" :1]"#;
        client.check("XRETAIN s", policy);
        client.check("XRETAIN s NONE", "+OK");
        client.check("XRETAIN s", "*-1");
        client.check("XLEN s", ":1");
    });
}

#[test]
fn a_length_holds_exactly_and_goes_with_its_stream() {
    at_each_thread_count(|server| {
        let client = &mut server.client();
        add(client, 1..=300);
        client.check("XRETAIN s MAXLEN 150", "+OK");
        assert_eq!(numbers(client), Vec::from_iter(151..=300));
        client.pipeline(["COPY s copy", "RENAME copy s"]);
        add(client, 301..=1000);
        wait_for(client, 851..=1000);
        assert_eq!(client.info("stats", "stream_retention_removals"), 850);

        // A new stream of that name has no policy. The witness shows when one would have acted.
        client.pipeline(["DEL s", "XADD {s}w * n 1", "XRETAIN {s}w MAXLEN 0"]);
        add(client, 1..=200);
        client.call("XADD {s}w * n 2");
        wait_until("it acts", || client.call("XLEN {s}w").integer() == 0);
        client.check("XLEN s", ":200");
    });
}

#[test]
fn entries_age_out_of_a_stream_that_nobody_touches() {
    at_each_thread_count(|server| {
        let (client, mut listener) = (&mut server.client(), server.client());
        client.check("CONFIG SET notify-keyspace-events Kt", "+OK");
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
        let now_ms = now.as_millis() as usize;
        add(client, [now_ms, now_ms + 3_600_000].into_iter());
        listener.call("SUBSCRIBE __keyspace@0__:s");
        client.check("XRETAIN s MAXAGE 300", "+OK");
        listener.expect(r#"... "xretain"]"#);
        listener.expect(r#"... "xtrim"]"#);
        let later = SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
        assert!(later.as_millis() as usize > now_ms + 300);
        assert_eq!(numbers(client), [now_ms + 3_600_000]);
    });
}

#[test]
fn a_size_keeps_about_as_many_of_the_newest_entries_as_fit() {
    at_each_thread_count(|server| {
        let (client, mut random) = (&mut server.client(), Rng::with_seed(1));
        client.pipeline(["XADD s 0-1 n 0", "XRETAIN s MAXBYTES 50k"]);
        client.pipeline((1..=500).map(|number| {
            let body: String = (0..1000).map(|_| random.alphanumeric()).collect();
            format!("XADD s {number}-0 n {number} body {body}")
        }));
        wait_until("it fits", || client.call("XLEN s").integer() <= 50);
        let left = numbers(client);
        assert!(left.len() >= 47 && left.ends_with(&[500]), "{left:?}");
        client.check("XRETAIN s MAXBYTES 0", "+OK");
        client.check("XLEN s", ":0");
    });
}

#[test]
fn acked_spares_what_any_group_has_yet_to_read_or_acknowledge() {
    at_each_thread_count(|server| {
        let client = &mut server.client();
        add(client, 1..=1000);
        client.check("XRETAIN s ACKED", "+OK");
        client.pipeline(["XGROUP CREATE s g 0", "XGROUP CREATE s h 0"]);
        client.check("XRETAIN s MAXLEN 10 MAXBYTES 1000000 ACKED", "+OK");
        client.pipeline([
            "XREADGROUP GROUP g c STREAMS s >",
            "XREADGROUP GROUP h c COUNT 2 STREAMS s >",
        ]);
        let done = (1..=1000).filter(|number| ![5, 700].contains(number));
        client.pipeline(done.map(|number| format!("XACK s g {number}-0")));
        client.check("XLEN s", ":1000");

        client.call("XREADGROUP GROUP h c COUNT 898 NOACK STREAMS s >");
        wait_for(client, [1, 2, 5, 700].into_iter().chain(901..=1000));
        client.call("XACK s g 700-0");
        wait_for(client, [1, 2, 5].into_iter().chain(901..=1000));
        client.call("XGROUP DESTROY s h");
        wait_for(client, [5].into_iter().chain(991..=1000));
        client.call("XRETAIN s ACKED");
        wait_for(client, [5]);
        client.call("XGROUP DELCONSUMER s g c");
        wait_for(client, []);
    });
}

#[test]
fn a_policy_works_on_after_a_restart_from_the_log_or_a_checkpoint() {
    for (threads, next) in THREAD_COUNTS.into_iter().zip([5, 2, 1]) {
        for last_words in ["PING", "SAVE"] {
            let mut server = Server::start(threads);
            let client = &mut server.client();
            add(client, 1..=5);
            client.check("XRETAIN s MAXLEN 3", "+OK");
            client.pipeline(["XADD idle * n 1", "XRETAIN idle MAXAGE 300", last_words]);
            server.restart_as(Launch::ringtide(next));
            let client = &mut server.client();
            assert_eq!(numbers(client), [3, 4, 5]);
            add(client, 6..=7);
            wait_for(client, 5..=7);
            wait_until("it ages", || client.call("XLEN idle").integer() == 0);
        }
    }
}

#[test]
fn a_change_takes_the_right_to_write_and_a_look_the_right_to_read() {
    at_each_thread_count(|server| {
        let (mut admin, mut client) = (server.client(), server.client());
        admin.pipeline(["XADD s * n 1", "ACL SETUSER u on >p +@stream %R~s"]);
        client.check("AUTH u p", "+OK");
        client.check("XRETAIN s MAXLEN 0", "-NOPERM ...");
        client.check("XRETAIN s NONE", "-NOPERM ...");
        client.check("XRETAIN s", "*-1");
        admin.check("ACL SETUSER u resetkeys %W~s", "+OK");
        client.check("XRETAIN s MAXLEN 0", "+OK");
        client.check("XRETAIN s", "-NOPERM ...");
    });
}

#[test]
fn the_examples_of_the_manual_run() {
    ringtide_tests::run_examples("docs/retention.md");
}
