//! `CLIENT PAUSE` holds on every core from its reply on, and `CLIENT NO-TOUCH` on every shard.

use std::time::{Duration, Instant};

use ringtide_tests::{Client, Server, at_each_thread_count, wait_until};

fn sender(server: &Server, command: &str) -> Client {
    let mut client = server.client();
    client.send(command);
    client
}

#[test]
fn a_pause_of_writes_holds_writers_and_publishers_until_it_is_lifted() {
    at_each_thread_count(|server| {
        let (mut admin, mut queued) = (server.client(), server.client());
        queued.pipeline(["MULTI", "INCR queued"]);
        admin.check("CLIENT PAUSE 600000 WRITE", "+OK");
        admin.check("CLIENT PAUSE 0 WRITE", "+OK");
        queued.send("EXEC");
        let mut publisher = sender(server, "PUBLISH feed a");
        let writers: Vec<_> = (0..server.threads())
            .map(|shard| sender(server, &format!("INCR {}", server.key_on(shard, "k"))))
            .collect();
        admin.wait_for_blocked(writers.len() + 2);
        admin.check("DBSIZE", ":0");
        admin.check("SET k", "-ERR wrong number ...");
        assert!(admin.transaction(["GET queued"]).matches("[$-1]"));
        admin.check("CLIENT UNPAUSE", "+OK");
        queued.expect("[:1]");
        publisher.expect(":0");
        writers.into_iter().for_each(|mut it| it.expect(":1"));
    });
}

#[test]
fn a_pause_of_all_commands_ends_with_its_time() {
    at_each_thread_count(|server| {
        let (mut admin, began) = (server.client(), Instant::now());
        admin.check("CLIENT PAUSE 100", "+OK");
        server.client().check("PING", "+PONG");
        assert!(began.elapsed() >= Duration::from_millis(90));
    });
}

#[test]
fn no_write_takes_effect_after_the_reply_to_a_pause() {
    at_each_thread_count(|server| {
        let keys: Vec<_> = (0..server.threads())
            .map(|it| server.key_on(it, "k"))
            .collect();
        let (mut admin, read) = (server.client(), format!("MGET {}", keys.join(" ")));
        let mut writers = [(); 3].map(|()| server.client());
        for _ in 0..10 {
            for writer in &mut writers {
                writer.send_all(keys.iter().cycle().take(200).map(|it| format!("INCR {it}")));
            }
            let before = admin.pipeline(["CLIENT PAUSE 600000 WRITE", &read]);
            assert_eq!(admin.call(&*read).to_string(), before[1].to_string());
            admin.check("CLIENT UNPAUSE", "+OK");
            for writer in &mut writers {
                (0..200).for_each(|_| writer.expect(":?"));
            }
        }
    });
}

#[test]
fn expiry_and_policies_wait_for_the_end_of_a_pause() {
    at_each_thread_count(|server| {
        let mut admin = server.client();
        admin.transaction([
            "SET k v PX 20",
            "XADD s 1-0 f v",
            "XADD s 2-0 f v",
            "XRETAIN s MAXLEN 1",
            "CLIENT PAUSE 600000 WRITE",
        ]);
        let len = admin.call("XLEN s").integer();
        wait_until("the key looks missing", || admin.call("GET k").is_null());
        admin.check("DBSIZE", ":2");
        admin.check("XLEN s", &format!(":{len}"));
        admin.check("CLIENT UNPAUSE", "+OK");
        wait_until("the key is removed", || admin.call("DBSIZE").integer() == 1);
        wait_until("the stream is trimmed", || {
            admin.call("XLEN s").integer() == 1
        });
    });
}

#[test]
fn a_client_that_leaves_during_a_pause_takes_no_job() {
    at_each_thread_count(|server| {
        let mut admin = server.client();
        admin.pipeline(["RPUSH jobs a", "CLIENT PAUSE 600000 WRITE"]);
        let worker = sender(server, "LPOP jobs");
        admin.wait_for_blocked(1);
        drop(worker);
        admin.wait_for_blocked(0);
        admin.check("CLIENT UNPAUSE", "+OK");
        admin.check("LLEN jobs", ":1");
    });
}

#[test]
fn only_touch_resets_the_idle_time_for_a_client_that_touches_nothing() {
    at_each_thread_count(|server| {
        let mut client = server.client();
        client.pipeline(["SET model v", "CLIENT NO-TOUCH ON", "CLIENT NO-EVICT ON"]);
        assert!(client.call("CLIENT INFO").text().contains(" flags=eT "));
        let payload = client.call("DUMP model");
        for key in (0..server.threads()).map(|shard| server.key_on(shard, "k")) {
            let restore = ringtide_tests::Command::from(format!("RESTORE {key} 0"));
            client.check(
                restore.arg(payload.bytes()).arg("IDLETIME").arg("1000"),
                "+OK",
            );
            client.pipeline([format!("GET {key}"), format!("SET {key} w")]);
            assert!(client.call(format!("OBJECT IDLETIME {key}")).integer() >= 1000);
            client.check(format!("TOUCH {key}"), ":1");
            assert!(client.call(format!("OBJECT IDLETIME {key}")).integer() < 1000);
        }
        client.call("RESET");
        assert!(client.call("CLIENT INFO").text().contains(" flags=N "));
    });
}
