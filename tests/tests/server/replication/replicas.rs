//! What replicas hold and serve, and what each host says of its role.

use ringtide_tests::{Client, Group, wait_until};

use super::{STEADY, steady};

#[track_caller]
fn wait_for(client: &mut Client, command: &str, pattern: &str) {
    wait_until(&format!("{command} gives {pattern}"), || {
        client.call(command).matches(pattern)
    });
}

#[test]
fn every_kind_of_data_reaches_replicas_and_serves_their_turn_as_leader() {
    let group = Group::start(3, &STEADY);
    let (old, mut client) = group.leader();
    let id = client.call("XADD jobs IDMP mailer 1 * to ann");
    for reply in client.pipeline([
        "XGROUP CREATE jobs workers 0",
        "XRETRY jobs workers AFTER 600000",
        "XRETAIN jobs MAXLEN 2",
        "XREADGROUP GROUP workers alice STREAMS jobs >",
        "SET text a EX 1000",
        "RPUSH list a b c",
        "LMOVE list other LEFT LEFT",
        "HSET hash a 1 b 2",
        "HEXPIRE hash 1000 FIELDS 1 a",
        "SADD set a b c d",
        "SPOP set",
        "ZADD scores 1 a 2 b",
        "COPY scores copy DB 3",
        "RENAME text renamed",
        "SET brief a PX 1",
    ]) {
        assert!(!reply.is_error(), "{reply}");
    }
    wait_for(&mut client, "EXISTS brief", ":0");
    let policies = client.pipeline(["XRETRY jobs workers", "XRETAIN jobs"]);
    group.assert_equal_data();

    client.check("FAILOVER", "+OK");
    let (new, mut client) = group.leader();
    assert_ne!(new, old);
    assert_eq!(
        client.pipeline(["XRETRY jobs workers", "XRETAIN jobs"]),
        policies
    );
    assert_eq!(client.call("XADD jobs IDMP mailer 1 * to ann"), id);
    client.check(format!("XACK jobs workers {}", id.text()), ":1");
    group.assert_equal_data();
}

#[test]
fn rules_hold_on_every_host_and_each_keeps_the_last_values() {
    let group = Group::start(3, &STEADY);
    let (old, mut client) = group.leader();
    // The message is on its way before the replicas know that its policy is committed.
    client.pipeline([
        "XDEFAULTS q:* RETAIN MAXLEN 3",
        "PUBSUB POLICY v.* LASTVALUE",
        "PUBLISH v.leader 1",
    ]);
    let other = group.others(old)[0];
    let mut replica = group.client(other);
    wait_for(&mut replica, "PUBSUB POLICY", r#"[["pattern" "v.*" ...]]"#);
    replica.check("PUBSUB POLICY v.* NONE", "-READONLY ...");
    replica.check("XDEFAULTS q:* NONE", "-READONLY ...");
    replica.check("SPUBLISH v.replica 2", ":0");
    for host in 0..3 {
        wait_for(&mut group.client(host), "PUBSUB POLICY", "[[...]]");
        // The first subscriber of each may hear the message live.
        for _ in 0..2 {
            let mut subscriber = group.client(host);
            subscriber.call("PSUBSCRIBE v.*");
            subscriber.expect(r#"["pmessage" "v.*" "v.leader" "1"]"#);
            subscriber.call("SSUBSCRIBE v.replica");
            subscriber.expect(r#"["smessage" "v.replica" "2"]"#);
        }
    }
    client.check("FAILOVER", "+OK");
    let (_, mut client) = group.leader();
    client.call("XADD q:new * f v");
    client.check("XRETAIN q:new", r#"["maxlen" :3 ...]"#);
    group.assert_equal_data();
}

#[test]
fn replicas_serve_readers_and_subscribers_and_refuse_writes() {
    let group = Group::start(3, &STEADY);
    let (leader, mut client) = group.leader();
    let mut subscribers = [0, 1, 2].map(|host| group.client(host));
    for subscriber in &mut subscribers {
        subscriber.call("SUBSCRIBE news");
    }
    for host in 0..3 {
        group
            .client(host)
            .check(format!("PUBLISH news {host}"), ":1");
        for subscriber in &mut subscribers {
            subscriber.expect(&format!(r#"["message" "news" "{host}"]"#));
        }
    }
    for host in group.others(leader) {
        let (mut reader, mut other) = (group.client(host), group.client(host));
        reader.send(format!("XREAD BLOCK 0 STREAMS jobs{host} 0"));
        other.wait_for_blocked(1);
        client.call(format!("XADD jobs{host} 1-0 a b"));
        reader.expect(r#"[["jobs?" [["1-0" ["a" "b"]]]]]"#);
        for write in [
            "SET a b",
            "BLPOP a 0",
            "XREADGROUP GROUP g c STREAMS jobs >",
        ] {
            other.check(
                write,
                "-READONLY You can't write against a read only replica.",
            );
        }
        assert!(other.transaction(["SET a b"]).matches("-EXECABORT..."));
        other.check(
            "WAIT 1 0",
            "-ERR WAIT cannot be used with replica instances...",
        );
        other.check(
            "FAILOVER",
            "-ERR only the leader can do that, and it is at 127.0.0.1:?",
        );
    }
}

#[test]
fn role_info_and_hello_name_the_announced_addresses() {
    let announced = [
        "--replica-announce-ip",
        "mq.example",
        "--replica-announce-port",
        Group::SPARE_PORT,
    ];
    let group = Group::start(3, &steady(&announced));
    let (leader, mut client) = group.leader();
    let port = group.sites[leader].spare_port;
    client.check(
        "ROLE",
        r#"["master" :? [["mq.example" "?" "?"] ["mq.example" "?" "?"]]]"#,
    );
    client.check("HELLO 2", r#"..."mode" "standalone" "role" "master"..."#);
    for host in group.others(leader) {
        let (own, mut replica) = (group.sites[host].spare_port, group.client(host));
        client.check(
            "INFO replication",
            &format!(
                "...role:master...connected_slaves:2...ip=mq.example,port={own},state=online..."
            ),
        );
        replica.check(
            "ROLE",
            &format!(r#"["slave" "mq.example" :{port} "connected" :?]"#),
        );
        replica.check("HELLO 2", r#"..."role" "replica"..."#);
        replica.check(
            "INFO replication",
            &format!(
                "...role:slave...master_host:mq.example...master_port:{port}...link_status:up..."
            ),
        );
    }
}

#[test]
fn wait_counts_the_replicas_that_have_synced_and_a_minimum_can_be_demanded() {
    let group = Group::start(3, &steady(&["--min-replicas-to-write", "2"]));
    let (leader, mut client) = group.leader();
    let replies = client.pipeline([
        "SET a 1",
        "WAIT 2 0",
        "SET a 2",
        "WAITAOF 1 2 0",
        "WAIT 3 10",
    ]);
    assert_eq!(format!("{replies:?}"), "[+OK, :2, +OK, [:1 :2], :2]");

    let frozen = &group.servers[(leader + 1) % 3];
    frozen.signal(libc::SIGSTOP);
    client.check("SET a 3", "+OK");
    client.check("WAIT 2 20", ":1");
    wait_for(
        &mut client,
        "SET a 4",
        "-NOREPLICAS Not enough good replicas to write.",
    );
    client.send("WAITAOF 1 2 0");
    frozen.signal(libc::SIGCONT);
    client.expect("[:1 :2]");
    wait_for(&mut client, "SET a 5", "+OK");
}

#[test]
fn a_replica_runs_scripts_that_read_and_refuses_those_that_write() {
    let group = Group::start(3, &STEADY);
    let (leader, mut client) = group.leader();
    let write = r#"EVAL "redis.call('INCR', KEYS[1]) return redis.call('INCR', 'b')" 1 a"#;
    client.check(write, ":1");
    let mut replica = group.client(group.others(leader)[0]);
    let read = r#"EVAL "return redis.call('MGET', KEYS[1], 'b')" 1 a"#;
    wait_for(&mut replica, read, r#"["1" "1"]"#);
    replica.check(write, "-READONLY ... script: ...");
    replica.check("EVAL '#!lua\nreturn 1' 0", "-READONLY...");
    replica.check("EVAL '#!lua flags=no-writes\nreturn 1' 0", ":1");
    assert!(replica.transaction([write])[0].matches("-READONLY..."));
    replica.check(read, r#"["1" "1"]"#);
}
