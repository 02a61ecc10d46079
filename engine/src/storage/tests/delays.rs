//! Delayed entries, on a clock that moves only when it is told to.

use super::*;

/// What the rig's clock shows at its start.
const START_MS: u64 = 1_700_000_000_000;

fn delay_each(rig: &mut Rig, count: u64, due_ms: impl Fn(u64) -> u64) {
    let delay = |n| {
        format!(
            "XDELAY s AT {} ID j{n} FIELDS n {n:0>40}",
            START_MS + due_ms(n)
        )
    };
    let replies = rig.ask(&Vec::from_iter((0..count).map(delay)).join(";"));
    assert_eq!(replies.matches('j').count() as u64, count);
}

#[test]
fn an_entry_is_appended_in_its_own_millisecond() {
    let mut rig = Rig::new(2, &[]);
    // A policy has the stream reviewed at intervals, for which no entry may wait.
    rig.ask("XDELAY s AFTER 60000 FIELDS f late;XRETAIN s MAXLEN 100");
    for len in 0..5 {
        rig.ask("XDELAY s AFTER 2 FIELDS f soon");
        rig.pass_ms(2);
        assert_eq!(rig.ask("XLEN s"), format!(":{len}"));
        rig.pass_ms(1);
        assert_eq!(rig.ask("XLEN s"), format!(":{}", len + 1));
    }
}

#[test]
fn a_burst_is_appended_in_order_and_between_other_requests() {
    let mut rig = Rig::new(1, &[]);
    delay_each(&mut rig, 6000, |n| 10 - n % 3);
    rig.send(0, "XLEN s");
    rig.pass_ms(10);
    let early_len: u64 = rig.received(0)[1..].parse().unwrap();
    assert!((1..3000).contains(&early_len), "{early_len}");
    (0..10).for_each(|_| rig.pass_ms(5));
    let entries = rig.ask("XRANGE s - +");
    let values = entries.split(' ').filter(|word| word.len() == 40);
    let mut wanted = Vec::from_iter(0..6000u64);
    wanted.sort_by_key(|n| 10 - n % 3);
    assert!(values.map(|it| it.parse::<u64>().unwrap()).eq(wanted));
}

#[test]
fn a_checkpoint_writes_only_the_entries_near_a_change() {
    let mut rig = Rig::new(1, &[]);
    delay_each(&mut rig, 20_000, |n| 1000 + n);
    let save = |rig: &mut Rig| {
        assert_eq!(rig.ask("SAVE"), "+OK");
        std::mem::take(&mut rig.disk.contents().segment_bytes_written)
    };
    assert!(save(&mut rig) > 1 << 20);
    rig.ask("XUNDELAY s j9000;XDELAY s AFTER 15000 FIELDS f v");
    rig.pass_ms(1009);
    assert!(save(&mut rig) < 32 << 10);

    let read = "XLEN s;XDELAYED s COUNT 30000";
    let before = rig.ask(read);
    assert!(before.starts_with(":10 "));
    assert!(reopen(rig.disk.after_kill(), 3).ask(read) == before);
}

#[test]
fn due_entries_wait_for_room_on_a_full_disk() {
    let disk = Memory::default();
    disk.contents().capacity = Some(6 << 20);
    let mut rig = reopen(disk, 1);
    rig.ask("XDELAY s AFTER 900000 FIELDS f v;XDELAY s AFTER 900000 ID a FIELDS f v");
    super::room::fill(&mut rig, "RPUSH big");
    assert!(rig.ask("XDELAY s AT 1 FIELDS f v").starts_with("-MISCONF"));
    rig.pass_ms(900_000);
    assert_eq!(rig.ask("XLEN s;XUNDELAY s a;DEL big"), ":0 :1 :1");
    (0..20).for_each(|_| rig.pass_ms(100));
    assert_eq!(rig.ask("XLEN s"), ":1");
}
