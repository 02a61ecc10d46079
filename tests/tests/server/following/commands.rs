//! The master's commands, in the forms that Redis 8.8 and Valkey 9.1 send.

use ringtide_tests::{Launch, Server, at_each_thread_count, wait_until};

use super::cause_of_stop;
use super::master::{FIRST_OFFSET, ID, Master, small_dump};

#[test]
fn a_follower_serves_reads_and_messages_and_takes_writes_once_it_has_taken_over() {
    at_each_thread_count(|server| {
        let (master, mut client) = (Master::listen(), server.client());
        let [mut listener, mut reader, mut worker] = [(); 3].map(|()| server.client());
        listener.call("SUBSCRIBE news");
        worker.send("BLPOP jobs 0");
        client.wait_for_blocked(1);
        let mut link = master.lead(&mut client, &small_dump());
        reader.send("XREAD BLOCK 0 STREAMS s 0");
        link.run("PING;MULTI;XADD s 1-1 f v;publish news hi;SELECT 3;incr n;EXEC;SELECT 0");
        link.run("RPUSH jobs a b;LMOVE jobs done LEFT LEFT;REPLCONF GETACK *");
        listener.expect(r#"["message" "news" "hi"]"#);
        reader.expect(r#"[["s" [["1-1" ["f" "v"]]]]]"#);
        worker.expect("-READONLY ...");
        client.check("MGET k n", r#"["v" $-1]"#);
        client.check("LRANGE jobs 0 -1", r#"["b"]"#);
        for write in [
            "SET k w",
            "MSET a 1 b 2",
            "EVAL 'redis.call(\"del\", \"k\")' 0",
        ] {
            client.check(write, "-...READONLY ...");
        }
        let (port, offset) = (master.port(), link.offset);
        let role = format!(r#"["slave" "127.0.0.1" :{port} "connected" :{offset}]"#);
        client.check("ROLE", &role);
        for field in ["follow_lag_bytes", "slave_priority", "replica_announced"] {
            assert_eq!(client.info("replication", field), 0, "{field}");
        }
        client.check(master.replicaof(), "+OK Already connected...");

        link.send("MULTI;DEL k");
        client.check("REPLICAOF no one", "+OK");
        client.check("ROLE", r#"["master" ...]"#);
        server.client().check("APPEND k w", ":2");
        client.check("SELECT 3", "+OK");
        client.check("GET n", r#""1""#);
        client.check(
            master.replicaof(),
            "-ERR this server has keys of its own...",
        );
        client.check("INCR n", ":2");
    });
}

#[test]
fn nothing_expires_or_is_trimmed_until_the_master_says_so_or_the_follower_takes_over() {
    let (server, master) = (Server::start(2), Master::listen());
    let mut client = server.client();
    let mut link = master.lead(&mut client, &small_dump());
    link.run("SET n 1 PXAT 5;SET gone 1 PXAT 5;HSET h a 1 b 1;HPEXPIREAT h 5 FIELDS 1 a");
    link.run("XADD s 1-1 f v;PEXPIREAT s 5;XADD t 1-1 f v;XRETAIN t MAXLEN 1;XADD t 1-2 f v");
    client.check("MGET n gone", "[$-1 $-1]");
    client.check("HGET h a", "$-1");
    link.run("INCR n;PERSIST n;HINCRBY h a 1;HPERSIST h FIELDS 1 a;XADD s 1-2 f v;PERSIST s");
    link.run("SETEX old 1000 v");
    client.check("MGET n old", r#"["2" "v"]"#);
    client.check("HGET h a", r#""2""#);
    client.check("XLEN s", ":2");
    client.check("XLEN t", ":2");
    client.check("DBSIZE", ":7");
    client.check("REPLICAOF NO ONE", "+OK");
    wait_until("the server does its own upkeep", || {
        client.call("DBSIZE").integer() == 6 && client.call("XLEN t").integer() == 1
    });
}

#[test]
fn defaults_apply_to_no_stream_or_group_that_the_master_makes() {
    let (server, master) = (Server::start(2), Master::listen());
    let mut client = server.client();
    client.check("XDEFAULTS * RETAIN MAXLEN 1", "+OK");
    client.check("XDEFAULTS * RETRY AFTER 1000", "+OK");
    let mut link = master.lead(&mut client, &small_dump());
    link.run("XADD s 1-1 f v;XADD s 1-2 f v;XGROUP CREATE s g 0;COPY s t");
    client.check("REPLICAOF NO ONE", "+OK");
    for query in ["XRETAIN s", "XRETRY s g", "XRETAIN t", "XRETRY t g"] {
        assert!(client.call(query).to_string().ends_with("-1"), "{query}");
    }
    client.check("XGROUP CREATE u g 0 MKSTREAM", "+OK");
    client.check("XRETAIN u", r#"["maxlen" :1 ...]"#);
}

#[test]
fn a_renamed_command_of_the_master_is_applied_under_either_name() {
    let flags = ["--rename-command", "INCR", "bump"];
    let (server, master) = (Launch::ringtide(2).flags(&flags).start(), Master::listen());
    let mut client = server.client();
    let mut link = master.lead(&mut client, &small_dump());
    link.run("BUMP n;MULTI;bump n;INCR n;EXEC");
    client.check("GET n", r#""3""#);
}

#[test]
fn the_forms_of_commands_that_only_a_master_sends_are_applied() {
    let (server, master) = (Server::start(2), Master::listen());
    let mut client = server.client();
    let mut link = master.lead(&mut client, &small_dump());
    link.run("XADD s MINID = 1-1 LIMIT 10 1-1 LIMIT 1;XADD s IDMP p m 1-2 f v");
    link.run("XADD s IDMP p m * f v;XADD s IDMP p forgotten * f v;XADD s IDMPAUTO p 1-3 f v");
    link.run("XTRIM s MAXLEN = 3 LIMIT 5;XGROUP CREATE s g 0");
    link.run("XCLAIM s g c 0 1-1 TIME 77 RETRYCOUNT 3 FORCE JUSTID LASTID 0-0");
    link.run("SCRIPT LOAD 'return 1';SCRIPT FLUSH;XGROUP SETID s g 1-1 ENTRIESREAD 1");
    client.check("XRANGE s - + COUNT 1", r#"[["1-1" ["LIMIT" "1"]]]"#);
    client.check("XPENDING s g - + 9", r#"[["1-1" "c" :? :3]]"#);
    client.check("REPLICAOF NO ONE", "+OK");
    client.check("XADD s IDMP p m * f v", r#""1-2""#);
    client.check("XLEN s", ":3");
}

#[test]
fn a_command_that_cannot_be_applied_stops_the_following_before_it_also_after_a_restart() {
    let (mut server, master) = (Server::start(2), Master::listen());
    let mut link = master.lead(&mut server.client(), &small_dump());
    link.send("INCR n");
    let (offset, rest) = (link.offset, "MULTI;INCR n;PFADD 'a\nb' x;EXEC;INCR n");
    for _ in 0..2 {
        link.send(rest);
        let mut client = server.client();
        assert!(cause_of_stop(&mut client).contains(r"PFADD a\"));
        assert!(server.log().contains(r#""PFADD a\nb" cannot be applied"#));
        client.check("GET n", r#""1""#);
        client.check("INCR n", "-READONLY ...");
        server.restart();
        link = master.accept();
        assert_eq!(link.psync(), format!("PSYNC {ID} {}", offset + 1));
        link.go_on();
    }
    link.send("MULTI;INCR n;LPUSH k x;EXEC");
    assert!(cause_of_stop(&mut server.client()).contains("WRONGTYPE"));
    server.restart();
    let mut client = server.client();
    assert!(cause_of_stop(&mut client).contains("only in part"));
    let link = master.lead(&mut client, &small_dump());
    assert_eq!(link.psync(), "PSYNC ? -1");
    client.check("MGET k n", r#"["v" $-1]"#);
}

#[test]
fn the_settings_name_the_master_and_the_login_and_no_limit_on_clients_holds_for_the_link() {
    let master = Master::listen();
    let flags = format!(
        "--replicaof 127.0.0.1 {} --masteruser ann --masterauth old --requirepass own \
         --proto-max-args 1024 --follow-buffer-limit 1mb",
        master.port()
    );
    let flags = Vec::from_iter(flags.split_whitespace());
    let server = Launch::ringtide(2).flags(&flags).start();
    let mut client = server.client();
    client.check("AUTH own", "+OK");
    client.check("SET k v", "-READONLY ...");
    let mut link = master.accept();
    assert_eq!(link.requests[0], "AUTH ann old");
    client.check("CONFIG SET masterauth new maxclients 1", "+OK");
    link.write(b"-NOAUTH Authentication required.\r\n");
    link = master.accept();
    assert_eq!(link.requests[0], "AUTH ann new");
    assert!(server.log().contains("refuses PSYNC: NOAUTH"));
    link.send_marked_dump(ID, &small_dump());
    link.run(&format!(
        "RPUSH l {}",
        format!("{} ", "x".repeat(999)).repeat(3000)
    ));
    assert!(link.offset > FIRST_OFFSET + (2 << 20));
    client.check("LLEN l", ":3000");
}
