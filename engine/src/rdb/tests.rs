use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Dump, DumpError};
use crate::config::Config;
use crate::disk::{DiskOp, FileName, Folder};
use crate::driver::Time;
use crate::storage::tests::memory::Memory;
use crate::storage::tests::rig::Rig;
use crate::value::Value;

const NOW: Time = Time {
    unix_us: 1_000_000,
    monotonic_ns: 0,
};

fn read(mut bytes: &[u8]) -> Result<Dump, DumpError> {
    let config = Config {
        threads: 2,
        ..Config::default()
    };
    Dump::read(&mut bytes, &config, NOW.unix_ms())
}

/// A file without a checksum.
fn file(records: &[u8]) -> Vec<u8> {
    [b"REDIS0009", records, b"\xFF\0\0\0\0\0\0\0\0"].concat()
}

#[test]
fn a_false_length_is_damage_and_allocates_nothing() {
    let huge = b"\x81\x7F\xFF\xFF\xFF\xFF\xFF\xFF\xFF";
    for start in [
        &b"\0\x01k"[..],
        b"\0\x01k\xC3\x01",
        b"\x0F\x01k",
        b"\x04\x01k",
    ] {
        let error = read(&file(&[start, huge].concat())).err().unwrap();
        assert!(error.to_string().contains("damaged in the key \"k\""));
    }
}

#[test]
fn keys_beyond_the_last_database_are_counted() {
    let dump = read(&file(b"\xFE\x10\0\x01k\x01v")).unwrap();
    assert_eq!(dump.summary().unsupported.to_string(), "in database 16: 1");
}

/// Performs only so many operations.
struct Dying<'a>(&'a Memory, AtomicUsize);

impl Folder for Dying<'_> {
    fn list(&self) -> io::Result<Vec<(FileName, u64)>> {
        self.0.list()
    }

    fn read(&self, file: FileName, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.0.read(file, offset, buffer)
    }

    fn perform(&self, op: &DiskOp) -> io::Result<()> {
        let count_down = |left: usize| left.checked_sub(1);
        let left = (self.1).fetch_update(Ordering::Relaxed, Ordering::Relaxed, count_down);
        left.map_err(|_| io::Error::other("killed"))?;
        self.0.perform(op)
    }
}

#[test]
fn a_save_that_is_cut_at_any_step_is_whole_or_can_be_done_again() {
    let bytes = file(b"\0\x01a\x011\0\x01b\x012");
    for steps in 0.. {
        let disk = Memory::default();
        let outcome = (read(&bytes).unwrap()).save(&Dying(&disk, steps.into()), NOW, 1);
        for disk in [disk.after_kill(), disk.after_power_cut()] {
            if Dump::can_be_saved_to(&disk).unwrap() {
                assert!(outcome.is_err());
                read(&bytes).unwrap().save(&disk, NOW, 2).unwrap();
            }
            let mut rig = Rig::open(disk, 2, &[]).unwrap();
            assert_eq!(rig.ask("DBSIZE"), ":2", "after {steps} steps");
        }
        if outcome.is_ok() {
            return;
        }
    }
}

/// The key `s`, whose entries from `1-0` to `count-0` each have the field 7 with their own number.
fn numbered_stream(count: u8) -> Vec<u8> {
    let mut record = vec![0x0F, 1, b's', count];
    for n in 1..=count {
        let items = [1, 0, 1, 7, 0, 2, 0, 0, n, 4].map(|item| [item, 1]);
        record.push(16);
        record.extend((u128::from(n) << 64).to_be_bytes());
        record.extend([&[27, 27, 0, 0, 0, 10, 0], items.as_flattened(), &[0xFF]].concat());
    }
    record.extend([count, count, 0, 0]);
    file(&record)
}

#[test]
fn a_stream_leaves_memory_as_it_is_read_and_a_cut_at_any_step_loses_none_of_it() {
    let bytes = numbered_stream(60);
    let config = Config {
        threads: 2,
        maxmemory: 200,
        stream_node_max_entries: 2,
        ..Config::default()
    };
    let import = |folder: &dyn Folder, seed| {
        let dump = Dump::read_for(&mut &bytes[..], &config, 0, (folder, seed)).ok()?;
        let (_, database) = (dump.shards.iter().find_map(|it| it.databases().next())).unwrap();
        let Value::Stream(stream) = &database.record(0).value else {
            panic!("it is a stream")
        };
        assert!(stream.entries().has_cold_blocks() && stream.entries().warm_bytes() == 0);
        dump.save(folder, NOW, seed).ok()
    };
    let entries = |disk| Rig::open(disk, 2, &[]).unwrap().ask("XRANGE s - +");
    let whole = Memory::default();
    read(&bytes).unwrap().save(&whole, NOW, 1).unwrap();
    let wanted = entries(whole);
    assert!(wanted.starts_with("*60 "));
    for steps in 0.. {
        let disk = Memory::default();
        let outcome = import(&Dying(&disk, steps.into()), 1);
        for disk in [disk.after_kill(), disk.after_power_cut()] {
            if Dump::can_be_saved_to(&disk).unwrap() {
                assert!(outcome.is_none());
                import(&disk, 2).unwrap();
            }
            assert_eq!(entries(disk), wanted, "after {steps} steps");
        }
        if outcome.is_some() {
            return;
        }
    }
}
