//! The setting `databases`.

use ringtide_tests::{Launch, THREAD_COUNTS, wait_until};

fn launch(threads: usize, count: &str) -> Launch {
    Launch::ringtide(threads).flags(&["--databases", count])
}

#[test]
fn no_command_reaches_beyond_the_last_database() {
    for count in [1, 1025] {
        let server = launch(2, &count.to_string()).start();
        let mut client = server.client();
        client.check("SET k v", "+OK");
        for lead in ["SELECT", "MOVE k", "COPY k c DB", "SWAPDB 0"] {
            client.check(format!("{lead} {count}"), "-ERR DB index is out of range");
        }
        client.check(format!("SELECT {}", count - 1), "+OK");
    }
}

#[test]
fn high_databases_survive_in_logs_and_checkpoints_at_any_number_of_threads() {
    const USED: [u32; 6] = [125, 126, 127, 128, 1024, 65_535];
    let mut server = launch(2, "1000000").start();
    assert!(server.log().contains("there are 65536 databases"));
    let mut client = server.client();
    client.pipeline(["SELECT 500", "SET flushed v", "FLUSHALL"]);
    for db in USED {
        client.pipeline([
            "SELECT 300".to_owned(),
            format!("SET moved {db} EX 9000"),
            format!("MOVE moved {db}"),
            format!("SELECT {db}"),
            format!("RPUSH jobs {db}"),
        ]);
    }
    client.check("SWAPDB 128 40000", "+OK");
    for threads in THREAD_COUNTS {
        server.restart_as(launch(threads, "65536"));
        let mut client = server.client();
        let keyspace = client.call("INFO keyspace");
        assert_eq!(keyspace.text().matches("keys=").count(), USED.len());
        for db in USED {
            let now = if db == 128 { 40_000 } else { db };
            assert!(
                keyspace
                    .text()
                    .contains(&format!("db{now}:keys=2,expires=1"))
            );
            client.check(format!("SELECT {now}"), "+OK");
            client.check("GET moved", &format!("\"{db}\""));
            client.check("LRANGE jobs 0 -1", &format!("[\"{db}\"]"));
        }
        client.check("SAVE", "+OK");
    }
    server.respawn_as(launch(1, "1025"));
    assert_eq!(server.wait_for_exit().code(), Some(1));
    assert!(server.log().contains("--databases must be at least 65536"));
}

#[test]
fn keys_expire_and_clients_wait_and_watch_in_high_databases() {
    let server = launch(2, "1025").start();
    let (mut writer, mut waiter, mut watcher) = (server.client(), server.client(), server.client());
    for db in [20, 700, 1024] {
        writer.pipeline([format!("SELECT {db}"), "SET brief v PX 1".to_owned()]);
    }
    wait_until("all have expired", || {
        writer.info("stats", "expired_keys") == 3
    });
    waiter.check("SELECT 1024", "+OK");
    waiter.send("BLPOP jobs 0");
    watcher.pipeline(["SELECT 1024", "WATCH jobs"]);
    writer.wait_for_blocked(1);
    writer.check("RPUSH jobs a", ":1");
    waiter.expect(r#"["jobs" "a"]"#);
    assert!(watcher.pipeline(["MULTI", "PING", "EXEC"])[2].is_null());
}
