//! What entries cost, and that they come back as they went in.

use fastrand::Rng;
use ringtide_resp::{Protocol, Writer};

use super::generate::{STYLES, value};
use super::{DEFAULT_LIMITS, Fields, append, resp, write_all};
use crate::value::stream::entries::{BlockLimits, Entries, Garbage};
use crate::value::stream::id::StreamId;

/// Appends `count` entries, and checks that they read back.
fn filled(count: u64, limits: BlockLimits, mut make: impl FnMut(&mut Rng) -> Fields) -> Entries {
    let (mut entries, mut expected) = (Entries::default(), Vec::new());
    let rng = &mut Rng::with_seed(count);
    for n in 1..=count {
        let id = StreamId::new(1_700_000_000_000 + n / 125, n % 125);
        let fields = make(rng);
        append(&mut entries, id, &fields, limits);
        expected.append(&mut resp(id, &fields));
    }
    assert!(write_all(&entries) == expected);
    entries
}

fn words(text: &str) -> Fields {
    text.split(' ').map(Vec::from).collect()
}

fn bytes_each(make: impl Fn(&mut Rng) -> String) -> usize {
    filled(10_000, DEFAULT_LIMITS, |rng| words(&make(rng))).memory_bytes() / 10_000
}

fn noise(rng: &mut Rng, len: usize) -> Fields {
    let mut value = vec![0; len];
    rng.fill(&mut value);
    vec![b"v".to_vec(), value]
}

#[test]
fn every_value_reads_back_against_every_model_of_its_style() {
    for (style, max_entries) in (0..STYLES).flat_map(|style| [(style, 8), (style, 100)]) {
        let limits = BlockLimits {
            max_entries,
            ..DEFAULT_LIMITS
        };
        filled(3000, limits, |rng| vec![b"v".to_vec(), value(rng, style)]);
    }
}

#[test]
fn values_that_resemble_their_neighbours_cost_little() {
    let trade = |rng: &mut Rng| {
        let (sym, px, qty) = (rng.u32(..500), rng.u32(..10_000), rng.u32(..500));
        format!("sym SYM{sym} px 18934{px} qty {qty} side B")
    };
    assert!(bytes_each(trade) <= 6);
    assert!(bytes_each(|rng| format!("px {}.{:02}", rng.u8(185..195), rng.u8(..100))) <= 4);
    assert!(bytes_each(|rng| format!("state {}", ["running", "failed"][rng.usize(..2)])) <= 4);
    assert!(bytes_each(|rng| format!("url /users/{}/orders/open", rng.u8(..))) <= 8);
    assert!(bytes_each(|_| format!("same {}", "x".repeat(100))) <= 3);
}

#[test]
fn a_rare_value_far_from_the_others_widens_no_row() {
    let reading = |rng: &mut Rng| match rng.u8(..20) {
        0 => "level 999999999999".into(),
        1 => "level unknown".into(),
        _ => format!("level {}", rng.u8(100..200)),
    };
    assert!(bytes_each(reading) <= 3);
}

#[test]
fn json_is_compressed() {
    let report = |rng: &mut Rng| {
        let (device, temperature, load) = (rng.u16(..500), rng.u8(15..30), rng.u8(..100));
        let text = format!(
            r#"{{"device":"sensor-{device}","site":"north-hall","temperature":{temperature},"unit":"celsius","firmware":"4.12.0","load":{load}}}"#
        );
        format!("json {text}")
    };
    assert!(bytes_each(report) <= 30);
}

#[test]
fn a_few_alternating_sets_of_names_are_stored_once_a_block() {
    let event = |rng: &mut Rng| format!("a-long-name-of-kind-{} {}", rng.u8(..4), rng.u8(..10));
    assert!(bytes_each(event) <= 6);
}

#[test]
fn large_values_cost_about_their_size() {
    for (count, len) in [(300, 1000), (4, 1 << 20)] {
        let entries = filled(count, DEFAULT_LIMITS, |rng| noise(rng, len));
        assert!(entries.memory_bytes() < count as usize * len * 11 / 10);
    }
}

#[test]
fn a_large_value_is_shared_with_a_snapshot_at_once() {
    let entries = filled(1, DEFAULT_LIMITS, |rng| noise(rng, 1 << 20));
    assert!(entries.tail().is_none());
}

#[test]
fn a_stream_of_a_few_small_entries_is_small() {
    for (count, most_bytes) in [(1, 144), (4, 176)] {
        let entries = filled(count, DEFAULT_LIMITS, |_| words("sym SYM12 qty 100"));
        assert!(size_of::<Entries>() + entries.memory_bytes() <= most_bytes);
    }
}

#[test]
fn blocks_close_even_without_limits() {
    let none = BlockLimits {
        max_entries: 0,
        max_bytes: 0,
    };
    assert_eq!(filled(20_000, none, |_| words("a b")).block_count(), 2);
    assert_eq!(filled(30, none, |rng| noise(rng, 100_000)).block_count(), 3);
}

#[test]
fn entries_with_very_many_fields_read_back() {
    for pairs in [511, 512, 513] {
        let limits = BlockLimits {
            max_bytes: 0,
            ..DEFAULT_LIMITS
        };
        filled(20, limits, |rng| {
            let pair = |n| [format!("field{n}").into_bytes(), value(rng, 7)];
            (0..pairs).flat_map(pair).collect()
        });
    }
}

#[test]
fn a_huge_trim_is_freed_in_slices_and_leaves_a_snapshot_whole() {
    let mut entries = filled(1000, DEFAULT_LIMITS, |rng| noise(rng, 1000));
    let (snapshot, before) = (entries.clone(), write_all(&entries));
    let garbage = entries.trim_through(entries.last_id().unwrap().previous().unwrap());
    assert_eq!((snapshot.len(), entries.len()), (1000, 1));
    let slices = |mut garbage: Garbage| (1..100).find(|_| garbage.free_some()).unwrap();
    slices(garbage.unwrap());
    assert!(write_all(&snapshot) == before);
    assert!(slices(snapshot.into_garbage()) > 4);
}

#[test]
fn a_snapshot_is_freed_at_the_cost_of_what_it_does_not_share() {
    let mut entries = filled(20_000, DEFAULT_LIMITS, |rng| noise(rng, 1000));
    let (unchanged, trimmed) = (entries.clone(), entries.clone());
    assert!(unchanged.into_garbage().free_some());
    let through = entries.ids(StreamId::MIN, StreamId::MAX).nth(20);
    entries.trim_through(through.unwrap());
    let mut garbage = trimmed.into_garbage();
    assert!((0..10).any(|_| garbage.free_some()));
}

#[test]
fn an_entry_can_be_followed_by_more_elements() {
    let entries = filled(1, DEFAULT_LIMITS, |_| words("a b"));
    let (id, mut out) = (entries.last_id().unwrap(), b"+".to_vec());
    assert_eq!(
        entries
            .reader()
            .write_entry_with(id, 2, usize::MAX, &mut out)
            .count,
        1
    );
    assert_eq!(out, [b"+*4", &resp(id, &words("a b"))[2..]].concat());
}

#[test]
fn ids_of_every_length_are_written_in_decimal() {
    let powers = (0..20).flat_map(|power| [10u64.pow(power) - 1, 10u64.pow(power)]);
    let edges: Vec<_> = powers.chain([u64::MAX]).collect();
    let pairs = edges.iter().flat_map(|a| edges.iter().map(|b| (*a, *b)));
    for (ms, seq) in pairs.chain((0..10_000).map(|n| (n * 10_001, n))) {
        let (text, mut out) = (format!("{ms}-{seq}"), Vec::new());
        StreamId::new(ms, seq).write(&mut Writer::new(&mut out, Protocol::Resp2));
        assert_eq!(out, format!("${}\r\n{text}\r\n", text.len()).as_bytes());
    }
}
