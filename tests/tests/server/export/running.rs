//! A dump of a server that goes on working.

use ringtide_tests::{Client, Group, Server, THREAD_COUNTS, inventory, wait_until};

use super::{Download, assert_refused, download, export, started_on};

const KEY_COUNT: usize = 12_000;

fn value(key: usize) -> String {
    format!("{key:0>1000}")
}

/// More than the sockets between them hold, so that a dump cannot end before it is read.
fn fill(client: &mut Client) {
    for first in (0..KEY_COUNT).step_by(500) {
        let pairs = (first..first + 500).map(|key| format!(" k{key} {}", value(key)));
        client.check(format!("MSET{}", String::from_iter(pairs)), "+OK");
    }
}

#[test]
fn each_dump_shows_its_own_moment_whatever_happens_while_it_is_read() {
    for threads in THREAD_COUNTS {
        let server = Server::start(threads);
        let mut client = server.client();
        client.check("XADD log 1 f v", r#""1-0""#);
        client.check("SWAPDB 0 1", "+OK");
        fill(&mut client);
        let first = Download::begin(server.client()).unwrap();
        client.pipeline((0..KEY_COUNT).step_by(3).map(|key| format!("DEL k{key}")));
        client.pipeline(
            (1..KEY_COUNT)
                .step_by(3)
                .map(|key| format!("SET k{key} changed")),
        );
        client.check("SWAPDB 0 1", "+OK");
        client.check("XADD log 2 f v", r#""2-0""#);
        let second = Download::begin(server.client()).unwrap();
        client.check("BGSAVE", "+Background saving started");
        client.check("FLUSHALL", "+OK");
        client.pipeline((0..2000).map(|key| format!("SET later{key} 1")));

        for (download, is_first) in [(second, false), (first, true)] {
            let loaded = started_on(&download.finish().unwrap());
            let mut loaded = loaded.client();
            loaded.check(format!("SELECT {}", u8::from(is_first)), "+OK");
            loaded.check("DBSIZE", ":1");
            loaded.check("XLEN log", if is_first { ":1" } else { ":2" });
            loaded.check(format!("SELECT {}", u8::from(!is_first)), "+OK");
            let count = if is_first {
                KEY_COUNT
            } else {
                KEY_COUNT * 2 / 3
            };
            loaded.check("DBSIZE", &format!(":{count}"));
            let names = String::from_iter((0..KEY_COUNT).map(|key| format!(" k{key}")));
            for (key, found) in loaded
                .call(format!("MGET{names}"))
                .items()
                .iter()
                .enumerate()
            {
                match (is_first, key % 3) {
                    (false, 0) => assert!(found.is_null()),
                    (false, 1) => assert_eq!(found.text(), "changed"),
                    _ => assert_eq!(found.text(), value(key)),
                }
            }
        }
    }
}

#[test]
fn unread_dumps_are_few_and_leave_nothing_behind() {
    let server = Server::start(2);
    let mut client = server.client();
    let used = |client: &mut Client| client.info("memory", "used_memory");
    fill(&mut client);
    client.check("SAVE", "+OK");
    let full = used(&mut client);
    let unread = [(); 4].map(|()| Download::begin(server.client()).unwrap());
    assert_refused(Download::begin(server.client()), "try again later");
    client.check("FLUSHALL", "+OK");
    drop(unread);
    wait_until("the flushed keys are freed", || {
        used(&mut client) < full - (8 << 20)
    });
    assert!(download(&server).unwrap().len() < 100);
}

#[test]
fn a_dump_needs_the_right_to_read_every_key() {
    let server = Server::start(2);
    for (rules, refusal) in [
        ("~* +@all -@dangerous +replconf", Some("NOPERM")),
        ("~app:* +@all", Some("NOPERM")),
        ("%W~* +@all", Some("NOPERM")),
        ("%R~* +sync +replconf", None),
    ] {
        let mut client = server.client();
        client.check(format!("ACL SETUSER ann reset on >word {rules}"), "+OK");
        client.check("AUTH ann word", "+OK");
        match (Download::begin(client), refusal) {
            (outcome, Some(refusal)) => assert_refused(outcome, refusal),
            (outcome, None) => assert!(outcome.unwrap().finish().is_some()),
        }
    }
}

#[test]
fn a_replica_of_redis_is_refused_at_each_step() {
    let server = Server::start(1);
    let mut client = server.client();
    client.check("REPLCONF capa eof capa psync2", "+OK");
    for command in ["REPLCONF listening-port 6380", "PSYNC ? -1", "SYNC"] {
        client.check(command, "-ERR ringtide cannot be the master...");
    }
    client.check(
        "REPLCONF rdb-filter-only functions",
        "-ERR ringtide has no functions...",
    );
}

#[test]
fn every_host_of_a_group_sends_a_dump_but_a_stopped_one_is_not_exported() {
    let mut group = Group::start(3, &[]);
    let (_, mut client) = group.leader();
    client.pipeline((1..300).map(|n| format!("XADD s{} {n} f v", n % 7)));
    group.assert_equal_data();
    let (leader, before) = (group.settle(), inventory(&mut client));
    let replica = group.others(leader)[0];
    for host in [leader, replica] {
        let dump = download(&group.servers[host]).unwrap();
        assert_eq!(inventory(&mut started_on(&dump).client()), before);
    }
    group.servers[replica].kill();
    assert_refused(export(&group.servers[replica].dir(), &[]), "group's log");
}
