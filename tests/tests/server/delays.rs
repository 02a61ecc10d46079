//! `XDELAY`: when an entry is appended, and what becomes of it until then.

use ringtide_tests::{Client, Command, Launch, Server, at_each_thread_count, wait_until};

/// The year 2100.
const FAR_MS: u64 = 4_102_444_800_000;

fn waiting(client: &mut Client, key: &str) -> i64 {
    client.call(format!("XDELAYED {key} COUNT 0"))[1].integer()
}

/// The first value of each entry.
fn values(client: &mut Client, key: &str) -> Vec<String> {
    let entries = client.call(format!("XRANGE {key} - +"));
    let entries = entries.items().iter();
    entries.map(|it| it[1][1].text().to_owned()).collect()
}

#[track_caller]
fn wait_for(client: &mut Client, key: &str, wanted: &[&str]) {
    wait_until(&format!("{key} has {wanted:?}"), || {
        values(client, key) == wanted
    });
}

#[test]
fn the_examples_of_the_manual_run() {
    ringtide_tests::run_examples("docs/delays.md");
}

#[test]
fn a_bad_request_names_its_fault_and_changes_nothing() {
    let server = Server::start(1);
    let client = &mut server.client();
    client.pipeline([
        "SET text v",
        "XADD last 18446744073709551615-18446744073709551615 f v",
    ]);
    for (request, error) in [
        ("XDELAY s AFTER 1 FIELDS f", "-ERR wrong number ..."),
        ("XDELAY s AFTER 1 FIELDS f v g", "-ERR wrong number ..."),
        (
            "XDELAY s AFTER 1 f v g w",
            "-ERR syntax error, ...FIELDS ...",
        ),
        ("XDELAY s ID a FIELDS f v", "-ERR XDELAY needs either ..."),
        (
            "XDELAY s AT 1 AFTER 1 FIELDS f v",
            "-ERR XDELAY needs either ...",
        ),
        ("XDELAY s AT 1 AT 1 FIELDS f v", "-ERR AT is given twice"),
        (
            "XDELAY s AFTER -1 FIELDS f v",
            "-ERR AFTER must be an integer ...",
        ),
        (
            "XDELAY s AFTER 9223372036854775807 FIELDS f v",
            "-ERR AFTER reaches ...",
        ),
        (
            r#"XDELAY s AT 1 ID "" FIELDS f v"#,
            "-ERR the name after ID ...",
        ),
        ("XDELAY text AT 1 FIELDS f v", "-WRONGTYPE ..."),
        (
            "XDELAY last AT 1 FIELDS f v",
            "-ERR The stream has exhausted ...",
        ),
        ("XUNDELAY text a", "-WRONGTYPE ..."),
        ("XDELAYED text", "-WRONGTYPE ..."),
        ("XDELAYED s FROM soon", "-ERR FROM must be ..."),
        ("XDELAYED s ID a COUNT 1", "-ERR syntax error"),
    ] {
        client.check(request, error);
    }
    client.check("XUNDELAY s a", ":0");
    client.check("XDELAYED s", r#"["waiting" :0 "next" $-1 "entries" []]"#);
    client.check("EXISTS s", ":0");
}

#[test]
fn a_due_entry_reaches_every_kind_of_reader_and_is_not_early() {
    at_each_thread_count(|server| {
        let [
            mut client,
            mut reader,
            mut worker,
            mut subscriber,
            mut listener,
        ] = [(); 5].map(|()| server.client());
        client.check("XGROUP CREATE s g 0 MKSTREAM", "+OK");
        client.check("XGROUP CREATECONSUMER s g c", ":1");
        client.check("CONFIG SET notify-keyspace-events Kt", "+OK");
        listener.call("SUBSCRIBE __keyspace@0__:s");
        subscriber.call("XSUBSCRIBE s $");
        reader.send("XREAD BLOCK 0 STREAMS s $");
        worker.send("XREADGROUP GROUP g c BLOCK 0 STREAMS s >");
        client.wait_for_blocked(2);
        client.call(format!("XDELAY s AT {FAR_MS} ID a FIELDS f far"));
        client.check("XUNDELAY s a", ":1");
        let name = client.call("XDELAY s AFTER 30 FIELDS f near");
        let due_ms: u64 = name.text().split_once(':').unwrap().0.parse().unwrap();

        let read = reader.read();
        let id = read[0][1][0][0].text();
        assert!(id.split_once('-').unwrap().0.parse::<u64>().unwrap() >= due_ms);
        assert_eq!(worker.read(), read);
        subscriber.expect(&format!(r#"..."{id}"..."f" "near"..."#));
        for event in ["xdelay", "xundelay", "xdelay", "xadd"] {
            listener.expect(&format!(r#"["message" "__keyspace@0__:s" "{event}"]"#));
        }
        client.check(format!("XUNDELAY s {}", name.text()), ":0");
        assert_eq!(client.info("stats", "stream_delayed_appends"), 1);
    });
}

#[test]
fn a_name_replaces_and_pages_list_each_entry_once() {
    let server = Server::start(2);
    let client = &mut server.client();
    let delay = |n: u64| format!("XDELAY s AT {} FIELDS n {n:0>900}", FAR_MS + n % 7);
    let names = client.pipeline((0..250).map(delay));
    let again = format!("XDELAY s AT {FAR_MS} ID {} FIELDS n new", names[3].text());
    assert_eq!(client.call(again), names[3]);
    let shown = client.call(format!("XDELAYED s ID {}", names[3].text()));
    assert!(shown.matches(&format!(
        r#"["waiting" :250 ... [[... :{FAR_MS} ["n" "new"]]]]"#
    )));

    let (mut listed, mut from) = (Vec::new(), Some("0".to_owned()));
    while let Some(cursor) = from {
        let page = client.call(format!("XDELAYED s FROM {cursor}"));
        listed.extend_from_slice(page[5].items());
        from = (!page[3].is_null()).then(|| page[3].text().to_owned());
    }
    assert_eq!(listed, client.call("XDELAYED s COUNT 1000")[5].items());
    assert!(listed.is_sorted_by_key(|it| it[1].integer()));
    let mut both = [listed.iter().map(|it| it[0].clone()).collect(), names];
    both.iter_mut().for_each(|names| names.sort());
    assert_eq!(both[0], both[1]);
}

#[test]
fn transactions_and_scripts_see_no_append_and_delay_once() {
    at_each_thread_count(|server| {
        let client = &mut server.client();
        let seen = client.transaction(["XDELAY s AFTER 0 ID a FIELDS f 1", "XLEN s"]);
        assert_eq!(seen.to_string(), r#"["a" :0]"#);
        wait_for(client, "s", &["1"]);
        // The undeclared keys make it roll back and run again.
        let script = "redis.call('XDELAY', KEYS[1], 'AFTER', 5, 'FIELDS', 'f', 2)
            for n = 1, 20 do redis.call('GET', 'other' .. n) end
            return redis.call('XDELAYED', KEYS[1])[2]";
        client.check(Command::from("EVAL").arg(script).arg("1").arg("s"), ":1");
        client.check("XRETAIN s MAXLEN 1", "+OK");
        wait_for(client, "s", &["2"]);
        assert_eq!(waiting(client, "s"), 0);
    });
}

#[test]
fn waiting_entries_go_with_their_key() {
    at_each_thread_count(|server| {
        let client = &mut server.client();
        let delay = |key| format!("XDELAY {key} AFTER 20 FIELDS f {key}");
        let mut commands = ["old", "deleted", "expired", "moved"].map(delay).to_vec();
        let changes = [
            "COPY old copy",
            "RENAME old new",
            "DEL deleted",
            "PEXPIRE expired 1",
            "MOVE moved 3",
        ];
        commands.extend(changes.map(String::from));
        client.transaction(commands);
        wait_for(client, "new", &["old"]);
        wait_for(client, "copy", &["old"]);
        client.check("EXISTS old deleted expired moved", ":0");
        client.check("SELECT 3", "+OK");
        wait_for(client, "moved", &["moved"]);
    });
}

#[test]
fn a_dump_carries_them_and_a_restart_keeps_what_was_restored() {
    let mut server = Launch::with_defaults(2).start();
    let client = &mut server.client();
    let delay = |n: u64| format!("XDELAY s AT {} ID j{n} FIELDS n {n:0>200}", FAR_MS + n % 9);
    client.pipeline((0..1000).map(delay));
    client.call("XADD s 1-1 f v");
    let (listed, payload) = (client.call("XDELAYED s COUNT 1000"), client.call("DUMP s"));
    client.check(Command::from("RESTORE t 0").arg(payload.bytes()), "+OK");
    assert!(client.call("MEMORY USAGE t").integer() > 200_000);
    for threads in [5, 1] {
        server.kill();
        server.restart_as(Launch::with_defaults(threads));
        let client = &mut server.client();
        assert_eq!(client.call("XDELAYED t COUNT 1000"), listed);
        client.check("SAVE", "+OK");
    }
    let client = &mut server.client();
    client.call("XDELAY t AFTER 0 ID j7 FIELDS n now");
    wait_for(client, "t", &["v", "now"]);
    assert_eq!(waiting(client, "t"), 999);
}

#[test]
fn rights_and_the_memory_limit_hold_for_a_request_and_not_for_its_append() {
    let server = Server::start(2);
    let (admin, client) = (&mut server.client(), &mut server.client());
    admin.check("ACL SETUSER ann on nopass +@stream %W~s %R~r", "+OK");
    client.check("AUTH ann any", "+OK");
    for request in ["XDELAY r AT 1 FIELDS f v", "XUNDELAY r a", "XDELAYED s"] {
        client.check(request, "-NOPERM ...");
    }
    client.check(format!("XDELAY s AT {FAR_MS} ID a FIELDS f 1"), r#""a""#);
    client.check("XDELAY s AFTER 100 ID b FIELDS f 2", r#""b""#);
    admin.pipeline(["ACL DELUSER ann", "CONFIG SET maxmemory 1"]);
    admin.check("XDELAY s AT 1 FIELDS f 3", "-OOM ...");
    admin.check("XUNDELAY s a", ":1");
    wait_for(admin, "s", &["2"]);
}
