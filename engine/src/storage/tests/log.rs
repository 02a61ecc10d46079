use super::rig::key_on;
use super::*;
use crate::disk::{DiskOp, FileName};

pub fn is_write_of_second_log(op: &DiskOp) -> bool {
    matches!(op, DiskOp::Write { file: FileName::Log { shard, .. }, .. } if shard.0 == 1)
}

#[test]
fn everything_survives_a_kill_and_any_number_of_threads() {
    for (before, after) in [(1, 1), (3, 3), (1, 4), (4, 2)] {
        let mut rig = Rig::new(before, &[]);
        assert!(!rig.ask(FILL).contains("ERR"));
        assert!(!rig.ask(CHANGE).contains("ERR"));
        let mut reopened = reopen(rig.disk.after_kill(), after);
        assert_eq!(reopened.ask(READ), rig.ask(READ));
        reopened.ask("SET later 1");
        assert_eq!(
            reopen(reopened.disk.after_kill(), after).ask("GET later"),
            "$1 1"
        );
    }
}

#[test]
fn no_reply_shows_a_write_before_the_log_has_it() {
    let (mut rig, key) = (Rig::new(2, &[]), key_on(1, 2));
    rig.stalls = is_write_of_second_log;
    assert_eq!(rig.ask_on(0, &format!("SET {key} 1")), "");
    assert_eq!(rig.ask_on(1, &format!("GET {key}")), "");
    rig.stalls = |_| false;
    rig.settle();
    assert_eq!([rig.received(0), rig.received(1)], ["+OK", "$1 1"]);
}

#[test]
fn a_series_waits_from_its_first_write_on_or_for_an_earlier_one() {
    let (mut rig, key) = (Rig::new(2, &[]), key_on(1, 2));
    rig.stalls = is_write_of_second_log;
    let (read, write) = (format!("EXISTS {key}"), format!("INCR {key}"));
    rig.send_arrays(1, &[&*read, &read, &write, &write, &read].join(";"));
    rig.settle();
    // The writes wait in a batch for the log to open, and the reads are corked for a while.
    assert_eq!(rig.received(1), "");
    rig.pass_ms(10);
    assert_eq!(rig.received(1), ":0 :0");
    rig.stalls = |_| false;
    rig.settle();
    assert_eq!(rig.received(1), ":1 :2 :1");

    rig.stalls = is_write_of_second_log;
    assert_eq!(rig.ask_on(0, &write), "");
    rig.send_arrays(1, &format!("GET {key}; {read}"));
    rig.settle();
    assert_eq!(rig.received(1), "");
    rig.stalls = |_| false;
    rig.settle();
    assert_eq!(rig.received(1), "$1 3 :1");
}

#[test]
fn a_power_cut_loses_nothing_under_always_and_a_second_under_everysec() {
    let mut rig = Rig::new(2, ALWAYS);
    rig.ask(FILL);
    assert_eq!(
        reopen(rig.disk.after_power_cut(), 2).ask(READ),
        rig.ask(READ)
    );

    let mut rig = Rig::new(1, &[]);
    rig.ask("SET a 1");
    assert_eq!(reopen(rig.disk.after_power_cut(), 1).ask("EXISTS a"), ":0");
    rig.pass_ms(1000);
    assert_eq!(reopen(rig.disk.after_power_cut(), 1).ask("EXISTS a"), ":1");
}

#[test]
fn a_clean_stop_syncs_under_any_policy() {
    let mut rig = Rig::new(2, &[("appendfsync", "no")]);
    rig.ask(FILL);
    let expected = rig.ask(READ);
    assert_eq!(reopen(rig.stop().after_power_cut(), 2).ask(READ), expected);
}

#[test]
fn what_follows_an_unfinished_transaction_is_neither_shown_nor_recovered() {
    let mut rig = Rig::new(3, ALWAYS);
    let [a, b, c] = [0, 1, 2].map(|shard| key_on(shard, 3));
    rig.ask(&format!("MSET {a} 0 {b} 0 {c} 0"));
    rig.stalls = is_write_of_second_log;
    assert_eq!(rig.ask_on(0, &format!("MSET {a} 1 {b} 1")), "");
    assert_eq!(rig.ask_on(1, &format!("MSET {a} 2 {c} 2")), "");
    assert_eq!(rig.ask_on(2, &format!("SET {c} 3")), "");

    let read = format!("MGET {a} {b} {c}");
    let mut reopened = reopen(rig.disk.after_kill(), 3);
    assert_eq!(reopened.ask(&read), "*3 $1 0 $1 0 $1 0");
    // The batch numbers of the lost parts are used again.
    reopened.ask(&format!("SET {b} 4"));
    assert_eq!(
        reopen(reopened.disk.after_kill(), 3).ask(&read),
        "*3 $1 0 $1 4 $1 0"
    );

    rig.stalls = |_| false;
    rig.settle();
    assert_eq!([0, 1, 2].map(|core| rig.received(core)), ["+OK"; 3]);
    assert_eq!(
        reopen(rig.disk.after_power_cut(), 3).ask(&read),
        "*3 $1 2 $1 1 $1 3"
    );
}

#[test]
fn a_copy_has_the_value_of_its_moment_in_a_transaction() {
    let (mut rig, a, b) = (Rig::new(2, &[]), key_on(0, 2), key_on(1, 2));
    rig.ask(&format!(
        "MULTI;SET {b} 1;COPY {b} {a};APPEND {b} 2;APPEND {a} 3;RENAME {a} {b};COPY {b} {a};APPEND {a} 4;EXEC"
    ));
    let read = format!("MGET {a} {b}");
    assert_eq!(
        reopen(rig.disk.after_kill(), 2).ask(&read),
        "*2 $3 134 $2 13"
    );
}

fn big_push() -> String {
    format!("RPUSH list {}", "x".repeat(50_000))
}

#[test]
fn a_slow_disk_holds_writers_back() {
    let mut rig = Rig::new(1, &[]);
    rig.ask("SET a 1");
    rig.stalls = |op| matches!(op, DiskOp::Reserve { .. });
    let replies = rig.ask(&vec![big_push(); 20].join(";"));
    assert!((1..10).contains(&replies.split(' ').count()), "{replies}");
    rig.stalls = |_| false;
    assert!(rig.ask("LLEN list").ends_with(":19 :20 :20"));
}

#[test]
fn a_full_disk_refuses_writes_serves_reads_and_recovers() {
    let mut rig = Rig::new(1, ALWAYS);
    rig.ask("SET a 1");
    rig.disk.contents().is_full = true;
    let accepted = (0..100)
        .position(|_| rig.ask(&big_push()).starts_with("-MISCONF"))
        .unwrap();
    assert_eq!(rig.ask("LLEN list"), format!(":{accepted}"));
    assert!(
        rig.ask("INFO persistence")
            .contains("aof_last_write_status:err")
    );
    assert!(rig.ask("SAVE").starts_with("-ERR the checkpoint failed"));
    assert_eq!(
        reopen(rig.disk.after_kill(), 1).ask("LLEN list"),
        format!(":{accepted}")
    );

    rig.disk.contents().is_full = false;
    rig.pass_ms(100);
    assert_eq!(
        rig.ask("RPUSH list y;SAVE"),
        format!(":{} +OK", accepted + 1)
    );
    assert_eq!(
        reopen(rig.disk.after_power_cut(), 1).ask("LINDEX list -1"),
        "$1 y"
    );
}

#[test]
fn a_request_larger_than_the_reserve_is_refused_before_it_runs() {
    let mut rig = Rig::new(2, &[]);
    rig.ask("SET a 1");
    rig.disk.contents().is_full = true;
    let pushes = vec![big_push(); 20].join(";");
    assert!(
        rig.ask(&format!("MULTI;{pushes};DBSIZE;EXEC"))
            .contains("-MISCONF")
    );
    assert_eq!(rig.ask("EXISTS list a"), ":1");
}

#[test]
fn keys_that_expire_while_the_disk_is_full_hold_up_no_read() {
    let mut rig = Rig::new(1, &[]);
    let name = |number| format!("{number:01000}");
    let sets: Vec<_> = (0..400)
        .map(|key| format!("SET {} 1 PX 50", name(key)))
        .collect();
    rig.ask(&sets.join(";"));
    rig.disk.contents().is_full = true;
    while !rig.ask(&big_push()).starts_with("-MISCONF") {}
    rig.pass_ms(60);
    for key in 0..400 {
        assert_eq!(rig.ask(&format!("EXISTS {}", name(key))), ":0");
    }
    rig.disk.contents().is_full = false;
    rig.pass_ms(100);
    rig.pass_ms(1);
    assert_eq!(
        rig.ask("DEL list;DBSIZE").split(' ').next_back(),
        Some(":0")
    );
}

#[test]
fn a_failed_sync_stops_the_server() {
    let mut rig = Rig::new(1, &[]);
    rig.ask("SET a 1");
    rig.disk.contents().fails_syncs = true;
    rig.pass_ms(1000);
    let failure = rig.failure.unwrap().to_string();
    assert_eq!(failure, "cannot sync 00000001-000.log: bad sector");
}

#[test]
fn what_a_failed_sync_left_in_the_cache_is_on_disk_after_a_restart() {
    for has_rotated in [false, true] {
        let mut rig = Rig::new(1, &[]);
        rig.ask("SET synced 1");
        rig.pass_ms(1000);
        rig.ask("SET cached 2");
        if has_rotated {
            rig.stalls = |op| matches!(op, DiskOp::Create(FileName::Snapshot { .. }));
            rig.ask("BGSAVE");
        }
        rig.ask("SET later 3");
        rig.disk.contents().fails_syncs = true;
        rig.pass_ms(1000);
        assert!(rig.failure.is_some());

        let disk = rig.disk.after_kill();
        disk.contents().fails_syncs = false;
        let (mut rig, read) = (reopen(disk, 1), "MGET synced cached later");
        assert_eq!(rig.ask(read), "*3 $1 1 $1 2 $1 3");
        let mut rig = reopen(rig.disk.after_power_cut(), 1);
        assert_eq!(rig.ask(read), "*3 $1 1 $1 2 $1 3");
    }
}

#[test]
fn zeros_follow_one_synced_write_for_the_many_after_it() {
    let mut rig = Rig::new(1, ALWAYS);
    rig.stalls =
        |op| matches!(op, DiskOp::Write { bytes, syncs: true, .. } if bytes.len() > 32 << 10);
    assert_eq!(rig.ask("SET a 0"), "");
    let stalls = std::mem::replace(&mut rig.stalls, |_| false);
    rig.settle();
    assert_eq!(rig.received(0), "+OK");
    rig.stalls = stalls;
    for count in 1..200 {
        assert_eq!(rig.ask("INCR a"), format!(":{count}"));
    }
    assert_eq!(reopen(rig.disk.after_power_cut(), 1).ask("GET a"), "$3 199");
}
