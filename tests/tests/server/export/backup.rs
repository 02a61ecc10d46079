//! `ringtide backup`.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};

use ringtide_tests::{Group, Launch, Server, inventory};

use super::{assert_refused, back_up, export, started_on};
use crate::dumps::stocked;
use crate::import::stopped_with;

#[test]
fn a_backup_holds_every_type_and_policy_and_can_be_exported() {
    let (server, mut restored) = (stocked(3), stopped_with(&[]));
    let mut client = server.client();
    client.check("XADD jobs-kept 1 f v", r#""1-0""#);
    client.check("XRETAIN jobs-kept MAXLEN 100", "+OK");
    let before = inventory(&mut client);
    let printed = back_up(&server, &restored.dir(), &[]).unwrap();
    assert!(printed.contains("is sound"), "{printed}");
    assert_refused(back_up(&server, &restored.dir(), &[]), "exists");

    let (dump, _) = export(&restored.dir(), &[]).unwrap();
    assert_eq!(inventory(&mut started_on(&dump).client()), before);
    restored.restart_as(Launch::ringtide(3));
    assert_eq!(inventory(&mut restored.client()), before);
    let policy = restored.client().call("XRETAIN jobs-kept");
    assert_eq!(policy, client.call("XRETAIN jobs-kept"));
    restored.client().check("SET later 1", "+OK");
    restored.restart();
    restored.client().check("GET later", r#""1""#);
}

#[test]
fn a_backup_is_one_moment_while_writes_and_checkpoints_go_on() {
    let (server, is_done) = (Server::start(3), AtomicBool::new(false));
    let keys = [0, 1, 2].map(|shard| server.key_on(shard, "log"));
    let append = || {
        keys.iter()
            .map(|key| format!("XADD {key} * f {}", "v".repeat(2000)))
    };
    let mut client = server.client();
    let backups = std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut client = server.client();
            while !is_done.load(Ordering::Relaxed) {
                client.transaction(append());
                client.call("BGSAVE");
            }
        });
        let backups = [(); 3].map(|()| {
            let (len, restored) = (client.call(format!("XLEN {}", keys[0])), stopped_with(&[]));
            (back_up(&server, &restored.dir(), &[]), len, restored)
        });
        is_done.store(true, Ordering::Relaxed);
        backups
    });
    for (outcome, least, mut restored) in backups {
        outcome.unwrap();
        restored.restart_as(Launch::ringtide(2));
        let lens =
            (keys.each_ref()).map(|key| restored.client().call(format!("XLEN {key}")).integer());
        assert!(
            lens == [lens[0]; 3] && lens[0] >= least.integer(),
            "{lens:?}"
        );
    }
}

#[test]
fn a_backup_of_a_replica_or_a_lone_server_founds_a_group() {
    let (group, alone) = (Group::start(3, &[]), Server::start(2));
    group.leader().1.check("SET greeting hello", "+OK");
    alone.client().check("SET greeting hello", "+OK");
    group.assert_equal_data();
    let replica = &group.servers[group.others(group.settle())[0]];
    for (source, is_replica) in [(replica, true), (&alone, false)] {
        let (mut founded, mut first) = (Group::plan(3, &[]), stopped_with(&[]));
        let printed = back_up(source, &first.dir(), &[]).unwrap();
        assert_eq!(printed.contains("is a replica"), is_replica, "{printed}");
        first.respawn_as(founded.launch(0));
        founded.servers.push(first);
        let founded = founded.form();
        founded.leader().1.check("GET greeting", r#""hello""#);
        founded.assert_equal_data();
    }
}

#[test]
fn nothing_is_copied_from_the_wrong_folder_or_from_a_server_without_one() {
    let (server, other, home) = (
        Server::start(1),
        Server::start(1),
        tempfile::tempdir().unwrap(),
    );
    let wrong = ["--dir", &other.dir().display().to_string()].map(str::to_owned);
    assert_refused(
        back_up(&server, home.path(), &[&wrong[0], &wrong[1]]),
        "holds other data",
    );
    let unsaved = Launch::ringtide(1).flags(&["--appendonly", "no"]).start();
    assert_refused(back_up(&unsaved, home.path(), &[]), "redis-cli --rdb");
    assert_eq!(fs::read_dir(home.path()).unwrap().count(), 0);
}
