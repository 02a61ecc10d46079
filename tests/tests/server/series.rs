//! A command in the middle of a long run of commands on keys is treated as it would be alone.

use ringtide_tests::{Client, Launch, Server, THREAD_COUNTS, at_each_thread_count};

/// Pipelines `middle` between increments of a key on each of two shards, and checks every reply.
fn check_amid_writes(server: &Server, client: &mut Client, middle: &[(&str, &str)]) {
    for shard in 0..2 {
        let key = server.key_on(shard, "n:");
        client.check(format!("SET {key} 0"), "+OK");
        let increment = |count| (format!("INCR {key}"), format!(":{count}"));
        let middle = middle
            .iter()
            .map(|it| (it.0.replace("KEY", &key), it.1.replace("KEY", &key)));
        let script =
            Vec::from_iter(((1..20).map(increment).chain(middle)).chain((20..40).map(increment)));
        client.send_all(script.iter().map(|(command, _)| command.clone()));
        script.iter().for_each(|(_, reply)| client.expect(reply));
    }
}

#[test]
fn errors_keep_their_place_and_are_counted() {
    at_each_thread_count(|server| {
        let mut client = server.client();
        let wrong_type = "-WRONGTYPE Operation against a key holding the wrong kind of value";
        let middle = [
            ("LPUSH KEY job", wrong_type),
            ("INCR", "-ERR wrong number of arguments for 'incr' command"),
        ];
        check_amid_writes(server, &mut client, &middle);
        let stats = client.call("INFO commandstats").text().to_owned();
        for (name, calls, faults) in [
            ("incr", 78, "rejected_calls=2,failed_calls=0"),
            ("lpush", 2, "rejected_calls=0,failed_calls=2"),
        ] {
            let head = format!("cmdstat_{name}:calls={calls},");
            let is_it = |line: &str| line.starts_with(&head) && line.contains(faults);
            assert!(stats.lines().any(is_it), "{stats}");
        }
    });
}

#[test]
fn a_command_that_visits_another_database_leaves_the_next_ones_in_theirs() {
    at_each_thread_count(|server| {
        let middle = [("COPY KEY KEY DB 1 REPLACE", ":1"), ("MOVE KEY 1", ":0")];
        check_amid_writes(server, &mut server.client(), &middle);
    });
}

#[test]
fn rights_and_renames_hold_for_each_command() {
    for threads in THREAD_COUNTS {
        let server =
            (Launch::ringtide(threads).flags(&["--rename-command", "STRLEN LENGTH"])).start();
        let mut client = server.client();
        client.check("ACL SETUSER default -decr resetkeys ~n:*", "+OK");
        let middle = [
            (
                "DECR KEY",
                "-NOPERM User default has no permissions to run the 'decr' command",
            ),
            ("INCR other", "-NOPERM No permissions to access a key"),
            (
                "STRLEN KEY",
                "-ERR unknown command 'STRLEN', with args beginning with: 'KEY' ",
            ),
            ("LENGTH KEY", ":2"),
        ];
        check_amid_writes(&server, &mut client, &middle);
    }
}

#[test]
fn each_slow_command_is_logged_with_its_own_arguments() {
    at_each_thread_count(|server| {
        let mut client = server.client();
        client.check("CONFIG SET slowlog-log-slower-than 0", "+OK");
        client.pipeline((0..30).map(|number| format!("SET key {number}")));
        let log = client.call("SLOWLOG GET 30");
        let value = |entry: &ringtide_tests::Reply| entry.items()[3].items()[2].text().to_owned();
        let values = Vec::from_iter(log.items().iter().rev().map(value));
        assert_eq!(values, Vec::from_iter((0..30).map(|it| it.to_string())));
    });
}

#[test]
fn a_blocked_client_is_served_before_the_next_command() {
    at_each_thread_count(|server| {
        let (mut client, mut worker) = (server.client(), server.client());
        worker.send("BRPOP jobs 0");
        client.wait_for_blocked(1);
        client.send_all(["LLEN jobs", "LPUSH jobs a", "LPUSH jobs b", "RPOP jobs"]);
        for reply in [":0", ":1", ":1", "\"b\""] {
            client.expect(reply);
        }
        worker.expect("[\"jobs\" \"a\"]");
    });
}
