//! Reading an RDB file or a payload of `RESTORE`, and working with the keys of one that is accepted.

#![no_main]

use libfuzzer_sys::fuzz_target;
use ringtide_engine::{Config, Dump};
use ringtide_fuzz::folder::Memory;
use ringtide_fuzz::rig::{Rig, START};
use ringtide_fuzz::{contents, recovery};
use ringtide_resp::Value;

fuzz_target!(|input: &[u8]| {
    // A checksum of zero stands for none, so changes get past it.
    let mut bytes = input.to_vec();
    bytes[input.len().saturating_sub(8)..].fill(0);
    if bytes.starts_with(b"REDIS") || bytes.starts_with(b"VALKEY") {
        import(&bytes);
    } else {
        restore(&bytes);
    }
});

/// What is restored comes back from the log, and from its own dump.
fn restore(payload: &[u8]) {
    let folder = Memory::default();
    let mut rig = Rig::reopen(1, &folder, START).unwrap();
    let link = rig.connect();
    if let Value::Error(_) = rig.ask(link, &[b"RESTORE", b"k", b"0", payload]) {
        return;
    }
    let keys = contents::read(&mut rig);
    drop(rig);
    let mut rig = Rig::reopen(1, &folder, START).unwrap();
    assert_eq!(contents::read(&mut rig), keys);
    let link = rig.connect();
    if let Value::Bulk(dump) = rig.ask(link, &[b"DUMP", b"k"]) {
        let reply = rig.ask(link, &[b"RESTORE", b"k", b"0", &dump, b"REPLACE"]);
        assert_eq!(reply, Value::Simple("OK".into()));
        assert_eq!(contents::read(&mut rig), keys);
    }
    recovery::work(rig, &folder);
}

fn import(bytes: &[u8]) {
    let mut config = Config::default();
    config.threads = 1 + bytes.len() % 3;
    let Ok(dump) = Dump::read(&mut &bytes[..], &config, START.unix_ms()) else {
        return;
    };
    let (taken, folder) = (dump.summary().taken.total(), Memory::default());
    let has_hashes = dump.summary().taken.to_string().contains("hash");
    dump.save(&folder, START, 1).unwrap();
    let mut rig = Rig::reopen(config.threads, &folder, START).unwrap();
    // A hash goes at once if all its fields have expired.
    let found = contents::read(&mut rig).len() as u64;
    assert!(found == taken || (found < taken && has_hashes));
    recovery::work(rig, &folder);
}
