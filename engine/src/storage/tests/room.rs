//! Getting out of a full disk from the inside.

use super::memory::Memory;
use super::rig::key_on;
use super::*;
use crate::ShardId;
use crate::disk::frame::FolderId;
use crate::disk::manifest::{Manifest, SegmentUse};
use crate::disk::{DiskOp, FileName};
use crate::storage::Status;
use crate::storage::checkpoint::Plan;

fn on_small_disk(threads: usize) -> Rig {
    let disk = Memory::default();
    disk.contents().capacity = Some(6 << 20);
    Rig::open(disk, threads, &[]).unwrap()
}

/// With a value that a block cannot shrink.
fn with_value(command: &str, number: usize) -> String {
    format!("{command} {}", format!("{number:05}").repeat(4000))
}

/// Writes until waiting no longer helps. Returns how many writes were taken.
pub fn fill(rig: &mut Rig, command: &str) -> usize {
    let is_refused = |number: &usize| {
        (0..3).all(|_| {
            rig.pass_ms(100);
            rig.ask(&with_value(command, *number))
                .starts_with("-MISCONF")
        })
    };
    (0..1000).find(is_refused).expect("the disk fills")
}

#[test]
fn deleting_frees_a_full_disk_after_a_restart_too() {
    let ways = [
        ("XADD big * f", "XTRIM big MAXLEN 20"),
        ("XADD big * f", "DEL big a b c"),
        ("RPUSH big", "LTRIM big 0 9"),
        ("RPUSH big", "FLUSHALL"),
    ];
    for (index, (write, delete)) in ways.into_iter().enumerate() {
        let threads = [1, 3][index % 2];
        let mut rig = on_small_disk(threads);
        let taken = fill(&mut rig, write);
        // On so small a disk, the headroom for compaction is as large as the data.
        // A list needs its own size once more.
        assert!(taken > 80, "{write}: only {taken} fit");
        if index >= 2 {
            rig = reopen(rig.disk.after_kill(), threads);
            fill(&mut rig, write);
        }
        assert!(!rig.ask(delete).starts_with('-'), "{delete}");
        rig.pass_ms(100);
        assert!(fill(&mut rig, write) > 80, "{delete}");
    }
}

#[test]
fn compaction_moves_a_bounded_amount_at_a_time() {
    let mut manifest = Manifest::empty(FolderId(1));
    for (number, live_mib) in [(1, 15), (2, 1), (3, 14), (4, 30), (5, 13)] {
        let (len, live) = (32 << 20, live_mib << 20);
        manifest.segments.insert(number, SegmentUse { len, live });
    }
    let plan = Plan::new(&manifest, 2, 6, &[]);
    let kept: Vec<_> = (1..=5)
        .filter(|&number| plan.kept_len(number).is_some())
        .collect();
    assert_eq!(kept, [1, 4]);
}

#[test]
fn the_headroom_grows_with_the_snapshots_however_large_they_are() {
    let mut manifest = Manifest::empty(FolderId(1));
    manifest.logs = vec![1];
    let status = Status::new(&manifest, Default::default(), 0, None);
    status.describe_log(ShardId(0), 0, 40 << 30, Some(0));
    assert!(status.headroom_bytes(0) >= 40 << 30);
}

#[test]
fn a_capped_stream_runs_on_a_disk_that_is_smaller_than_a_long_log() {
    let mut rig = on_small_disk(2);
    for number in 0..1000 {
        let reply = rig.ask(&with_value("XADD capped MAXLEN 10 * f", number));
        assert!(reply.starts_with('$'), "entry {number}: {reply}");
    }
}

#[test]
fn deletions_on_a_full_disk_are_logged_and_never_half_a_transaction() {
    let (mut rig, key) = (Rig::new(2, ALWAYS), key_on(1, 2));
    rig.ask(&format!("MSET {{{key}}}a 1 {{{key}}}b 1"));
    rig.disk.contents().is_full = true;
    fill(&mut rig, &format!("RPUSH {key}"));
    let reply = rig.ask(&format!("MULTI;DEL {{{key}}}a;SET {{{key}}}c 1;EXEC"));
    assert_eq!(reply.matches("-MISCONF").count(), 2, "{reply}");
    assert_eq!(rig.ask(&format!("DEL {{{key}}}b")), ":1");
    let read = format!("MGET {{{key}}}a {{{key}}}b");
    assert_eq!(
        reopen(rig.disk.after_power_cut(), 2).ask(&read),
        "*2 $1 1 $-1"
    );
}

/// A full disk with 300 keys, each of which takes a kilobyte to delete.
fn full_of_long_names(options: &str) -> Rig {
    let mut rig = on_small_disk(1);
    rig.ask("CONFIG SET auto-aof-rewrite-percentage 0");
    (0..300).for_each(|key| drop(rig.ask(&format!("SET {key:01000} 1 {options}"))));
    fill(&mut rig, "RPUSH big");
    rig
}

fn delete_patiently(rig: &mut Rig, key: usize) -> String {
    let reply = rig.ask(&format!("DEL {key:01000}"));
    if reply.is_empty() {
        rig.pass_ms(100);
    }
    reply + &rig.received(0)
}

#[test]
fn deletions_on_a_full_disk_wait_for_the_headroom_and_are_not_refused() {
    let mut rig = full_of_long_names("");
    (0..300).for_each(|key| assert_eq!(delete_patiently(&mut rig, key), ":1"));
    assert!(rig.ask("SET a 1").starts_with("-MISCONF"));
}

#[test]
fn without_headroom_deletions_stop_before_the_log_would_and_reads_go_on() {
    let mut rig = full_of_long_names("");
    rig.disk.contents().is_full = true;
    let deleted = (0..300).take_while(|&key| delete_patiently(&mut rig, key) == ":1");
    let deleted = deleted.count();
    assert!((10..300).contains(&deleted), "{deleted}");
    assert_eq!(rig.ask("DBSIZE"), format!(":{}", 301 - deleted));
}

#[test]
fn keys_expire_on_a_full_disk() {
    let mut rig = full_of_long_names("EX 1000");
    rig.pass_ms(1_000_000);
    (0..20).for_each(|_| rig.pass_ms(100));
    assert_eq!(rig.ask("DBSIZE"), ":1");
    assert!(rig.ask("SET a 1").starts_with("-MISCONF"));
}

/// 200 strings of 20 KB each.
fn overwrite_all(rig: &mut Rig, round: usize) {
    for key in 0..200 {
        let reply = rig.ask(&with_value(&format!("SET {key}"), round));
        assert_eq!(reply, "+OK", "key {key} of round {round}");
    }
}

#[test]
fn a_checkpoint_starts_while_it_fits_and_before_any_write_is_refused() {
    for threads in [1, 3] {
        let disk = Memory::default();
        disk.contents().capacity = Some(16 << 20);
        let mut rig = Rig::open(disk, threads, &[]).unwrap();
        (0..8).for_each(|round| overwrite_all(&mut rig, round));
        assert!(rig.ask("INFO persistence").contains("bgsave_status:ok"));
    }
}

#[test]
fn a_start_without_room_to_move_the_keys_keeps_the_threads_that_it_had() {
    let mut rig = Rig::new(2, &[]);
    overwrite_all(&mut rig, 0);
    rig.ask("SAVE;SET logged 1");
    let disk = rig.stop();
    let capacity = disk.total_bytes() + (1 << 20);
    disk.contents().capacity = Some(capacity);
    let read = "DBSIZE;CONFIG GET threads";
    let mut rig = reopen(disk, 3);
    assert_eq!(rig.ask(read), ":201 *2 $7 threads $1 2");
    assert!(rig.disk.total_bytes() < capacity);

    rig.disk.contents().capacity = None;
    let mut rig = reopen(rig.disk.after_power_cut(), 3);
    assert_eq!(rig.ask(read), ":201 *2 $7 threads $1 3");
}

#[test]
fn a_backlog_leaves_room_for_the_blobs_that_short_writes_change() {
    for (add, change, restarts) in [
        ("HSET kept #", "HSET kept # 1", false),
        ("HSET kept #", "HSET kept # 1", true),
        ("RPUSH kept", "LSET kept # 1", false),
    ] {
        let disk = Memory::default();
        disk.contents().capacity = Some(14 << 20);
        let mut rig = Rig::open(disk, 1, &[("auto-aof-rewrite-percentage", "0")]).unwrap();
        let spell = |command: &str, number: usize| command.replace('#', &number.to_string());
        for number in 0..4000 {
            rig.ask(&format!("{} {number:0800}", spell(add, number)));
        }
        assert_eq!(rig.ask("SAVE"), "+OK");
        if restarts {
            rig = Rig::open(rig.stop(), 1, &[("auto-aof-rewrite-percentage", "0")]).unwrap();
        }
        for number in (0..4000).step_by(5) {
            assert!(!rig.ask(&spell(change, number)).starts_with('-'));
        }
        fill(&mut rig, "XADD backlog * f");
        assert_eq!(rig.ask("SAVE"), "+OK", "{change}");
    }
}

#[test]
fn a_short_write_whose_value_no_checkpoint_could_hold_is_refused() {
    for write in ["COPY text copy#", "SETRANGE gap# 1000000 x"] {
        let mut rig = on_small_disk(2);
        assert_eq!(rig.ask("SETRANGE text 999999 x"), ":1000000");
        for _ in 0..5 {
            let replies = rig.ask(&format!("{};DEL copy0 gap0", write.replace('#', "0")));
            assert!(replies.ends_with(" :1"), "{replies}");
        }
        let writes: Vec<_> = (0..10)
            .map(|it| write.replace('#', &it.to_string()))
            .collect();
        let replies = rig.ask(&writes.join(";"));
        assert!(
            replies.starts_with(":1") && replies.contains("-MISCONF"),
            "{replies}"
        );
        assert_eq!(rig.ask("SET a 1;SAVE;SAVE"), "+OK +OK +OK", "{write}");
    }
}

#[test]
fn a_log_that_outlived_a_failed_checkpoint_goes_without_another_write() {
    let mut rig = Rig::new(1, &[]);
    rig.ask("SET a 1");
    rig.stalls = |op| matches!(op, DiskOp::Create(FileName::Snapshot { .. }));
    rig.ask("BGSAVE");
    rig.disk.contents().is_full = true;
    rig.stalls = |_| false;
    rig.settle();
    rig.disk.contents().is_full = false;
    (0..100).for_each(|number| drop(rig.ask(&with_value("SET a", number))));
    rig.pass_ms(5000);
    assert!(rig.disk.total_bytes() < 1 << 20);
}

#[test]
fn save_answers_only_when_the_old_log_is_gone() {
    let mut rig = Rig::new(2, &[]);
    rig.stalls = |op| matches!(op, DiskOp::Remove(FileName::Log { shard, .. }) if shard.0 == 1);
    assert_eq!(rig.ask_on(1, "SAVE"), "");
    rig.stalls = |_| false;
    rig.settle();
    assert_eq!(rig.received(1), "+OK");
}

#[test]
fn a_disk_that_the_log_has_filled_has_room_for_a_checkpoint() {
    for (threads, capacity) in [(1, 12 << 20), (1, 17 << 20), (3, 20 << 20)] {
        let disk = Memory::default();
        disk.contents().capacity = Some(capacity);
        let mut rig = Rig::open(disk, threads, &[("auto-aof-rewrite-percentage", "0")]).unwrap();
        let is_refused = |number| {
            let push = format!("RPUSH {}", key_on(number % threads, threads));
            rig.ask(&with_value(&push, number)).starts_with("-MISCONF")
        };
        assert!((0..1000).any(is_refused));
        assert_eq!(rig.ask("SAVE"), "+OK", "with {capacity} bytes");
    }
}
