//! What a host does with the folder that it finds at its start.

use std::fs;

use ringtide_tests::{Group, Server, wait_until};

use super::STEADY;
use crate::durability::folder::check;

#[test]
fn a_restarted_host_never_shows_less_than_it_has_shown() {
    let mut group = Group::start(3, &[]);
    wait_until("a write is acknowledged", || {
        let reply = group.leader().1.try_call("SET a b");
        reply.is_ok_and(|it| it.matches("+OK"))
    });
    group.assert_equal_data();
    group.servers.iter_mut().for_each(Server::kill);

    group.restart(0);
    let mut client = group.client(0);
    let reply = client.call("GET a").to_string();
    assert!(reply.starts_with("-LOADING"), "{reply}");
    assert!(reply.contains("majority"), "{reply}");
    client.check("PING", "+PONG");

    group.restart(1);
    wait_until("the host serves reads", || {
        let reply = group.client(0).call("GET a");
        assert!(!reply.is_null(), "it has forgotten a write");
        !reply.is_error()
    });
}

#[test]
fn a_copy_of_another_members_folder_is_refused() {
    let mut group = Group::start(3, &STEADY);
    group.servers.iter_mut().for_each(Server::kill);
    let [original, copy] = [0, 1].map(|host| group.servers[host].dir());
    fs::remove_dir_all(&copy).unwrap();
    fs::rename(original, copy).unwrap();

    let launch = group.launch(1);
    let server = &mut group.servers[1];
    server.respawn_as(launch);
    assert!(!server.wait_for_exit().success());
    let advice = format!("--peer-address {}", group.sites[0].peer);
    assert!(server.log().contains(&advice), "{}", server.log());
}

#[test]
fn a_lone_servers_backup_does_not_pass_for_the_data_that_founded_the_group() {
    let lone = |command| {
        let mut server = Server::start(1);
        server.client().check(command, "+OK");
        server.kill();
        server
    };
    let (mut founder, backup) = (lone("SET a founder"), lone("SET a backup"));
    let mut group = Group::plan(3, &[]);
    founder.respawn_as(group.launch(0));
    group.servers.push(founder);
    let mut group = group.form();
    group.assert_equal_data();
    wait_until("the founder saves", || {
        let reply = group.client(0).try_call("SAVE");
        reply.is_ok_and(|it| it.matches("+OK"))
    });
    group.restart(0);
    group.assert_equal_data();

    let launch = group.launch(0);
    let server = &mut group.servers[0];
    server.kill();
    let [own, other] = [&*server, &backup].map(|it| it.dir().join("ringtide-data"));
    fs::remove_dir_all(&own).unwrap();
    fs::rename(other, own).unwrap();
    server.respawn_as(launch);
    assert!(!server.wait_for_exit().success());
    assert!(server.log().contains("different data"), "{}", server.log());
}

#[test]
fn a_check_says_that_it_leaves_out_the_groups_log_and_repairs_nothing() {
    let mut group = Group::start(3, &STEADY);
    group.servers.iter_mut().for_each(Server::kill);
    let server = &group.servers[0];
    assert!(check(server, &[], 0).contains("only its last checkpoint is checked"));
    fs::write(server.dir().join("ringtide-data/manifest"), "damaged").unwrap();
    assert!(check(server, &["--repair"], 1).contains("the leader refills it"));
}
