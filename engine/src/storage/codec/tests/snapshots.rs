use super::history::{History, keys};
use super::segment::Segment;
use super::{flipped, new_shard, observe, replay_all};
use crate::disk::wire::Input;
use crate::keyspace::{Content, Effect, Value};
use crate::lazy_free::LazyFree;
use crate::storage::codec::{ValueReader, ValueWriter};
use crate::value::hash::Hash;
use crate::value::list::{End, List, ListEffect};
use crate::value::members::Limits;
use crate::value::sorted_set::{SortedSet, SortedSetEffect};
use crate::value::stream::entries::BlockLimits;
use crate::value::stream::{CountChange, GroupEffect, Position, Stream, StreamEffect, StreamId};

fn long_list() -> Value {
    let mut list = List::default();
    for number in 0..3000 {
        let (end, text) = (End::Right, format!("{number:0100}"));
        list.apply(
            &ListEffect::Push {
                end,
                items: &[text.as_bytes()],
            },
            &mut LazyFree::default(),
        );
    }
    Value::List(Box::new(list))
}

/// Its blocks, records, consumers and pending entries each fill several slices.
fn long_stream() -> Value {
    let mut stream = Stream::default();
    let mut apply = |effect| stream.apply(&effect, &mut LazyFree::default());
    let texts: Vec<_> = (1..=3000).map(|number| format!("{number:040}")).collect();
    let pairs: Vec<_> = texts
        .iter()
        .map(|text| [b"name", text.as_bytes()])
        .collect();
    let ids: Vec<_> = (1..=3000).map(|ms| [StreamId::new(ms << 40, 0)]).collect();
    let (group, at_ms) = (b"g", 1 << 40);
    let position = Position {
        last_delivered: StreamId::MIN,
        entries_read: None,
    };
    apply(StreamEffect::CreateGroup { group, position });
    for (fields, ids) in pairs.iter().zip(&ids) {
        let (id, name, count) = (ids[0], fields[1], CountChange::Increment);
        let limits = BlockLimits {
            max_entries: 2,
            max_bytes: 0,
        };
        apply(StreamEffect::Append { id, fields, limits });
        apply(StreamEffect::Remember {
            producer: &name[38..],
            message: name,
            id,
            at_ms,
        });
        let change = GroupEffect::Claim {
            consumer: name,
            ids,
            delivered_ms: at_ms,
            count,
            at_ms,
        };
        apply(StreamEffect::Group { group, change });
    }
    Value::Stream(Box::new(stream))
}

const LIMITS: Limits = Limits {
    entries: 8,
    item_bytes: 64,
};

fn long_sorted_set() -> Value {
    let mut set = SortedSet::default();
    (0..9000).for_each(|n| set.insert((format!("{n:020}").as_bytes(), n.into()), LIMITS));
    Value::SortedSet(set)
}

fn long_hash() -> Value {
    let mut hash = Hash::default();
    for n in 0..3000u64 {
        hash.insert(&n.to_le_bytes(), &[7; 50], LIMITS);
        hash.set_expiry(&n.to_le_bytes(), (n % 2 == 0).then_some(n));
    }
    Value::Hash(hash)
}

#[test]
fn a_checkpoint_of_a_queue_of_members_stores_only_its_ends_again() {
    let mut segment = Segment::default();
    let mut value = segment.reload(&long_sorted_set());
    let stored = segment.bytes.len();
    let put = SortedSetEffect::Put {
        members: &[(b"last", 1e9)],
        limits: LIMITS,
    };
    for effect in [put, SortedSetEffect::RemoveRanks(0..100)] {
        value.apply(&Effect::SortedSet(effect), &mut LazyFree::default());
    }
    assert_eq!(
        observe::value(&segment.reload(&value)),
        observe::value(&value)
    );
    assert!((1..4096).contains(&(segment.bytes.len() - stored)));
}

#[test]
fn fields_that_are_given_up_take_their_times_of_expiry_with_them() {
    let mut segment = Segment {
        lost: vec![0],
        ..Segment::default()
    };
    let Value::Hash(hash) = segment.reload(&long_hash()) else {
        unreachable!()
    };
    assert!((3000 - 64..3000).contains(&hash.len()));
    let expiring = hash.fields().filter(|(.., at_ms)| at_ms.is_some()).count();
    assert_eq!(hash.expired_len(u64::MAX), expiring);
}

#[test]
fn a_loaded_snapshot_looks_like_the_original_and_goes_on_like_it() {
    for seed in 0..12 {
        let (mut history, mut segment) = (History::new(seed), Segment::default());
        let mut loaded = new_shard();
        for _ in 0..8 {
            replay_all(&history.run(100), &mut loaded).unwrap();
            let expected = observe::shard(&history.shard);
            assert_eq!(observe::shard(&loaded), expected, "seed {seed}, going on");
            // A restart after a restart saves what was itself loaded.
            let saved = if seed % 2 == 0 {
                &history.shard
            } else {
                &loaded
            };
            let mut next = new_shard();
            for (db, name, value, expires_at_ms) in keys(saved) {
                let content = Content::Copy {
                    value: segment.reload(value),
                    source_db: db,
                    source_name: name,
                };
                next.put(db, name, content, expires_at_ms);
            }
            loaded = next;
            assert_eq!(observe::shard(&loaded), expected, "seed {seed}, loaded");
        }
    }
}

#[test]
fn a_large_value_is_written_in_bounded_slices() {
    let text = Value::String(Vec::from_iter((0..200_000).map(|n| (n % 251) as u8)).into());
    for value in [
        text,
        long_list(),
        long_stream(),
        long_sorted_set(),
        long_hash(),
    ] {
        let (mut writer, mut segment) = (ValueWriter::new(value), Segment::default());
        let (mut out, mut slices, mut is_done) = (Vec::new(), 0, false);
        while !is_done {
            let before = out.len() + segment.bytes.len();
            is_done = writer.write_some(&mut out, &mut segment);
            assert!(out.len() + segment.bytes.len() - before < 41 << 10);
            slices += 1;
        }
        assert!(slices > 5);
        let value = writer.into_value();
        for loaded in [segment.read(&out).unwrap().unwrap(), segment.reload(&value)] {
            assert_eq!(observe::value(&loaded), observe::value(&value));
        }
    }
}

#[test]
fn sealed_bytes_are_stored_once_even_across_a_restart_and_a_deletion() {
    for mut value in [long_list(), long_stream(), long_sorted_set(), long_hash()] {
        let mut segment = Segment::default();
        let loaded = segment.reload(&value);
        let stored = segment.bytes.len();
        assert!(stored > 50_000);
        if let Value::Stream(stream) = &mut value {
            let ids = &[stream.first_id()];
            stream.apply(&StreamEffect::Delete { ids }, &mut LazyFree::default());
        }
        segment.save(&value);
        assert_eq!(segment.bytes.len(), stored);
        // A list's open chunk at the right was sealed when it was loaded.
        segment.save(&loaded);
        assert!(segment.bytes.len() <= stored + 4096);
    }
}

#[test]
fn a_blob_that_is_given_up_takes_only_its_own_items() {
    for (value, left) in [
        (long_list(), 3000 - 40),
        (long_stream(), 3000 - 2),
        (long_sorted_set(), 9000 - 64),
    ] {
        let mut segment = Segment {
            lost: vec![0],
            ..Segment::default()
        };
        let len = match segment.reload(&value) {
            Value::List(list) => list.len(),
            Value::Stream(stream) => stream.entries().len() as usize,
            Value::SortedSet(set) => set.len(),
            _ => unreachable!(),
        };
        assert_eq!(len, left);
    }
}

#[test]
fn one_reader_takes_values_one_after_another() {
    let (mut history, mut segment) = (History::new(20), Segment::default());
    history.run(200);
    let values: Vec<_> = keys(&history.shard).map(|(_, _, value, _)| value).collect();
    let bytes: Vec<_> = values
        .iter()
        .flat_map(|value| segment.save(value).concat())
        .collect();
    let (mut reader, mut input) = (ValueReader::default(), Input(&bytes));
    for value in values {
        let loaded = reader.read_some(&mut input, &mut segment).unwrap().unwrap();
        assert_eq!(observe::value(&loaded), observe::value(value));
    }
    assert!(input.is_empty());
}

#[test]
fn a_snapshot_that_is_cut_short_yields_no_value() {
    let (mut history, mut segment) = (History::new(21), Segment::default());
    history.run(200);
    for (_, _, value, _) in keys(&history.shard) {
        let bytes = segment.save(value).concat();
        let lens = (0..200).map(|_| history.rng.usize(..bytes.len()));
        for len in lens.chain([bytes.len() - 1]) {
            assert!(!matches!(segment.read(&bytes[..len]), Ok(Some(_))));
        }
    }
}

#[test]
fn a_snapshot_with_a_flipped_bit_is_refused_or_yields_a_value_that_works() {
    let (mut refused, mut accepted) = (0, 0);
    for seed in 30..36 {
        let (mut history, mut segment) = (History::new(seed), Segment::default());
        history.run(200);
        let original = std::mem::replace(&mut history.shard, new_shard());
        for (db, name, value, _) in keys(&original) {
            let bytes = segment.save(value).concat();
            for _ in 0..20 {
                let damaged = flipped(&bytes, history.rng.usize(..bytes.len() * 8));
                let Ok(Some(value)) = segment.read(&damaged) else {
                    refused += 1;
                    continue;
                };
                assert_eq!(
                    observe::value(&segment.reload(&value)),
                    observe::value(&value)
                );
                history.shard = new_shard();
                history.shard.put(
                    db,
                    name,
                    Content::Copy {
                        value,
                        source_db: db,
                        source_name: name,
                    },
                    None,
                );
                history.run(20);
                accepted += 1;
            }
        }
    }
    assert!(refused > 20 && accepted > 20, "{refused} {accepted}");
}
