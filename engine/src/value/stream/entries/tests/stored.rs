//! Blocks as the disk sees them.

use fastrand::Rng;

use super::generate::{Shapes, id_after};
use super::{DEFAULT_LIMITS, append, write_all};
use crate::value::stream::entries::{
    BlockLimits, Direction, Entries, Malformed, Outline, Precision, SealedBlock, TrimRule,
};
use crate::value::stream::id::StreamId;

fn encoded(outline: &Outline) -> Vec<u8> {
    let mut bytes = Vec::new();
    outline.encode(&mut bytes);
    bytes
}

fn decoded(mut bytes: &[u8]) -> Result<Outline, Malformed> {
    Outline::decode(&mut bytes)
}

/// A copy made through the stored form.
pub fn reload(entries: &Entries) -> Entries {
    let mut copy = Entries::default();
    for block in entries.sealed_from(StreamId::MIN) {
        let block = SealedBlock {
            outline: decoded(&encoded(&block.outline)).unwrap(),
            body: block.body.clone(),
        };
        assert_eq!(block.verify(), Ok(()));
        copy.restore_sealed(block).unwrap();
    }
    if let Some((outline, bytes)) = entries.tail() {
        let outline = decoded(&encoded(outline)).unwrap();
        copy.restore_tail(outline, bytes.to_vec()).unwrap();
    }
    copy
}

fn sample(rng: &mut Rng) -> Entries {
    let limits = BlockLimits {
        max_entries: 8,
        max_bytes: 0,
    };
    let (shapes, mut entries, mut id) = (Shapes::new(rng), Entries::default(), StreamId::MIN);
    let is_packable = rng.bool();
    for _ in 0..30 {
        id = match is_packable {
            true => [id.next().unwrap(), StreamId::new(id.ms + 3, 0)][rng.usize(..2)],
            false => id_after(rng, id),
        };
        append(&mut entries, id, &shapes.fields(rng), limits);
        if rng.u8(..10) == 0 {
            entries.delete(id);
        }
    }
    entries
}

#[test]
fn the_stored_form_stays_as_documented() {
    let mut entries = Entries::default();
    for (ms, seq, fields) in [
        (5, 0, ["n", "id-07"]),
        (5, 1, ["n", "id-07"]),
        (6, 0, ["n", "id-08"]),
        (9, 0, ["n", "id-6"]),
        (9, 4, ["n", "id-x"]),
        (9, 5, ["m", "abc"]),
        (9, 6, ["n", "abc"]),
        (9, 7, ["m", "abc"]),
    ] {
        let fields = fields.map(str::as_bytes);
        entries.append(StreamId::new(ms, seq), &fields, DEFAULT_LIMITS);
    }
    entries.delete(StreamId::new(5, 0));
    let expected: [&[u8]; 8] = [
        b"\x54\x00\x01\x0bn\x2bid-07",
        b"\x00",
        b"\x09\x08",
        b"\x0a\x03\x05",
        b"\x23\x00\x04\x06\x03\x00x",
        b"\x44\x00\x01\x0bm\x1babc",
        b"\x10\xef\x01",
        b"\x0c\x19",
    ];
    let (outline, bytes) = entries.tail().unwrap();
    assert_eq!(bytes, expected.concat());
    let marks = [5, 1, 9, 7, 5, 0, 11, 1];
    assert_eq!(encoded(outline), [&[5, 0, 9, 7, 8, 1], &marks[..]].concat());
}

#[test]
fn the_packed_form_stays_as_documented() {
    let mut entries = Entries::default();
    let limits = BlockLimits {
        max_entries: 8,
        max_bytes: 0,
    };
    for n in 0..9 {
        let (number, side) = (format!("{}", 21 - n % 3), ["buy", "sell"][n as usize % 2]);
        let fields = ["n", &number, "s", side, "k", "v"].map(str::as_bytes);
        entries.append(StreamId::new(5 + n / 4, n % 4), &fields, limits);
    }
    let expected: [&[u8]; 6] = [
        b"\x01\x01\x04\x00",
        b"\xa4\xc0\x83\xa4",
        b"\x03\x0bn\x1321\x0bs\x1bbuy\x0bk\x0bv",
        b"\x01\x0c\x02",
        b"\x21\x00\x00\x23sell",
        b"\x00",
    ];
    let block = entries.sealed_from(StreamId::MIN).next().unwrap();
    assert_eq!(block.body.scannable(), expected.concat());
}

#[test]
fn blocks_out_of_order_are_refused() {
    let entries = sample(&mut Rng::with_seed(1));
    let blocks: Vec<_> = entries.sealed_from(StreamId::MIN).cloned().collect();
    let mut copy = Entries::default();
    assert_eq!(copy.restore_sealed(blocks[1].clone()), Ok(()));
    for block in &blocks[..2] {
        assert_eq!(copy.restore_sealed(block.clone()), Err(Malformed::Order));
    }
}

#[test]
fn a_block_or_outline_cut_short_is_refused() {
    let entries = sample(&mut Rng::with_seed(2));
    for block in entries.sealed_from(StreamId::MIN) {
        let outline = encoded(&block.outline);
        for len in 0..outline.len() {
            assert_eq!(decoded(&outline[..len]), Err(Malformed::Outline));
        }
        for len in 0..block.body.scannable().len() {
            let (outline, bytes) = (
                block.outline.clone(),
                block.body.scannable()[..len].to_vec(),
            );
            let restored = Entries::default().restore_tail(outline, bytes);
            assert_eq!(restored, Err(Malformed::Entries));
        }
    }
}

fn damaged(rng: &mut Rng, bytes: &[u8], most: usize) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..rng.usize(..=most) {
        let at = rng.usize(..bytes.len());
        bytes[at] = [bytes[at] ^ 1 << rng.u8(..8), rng.u8(..), 0xff][rng.usize(..3)];
    }
    bytes
}

/// Every kind of call, none of which may panic or loop.
fn exercise(rng: &mut Rng, mut entries: Entries, ids: &[StreamId]) {
    for _ in 0..4 {
        let (id, last) = (ids[rng.usize(..ids.len())], StreamId::MAX);
        entries.write_range(id, last, Direction::Backward, 50, &mut Vec::new(), drop);
        assert!(entries.count_range(id, last, u64::MAX) <= entries.len());
        entries.fields(id);
        entries.plan_trim(TrimRule::MinId(id), Precision::WholeBlocks { limit: 0 });
        entries.plan_trim(TrimRule::MinId(id), Precision::Exact);
        match rng.u8(..3) {
            0 => drop(entries.trim_through(id)),
            1 => drop(entries.delete(entries.last_id().unwrap_or(id))),
            _ => drop(entries.delete(id)),
        }
    }
}

#[test]
fn damaged_blocks_are_refused_or_read_without_a_panic() {
    let rng = &mut Rng::with_seed(3);
    for _ in 0..40 {
        let original = sample(rng);
        let ids: Vec<_> = original.ids(StreamId::MIN, StreamId::MAX).collect();
        for _ in 0..40 {
            let (mut entries, mut sound) = (Entries::default(), true);
            for block in original.sealed_from(StreamId::MIN) {
                let Ok(outline) = decoded(&damaged(rng, &encoded(&block.outline), 1)) else {
                    continue;
                };
                let bytes = damaged(rng, block.body.scannable(), 3).into();
                let block = SealedBlock::new(outline, bytes);
                let verified = block.verify().is_ok();
                sound &= entries.restore_sealed(block).is_err() || verified;
            }
            let readable = entries.ids(StreamId::MIN, StreamId::MAX).count() as u64;
            assert!(!sound || readable == entries.len());
            write_all(&entries);
            exercise(rng, entries, &ids);
        }
    }
}
