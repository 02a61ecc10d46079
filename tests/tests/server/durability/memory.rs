//! How much memory the data takes when nobody has set a limit, and after a restart.

use ringtide_tests::{Client, Command, Launch, Reply, wait_until};

use super::unread::ALL_READ;

const MIB: u64 = 1 << 20;

/// Sends `command` with values of 16 KiB, a mebibyte in all.
fn write_a_mebibyte(client: &mut Client, command: &str) -> Vec<Reply> {
    let mut values = vec![0; MIB as usize];
    fastrand::Rng::with_seed(1).fill(&mut values);
    client.pipeline(
        values
            .chunks(16 << 10)
            .map(|value| Command::from(command).arg(value)),
    )
}

#[test]
fn without_maxmemory_a_stream_outgrows_the_machine_and_a_list_is_refused_in_time() {
    let mut server = Launch::ringtide(2).resident_limit(40 * MIB).start();
    server.capped(110, || {
        let mut client = server.client();
        for _ in 0..130 {
            let replies = write_a_mebibyte(&mut client, "XADD big * f");
            assert!(!replies.iter().any(Reply::is_error));
        }
    });
    server.restart();
    let mut client = server.client();
    client.check("XLEN big", &format!(":{}", 130 * 64));
    assert!(client.info("persistence", "cold_bytes") > 90 * MIB);

    let is_refused = |_: &u64| write_a_mebibyte(&mut client, "RPUSH jobs")[63].matches("-OOM ...");
    let taken_mib = (0..40).find(is_refused).expect("the list is refused");
    assert!(taken_mib > 10, "{taken_mib}");
    client.check("XGROUP CREATE big workers 0", "+OK");
    assert!(!client.call("BLMOVE jobs busy LEFT LEFT 0").is_error());
    let reply = client.transaction(["LMOVE jobs busy LEFT LEFT", "LLEN busy"]);
    assert!(reply.matches("[... :2]"));
    client.check("CONFIG SET maxmemory 1mb", "+OK");
    client.check("LMOVE jobs busy LEFT LEFT", "-OOM ...");
    client.check("DEL jobs", ":1");
}

#[test]
fn copies_stay_shared_after_a_restart() {
    let mut server = Launch::ringtide(3).start();
    let mut client = server.client();
    for write in ["RPUSH list", "XADD stream * f", "APPEND text"] {
        (0..4).for_each(|_| drop(write_a_mebibyte(&mut client, write)));
    }
    for key in ["list", "stream", "text"] {
        (0..10).for_each(|copy| client.check(format!("COPY {key} {key}{copy}"), ":1"));
    }
    client.check("SAVE", "+OK");
    for (threads, reads_late) in [(3, true), (2, false), (2, true)] {
        server.restart_as(Launch::ringtide(threads));
        wait_until("all is read", || {
            !reads_late || server.log().contains(ALL_READ)
        });
        let mut client = server.client();
        let used_mib = client.info("memory", "used_memory") / MIB;
        assert!((12..20).contains(&used_mib), "{used_mib} MiB");
        client.check("LLEN list9", ":256");
        client.check("XLEN stream9", ":256");
    }
    let mut client = server.client();
    client.check("APPEND text3 !", &format!(":{}", 4 * MIB + 1));
    client.check("STRLEN text4", &format!(":{}", 4 * MIB));
}

#[test]
fn copies_of_members_stay_shared_after_a_restart_and_change_apart() {
    let mut server = Launch::ringtide(3).start();
    let mut client = server.client();
    let name = |number: usize| format!("{number:0500}");
    let types = [
        ("HSET hash # 1", "HDEL", "HLEN", "hash"),
        ("SADD set #", "SREM", "SCARD", "set"),
        ("ZADD zset 1 #", "ZREM", "ZCARD", "zset"),
    ];
    for (add, remove, _, key) in types {
        client.pipeline((0..4000).map(|number| add.replace('#', &name(number))));
        for copy in 0..10 {
            client.check(format!("COPY {key} {key}{copy}"), ":1");
            client.check(format!("{remove} {key}{copy} {}", name(3000 + copy)), ":1");
        }
    }
    client.check("SAVE", "+OK");
    let before = client.info("memory", "used_memory");
    for threads in [3, 2, 2] {
        server.restart_as(Launch::ringtide(threads));
        let after = server.client().info("memory", "used_memory");
        assert!(after < before + 3 * MIB, "{before} became {after}");
    }
    let mut client = server.client();
    for (_, remove, count, key) in types {
        for copy in 0..2 {
            let names = format!("{} {}", name(7), name(3000 + copy));
            client.check(format!("{remove} {key}{copy} {names}"), ":1");
        }
        client.check(format!("{count} {key}"), ":4000");
    }
}

#[test]
fn a_start_leaves_blocks_on_disk_to_make_room_for_what_cannot_stay_there() {
    let mut server = Launch::ringtide(2).start();
    let mut client = server.client();
    for (write, mebibytes) in [("XADD stream * f", 7), ("APPEND text", 10)] {
        (0..mebibytes).for_each(|_| drop(write_a_mebibyte(&mut client, write)));
    }
    client.check("SAVE", "+OK");
    server.restart_as(Launch::ringtide(2).flags(&["--maxmemory", "16mb"]));
    assert!(server.client().info("persistence", "cold_bytes") > 6 * MIB + MIB / 2);
}
