//! No command is lost or doubled when a link, a process or a leader goes.

use std::thread;
use std::time::{Duration, Instant};

use ringtide_tests::{Client, Group, Launch, THREAD_COUNTS};

use super::master::{FIRST_OFFSET, ID, Link, Master, encode, small_dump};

/// Its keys are on several shards, and only the stream's first command selects their database.
const TRANSFER: &str = "MULTI;INCR a;DECR b;RPUSH c x;EXEC";
const SELECT: &str = "SELECT 2";

/// Sends the history from wherever the link stands, and ends in the middle of a transaction.
fn send_more(link: &mut Link, random: &mut fastrand::Rng) {
    let (unit, sent) = (
        encode(TRANSFER),
        link.offset - FIRST_OFFSET - encode(SELECT).len(),
    );
    assert_eq!(sent % unit.len(), 0, "the follower stands inside a unit");
    let more = unit.repeat(1000);
    for part in more[..random.usize(more.len() / 2..more.len())].chunks(3000) {
        link.send_bytes(part);
    }
}

/// Checks that the keys hold all the transfers before the offset, and no others.
#[track_caller]
fn assert_stands_at(client: &mut Client, offset: usize) {
    let count = (offset - FIRST_OFFSET - encode(SELECT).len()) / encode(TRANSFER).len();
    client.check(SELECT, "+OK");
    client.check("MGET a b", &format!(r#"["{count}" "-{count}"]"#));
    client.check("LLEN c", &format!(":{count}"));
}

#[test]
fn a_killed_follower_goes_on_after_the_last_command_that_it_holds() {
    let (master, mut random) = (Master::listen(), fastrand::Rng::with_seed(1));
    let launch = |threads| {
        Launch::with_defaults(threads).flags(&["--replicaof", "127.0.0.1", &master.port()])
    };
    let mut server = launch(2).start();
    let mut link = master.accept();
    link.send_dump(ID, &small_dump());
    link.run(&format!("{SELECT};{TRANSFER}"));
    for (round, &threads) in THREAD_COUNTS.iter().cycle().take(6).enumerate() {
        if round % 2 == 0 {
            server.client().call("BGSAVE");
        }
        send_more(&mut link, &mut random);
        let acknowledged = link.next_ack();
        match round % 4 {
            3 => drop(link),
            _ => server.restart_as(launch(threads)),
        }
        link = master.accept();
        assert!(link.psync().contains(ID) && link.offset >= acknowledged);
        assert_stands_at(&mut server.client(), link.offset);
        server.client().check("SET k w", "-READONLY ...");
        link.go_on();
        link.wait_for_ack();
    }

    // A setting that is left over from the move does not undo it, even if no key is left.
    server.client().check("REPLICAOF NO ONE", "+OK");
    server.client().check("FLUSHALL", "+OK");
    server.client().check("SAVE", "+OK");
    server.restart();
    server.client().check("SET k w", "+OK");
    assert!(server.log().contains("no longer applies"));
}

#[test]
fn the_next_leader_of_a_group_goes_on_following() {
    let (master, mut random) = (Master::listen(), fastrand::Rng::with_seed(1));
    let mut group = Group::start(3, &[]);
    let (first, mut client) = group.leader();
    let replica = group.others(first)[0];
    (group.client(replica)).check(master.replicaof(), "-ERR only the leader...");
    let mut link = master.lead(&mut client, &small_dump());
    link.run(&format!("{SELECT};{TRANSFER}"));
    send_more(&mut link, &mut random);
    let acknowledged = link.next_ack();
    group.restart(first);

    link = master.accept();
    assert!(link.psync().contains(ID) && link.offset >= acknowledged);
    let (_, mut client) = group.leader();
    client.check("SET k w", "-READONLY ...");
    link.go_on();
    link.run(TRANSFER);
    assert_stands_at(&mut client, link.offset);
    client.check("REPLICAOF NO ONE", "+OK");
    client.check("FAILOVER", "+OK");
    group.client(group.settle()).check("SET k w", "+OK");
    group.assert_equal_data();
}

/// A busy master's backlog is short, so a pause would cost a new copy and the publishes in between.
#[test]
fn a_link_that_has_lasted_is_replaced_without_the_pause_between_attempts() {
    const PAUSE: Duration = Duration::from_millis(500);
    let (master, server) = (Master::listen(), Launch::with_defaults(1).start());
    let mut link = master.lead(&mut server.client(), &small_dump());
    // A busy machine may delay any attempt, but a pause delays them all.
    for _ in 0..10 {
        link.run("INCR a");
        thread::sleep(PAUSE);
        let lost = Instant::now();
        drop(link);
        link = master.accept();
        if lost.elapsed() < PAUSE {
            return;
        }
        link.go_on();
    }
    panic!("the follower paused each time");
}
