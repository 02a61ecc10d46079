//! Reads all that a server holds, as a client does.

use ringtide_engine::Config;
use ringtide_resp::Value;

use crate::rig::{Link, Rig};

/// A key, and the replies to commands that show all of it that must survive a restart.
#[derive(Debug, PartialEq)]
pub struct Key {
    pub db: String,
    pub name: Vec<u8>,
    pub groups: Vec<Vec<u8>>,
    replies: Vec<Value>,
}

pub fn items(reply: &Value) -> &[Value] {
    match reply {
        Value::Array(items) => items,
        other => panic!("not an array: {other:?}"),
    }
}

pub fn bytes(reply: &Value) -> &[u8] {
    match reply {
        Value::Bulk(bytes) | Value::Simple(bytes) => bytes,
        other => panic!("not a string: {other:?}"),
    }
}

/// The databases of a default server, and each higher one that holds keys.
fn databases(rig: &mut Rig, link: Link) -> Vec<String> {
    let usual = Config::default().databases;
    let info = rig.ask(link, &[b"INFO", b"keyspace"]);
    let lines = str::from_utf8(bytes(&info)).unwrap().lines();
    let used = lines.filter_map(|line| line.strip_prefix("db")?.split_once(':')?.0.parse().ok());
    let higher = used.filter(|&db| db >= usual);
    (0..usual).chain(higher).map(|db| db.to_string()).collect()
}

pub fn read(rig: &mut Rig) -> Vec<Key> {
    let (link, mut keys) = (rig.connect(), Vec::new());
    let dbs = databases(rig, link);
    for db in &dbs {
        rig.send(link, &["SELECT", db]);
        rig.send(link, &["KEYS", "*"]);
    }
    rig.settle();
    let replies = rig.receive(link);
    assert_eq!(replies.len(), 2 * dbs.len());
    for (db, replies) in dbs.iter().zip(replies.chunks(2)) {
        let mut names: Vec<_> = items(&replies[1]).iter().map(bytes).collect();
        names.sort();
        for name in names {
            rig.ask(link, &[b"SELECT", db.as_bytes()]);
            keys.push(read_key(rig, link, db, name));
        }
    }
    keys
}

fn read_key(rig: &mut Rig, link: Link, db: &str, name: &[u8]) -> Key {
    let mut ask = |args: &[&[u8]]| rig.ask(link, args);
    let (mut replies, mut groups) = (vec![ask(&[b"PEXPIRETIME", name])], Vec::new());
    match bytes(&ask(&[b"TYPE", name])) {
        b"string" => replies.push(ask(&[b"GET", name])),
        b"list" => replies.push(ask(&[b"LRANGE", name, b"0", b"-1"])),
        b"set" => replies.push(ask(&[b"SMEMBERS", name])),
        b"zset" => replies.push(ask(&[b"ZRANGE", name, b"0", b"-1", b"WITHSCORES"])),
        b"hash" => {
            let pairs = ask(&[b"HGETALL", name]);
            for field in items(&pairs).iter().step_by(2) {
                replies.push(ask(&[b"HPEXPIRETIME", name, b"FIELDS", b"1", bytes(field)]));
            }
            replies.push(pairs);
        }
        b"stream" => {
            replies.push(ask(&[b"XRANGE", name, b"-", b"+"]));
            replies.push(ask(&[b"XRETAIN", name]));
            replies.push(ask(&[b"XDELAYED", name, b"COUNT", b"100000"]));
            items(&ask(&[b"XINFO", b"STREAM", name, b"FULL", b"COUNT", b"0"]));
            let described = ask(&[b"XINFO", b"GROUPS", name]);
            for group in items(&described) {
                let (group, figures) = (bytes(&items(group)[1]), items(group));
                replies.push(ask(&[b"XPENDING", name, group, b"-", b"+", b"100000"]));
                replies.push(ask(&[b"XRETRY", name, group]));
                replies.push(ask(&[b"XORDER", name, group]));
                // Whether the lag of an order is known depends on which blocks were on disk.
                let is_ordered = replies.last() != Some(&Value::NullArray);
                replies.extend_from_slice(&figures[..if is_ordered { 8 } else { 12 }]);
                groups.push(group.to_vec());
            }
        }
        // A folder can be forged with a key in the wrong shard, which only `KEYS` finds.
        _ => {}
    }
    Key {
        db: db.to_owned(),
        name: name.to_vec(),
        groups,
        replies,
    }
}
