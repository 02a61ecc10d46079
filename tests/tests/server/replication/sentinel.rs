//! `--sentinel-port`.

use ringtide_tests::{Client, Group, wait_until};

use super::steady;

const PORT: [&str; 2] = ["--sentinel-port", Group::SPARE_PORT];

fn sentinel(group: &Group, host: usize) -> Client {
    Client::try_connect(group.sites[host].spare_port).unwrap()
}

fn address(group: &Group, host: usize) -> String {
    format!(r#"["127.0.0.1" "{}"]"#, group.servers[host].port())
}

#[test]
fn every_host_describes_the_group_and_can_be_asked_for_a_failover() {
    let group = Group::start(
        3,
        &steady(&[&PORT[..], &["--sentinel-master-name", "mq"]].concat()),
    );
    let (leader, _) = group.leader();
    let port = group.servers[leader].port();
    for host in 0..3 {
        let mut client = sentinel(&group, host);
        client.check(
            "SENTINEL get-master-addr-by-name mq",
            &address(&group, leader),
        );
        client.check("SENTINEL GET-MASTER-ADDR-BY-NAME mymaster", "*-1");
        client.check(
            "SENTINEL MASTER mymaster",
            "-ERR No such master with that name",
        );
        client.check(
            "SENTINEL MASTERS",
            &format!(r#"[["name" "mq" "ip" "127.0.0.1" "port" "{port}" ... "flags" "master" ..."num-other-sentinels" "2"...]]"#),
        );
        client.check(
            "SENTINEL REPLICAS mq",
            r#"[[..."flags" "slave"...] [..."flags" "slave"...]]"#,
        );
        assert_eq!(client.call("SENTINEL SENTINELS mq").items().len(), 2);
        client.check("SENTINEL CKQUORUM mq", "+OK 3 usable Sentinels...");
        client.check("ROLE", r#"["sentinel" ["mq"]]"#);
        client.check("PUBLISH +switch-master forged", "-ERR unknown command...");
        client.check("GET a", "-ERR unknown command...");
    }
    let mut old = leader;
    for distance in [0, 1] {
        let mut client = sentinel(&group, (old + distance) % 3);
        client.check("SENTINEL FAILOVER mq", "+OK");
        let new = group.settle();
        assert_ne!(std::mem::replace(&mut old, new), new);
        client.check("SENTINEL GET-MASTER-ADDR-BY-NAME mq", &address(&group, new));
    }
}

#[test]
fn subscribers_hear_of_a_failover_and_nobody_is_named_without_a_majority() {
    let mut group = Group::start(3, &PORT);
    let (old, _) = group.leader();
    let last = (old + 1) % 3;
    let (mut subscriber, mut asker) = (sentinel(&group, last), sentinel(&group, last));
    subscriber.check(
        "SUBSCRIBE +switch-master",
        r#"["subscribe" "+switch-master" :1]"#,
    );
    group.servers[old].kill();
    let (new, _) = group.leader();
    let switch = format!(
        r#"["message" "+switch-master" "mymaster 127.0.0.1 ? 127.0.0.1 {}"]"#,
        group.servers[new].port()
    );
    wait_until("the new leader is announced", || {
        subscriber.read().matches(&switch)
    });

    group.servers[(old + 2) % 3].kill();
    wait_until("no leader is named", || {
        asker
            .call("SENTINEL GET-MASTER-ADDR-BY-NAME mymaster")
            .is_null()
    });
    asker.check(
        "SENTINEL CKQUORUM mymaster",
        "-NOQUORUM this host cannot reach a majority...",
    );
}

#[test]
fn the_port_asks_for_the_servers_passwords_and_rights() {
    let mut group = Group::plan(1, &[&PORT[..], &["--requirepass", "secret"]].concat());
    group.start_next(&["--user", "app on >pass ~* +@read"]);
    let mut client = sentinel(&group, 0);
    client.check("SENTINEL MASTERS", "-NOAUTH...");
    client.check("AUTH wrong", "-WRONGPASS...");
    client.check("HELLO 3 AUTH app pass", r#"%[..."mode" "sentinel"...]"#);
    client.check("SENTINEL FAILOVER mymaster", "-NOPERM...");
    client.check("AUTH secret", "+OK");
    wait_until("the host leads", || {
        client
            .call("SENTINEL MASTERS")
            .matches(r#"[%["name" "mymaster"...]]"#)
    });
    client.send_bytes(b"*1\r\n$x\r\n");
    client.expect("-ERR Protocol error...");
    client.expect_close();
}
