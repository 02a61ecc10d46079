//! A restart brings back exactly what was there.

use std::time::{SystemTime, UNIX_EPOCH};

use ringtide_tests::{Launch, Server, wait_until};

use super::history::History;
use super::image::Image;
use super::{NO_AUTOMATIC_CHECKPOINTS, SETUPS, THREAD_TOUR, folder, launch, seed};

fn write(server: &Server, history: &mut History, database: usize, steps: usize) {
    let mut client = server.client();
    client.check(format!("SELECT {database}"), "+OK");
    for _ in 0..steps / 50 {
        let commands: Vec<_> = (0..50).flat_map(|_| history.any_step()).collect();
        for (reply, command) in client.pipeline(&commands).iter().zip(&commands) {
            let reply = reply.to_string();
            let is_misspelt = ["syntax", "unknown", "arguments"].map(|word| reply.contains(word));
            assert!(!is_misspelt.contains(&true), "{command}: {reply}");
        }
    }
}

/// `saves` says whether a round has a checkpoint halfway, and whether it has one at its end.
fn tour(policy: &str, seed: u64, saves: (bool, bool)) {
    let launch = |threads| launch(threads, policy).flags(NO_AUTOMATIC_CHECKPOINTS);
    let mut server = launch(1).start();
    let mut history = History::new(seed, [0, 15]);
    for (round, threads) in THREAD_TOUR.into_iter().enumerate() {
        for saves in [saves.0, saves.1] {
            write(&server, &mut history, [0, 7][round % 2], 250);
            if saves {
                server.client().check("SAVE", "+OK");
            }
        }
        let before = Image::of(&server);
        server.restart_as(launch(threads));
        Image::of(&server).assert_is(&before, &format!("in round {round} of seed {seed}"));
    }
}

#[test]
fn random_writes_come_back_exactly_from_the_log() {
    tour("no", seed(), (false, false));
}

#[test]
fn random_writes_come_back_exactly_from_a_checkpoint() {
    tour("everysec", seed() + 1000, (false, true));
}

#[test]
fn random_writes_come_back_exactly_from_a_checkpoint_and_the_log() {
    tour("always", seed() + 2000, (true, false));
}

/// Runs `test` with a function that restarts the server: from its log, then from a checkpoint.
fn each_way_back(test: impl Fn(&mut Server, &dyn Fn(&mut Server))) {
    for (threads, policy) in SETUPS {
        for last_command in ["PING", "SAVE"] {
            let launch = launch(threads, policy).flags(NO_AUTOMATIC_CHECKPOINTS);
            test(&mut launch.start(), &|server| {
                server.client().check(last_command, "+...");
                server.kill();
            });
        }
    }
}

#[test]
fn a_stream_remembers_what_its_entries_no_longer_show() {
    each_way_back(|server, kill| {
        let mut client = server.client();
        let resends = [
            "XADD once IDMP producer token * f v",
            "XADD once IDMPAUTO producer * f w",
        ];
        let ids = client.pipeline(resends);
        client.check("XADD emptied 9000000000000-5 f v", r#""?-5""#);
        client.check("XDEL emptied 9000000000000-5", ":1");
        kill(server);
        server.restart();
        let mut client = server.client();
        assert_eq!(client.pipeline(resends), ids);
        client.check("XLEN once", ":2");
        client.check("XADD emptied * f v", r#""9000000000000-6""#);
    });
}

#[test]
fn every_database_and_any_bytes_survive() {
    each_way_back(|server, kill| {
        let mut client = server.client();
        let bytes: Vec<u8> = (0..=255).cycle().take(70_000).collect();
        let command = |name: &str| ringtide_tests::Command::from(name).arg(&bytes[..300]);
        for database in 0..16 {
            client.check(format!("SELECT {database}"), "+OK");
            client.check(command("SET").arg(&bytes[database..]), "+OK");
        }
        kill(server);
        server.restart();
        let mut client = server.client();
        for database in 0..16 {
            client.check(format!("SELECT {database}"), "+OK");
            assert!(client.call(command("GET")).bytes() == &bytes[database..]);
        }
    });
}

fn unix_ms() -> i64 {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
    now.as_millis() as i64
}

#[test]
fn keys_expire_while_the_server_is_down_unless_they_were_reprieved() {
    each_way_back(|server, kill| {
        let mut client = server.client();
        client.transaction([
            "SET lapsed 1 PX 200",
            "RPUSH queue a",
            "PEXPIRE queue 200",
            "RPUSH queue b",
            "SET reprieved 1 PX 200",
            "APPEND reprieved 2",
            "PERSIST reprieved",
            "SET renewed 1 PX 200",
            "PEXPIREAT renewed 9000000000000",
        ]);
        let deadline_ms = unix_ms() + 200;
        kill(server);
        wait_until("the keys are due", || unix_ms() > deadline_ms);
        server.restart();
        let mut client = server.client();
        wait_until("they go untouched", || client.call("DBSIZE").matches(":2"));
        client.check("MGET lapsed reprieved renewed", r#"[$-1 "12" "1"]"#);
        client.check("RPUSH queue c", ":1");
        server.restart();
        let mut client = server.client();
        client.check("LRANGE queue 0 -1", r#"["c"]"#);
        client.check("TTL queue", ":-1");
    });
}

#[test]
fn a_start_with_other_threads_can_be_killed_at_each_change_to_the_folder() {
    let mut server = launch(2, "no").flags(NO_AUTOMATIC_CHECKPOINTS).start();
    let mut history = History::new(seed(), [0, 15]);
    write(&server, &mut history, 0, 500);
    server.client().check("SAVE", "+OK");
    write(&server, &mut history, 0, 200);
    let before = Image::of(&server);
    server.kill();
    let files = folder::read(&folder::path(&server));
    for changes in 1..=12 {
        folder::restore(&server, &files);
        folder::interrupt_start(&mut server, launch(5, "no"), changes);
        server.restart_as(launch([1, 2, 5][changes % 3], "no"));
        Image::of(&server).assert_is(&before, &format!("after {changes} changes"));
        server.kill();
    }
}

#[test]
fn a_first_start_can_be_killed_at_each_change_to_the_folder() {
    let mut server = Server::start(1);
    for changes in 1..=8 {
        server.kill();
        folder::restore(&server, &folder::Files::new());
        folder::interrupt_start(&mut server, Launch::ringtide(2), changes);
        server.restart();
        server.client().check("INCR starts", ":1");
    }
}

#[test]
fn without_a_log_the_folder_is_named_and_left_alone() {
    let mut server = Server::start(1);
    server.client().check("SET kept 1", "+OK");
    server.restart_as(Launch::ringtide(1).flags(&["--appendonly", "no"]));
    assert!(server.log().contains("neither read nor changed"));
    let mut client = server.client();
    client.check("SET passing 1", "+OK");
    client.check("SAVE", "-ERR ...--appendonly no");
    server.restart_as(Launch::ringtide(1));
    server.client().check("KEYS *", r#"["kept"]"#);
}

#[test]
fn a_folder_in_use_is_locked_and_its_server_undisturbed() {
    let mut server = Server::start(1);
    server.client().check("INCR n", ":1");
    assert!(folder::refusal(&server).contains("locked by another ringtide"));
    assert!(folder::check(&server, &["--repair"], 1).contains("locked"));
    server.client().check("INCR n", ":2");
    server.restart();
    server.client().check("INCR n", ":3");
}

#[test]
fn waitaof_answers_once_every_log_has_synced_the_connections_writes() {
    let server = Launch::ringtide(2).flags(&["--appendfsync", "no"]).start();
    let mut client = server.client();
    for shard in 0..2 {
        client.check("CONFIG SET appendfsync no", "+OK");
        client.send(format!("SET {} 1", server.key_on(shard, "key")));
        client.send("WAITAOF 1 0 30");
        client.expect("+OK");
        client.expect("[:0 :0]");
        client.send("WAITAOF 1 0 0");
        server
            .client()
            .check("CONFIG SET appendfsync everysec", "+OK");
        client.expect("[:1 :0]");
    }
}
