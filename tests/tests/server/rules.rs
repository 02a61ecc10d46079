//! `XDEFAULTS` and `PUBSUB POLICY` as rules of the server: who may set them, and what keeps them.

use ringtide_tests::{Command, Launch, Server, THREAD_COUNTS, cases, wait_until};

#[test]
fn conversations_go_as_written() {
    for conversation in cases::parse(include_str!("rules.txt")) {
        for threads in THREAD_COUNTS {
            let server = Server::start(threads);
            if let Err(difference) = conversation.replay(server.port()) {
                panic!("{} on {threads} threads:\n{difference}", conversation.title);
            }
        }
    }
}

#[test]
fn rules_outlast_a_flush_a_checkpoint_and_other_numbers_of_threads() {
    let mut server = Server::start(2);
    for (round, threads) in [2, 5, 5, 1].into_iter().enumerate() {
        let mut client = server.client();
        for reply in client.pipeline([
            format!("XDEFAULTS {round}:* RETAIN MAXBYTES 1mb ACKED"),
            format!("PUBSUB POLICY {round}.* LASTVALUE"),
            "FLUSHALL".to_owned(),
            ["SAVE", "PING"][round % 2].to_owned(),
            format!(
                "XDEFAULTS {round}:* RETRY AFTER 9 BACKOFF 1.5 99 MAXDELIVERIES 2 DEADLETTER dead"
            ),
            format!("PUBSUB POLICY {}.* CONFLATE", round + 1),
        ]) {
            assert!(!reply.is_error(), "{reply}");
        }
        let rules = client.pipeline(["XDEFAULTS", "PUBSUB POLICY"]);
        server.kill();
        server.restart_as(Launch::ringtide(threads));
        let mut client = server.client();
        assert_eq!(client.pipeline(["XDEFAULTS", "PUBSUB POLICY"]), rules);
        for key in (0..threads).map(|shard| server.key_on(shard, "0:")) {
            client.check(format!("XGROUP CREATE {key} g $ MKSTREAM"), "+OK");
            client.check(format!("XRETAIN {key}"), "...:1048576...");
            client.check(format!("XRETRY {key} g"), r#"..."dead"..."#);
        }
        client.pipeline(["PUBLISH 0.a kept", "SUBSCRIBE 0.a"]);
        client.expect(r#"["message" "0.a" "kept"]"#);
    }
}

#[test]
fn a_dump_names_the_rules_that_it_cannot_hold() {
    let server = Server::start(2);
    let mut client = server.client();
    client.pipeline([
        "XDEFAULTS q:* RETAIN ACKED",
        "PUBSUB POLICY v.* CONFLATE",
        "REPLCONF capa eof rdb-only 1",
    ]);
    client.send("SYNC");
    for loss in [r#"XDEFAULTS for "q:*""#, r#"PUBSUB POLICY for "v.*""#] {
        wait_until("the loss is logged", || server.log().contains(loss));
    }
}

#[test]
fn a_restored_stream_gets_the_defaults() {
    let server = Server::start(2);
    let mut client = server.client();
    client.pipeline([
        "XGROUP CREATE source g $ MKSTREAM",
        "XDEFAULTS * RETAIN MAXLEN 5",
        "XDEFAULTS * RETRY AFTER 7",
    ]);
    let payload = client.call("DUMP source");
    client.check(Command::from("RESTORE new 0").arg(payload.bytes()), "+OK");
    client.check("XRETAIN new", r#"["maxlen" :5 ...]"#);
    client.check("XRETRY new g", r#"["after" :7 ...]"#);
}

#[test]
fn only_an_admin_sets_rules_and_last_values_obey_the_rights_to_channels() {
    let server = Server::start(2);
    let (mut admin, mut user) = (server.client(), server.client());
    admin.pipeline([
        "ACL SETUSER app on nopass ~* &open.* +@write +@read +@stream +@pubsub +ping",
        "PUBSUB POLICY * LASTVALUE",
        "PUBLISH secret 1",
        "PUBLISH open.a 2",
    ]);
    user.check("AUTH app x", "+OK");
    for refused in [
        "XDEFAULTS",
        "XDEFAULTS * RETAIN MAXLEN 0",
        "PUBSUB POLICY * NONE",
        "SUBSCRIBE open.a secret",
        "PSUBSCRIBE *",
    ] {
        user.check(refused, "-NOPERM ...");
    }
    user.call("PSUBSCRIBE open.*");
    user.expect(r#"["pmessage" "open.*" "open.a" "2"]"#);
    user.check("PING", r#"["pong" ""]"#);
}

#[test]
fn the_number_of_patterns_has_a_limit() {
    let server = Server::start(1);
    let mut client = server.client();
    client.pipeline((0..1000).map(|number| format!("XDEFAULTS {number} RETAIN ACKED")));
    client.check("XDEFAULTS more RETAIN ACKED", "-ERR there are 1000 ...");
    client.check("XDEFAULTS 7 RETRY AFTER 1", "+OK");
    client.check("XDEFAULTS 7 NONE", "+OK");
    client.check("XDEFAULTS more RETAIN ACKED", "+OK");
}

#[test]
fn the_examples_of_the_manual_run() {
    ringtide_tests::run_examples("docs/defaults.md");
}
