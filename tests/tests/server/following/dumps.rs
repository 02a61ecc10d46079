//! The master's dump: what arrives, and what may replace the keys.

use ringtide_tests::{Launch, Server, THREAD_COUNTS, inventory};

use super::master::{ID, Master, OTHER_ID, dump_of, small_dump};
use super::{cause_of_stop, wait_for_state};
use crate::export::back_up;
use crate::import::{sample, stopped_with};

#[test]
fn a_dump_gives_the_keys_that_an_import_of_it_gives() {
    let names = ["redis-6.2", "supported", "valkey-9.1"];
    for (name, threads) in names.into_iter().zip(THREAD_COUNTS) {
        let dump = sample(&format!("{name}.rdb"));
        let mut imported = stopped_with(&[("dump.rdb", &dump)]);
        imported.restart_as(Launch::ringtide(1));
        let (mut server, master) = (Server::start(threads), Master::listen());
        master.lead(&mut server.client(), &dump);
        server.restart();
        server.client().check("REPLICAOF NO ONE", "+OK");
        let expected = inventory(&mut imported.client());
        assert_eq!(inventory(&mut server.client()), expected, "{name}");
    }
}

#[test]
fn a_stream_larger_than_maxmemory_arrives_in_pieces_while_commands_wait() {
    const LIMIT_BYTES: u64 = 12 << 20;
    let source = Server::start(1);
    let (mut client, mut random) = (source.client(), fastrand::Rng::with_seed(1));
    let noise = String::from_iter((0..8000).map(|_| random.alphanumeric()));
    let add = |n: usize| {
        ringtide_tests::Command::from(format!("XADD s {n}-1 f")).arg(&noise[n % 4000..][..4000])
    };
    client.pipeline((1..=5000).map(add));
    client.pipeline([
        "XADD s IDMP p m * f v",
        "XGROUP CREATE s g 0",
        "XREADGROUP GROUP g c COUNT 3 STREAMS s >",
        "XDEL s 2-1 4000-1",
    ]);
    let dump = dump_of(&[("s", client.call("DUMP s").bytes())]);
    assert!(dump.len() as u64 > LIMIT_BYTES * 3 / 2);

    let flags = ["--maxmemory", &LIMIT_BYTES.to_string()];
    let (mut server, master) = (Launch::ringtide(2).flags(&flags).start(), Master::listen());
    server.client().check(master.replicaof(), "+OK");
    let mut link = master.accept();
    link.send_marked_dump(ID, &dump);
    link.run("XACK s g 1-1");
    client.check("XACK s g 1-1", ":1");
    let peak_bytes = server.client().info("memory", "used_memory_peak");
    assert!(peak_bytes < LIMIT_BYTES * 3 / 2, "{peak_bytes}");
    server.restart();
    for read in [
        "XINFO GROUPS s",
        "XPENDING s g",
        "XLEN s",
        "XRANGE s 3990 4010",
    ] {
        assert_eq!(server.client().call(read), client.call(read), "{read}");
    }
    let [ours, theirs] = [&server, &source].map(|it| it.client().call("XINFO STREAM s"));
    for field in [
        "last-generated-id",
        "max-deleted-entry-id",
        "entries-added",
        "first-entry",
    ] {
        assert_eq!(ours.field(field).unwrap(), theirs.field(field).unwrap());
    }
}

#[test]
fn a_master_that_has_lost_its_history_wipes_nothing_until_an_operator_agrees() {
    let (server, master) = (Server::start(2), Master::listen());
    let mut client = server.client();
    drop(master.lead(&mut client, &dump_of(&[("old", b"\0\x01v0123456789")])));

    // The same history replaces the keys, as when the master's backlog has run over.
    let mut link = master.accept();
    link.send_dump(ID, &small_dump());
    link.wait_for_ack();
    client.check("KEYS *", r#"["k"]"#);

    drop(link);
    master.accept().announce_dump(OTHER_ID);
    assert!(cause_of_stop(&mut client).contains("another history"));
    client.check("GET k", r#""v""#);
    master.lead(&mut client, &dump_of(&[]));
    client.check("DBSIZE", ":0");
}

#[test]
fn a_dump_that_cannot_be_loaded_replaces_no_keys_and_is_never_served_in_part() {
    let (server, master) = (Server::start(2), Master::listen());
    let mut client = server.client();
    client.check(master.replicaof(), "+OK");
    master.accept().send_dump(ID, &sample("redis-8.8.rdb"));
    assert!(cause_of_stop(&mut client).contains("cannot hold (array: 2)"));
    let [a, b] = [0, 1].map(|shard| server.key_on(shard, "k"));
    for read in [
        format!("GET {a}"),
        format!("MGET {a} {b} {a}"),
        format!("EXISTS {a} {b}"),
        format!("XREAD COUNT 1 STREAMS {a} {b} {b} 0 0 0"),
        format!("XREAD BLOCK 0 STREAMS {a} {b} $ $"),
        format!("XSUBSCRIBE {a} $"),
    ] {
        client.check(read, "-LOADING ...");
    }
    client.check("REPLCONF capa eof rdb-only 1", "+OK");
    client.check("SYNC", "-LOADING ...");
    let refusal = back_up(&server, &server.dir().join("backup"), &[]).unwrap_err();
    assert!(refusal.contains("only a part"), "{refusal}");
    client.check("REPLICAOF NO ONE", "+OK");
    client.check("DBSIZE", ":0");

    drop(master.lead(&mut client, &small_dump()));
    let mut link = master.accept();
    link.announce_dump(ID);
    link.write(b"$99\r\nREDIS");
    wait_for_state(&mut client, "receiving");
    client.check("GET k", r#""v""#);
    drop(link);
    master.accept().send_dump(ID, &small_dump()[..14]);
    assert!(cause_of_stop(&mut client).contains("damaged"));
    client.check("GET k", r#""v""#);
}
