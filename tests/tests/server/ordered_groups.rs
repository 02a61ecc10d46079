//! `XORDER`: order by the value of a field within a group.

use ringtide_tests::{Client, Reply, Server, at_each_thread_count, wait_until};

/// Makes the group `g`, and an entry for each letter from `1-0` on. A dash lacks the field.
pub fn ordered(client: &mut Client, key: &str, values: &str) {
    client.check(format!("XGROUP CREATE {key} g 0 MKSTREAM"), "+OK");
    client.check(format!("XORDER {key} g BY k"), "+OK");
    client.pipeline((1..).zip(values.chars()).map(|(id, value)| match value {
        '-' => format!("XADD {key} {id} other k"),
        _ => format!("XADD {key} {id} n {id} k {value}"),
    }));
}

pub fn number(id: &Reply) -> u64 {
    id.text().strip_suffix("-0").unwrap().parse().unwrap()
}

pub fn numbers(reply: &Reply) -> Vec<u64> {
    match reply.is_null() {
        true => Vec::new(),
        false => reply[0][1]
            .items()
            .iter()
            .map(|it| number(&it[0]))
            .collect(),
    }
}

pub fn read(client: &mut Client, key: &str, options: &str) -> Vec<u64> {
    numbers(&client.call(format!("XREADGROUP GROUP g c {options} STREAMS {key} >")))
}

pub fn lag(client: &mut Client, key: &str) -> Reply {
    client.call(format!("XINFO GROUPS {key}"))[0][11].clone()
}

#[test]
fn an_order_is_read_back_and_a_bad_one_changes_nothing() {
    at_each_thread_count(|server| {
        let client = &mut server.client();
        client.check("XORDER s g BY k", "-NOGROUP ...");
        ordered(client, "s", "aab--");
        assert_eq!(read(client, "s", ""), [1, 3, 4, 5]);
        for (command, error) in [
            ("XORDER s g BY", "-ERR syntax error"),
            ("XORDER s g BY k n", "-ERR syntax error"),
            ("XORDER s g BY n", "-ERR the group has yet to read ..."),
            ("XCLAIM s g c 0 2 FORCE", "-ERR FORCE ..."),
            ("XNACK s g FAIL IDS 1 2 FORCE", "-ERR FORCE ..."),
            ("XCLAIM s g c 0 1 LASTID 9", "-ERR LASTID ..."),
        ] {
            client.check(command, error);
        }
        client.pipeline(["COPY s copy", "RENAME s moved", "XACK copy g 1"]);
        client.check("XORDER moved g", r#"["by" "k"]"#);
        assert!(read(client, "moved", "").is_empty());
        assert_eq!(read(client, "copy", ""), [2]);
        client.check("XORDER copy g BY n", "+OK");

        // A payload has no place for an order, and must lose nothing that was passed over.
        let payload = client.call("DUMP moved");
        let restore = ringtide_tests::Command::from("RESTORE plain 0").arg(payload.bytes());
        client.check(restore, "+OK");
        assert_eq!(read(client, "plain", "COUNT 1"), [2]);

        client.check("XORDER moved g NONE", "+OK");
        client.check("XORDER moved g", "*-1");
        client.call("XADD moved 6 k a");
        assert_eq!(read(client, "moved", ""), [2, 6]);
        client.check(
            "XINFO GROUPS moved",
            r#"[[... "entries-read" :6 "lag" :0]]"#,
        );
    });
}

#[test]
fn a_blocked_reader_is_woken_whatever_frees_a_value_and_by_nothing_else() {
    at_each_thread_count(|server| {
        let (client, mut worker) = (&mut server.client(), server.client());
        let (key, other) = (&server.key_on(1, "s"), server.key_on(0, "other"));
        let dead = server.key_on(0, "dead");
        ordered(client, key, "a");
        ordered(client, &other, "");
        assert_eq!(read(client, key, ""), [1]);
        let causes = [
            format!("XACK {key} g 1"),
            format!("XACKDEL {key} g IDS 1 2"),
            format!("XGROUP DELCONSUMER {key} g w"),
            format!("XRETRY {key} g AFTER 1 MAXDELIVERIES 1 DEADLETTER {dead}"),
            format!("XRETRY {key} g AFTER 1 MAXDELIVERIES 1 DISCARD"),
            format!("XORDER {key} g NONE"),
        ];
        for (id, cause) in (2..).zip(causes) {
            worker.send(format!(
                "XREADGROUP GROUP g w BLOCK 0 STREAMS {other} {key} > >"
            ));
            client.wait_for_blocked(1);
            client.call(format!("XADD {key} {id} k a"));
            assert_eq!(client.info("clients", "blocked_clients"), 1, "{cause}");
            let wake = client.call(&cause);
            assert!(!wake.is_error(), "{wake}");
            assert_eq!(numbers(&worker.read()), [id], "{cause}");
            // A policy may have given this entry up too, so it is handed out anew.
            let renew = format!("XGROUP SETID {key} g {}", id - 1);
            client.transaction([
                format!("XRETRY {key} g NONE"),
                format!("XACK {key} g {id}"),
                renew,
            ]);
            let again = format!("XREADGROUP GROUP g w STREAMS {key} >");
            assert_eq!(numbers(&client.call(again)), [id]);
        }
    });
}

#[test]
fn a_stuck_value_takes_bounded_memory_and_holds_up_nothing_else() {
    const STUCK: u64 = 100_000;
    let server = Server::start(2);
    let (client, mut worker) = (&mut server.client(), server.client());
    ordered(client, "s", "a");
    assert_eq!(read(client, "s", ""), [1]);
    let fill = "for id = 2, ARGV[1] do redis.call('XADD', KEYS[1], id, 'k', 'a') end";
    let fill = ringtide_tests::Command::from("EVAL")
        .arg(fill)
        .arg("1")
        .arg("s");
    client.call(fill.arg(STUCK.to_string()));
    client.call(format!("XADD s {} k b", STUCK + 1));
    client.check("COPY s copy", ":1");
    let before = client.call("MEMORY USAGE s").integer();
    worker.send("XREADGROUP GROUP g w BLOCK 0 STREAMS s >");
    assert_eq!(numbers(&worker.read()), [STUCK + 1]);
    assert_eq!(read(client, "copy", "COUNT 1"), [STUCK + 1]);
    let growth = client.call("MEMORY USAGE s").integer() - before;
    assert!(growth < 32 << 10, "{growth} bytes");

    client.pipeline(["XRETAIN s ACKED", &format!("XACK s g {}", STUCK + 1)]);
    wait_until("only the other value's entry has gone", || {
        client.call("XLEN s").integer() as u64 == STUCK
    });
    assert_eq!(lag(client, "s").integer() as u64, STUCK - 1);
    client.check("XDEL s 5000 5000 3", ":2");
    client.check("XTRIM s MINID 2000", ":1998");
    assert_eq!(lag(client, "s").integer() as u64, STUCK - 2000);
    client.check("XACK s g 1", ":1");
    let rest = (2000..=STUCK).filter(|id| *id != 5000);
    assert!(read(client, "s", "NOACK").into_iter().eq(rest));
}

#[test]
fn a_read_without_a_count_looks_only_a_slice_beyond_what_it_finds() {
    let server = Server::start(1);
    let client = &mut server.client();
    ordered(client, "s", "");
    let fill = "for id = 1, 40000 do redis.call('XADD', 's', id, 'k', 'a') end";
    client.call(ringtide_tests::Command::from("EVAL").arg(fill).arg("0"));
    client.call("XADD s 40001 k b");
    assert_eq!(read(client, "s", ""), [1]);
    assert_eq!(read(client, "s", ""), [40_001]);
    assert!(read(client, "s", "").is_empty());
}

#[test]
fn the_examples_of_the_manual_run() {
    ringtide_tests::run_examples("docs/ordering.md");
}
