//! `DUMP` and `RESTORE`. `tests/clients/test_dump_exchange.py` trades payloads with a real Redis.

use fastrand::Rng;
use ringtide_tests::{Client, Command, Launch, Server, inventory};

use crate::import::{sample, stopped_with};

/// Holds every type, with groups, released entries, idempotency records and fields that expire.
pub fn stocked(threads: usize) -> Server {
    let mut server = stopped_with(&[("dump.rdb", &sample("redis-8.8.rdb"))]);
    server.restart_as(Launch::ringtide(threads).flags(&["--rdb-skip-unsupported", "yes"]));
    server
}

fn dumps(client: &mut Client) -> Vec<(Vec<u8>, Vec<u8>)> {
    let mut keys = client.call("KEYS *").items().to_vec();
    keys.sort();
    let names = keys.iter().map(|key| key.bytes().to_vec());
    let dump = |name: Vec<u8>| {
        let payload = client.call(Command::from("DUMP").arg(&name));
        (name, payload.bytes().to_vec())
    };
    names.map(dump).collect()
}

fn restore(name: &[u8], at_ms: i64, payload: &[u8]) -> Command {
    let command = Command::from("RESTORE").arg(name).arg(at_ms.to_string());
    command.arg(payload).arg("REPLACE").arg("ABSTTL")
}

#[test]
fn every_type_is_restored_whole_and_outlives_a_restart_with_other_settings() {
    let mut server = stocked(2);
    let mut client = server.client();
    client.check("SETRANGE padded 300000 end", ":300003");
    client.pipeline((1..6000).map(|n| format!("XADD busy {n} f {n}")));
    client.check("XGROUP CREATE busy g 0", "+OK");
    client.call("XREADGROUP GROUP g ann COUNT 5000 STREAMS busy >");
    client.call("XREADGROUP GROUP g bob STREAMS busy >");
    let before = inventory(&mut client);
    for (name, payload) in dumps(&mut client) {
        let at_ms = client.call(Command::from("PEXPIRETIME").arg(&name));
        client.check(restore(&name, at_ms.integer().max(0), &payload), "+OK");
    }
    assert_eq!(inventory(&mut client), before);
    let blocks = |client: &mut Client| {
        client
            .call("XINFO STREAM busy")
            .field("radix-tree-keys")
            .cloned()
    };
    let blocks_before = blocks(&mut client);
    server.restart_as(Launch::ringtide(3).flags(&["--stream-node-max-entries", "7"]));
    assert_eq!(inventory(&mut server.client()), before);
    assert_eq!(blocks(&mut server.client()), blocks_before);
}

#[test]
fn a_restored_key_wakes_its_readers_and_is_as_idle_as_it_is_said_to_be() {
    let server = Server::start(2);
    let (mut client, mut waiter) = (server.client(), server.client());
    client.check("RPUSH spare j1 j2", ":2");
    let payload = client.call("DUMP spare");
    waiter.send("BLPOP jobs 0");
    client.wait_for_blocked(1);
    client.check(restore(b"jobs", 0, payload.bytes()), "+OK");
    waiter.expect(r#"["jobs" "j1"]"#);
    client.check(
        restore(b"old", 0, payload.bytes())
            .arg("IDLETIME")
            .arg("90000"),
        "+OK",
    );
    assert!((90_000..90_600).contains(&client.call("OBJECT IDLETIME old").integer()));
    let mut changed = payload.bytes().to_vec();
    changed[3] ^= 1;
    client.check(
        restore(b"old", 0, &changed),
        "-ERR DUMP payload version or checksum are wrong",
    );
    client.check("LLEN old", ":2");
}

/// Sent for whatever a forged payload has made of the key `k`. The group is named as in the samples.
const USES: &str = "
    XINFO STREAM k FULL
    XINFO GROUPS k
    XINFO CONSUMERS k workers
    XPENDING k workers
    XREADGROUP GROUP workers alice STREAMS k 0
    XREADGROUP GROUP workers cy COUNT 2 CLAIM 0 STREAMS k >
    XAUTOCLAIM k workers di 0 0
    XADD k IDMP shop order-2 * f v
    XADD k MAXLEN 3 ACKED * f v
    XREADGROUP GROUP workers alice STREAMS k >
    XGROUP DELCONSUMER k workers bob
    HSET k f v
    HTTL k FIELDS 1 f
    ZPOPMIN k
    SPOP k
    RPOP k
    DUMP k";

#[test]
fn a_forged_payload_is_refused_or_gives_a_key_that_works_and_can_be_recovered() {
    let rounds = 600;
    let mut server = stocked(1);
    let (mut client, mut random) = (server.client(), Rng::with_seed(1));
    let mut payloads = dumps(&mut client);
    payloads.retain(|(_, payload)| (30..1000).contains(&payload.len()));
    let mut accepted = 0;
    for first in (0..rounds).step_by(100) {
        let mut commands = Vec::new();
        for round in first..first + 100 {
            let mut payload = random.choice(&payloads).unwrap().1.clone();
            // A checksum of zero stands for none.
            let end = payload.len() - 8;
            payload[end..].fill(0);
            for _ in 0..random.u8(1..3) {
                let at = random.usize(..end - 2);
                match random.u8(..4) {
                    0 => payload[at] = random.u8(..),
                    1 => payload[at] ^= 1 << random.u8(..8),
                    2 => payload[at] = random.u8(..4),
                    _ => {
                        let top = [0x7F, 0xFF][random.usize(..2)];
                        payload.splice(at..=at, [0x81, top].into_iter().chain([0xFF; 7]));
                    }
                }
            }
            commands.push(restore(format!("kept{round}").as_bytes(), 0, &payload));
            commands.push(restore(b"k", 0, &payload));
            commands.extend(USES.trim().lines().map(Command::from));
            commands.push(format!("RENAME k used{round}").into());
        }
        let replies = client.pipeline(commands);
        accepted += replies.iter().filter(|it| it.matches("+OK")).count() / 3;
    }
    assert!(
        (rounds / 10..rounds * 9 / 10).contains(&accepted),
        "{accepted}"
    );
    let streams = |client: &mut Client| client.scan("COUNT 100000 TYPE stream").0.len();
    let count = streams(&mut client);
    server.restart();
    server.client().check("SAVE", "+OK");
    server.restart();
    assert_eq!(streams(&mut server.client()), count);
}
