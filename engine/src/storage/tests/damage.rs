use super::rig::key_on;
use super::*;
use crate::disk::frame::{FILE_HEADER_LEN, FRAME_HEADER_LEN};
use crate::disk::manifest::Manifest;
use crate::disk::op_queue::OpQueue;
use crate::disk::wire::Input;
use crate::disk::{DiskOp, FileName, Folder};
use crate::storage::{Findings, StorageError};
use crate::{ShardId, Time};

const LOG: FileName = FileName::Log {
    generation: 1,
    shard: ShardId(0),
};

/// A stopped server's folder with every kind of file, and what it holds.
fn sample() -> (Memory, String) {
    let mut rig = Rig::new(2, &[]);
    rig.ask(&format!("{FILL};SAVE;{CHANGE}"));
    let expected = rig.ask(READ);
    (rig.stop(), expected)
}

fn salvage(disk: &Memory) -> Memory {
    let (findings, repaired) = (Findings::of(disk).unwrap(), Memory::default());
    assert!(!findings.damage.is_empty());
    findings
        .salvage(disk, &repaired, Time::default(), 1)
        .unwrap();
    assert!(Findings::of(&repaired).unwrap().damage.is_empty());
    repaired
}

fn find(bytes: &[u8], text: &str) -> usize {
    memchr::memmem::find(bytes, text.as_bytes()).unwrap()
}

#[test]
fn a_flipped_bit_anywhere_is_reported_in_its_file_or_changes_nothing() {
    let (disk, expected) = sample();
    for (file, len) in disk.list().unwrap() {
        for at in (0..len as usize).step_by(3) {
            let damaged = disk.after_kill();
            damaged.change(file, |bytes| bytes[at] ^= 1 << (at % 8));
            match Rig::open(damaged.after_kill(), 2, &[]) {
                Ok(mut rig) => assert_eq!(rig.ask(READ), expected, "{file} at {at}"),
                Err(StorageError::Damaged(damage)) => {
                    assert!(
                        damage.file == file && damage.offset <= at as u64,
                        "{damage}"
                    );
                    salvage(&damaged);
                }
                Err(error) => panic!("{error}"),
            }
        }
    }
}

#[test]
fn a_file_whose_number_leaves_no_room_for_more_is_named() {
    let (disk, expected) = sample();
    let (generation, shard) = (u64::MAX, ShardId(0));
    let strays = [
        FileName::Snapshot { generation, shard },
        FileName::Segment(u32::MAX),
    ];
    for file in strays {
        let damaged = disk.after_kill();
        damaged.perform(&DiskOp::Create(file)).unwrap();
        let mut repaired = Rig::open(salvage(&damaged), 2, &[]).unwrap();
        assert_eq!(repaired.ask(READ), expected);
        let error = Rig::open(damaged, 2, &[]).err().unwrap().to_string();
        assert!(error.starts_with(&format!("{file} is damaged")), "{error}");
    }
}

#[test]
fn a_manifest_with_impossibly_long_segments_is_named() {
    let (disk, expected) = sample();
    let file = disk.contents().files[&FileName::Manifest].bytes.clone();
    let copies = &file[FILE_HEADER_LEN as usize..];
    let mut manifest = Manifest::read(Input(&copies[FRAME_HEADER_LEN..copies.len() / 2])).unwrap();
    let (&last, _) = manifest.segments.last_key_value().unwrap();
    let copy = disk.contents().files[&FileName::Segment(last)].clone();
    disk.contents()
        .files
        .insert(FileName::Segment(last + 1), copy);
    manifest.segments.entry(last + 1).or_default().len = u64::MAX;
    let mut ops = OpQueue::default();
    manifest.commit(&mut ops);
    ops.run(&disk).unwrap();

    let error = Rig::open(disk.after_kill(), 2, &[]).err().unwrap();
    assert!(
        error.to_string().starts_with("manifest is damaged"),
        "{error}"
    );
    assert_eq!(reopen(salvage(&disk), 2).ask(READ), expected);
}

#[test]
fn a_missing_file_is_named() {
    let (disk, _) = sample();
    for (file, _) in disk.list().unwrap() {
        let damaged = disk.after_kill();
        damaged.contents().files.remove(&file);
        salvage(&damaged);
        let error = Rig::open(damaged, 2, &[]).err().unwrap().to_string();
        assert_eq!(
            error,
            format!("{file} is damaged at offset 0: the file is missing")
        );
    }
}

#[test]
fn a_repair_loses_nothing_with_the_manifest() {
    let (disk, expected) = sample();
    disk.change(FileName::Manifest, |bytes| bytes.fill(0));
    assert_eq!(reopen(salvage(&disk), 2).ask(READ), expected);
}

#[test]
fn a_newer_format_is_refused_by_name() {
    let (disk, _) = sample();
    for (file, _) in disk.list().unwrap() {
        let newer = disk.after_kill();
        newer.change(file, |bytes| {
            bytes[8] = 3;
            let checksum = crc32fast::hash(&bytes[..20]).to_le_bytes();
            bytes[20..FILE_HEADER_LEN as usize].copy_from_slice(&checksum);
        });
        assert!(Findings::of(&newer).is_err());
        let error = Rig::open(newer, 2, &[]).err().unwrap().to_string();
        assert_eq!(
            error,
            format!("{file} has format 3, and this version reads only formats up to 2")
        );
    }
}

#[test]
fn a_bad_batch_is_a_torn_tail_until_it_is_synced() {
    let mut rig = Rig::new(1, &[]);
    for name in ["first", "second", "third"] {
        rig.ask(&format!("SET {name} 1"));
    }
    let spoil = |disk: Memory| {
        disk.change(LOG, |bytes| {
            let at = find(bytes, "second");
            bytes[at] = 0;
        });
        disk
    };
    let read = "EXISTS first;EXISTS second;EXISTS third";
    let torn = spoil(rig.disk.after_kill());
    assert_eq!(Findings::of(&torn).unwrap().cuts.len(), 1);
    let mut reopened = reopen(torn, 1);
    assert_eq!(reopened.ask(read), ":1 :0 :0");
    // It takes the place of the torn batch, and the one after must not come back.
    reopened.ask("SET second 2");
    assert_eq!(reopen(reopened.disk.after_kill(), 1).ask(read), ":1 :1 :0");

    rig.pass_ms(1000);
    let damaged = spoil(rig.disk.after_kill());
    assert_eq!(reopen(salvage(&damaged), 1).ask(read), ":1 :0 :1");
    assert!(matches!(
        Rig::open(damaged, 1, &[]),
        Err(StorageError::Damaged(_))
    ));
}

#[test]
fn only_the_names_that_the_engine_gives_are_parsed() {
    for (file, _) in sample().0.list().unwrap() {
        assert_eq!(FileName::parse(&file.to_string()), Some(file));
    }
    for text in [
        "",
        "notes",
        "1-0.log",
        "00000001-000.log.bak",
        "manifest.old",
    ] {
        assert_eq!(FileName::parse(text), None);
    }
}

#[test]
fn after_a_clean_stop_a_log_that_loses_its_end_is_damaged() {
    let (disk, expected) = sample();
    for (file, len) in disk.list().unwrap() {
        let is_log = matches!(file, FileName::Log { .. });
        for kept in (FILE_HEADER_LEN..len).filter(|_| is_log) {
            let short = disk.after_kill();
            short.change(file, |bytes| bytes.truncate(kept as usize));
            match Rig::open(short, 2, &[]) {
                Ok(mut rig) => assert_eq!(rig.ask(READ), expected, "{file} cut to {kept}"),
                Err(StorageError::Damaged(damage)) => {
                    assert!(damage.file == file && damage.offset <= kept, "{damage}");
                }
                Err(error) => panic!("{error}"),
            }
        }
    }
}

#[test]
fn a_repair_keeps_the_other_logs_when_one_is_gone() {
    let (mut rig, near, far) = (Rig::new(2, &[]), key_on(0, 2), key_on(1, 2));
    rig.ask(&format!("MSET {near} 1 {far} 1;APPEND {far} 2"));
    let disk = rig.disk.after_kill();
    disk.contents().files.remove(&LOG);
    let read = format!("MGET {near} {far}");
    assert_eq!(reopen(salvage(&disk), 2).ask(&read), "*2 $-1 $2 12");
}

#[test]
fn a_lost_key_is_named_once_and_takes_no_other_along() {
    let mut rig = Rig::new(1, &[]);
    rig.ask("RPUSH busy first");
    for _ in 0..3 {
        rig.ask("RPUSH busy more;RPUSH other more");
    }
    let disk = rig.stop();
    disk.change(LOG, |bytes| {
        let at = find(bytes, "first");
        bytes[at] = 0;
    });
    let damage = Findings::of(&disk).unwrap().damage;
    assert!(
        damage.len() == 2 && damage[1].what.contains("\"busy\""),
        "{damage:?}"
    );
    assert_eq!(
        reopen(salvage(&disk), 1).ask("LLEN busy;LLEN other"),
        ":0 :3"
    );
}

#[test]
fn a_repair_without_the_manifest_and_a_snapshot_keeps_the_other_shard() {
    let mut rig = Rig::new(2, &[]);
    rig.ask(&format!("MSET {} 1 {} 1;SAVE", key_on(0, 2), key_on(1, 2)));
    let disk = rig.stop();
    for shard in [0, 1].map(ShardId) {
        let (damaged, generation) = (disk.after_kill(), 2);
        let snapshot = FileName::Snapshot { generation, shard };
        for file in [FileName::Manifest, snapshot] {
            damaged.contents().files.remove(&file).unwrap();
        }
        let damage = Findings::of(&damaged).unwrap().damage;
        assert!(damage.iter().any(|it| it.file == snapshot), "{damage:?}");
        assert_eq!(reopen(salvage(&damaged), 2).ask("DBSIZE"), ":1");
    }
}

#[test]
fn a_repair_reads_on_past_a_bad_sector_but_not_past_a_lack_of_rights() {
    const EIO: i32 = 5;
    const EACCES: i32 = 13;
    let mut rig = Rig::new(1, &[]);
    for name in ["first", "second", "third"] {
        rig.ask(&format!("SET {name} {}", "x".repeat(15_000)));
    }
    let disk = rig.stop();
    disk.contents().unreadable = Some((LOG, 22_000, EACCES));
    assert!(matches!(Findings::of(&disk), Err(StorageError::Disk(_))));

    disk.contents().unreadable = Some((LOG, 22_000, EIO));
    assert!(Rig::open(disk.after_kill(), 1, &[]).is_err());
    let damage = Findings::of(&disk).unwrap().damage;
    assert_eq!(
        damage.last().unwrap().to_string(),
        format!("{LOG} is damaged at offset 20480: the disk cannot read 4096 bytes")
    );
    let read = "EXISTS first;EXISTS second;EXISTS third";
    assert_eq!(reopen(salvage(&disk), 1).ask(read), ":1 :0 :1");
}

fn assert_refused_and_repaired(disk: Memory, file: FileName) {
    salvage(&disk);
    match Rig::open(disk, 1, &[]) {
        Err(StorageError::Damaged(damage)) => assert_eq!(damage.file, file),
        _ => panic!("the start accepts the folder"),
    }
}

#[test]
fn after_a_kill_a_log_that_loses_a_synced_batch_is_damaged() {
    let mut rig = Rig::new(1, ALWAYS);
    for name in ["first", "second", "last"] {
        rig.ask(&format!("SET {name} 1"));
    }
    rig.pass_ms(10);
    let last = find(&rig.disk.contents().files[&LOG].bytes, "last");
    for kept in FILE_HEADER_LEN as usize..last {
        let short = rig.disk.after_kill();
        short.change(LOG, |bytes| bytes.truncate(kept));
        assert_refused_and_repaired(short, LOG);
    }
    let zeroed = rig.disk.after_kill();
    zeroed.change(LOG, |bytes| bytes[last..].fill(0));
    assert_refused_and_repaired(zeroed, LOG);
}

#[test]
fn after_a_kill_the_later_file_of_a_log_is_missed() {
    let mut rig = Rig::new(1, ALWAYS);
    rig.stalls = |op| matches!(op, DiskOp::Create(FileName::Snapshot { .. }));
    rig.ask("SET before 1;BGSAVE");
    rig.ask("SET after 1");
    rig.pass_ms(10);
    let (disk, generation, shard) = (rig.disk.after_kill(), 2, ShardId(0));
    let later = FileName::Log { generation, shard };
    disk.contents().files.remove(&later).unwrap();
    assert_refused_and_repaired(disk, LOG);
}
