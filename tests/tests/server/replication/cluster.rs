//! `--cluster-enabled`.

use ringtide_tests::{Group, wait_until};

use super::steady;

const ENABLED: [&str; 2] = ["--cluster-enabled", "yes"];

#[test]
fn replicas_redirect_to_the_leader_which_owns_every_slot() {
    let group = Group::start(3, &steady(&ENABLED));
    let (leader, mut client) = group.leader();
    let port = group.servers[leader].port();
    let (moved, id) = (
        format!("-MOVED 12182 127.0.0.1:{port}"),
        client.call("CLUSTER MYID"),
    );
    client.check("CLUSTER KEYSLOT foo", ":12182");
    client.check("MSET foo 1 bar 2", "+OK");
    for host in 0..3 {
        let mut client = group.client(host);
        let slots = format!(r#"[[:0 :16383 ["127.0.0.1" :{port} {id} []] [...] [...]]]"#);
        client.check("CLUSTER SLOTS", &slots);
        client.check(
            "CLUSTER SHARDS",
            &format!(r#"[["slots" [:0 :16383] "nodes" [["id" {id} ...]]]"#),
        );
        client.check(
            "CLUSTER INFO",
            "...cluster_state:ok...cluster_known_nodes:3...",
        );
        client.check(
            "CLUSTER NODES",
            &format!("... 127.0.0.1:{port}@? ...master - 0 ? ? connected 0-16383..."),
        );
        client.check("INFO", "...redis_mode:cluster...cluster_enabled:1...");
    }
    let mut replica = group.client((leader + 1) % 3);
    replica.check("GET foo", &moved);
    replica.check("READONLY", "+OK");
    wait_until("the replica has it", || {
        replica.call("GET foo").matches(r#""1""#)
    });
    replica.check("SET foo 2", &moved);
    replica.check("READWRITE", "+OK");
    replica.check("GET foo", &moved);
}

#[test]
fn the_cluster_is_down_only_without_a_majority() {
    let mut group = Group::start(3, &ENABLED);
    let (old, _) = group.leader();
    let to_the_dead = format!("-MOVED ? 127.0.0.1:{}", group.servers[old].port());
    group.servers[old].kill();
    wait_until("the election is over", || {
        let reply = group.client((old + 1) % 3).try_call("SET foo 1");
        reply.is_ok_and(|reply| {
            assert!(!reply.matches("-CLUSTERDOWN..."));
            !reply.matches(&to_the_dead)
        })
    });
    group.servers[(old + 2) % 3].kill();
    let down = "-CLUSTERDOWN The cluster is down: this host cannot reach a majority of its group";
    wait_until("the cluster is down", || {
        let reply = group.client((old + 1) % 3).try_call("SET foo 1");
        reply.is_ok_and(|reply| reply.matches(down))
    });
    group
        .client((old + 1) % 3)
        .check("CLUSTER INFO", "...cluster_state:fail...");
}
