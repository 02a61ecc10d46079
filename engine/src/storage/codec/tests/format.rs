//! Format 1, byte by byte. Files of it exist, so these bytes must never change.

use super::segment::Segment;
use super::{new_shard, replay_all};
use crate::disk::wire::Malformed;
use crate::keyspace::{Db, Shard, Value};

/// Records of every kind, on the string `t`, the list `l` and the stream `s`.
const LOG: &[&[u8]] = &[
    b"\x02\x00\x01x\x00\x00",
    b"\x01\x00",
    b"\x02\x00\x01y\x00\x00",
    b"\x05\x00\x01y",
    b"\x02\x00\x01t\x01\x05\x02ab",
    b"\x07\x00\x01t\x01c",
    b"\x06\x00\x01t\x01\x81\x01",
    // b a, b a c d e, a c d, x c d, x y c d, x y d
    b"\x03\x00\x01l\x00",
    b"\x20\x00\x01l\x02\x01a\x01b",
    b"\x21\x00\x01l\x03\x01c\x01d\x01e",
    b"\x22\x00\x01l\x01",
    b"\x23\x00\x01l\x01",
    b"\x24\x00\x01l\x00\x01x",
    b"\x25\x00\x01l\x01\x01y",
    b"\x26\x00\x01l\x01\x03\x01c",
    // One entry a block: 1-0, 2-0, 3-0, 4-1 and 4-2, of which the first three go.
    b"\x04\x00\x01s\x00",
    b"\x40\x00\x01s\x01\0\0\0\0\0\0\0\x00\x01\x80\x20\x02\x01f\x01v",
    b"\x40\x00\x01s\x02\0\0\0\0\0\0\0\x00\x01\x80\x20\x02\x01f\x01v",
    b"\x40\x00\x01s\x03\0\0\0\0\0\0\0\x00\x01\x80\x20\x02\x01f\x01v",
    b"\x40\x00\x01s\x04\0\0\0\0\0\0\0\x01\x01\x80\x20\x02\x01f\x01v",
    b"\x40\x00\x01s\x04\0\0\0\0\0\0\0\x02\x01\x80\x20\x02\x01f\x01w",
    b"\x44\x00\x01s\x09\x01\x07\x00\x00",
    b"\x41\x00\x01s\x01\x00",
    b"\x43\x00\x01s\x01\x02\x00",
    b"\x42\x00\x01s\x01\x03\x00",
    b"\x45\x00\x01s\x02\x03",
    b"\x46\x00\x01s\x01p\x01m\x04\x02\x04",
    b"\x47\x00\x01s",
    b"\x48\x00\x01s\x01h\x00\x00\x00",
    b"\x49\x00\x01s\x01h",
    b"\x48\x00\x01s\x01g\x09\x00\x00",
    b"\x80\x00\x01s\x01g\x00\x00\x00",
    b"\x81\x00\x01s\x01g\x01z\x05",
    b"\x82\x00\x01s\x01g\x01z",
    b"\x83\x00\x01s\x01g\x01c\x06\x04\x02\x01\x07",
    b"\x84\x00\x01s\x01g\x01c\x07\x02\x04\x01\x00\x01",
    b"\x85\x00\x01s\x01g\x01c\x09\x02\x02\x00\x02\x02\x08\x01",
    b"\x86\x00\x01s\x01g\x01\x04\x01\x03\x2a",
    b"\x87\x00\x01s\x01g\x01\x02\x00",
];

const STREAM: &[&[u8]] = &[
    b"\x40\x09\x01\x07\x02\x00\x02\x03\x01\x01",
    b"\x4f\x03\x00",
    b"\x41\x04\x01\x04\x01\x01\x00\x01\x00\x07",
    b"\x42\x04\x02\x04\x02\x01\x00\x07\x34\x00\x01\x0bf\x0bw",
    b"\x43\x01p\xd4\x0f",
    b"\x44\x01m\x04\x02\xd4\x0f",
    b"\x60\x01g\x04\x02\x01\x07",
    b"\x61\x01c\x09\x01\x09",
    b"\x62\x00\x00\x2a\x01\x04\x01",
    b"\x62\x01\x08\x03\x01\x04\x02",
    b"\x01",
];

fn sample() -> Shard {
    let mut shard = new_shard();
    replay_all(&LOG.concat(), &mut shard).unwrap();
    shard
}

fn value<'a>(shard: &'a Shard, name: &[u8]) -> &'a Value {
    let database = shard.database(Db::default());
    &database.record(database.find(name).unwrap()).value
}

#[test]
fn a_log_in_format_1_builds_values_whose_snapshots_are_in_format_1() {
    let (shard, mut segment) = (sample(), Segment::default());
    let database = shard.database(Db::default());
    assert_eq!((database.len(), database.expiry_sum_ms()), (3, 129));
    let mut save = |name| segment.save(value(&shard, name)).concat();
    assert_eq!(save(b"t"), b"\x10\x03abc");
    assert_eq!(save(b"l"), b"\x20\x21\x09\x01x\x01\x01y\x01\x01d\x01\x01");
    assert_eq!(save(b"s"), STREAM.concat());
    assert_eq!(segment.bytes, b"\x34\x00\x01\x0bf\x0bv");
}

#[test]
fn a_record_that_does_not_fit_is_refused_with_its_cause() {
    let cases: &[(&[u8], &str)] = &[
        (b"\x1f\x00\x01s", "a record is of an unknown kind"),
        (b"\x7f\x00\x01s", "a record is of an unknown kind"),
        (b"\x01\x80\x80\x04", "a record names no database"),
        (
            b"\x05\x01\x01s",
            "a record changes a key that does not exist",
        ),
        (
            b"\x07\x00\x01s\x00",
            "a record changes a key of another type",
        ),
        (
            b"\x22\x00\x01l\x04",
            "a record reaches past the end of a list",
        ),
        (
            b"\x25\x00\x01l\x03\x00",
            "a record reaches past the end of a list",
        ),
        (
            b"\x20\x00\x01l\xff\xff\xff\xff\xff\xff\xff\x7f",
            "a record is cut short",
        ),
        (
            b"\x43\x00\x01s\xff\xff\xff\xff\xff\xff\xff\x7f",
            "a record is cut short",
        ),
        (
            b"\x40\x00\x01s\x09\0\0\0\0\0\0\0\x01\0\0\x02\0\0",
            "an entry's ID does not rise",
        ),
        (
            b"\x40\x00\x01s\x09\0\0\0\0\0\0\0\x02\0\0\x01\0",
            "a field has no value",
        ),
        (
            b"\x44\x00\x01s\x04\x01\x07\0\0",
            "a stream's counters are behind its entries",
        ),
        (
            b"\x44\x00\x01s\x09\x01\x01\0\0",
            "a stream's counters are behind its entries",
        ),
        (b"\x45\x00\x01s\x01\x00", "a producer may keep no message"),
        (
            b"\x46\x00\x01s\x01p\x01m\x04\x02\x04",
            "a message is remembered twice",
        ),
        (b"\x48\x00\x01s\x01g\0\0\0", "a group is created twice"),
        (
            b"\x87\x00\x01s\x01h\x00",
            "a record changes a group that does not exist",
        ),
        (
            b"\x83\x00\x01s\x01g\x01c\x06\x04\x02\0",
            "a delivery does not move its group on",
        ),
    ];
    for (record, cause) in cases {
        assert_eq!(replay_all(record, &mut sample()), Err(Malformed(cause)));
    }
}

#[test]
fn a_part_that_comes_twice_or_too_early_is_refused() {
    let mut segment = Segment::default();
    segment.save(value(&sample(), b"s"));
    assert!(segment.read(&STREAM.concat()).unwrap().is_some());
    for index in 0..STREAM.len() - 1 {
        let twice = [&STREAM[..=index], &STREAM[index..]].concat();
        assert!(segment.read(&twice.concat()).is_err(), "part {index}");
    }
    // The start, the producer, the group and the consumer: later parts need each.
    for index in [0, 4, 6, 7] {
        let without = [&STREAM[..index], &STREAM[index + 1..]].concat();
        assert!(segment.read(&without.concat()).is_err(), "part {index}");
    }
}
