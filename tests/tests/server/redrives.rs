//! `XREDRIVE`.

use ringtide_tests::{Client, Server, at_each_thread_count, wait_until};

use crate::ordered_groups::{lag, numbers, ordered, read};

/// Has the group `g` give these pending entries up.
fn bury(client: &mut Client, key: &str, dead: &str, ids: &[u64]) {
    let policy = format!("XRETRY {key} g AFTER 3600000 MAXDELIVERIES 1 DEADLETTER {dead}");
    client.check(policy, "+OK");
    for id in ids {
        client.check(format!("XNACK {key} g FATAL IDS 1 {id}"), ":1");
        let pending = format!("XPENDING {key} g {id} {id} 1");
        wait_until("the letter", || client.call(&pending).items().is_empty());
    }
}

#[test]
fn a_letter_goes_back_to_its_own_group_or_is_appended_anew() {
    at_each_thread_count(|server| {
        let (client, mut worker) = (&mut server.client(), server.client());
        let (key, dead) = (&server.key_on(1, "s"), &server.key_on(0, "dead"));
        client.check(format!("XREDRIVE {dead}"), ":0");
        client.check(format!("XREDRIVE {dead} COUNT 0"), "-ERR COUNT ...");
        client.check(format!("XREDRIVE {dead} 1"), "-ERR syntax error");
        client.call(format!("XADD {dead} 1 note no-letter"));
        client.call(format!("XGROUP CREATE {key} g 0 MKSTREAM"));
        let own = "source-stream x source-group y source-id 9-0 deliveries 7";
        client.pipeline((1..=4).map(|id| format!("XADD {key} {id} {own}")));
        client.call(format!("XGROUP CREATE {key} h $"));
        read(client, key, "");
        bury(client, key, dead, &[1, 2, 3, 4]);

        worker.send(format!("XREADGROUP GROUP g w BLOCK 0 STREAMS {key} >"));
        client.wait_for_blocked(1);
        client.check(format!("XREDRIVE {dead} COUNT 1"), ":1");
        assert_eq!(numbers(&worker.read()), [1]);
        client.check(format!("XPENDING {key} g - + 9"), r#"[["1-0" "w" :? :1]]"#);

        client.check(format!("XRETRY {key} g NONE"), "+OK");
        client.check(format!("XREDRIVE {dead} COUNT 1"), ":1");
        assert_eq!(lag(client, key).integer(), 1);
        assert_eq!(read(client, key, ""), [2]);
        let read_other = format!("XREADGROUP GROUP h c STREAMS {key} >");
        client.check(&read_other, "*-1");

        // The fourth has no group to go to.
        client.pipeline([format!("XDEL {key} 3"), format!("XGROUP DESTROY {key} g")]);
        client.check(format!("XREDRIVE {dead}"), ":1");
        let anew = client.call(&read_other)[0][1][0][1].clone();
        let texts = anew.items().iter().map(|it| it.text());
        assert!(texts.eq(own.split(' ')), "{anew}");
        client.check(format!("XLEN {dead}"), ":2");

        // Another entry has its ID now.
        client.pipeline([format!("DEL {key}"), format!("XADD {key} 4 new one")]);
        let script =
            ringtide_tests::Command::from("EVAL").arg("return redis.call('XREDRIVE', KEYS[1])");
        client.check(script.arg("1").arg(dead), ":1");
        client.check(format!("XLEN {key}"), ":2");
        client.check(format!("XLEN {dead}"), ":1");
    });
}

#[test]
fn redriven_entries_take_their_places_in_an_order() {
    let server = Server::start(2);
    let client = &mut server.client();
    ordered(client, "s", "aaaa");
    for id in [1, 2] {
        assert_eq!(read(client, "s", ""), [id]);
        bury(client, "s", "dead", &[id]);
    }
    assert_eq!(read(client, "s", ""), [3]);
    client.pipeline(["XRETRY s g AFTER 3600000", "XNACK s g FAIL IDS 1 3"]);
    client.check("XREDRIVE dead", ":2");
    client.check("XCLAIM s g thief 0 3", "[]");
    client.check("XAUTOCLAIM s g thief 0 0", r#"["0-0" [] []]"#);
    for id in 1..=4 {
        assert_eq!(read(client, "s", ""), [id]);
        assert!(read(client, "s", "CLAIM 3600000").is_empty());
        client.check(format!("XACK s g {id}"), ":1");
    }
}

#[test]
fn a_redriven_entry_that_is_deleted_frees_a_later_one_that_is_longer_overdue() {
    let server = Server::start(2);
    let client = &mut server.client();
    ordered(client, "s", "aa");
    assert_eq!(read(client, "s", ""), [1]);
    bury(client, "s", "dead", &[1]);
    assert_eq!(read(client, "s", ""), [2]);
    client.check("XREDRIVE dead", ":1");
    assert_eq!(read(client, "s", ""), [1]);
    client.pipeline(["XDEL s 1", "XRETRY s g AFTER 1"]);
    wait_until("the later entry comes", || read(client, "s", "") == [2]);
}

#[test]
fn a_redrive_needs_the_rights_to_every_source_and_does_nothing_without() {
    let server = Server::start(2);
    let (client, mut user) = (&mut server.client(), server.client());
    for key in ["mine", "theirs"] {
        ordered(client, key, "a");
        read(client, key, "");
        bury(client, key, "dead", &[1]);
    }
    client.check("ACL SETUSER u on nopass +@all ~dead ~mine %R~theirs", "+OK");
    user.check("AUTH u any", "+OK");
    user.check("XREDRIVE dead", "-NOPERM ... 'theirs' key");
    let newest = |client: &mut Client, context: &str| {
        let entry =
            format!(r#"[[... "context" "{context}" "object" "theirs" "username" "u" ...]]"#);
        client.check("ACL LOG 1", &entry);
    };
    newest(client, "toplevel");
    let script = ringtide_tests::Command::from("EVAL").arg("return redis.call('XREDRIVE', 'dead')");
    user.check(script.arg("0"), "-NOPERM ...");
    newest(client, "lua");
    user.transaction(["XREDRIVE dead"]);
    newest(client, "multi");
    assert_eq!(client.info("stats", "acl_access_denied_key"), 3);
    client.check("XLEN dead", ":2");
    user.check("XREDRIVE dead COUNT 1", ":1");
    user.check("XREDRIVE theirs", "-NOPERM ...");
}
