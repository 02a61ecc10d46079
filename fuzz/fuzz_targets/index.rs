//! The subscription index and `Glob` against a naive glob, tried on every pattern.
//!
//! Input: lines. The first byte of each says what to do, and the rest is a name.

#![no_main]

use std::collections::{BTreeMap, BTreeSet};

use libfuzzer_sys::fuzz_target;
use ringtide_engine::CoreId;
use ringtide_engine::fuzzing::{Glob, Index, Interest, MatchCache, TopicKind};

const KINDS: [TopicKind; 3] = [TopicKind::Pattern, TopicKind::Channel, TopicKind::Sharded];
const MOST_LINES: usize = 64;

/// The cores that want each name, for each of `KINDS`.
type Model<'a> = [BTreeMap<&'a [u8], BTreeSet<u16>>; 3];

fuzz_target!(|data: &[u8]| {
    let (index, mut cache, mut model) = (Index::default(), MatchCache::default(), Model::default());
    let lines = data.split(|&byte| byte == b'\n').take(MOST_LINES);
    for (&verb, name) in lines.filter_map(<[u8]>::split_first) {
        let core = u16::from(verb / 8 % 2);
        match usize::from(verb % 8) {
            kind @ 0..3 => set(&index, &mut model, kind, name, core, 1),
            3 => {
                // Any name that is there, since a mutation seldom repeats one.
                let place = name.first().map_or(0, |&byte| usize::from(byte));
                let names = &model[place % 3];
                if let Some(&name) = names.keys().nth(place / 3 % names.len().max(1)) {
                    set(&index, &mut model, place % 3, name, core, 0);
                }
            }
            _ => publish(&index, &mut cache, &model, name),
        }
    }
    for (kind, expected) in KINDS.into_iter().zip(&model) {
        let mut names = Vec::new();
        index.for_each_name(kind, |name| names.push(name.to_vec()));
        names.sort();
        assert!(names.iter().eq(expected.keys()));
        assert_eq!(index.name_count(kind), expected.len() as u64);
    }
});

fn set<'a>(index: &Index, model: &mut Model<'a>, kind: usize, name: &'a [u8], core: u16, to: u32) {
    let interest = Interest {
        core: CoreId(core),
        topic: 0,
        subscribers: to,
        version: 0,
    };
    index.set(KINDS[kind], &name.into(), interest);
    let cores = model[kind].entry(name).or_default();
    cores.remove(&core);
    cores.extend((to > 0).then_some(core));
    assert_eq!(index.subscribers(KINDS[kind], name), cores.len() as u64);
    model[kind].retain(|_, cores| !cores.is_empty());
}

fn publish(index: &Index, cache: &mut MatchCache, model: &Model, channel: &[u8]) {
    let exact = |kind: usize| Vec::from_iter(model[kind].get(channel).map(|it| (None, it.clone())));
    let mut plain = exact(1);
    for (&pattern, cores) in &model[0] {
        let is_match = matches(pattern, channel);
        assert_eq!(Glob::new(pattern).matches(channel), is_match);
        plain.extend(is_match.then(|| (Some(pattern), cores.clone())));
    }
    for (kind, expected) in [(KINDS[1], plain), (KINDS[2], exact(2))] {
        // A repeat is what gets a channel into the cache, and then out of it.
        for _ in 0..3 {
            let found = cache.lookup(index, kind, channel).iter().map(|found| {
                let cores = found.interests.iter().map(|interest| interest.core.0);
                (found.pattern.as_deref(), cores.collect::<BTreeSet<_>>())
            });
            let mut found: Vec<_> = found.collect();
            found.sort();
            assert_eq!(found, expected);
        }
    }
}

/// Keeps, for each prefix of the text, whether the pattern so far matches it.
fn matches(mut pattern: &[u8], text: &[u8]) -> bool {
    if text.is_empty() {
        return pattern.is_empty();
    }
    let mut ends = BTreeSet::from([0]);
    while let Some(&first) = ends.first()
        && !pattern.is_empty()
    {
        if pattern[0] == b'*' {
            (ends, pattern) = ((first..=text.len()).collect(), &pattern[1..]);
        } else {
            ends.retain(|&end| end < text.len() && element(pattern, text[end]).0);
            ends = ends.into_iter().map(|end| end + 1).collect();
            pattern = &pattern[element(pattern, 0).1..];
        }
    }
    ends.contains(&text.len())
}

/// Whether the first element of the pattern accepts the byte, and how long that element is.
fn element(pattern: &[u8], byte: u8) -> (bool, usize) {
    match pattern[0] {
        b'?' => return (true, 1),
        b'\\' if pattern.len() > 1 => return (pattern[1] == byte, 2),
        b'[' => {}
        literal => return (literal == byte, 1),
    }
    let is_negated = pattern.get(1) == Some(&b'^');
    let (mut at, mut is_member) = (1 + usize::from(is_negated), false);
    while at < pattern.len() && pattern[at] != b']' {
        let (from, to, len) = if pattern[at] == b'\\' && at + 1 < pattern.len() {
            (pattern[at + 1], pattern[at + 1], 2)
        } else if at + 2 < pattern.len() && pattern[at + 1] == b'-' {
            (pattern[at], pattern[at + 2], 3)
        } else {
            (pattern[at], pattern[at], 1)
        };
        let (from, to) = (from as i8, to as i8);
        is_member |= (from.min(to)..=from.max(to)).contains(&(byte as i8));
        at += len;
    }
    (is_member != is_negated, pattern.len().min(at + 1))
}
