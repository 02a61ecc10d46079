//! How hosts find each other, and whom they refuse.

use ringtide_tests::{Client, Group, Launch, Server, Site, wait_until};

use super::{STEADY, steady};
use crate::tls::Authority;

const CUT_OFF: &str = "-READONLY ...(this host ...)";

/// Starts the next host on the data of a lone server that has run `command`.
fn start_with_data(group: &mut Group, command: &str) {
    let mut server = Server::start(2);
    server
        .client()
        .pipeline([command, "SAVE", "RPUSH unsaved a"]);
    server.respawn_as(group.launch(group.servers.len()));
    group.servers.push(server);
}

#[track_caller]
fn wait_for_log(group: &Group, words: &str) {
    wait_until(&format!("a host logs {words:?}"), || {
        group
            .servers
            .iter()
            .any(|server| server.log().contains(words))
    });
}

#[test]
fn a_server_with_data_founds_a_group_with_empty_ones() {
    for place in [0, 2] {
        let mut group = Group::plan(3, &STEADY);
        (0..place).for_each(|_| group.start_next(&[]));
        start_with_data(&mut group, "XADD jobs 1-0 a b");
        let group = group.form();
        group.leader().1.check("EXISTS jobs unsaved", ":2");
        group.assert_equal_data();
    }
}

#[test]
fn two_servers_with_different_data_refuse_and_keep_it() {
    let mut group = Group::plan(3, &[]);
    start_with_data(&mut group, "SET owner first");
    start_with_data(&mut group, "SET owner second");
    for (server, owner) in group.servers.iter_mut().zip([r#""first""#, r#""second""#]) {
        assert!(!server.wait_for_exit().success());
        assert!(server.log().contains("data"), "{}", server.log());
        server.restart_as(Launch::ringtide(1));
        server.client().check("GET owner", owner);
    }
}

#[test]
fn a_wrong_secret_and_stray_bytes_are_refused_and_logged() {
    let mut group = Group::start(
        3,
        &steady(&["--peer-secret", "the right secret of the group"]),
    );
    let (leader, mut client) = group.leader();
    let (_, peer_port) = group.sites[leader].peer.rsplit_once(':').unwrap();
    let mut stray = Client::try_connect(peer_port.parse().unwrap()).unwrap();
    stray.send_bytes(&b"GET / HTTP/1.1\r\n".repeat(20));
    wait_for_log(&group, "does not speak the peer protocol");

    let stranger = (leader + 1) % 3;
    let launch = group
        .launch(stranger)
        .flags(&["--peer-secret", "another secret altogether"]);
    group.servers[stranger].restart_as(launch);
    wait_for_log(&group, "peer-secret");
    client.check("SET a b", "+OK");
    client.check("WAIT 2 50", ":1");
    group.client(stranger).check("SET a c", CUT_OFF);
}

#[test]
fn hosts_know_each_other_by_their_certificates() {
    let (authority, other) = (Authority::new(), Authority::new());
    let files = |it: &Authority| ["cert", "key"].map(|name| it.path(name));
    let ([cert, key], ca) = (files(&authority), authority.path("ca"));
    let flags = [
        "--tls-replication",
        "yes",
        "--tls-ca-cert-file",
        &ca,
        "--tls-cert-file",
        &cert,
        "--tls-key-file",
        &key,
    ];
    let sites = (0..3).map(|_| Site::new("localhost", None)).collect();
    let mut group = Group::at(sites, &steady(&flags)).form();
    let (leader, mut client) = group.leader();
    client.check("SET a b", "+OK");
    group.assert_equal_data();

    let (stranger, [cert, key]) = ((leader + 1) % 3, files(&other));
    let launch = group
        .launch(stranger)
        .flags(&["--tls-cert-file", &cert, "--tls-key-file", &key]);
    group.servers[stranger].restart_as(launch);
    wait_for_log(&group, "invalid peer certificate");
    client.check("SET later b", "+OK");
    client.check("WAIT 2 50", ":1");
    group.client(stranger).check("SET a c", CUT_OFF);
}

#[test]
fn the_last_host_founds_a_new_group_on_all_of_its_log() {
    let mut group = Group::start(3, &STEADY);
    let (leader, mut client) = group.leader();
    client.pipeline(["RPUSH jobs saved", "SAVE", "RPUSH jobs unsaved"]);
    client.check("WAIT 2 0", ":2");
    client.check("MEMBERS REFOUND", "-ERR the group has a majority");

    group.servers.iter_mut().for_each(Server::kill);
    group.restart(leader);
    let refound = |group: &Group| group.client(leader).call("MEMBERS REFOUND");
    wait_until("it misses its peers", || {
        refound(&group).matches("-ERR cannot reach ...")
    });
    for host in group.others(leader) {
        let dir = group.servers[host].dir();
        std::fs::remove_dir_all(&dir).unwrap();
        std::fs::create_dir(dir).unwrap();
        group.restart(host);
    }
    wait_until("it agrees", || refound(&group).matches("+OK"));
    group.leader().1.check("LLEN jobs", ":2");
    group.assert_equal_data();
}

#[test]
fn a_server_of_another_group_is_refused_and_keeps_its_data() {
    let mut group = Group::start(3, &STEADY);
    let (leader, mut client) = group.leader();
    let stranger = (leader + 1) % 3;
    group.servers[stranger].kill();
    let dir = group.servers[stranger].dir();
    std::fs::remove_dir_all(&dir).unwrap();
    std::fs::create_dir(dir).unwrap();
    let alone = ["--peers", &group.sites[stranger].peer];
    let launch = group.launch(stranger).flags(&alone);
    group.servers[stranger].restart_as(launch);
    wait_for_log(&group, "the caller in another group");
    client.check("SET ours 1", "+OK");
    let mut other = group.client(stranger);
    wait_until("it leads its own group", || {
        other.call("SET theirs 1").matches("+OK")
    });
    other.check("EXISTS ours", ":0");
    client.check("EXISTS theirs", ":0");
}
