use std::collections::BTreeMap;

use super::*;
use crate::disk::{DiskOp, FileName, Folder};

fn add_entries(rig: &mut Rig, options: &str, count: usize, random: &mut fastrand::Rng) {
    let mut add = |_| {
        let value: String = (0..1000).map(|_| random.alphanumeric()).collect();
        format!("XADD stream {options} * f {value}")
    };
    rig.ask(&(0..count).map(&mut add).collect::<Vec<_>>().join(";"));
}

#[test]
fn a_kill_or_a_power_cut_at_any_turn_of_a_checkpoint_loses_nothing() {
    let mut rig = Rig::new(2, ALWAYS);
    rig.ask(&format!("{FILL};SAVE;{CHANGE}"));
    let expected = rig.ask(READ);
    rig.send(0, "SAVE");
    while rig.step() {
        assert_eq!(reopen(rig.disk.after_kill(), 2).ask(READ), expected);
        assert_eq!(reopen(rig.disk.after_power_cut(), 2).ask(READ), expected);
    }
    assert_eq!(rig.received(0), "+OK");
}

#[test]
fn keys_that_change_during_a_checkpoint_are_saved_as_of_its_cut() {
    const KEYS: usize = 1500;
    let mut random = fastrand::Rng::with_seed(1);
    let mut rig = Rig::new(
        2,
        &[
            ("auto-aof-rewrite-min-size", "0"),
            ("auto-aof-rewrite-percentage", "1"),
        ],
    );
    let fill: Vec<_> = (0..KEYS).map(|key| format!("APPEND {key} .")).collect();
    let read: Vec<_> = (0..KEYS).map(|key| key.to_string()).collect();
    let read = [2, 1, 0].map(|db| format!("SELECT {db};MGET {}", read.join(" ")));
    let read = read.join(";");
    for round in 0..12 {
        rig.send(0, &fill.join(";"));
        for _ in 0..20 + random.usize(..100) {
            for core in [0, 1, 0, 1] {
                let (a, b) = (random.usize(..KEYS), random.usize(..KEYS));
                let command = match random.u8(..) {
                    0 if round % 3 == 0 => "FLUSHDB".to_owned(),
                    1..4 if round >= 6 => format!("SWAPDB 0 {}", 1 + a % 2),
                    4..10 => format!("MOVE {a} 1"),
                    ..40 => format!("DEL {a} {b}"),
                    40..80 => format!("RENAME {a} {b}"),
                    80..120 => format!("MULTI;APPEND {a} x;APPEND {b} y;EXEC"),
                    _ => format!("APPEND {a} z"),
                };
                rig.send(core, &command);
            }
            rig.step();
        }
        rig.stalls = |op| matches!(op, DiskOp::SwitchManifest);
        rig.ask("PING");
        assert_eq!(reopen(rig.disk.after_kill(), 2).ask(&read), rig.ask(&read));
        rig.stalls = |_| false;
    }
    let info = rig.ask("INFO persistence");
    let fields: BTreeMap<_, _> = info
        .split(' ')
        .filter_map(|line| line.split_once(':'))
        .collect();
    assert!(fields["rdb_saves"].parse::<u64>().unwrap() >= 12);
}

#[test]
fn sealed_blocks_are_written_once_even_across_a_restart() {
    let (mut rig, mut random) = (Rig::new(1, &[]), fastrand::Rng::with_seed(2));
    add_entries(&mut rig, "", 1500, &mut random);
    assert_eq!(rig.ask("SAVE"), "+OK");
    let written = rig.disk.contents().segment_bytes_written;
    assert!(written > 1 << 20);
    assert!(
        rig.disk.total_bytes() < 2 * written as u64,
        "the log has gone"
    );

    let mut rig = reopen(rig.disk.after_kill(), 2);
    add_entries(&mut rig, "", 10, &mut random);
    assert_eq!(rig.ask("COPY stream copy;SAVE"), ":1 +OK");
    assert!(rig.disk.contents().segment_bytes_written - written < 30_000);
}

#[test]
fn disk_use_follows_the_live_data() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut rig = Rig::new(1, &[("auto-aof-rewrite-min-size", "100kb")]);
    for _ in 0..60 {
        add_entries(&mut rig, "MAXLEN 100", 60, &mut random);
        assert!(rig.disk.total_bytes() < 1_200_000);
    }
    add_entries(&mut rig, "", 2500, &mut random);
    rig.ask("SAVE;XTRIM stream MAXLEN 20");
    assert!(rig.disk.total_bytes() > 2_000_000);
    rig.pass_ms(10_000);
    let files = rig.disk.list().unwrap();
    let (logs, rest): (Vec<_>, Vec<_>) = files
        .iter()
        .partition(|(file, _)| matches!(file, FileName::Log { .. }));
    assert!(rest.iter().map(|(_, len)| len).sum::<u64>() < 50_000);
    // The log is empty, but inherits the room that the burst reserved.
    assert!(matches!(logs[..], [(_, ..1_500_000)]), "{files:?}");
    assert_eq!(reopen(rig.disk.after_kill(), 1).ask("XLEN stream"), ":20");
}

#[test]
fn writers_wait_for_a_checkpoint_that_falls_behind() {
    const WRITES: usize = 200;
    let mut random = fastrand::Rng::with_seed(4);
    let mut rig = Rig::new(
        2,
        &[
            ("auto-aof-rewrite-min-size", "50kb"),
            ("auto-aof-rewrite-percentage", "0"),
        ],
    );
    add_entries(&mut rig, "", 3000, &mut random);
    rig.stalls = |op| matches!(op, DiskOp::Create(FileName::Snapshot { .. }));
    rig.ask("BGSAVE");
    let write = format!("XADD stream * f {}", "v".repeat(1000));
    let is_answered = |_: &usize| !rig.ask(&write).is_empty();
    let answered = (0..WRITES).filter(is_answered).count();
    assert!((40..60).contains(&answered), "{answered}");

    rig.stalls = |_| false;
    rig.ask("PING");
    let len = format!(":{}", 3000 + WRITES);
    assert_eq!(reopen(rig.disk.after_kill(), 2).ask("XLEN stream"), len);
}

#[test]
fn a_failed_checkpoint_leaves_nothing_that_the_next_relies_on() {
    let mut rig = Rig::new(2, &[]);
    rig.ask(&format!(
        "{FILL};SAVE;XADD stream * f 5;XADD stream * f 6;XADD stream * f 7"
    ));
    rig.stalls = |op| matches!(op, DiskOp::Create(FileName::Snapshot { .. }));
    assert_eq!(rig.ask("SAVE"), "");
    rig.disk.contents().is_full = true;
    rig.stalls = |_| false;
    assert!(
        rig.ask("PING")
            .starts_with("-ERR the checkpoint failed: cannot write")
    );
    rig.ask(CHANGE);
    assert_eq!(reopen(rig.disk.after_kill(), 2).ask(READ), rig.ask(READ));

    rig.disk.contents().is_full = false;
    rig.pass_ms(5000);
    assert!(
        rig.ask("INFO persistence")
            .contains("rdb_last_bgsave_status:ok")
    );
    rig.ask("RPUSH list last");
    assert_eq!(reopen(rig.disk.after_kill(), 2).ask(READ), rig.ask(READ));
}

#[test]
fn a_stop_waits_for_a_manifest_that_is_being_written() {
    let mut rig = Rig::new(2, &[]);
    rig.stalls = |op| matches!(op, DiskOp::SwitchManifest);
    rig.ask("SET a 1;BGSAVE");
    rig.request_stop();
    for _ in 0..100 {
        rig.step();
    }
    assert!(!rig.has_exited());
    rig.stalls = |_| false;
    assert_eq!(reopen(rig.stop(), 2).ask("GET a"), "$1 1");
}

#[test]
fn what_copies_share_is_written_once_also_after_a_failed_checkpoint() {
    let (mut rig, mut random) = (Rig::new(3, &[]), fastrand::Rng::with_seed(1));
    for fails_first in [false, true, false] {
        let before = rig.disk.contents().segment_bytes_written;
        add_entries(&mut rig, "", 1200, &mut random);
        (0..9).for_each(|copy| drop(rig.ask(&format!("COPY stream copy{copy} REPLACE"))));
        if fails_first {
            rig.stalls = |op| matches!(op, DiskOp::Create(FileName::NextManifest));
            rig.ask("SAVE");
            rig.disk.contents().is_full = true;
            rig.stalls = |_| false;
            rig.settle();
            assert!(rig.received(0).starts_with("-ERR"));
            rig.disk.contents().is_full = false;
        }
        assert_eq!(rig.ask("SAVE"), "+OK");
        let written = rig.disk.contents().segment_bytes_written - before;
        assert!(written < 4_000_000, "{written}");
        let expected = rig.ask("XRANGE stream - +");
        let mut reopened = reopen(rig.disk.after_power_cut(), 3);
        for copy in [0, 4, 8] {
            assert!(reopened.ask(&format!("XRANGE copy{copy} - +")) == expected);
        }
    }
}
