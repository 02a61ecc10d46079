use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;

use fastrand::Rng;

use super::names::Names;
use super::topic::{Name, Topic};
use super::{Index, Interest, MatchCache, TopicKind};
use crate::driver::CoreId;
use crate::glob::Glob;
use TopicKind::{Channel, Pattern, Sharded};

type Found = Vec<(Option<Vec<u8>>, Vec<Interest>)>;

fn interest(core: u16, subscribers: u32) -> Interest {
    Interest {
        core: CoreId(core),
        topic: 0,
        subscribers,
        version: 0,
    }
}

fn index_of<P: AsRef<[u8]>>(patterns: impl IntoIterator<Item = P>) -> Index {
    let index = Index::default();
    for pattern in patterns {
        index.set(Pattern, &pattern.as_ref().into(), interest(0, 1));
    }
    index
}

fn match_count(index: &Index, channel: impl AsRef<[u8]>) -> usize {
    (MatchCache::default().lookup(index, Channel, channel.as_ref())).len()
}

/// The matches, with the patterns sorted.
fn lookup(cache: &mut MatchCache, index: &Index, kind: TopicKind, channel: &[u8]) -> Found {
    let matches = cache.lookup(index, kind, channel);
    assert!(matches.iter().skip(1).all(|found| found.pattern.is_some()));
    let mut found: Found = (matches.iter())
        .map(|m| (m.pattern.as_deref().map(Vec::from), m.interests.to_vec()))
        .collect();
    found.sort_by(|a, b| a.0.cmp(&b.0));
    found
}

/// The index as plain maps, one for each kind, whose patterns are tried one by one.
#[derive(Default)]
struct Model([ModelNames; 3]);

type ModelNames = BTreeMap<Vec<u8>, (Glob, Vec<Interest>)>;

impl Model {
    fn set(&mut self, kind: TopicKind, name: &[u8], interest: Interest) {
        let names = &mut self.0[kind as usize];
        let (_, interests) = (names.entry(name.to_vec())).or_insert((Glob::new(name), vec![]));
        interests.retain(|other| other.core != interest.core);
        interests.extend((interest.subscribers > 0).then_some(interest));
        interests.sort_by_key(|interest| interest.core);
        if interests.is_empty() {
            names.remove(name);
        }
    }

    fn lookup(&self, kind: TopicKind, channel: &[u8]) -> Found {
        let exact = self.0[kind as usize].get(channel);
        let patterns = (self.0[Pattern as usize].iter())
            .filter(|(_, (glob, _))| kind == Channel && glob.matches(channel))
            .map(|(name, (_, interests))| (Some(name.clone()), interests.clone()));
        let exact = exact.map(|(_, interests)| (None, interests.clone()));
        exact.into_iter().chain(patterns).collect()
    }

    fn assert_lists_like(&self, index: &Index, kind: TopicKind) {
        let expected = &self.0[kind as usize];
        let mut names = Vec::new();
        index.for_each_name(kind, |name| names.push(name.to_vec()));
        names.sort();
        assert!(names.iter().eq(expected.keys()));
        assert_eq!(index.name_count(kind), expected.len() as u64);
        for (name, (_, interests)) in expected {
            let subscribers = interests.iter().map(|core| u64::from(core.subscribers));
            assert_eq!(index.subscribers(kind, name), subscribers.sum::<u64>());
        }
    }
}

fn words(rng: &mut Rng, count: usize, parts: &[&str]) -> Vec<Vec<u8>> {
    let mut word = || -> String {
        let len = rng.usize(..7);
        (0..len).map(|_| *rng.choice(parts).unwrap()).collect()
    };
    (0..count).map(|_| word().into_bytes()).collect()
}

fn check_against_model(seed: u64, pattern_parts: &[&str], channel_parts: &[&str]) {
    let mut rng = Rng::with_seed(seed);
    let patterns = words(&mut rng, 150, pattern_parts);
    let channels = words(&mut rng, 80, channel_parts);
    let (index, mut cache, mut model) = (Index::default(), MatchCache::default(), Model::default());
    for step in 0..1000 {
        let kind = rng.choice([Channel, Pattern, Pattern, Sharded]).unwrap();
        let name = rng.choice(if kind == Pattern {
            &patterns
        } else {
            &channels
        });
        let change = Interest {
            topic: rng.u32(..),
            version: step,
            ..interest(rng.u16(..3), rng.u32(..5).saturating_sub(2))
        };
        index.set(kind, &name.unwrap()[..].into(), change);
        model.set(kind, name.unwrap(), change);
        let channel = &channels[step as usize / 3 % channels.len()];
        for kind in [Channel, Sharded] {
            let expected = model.lookup(kind, channel);
            for _ in 0..rng.u8(1..5) {
                assert_eq!(lookup(&mut cache, &index, kind, channel), expected);
            }
        }
    }
    for kind in [Channel, Pattern, Sharded] {
        model.assert_lists_like(&index, kind);
    }
}

#[test]
fn lookups_agree_with_trying_every_pattern() {
    let parts = ["a", "b", "ab", "*", "*", "?", "[ab]", "[a]", "\\*", "["];
    for seed in 0..3 {
        check_against_model(seed, &parts, &["a", "b", "ab", "*"]);
    }
}

#[test]
fn lookups_agree_for_patterns_longer_than_an_outline() {
    let (long, longer) = ("a".repeat(127), "ab".repeat(65));
    let (long, longer) = (long.as_str(), longer.as_str());
    check_against_model(4, &[long, longer, "b", "*", "?"], &[long, longer, "b"]);
}

#[test]
fn names_with_equal_or_nearly_equal_hashes_stay_apart() {
    let mut rng = Rng::with_seed(5);
    let bytes: Vec<[u8; 1]> = (0..12).map(|byte| [byte]).collect();
    let name = |number: usize| Name {
        hash: [0, 1, 1 << 63, 1 << 30][number % 4],
        bytes: &bytes[number],
    };
    let (mut names, mut present) = (Names::default(), [false; 12]);
    for _ in 0..2000 {
        let (number, wanted) = (rng.usize(..12), rng.bool());
        let topic = Topic::new(Channel, name(number).hash, &bytes[number].into())
            .with(interest(0, wanted.into()));
        names = names.with(name(number), topic);
        present[number] = wanted;
        assert_eq!(
            std::array::from_fn(|n| names.get(name(n)).is_some()),
            present
        );
    }
    assert!(
        (0..12)
            .fold(names, |names, n| names.with(name(n), None))
            .is_empty()
    );
}

#[test]
fn literals_after_a_wildcard_spare_a_scan() {
    for shape in ["md.sym#.*", "*.sym#.trade", "md*.sym#.*e"] {
        let index = index_of((0..2000).map(|n| shape.replace('#', &n.to_string())));
        for number in [1, 19, 1234] {
            let channel = format!("md.sym{number}.trade");
            assert_eq!(match_count(&index, &channel), 1);
            let mut tried = 0;
            index.snapshot.read(|snapshot, _| {
                snapshot.for_each_candidate(channel.as_bytes(), &mut |_| tried += 1);
            });
            assert_eq!(tried, 1, "{shape} on {channel}");
        }
    }
}

#[test]
fn patterns_that_branch_at_every_star_finish_against_a_long_channel() {
    let stars = (1..150).map(|stars| format!("{}*b", "*a".repeat(stars)));
    let runs = (1..150).map(|len| format!("*{}b*", "a".repeat(len)));
    let index = index_of(stars.chain(runs));
    assert_eq!(match_count(&index, "a".repeat(2000)), 0);
    assert_eq!(match_count(&index, "a".repeat(2000) + "b"), 298);
}

#[test]
fn long_names_and_deep_tries_need_little_stack() {
    let work = || {
        let index = index_of((0..300).map(|len| "a".repeat(len) + "b"));
        let long = "a*".repeat(100_000);
        index.set(Pattern, &long.as_bytes().into(), interest(0, 1));
        index.set(Channel, &long.as_bytes().into(), interest(0, 1));
        assert_eq!(match_count(&index, &long), 2);
        assert_eq!(match_count(&index, "a".repeat(299) + "b"), 1);
    };
    let small = thread::Builder::new().stack_size(512 << 10);
    small.spawn(work).unwrap().join().unwrap();
}

#[test]
fn everything_is_freed_once_the_subscribers_are_gone() {
    let names: Vec<_> = (0..1000).map(|n| format!("md*.sym{n}.*e")).collect();
    let index = Index::default();
    for subscribers in [1, 0] {
        for name in &names {
            for kind in [Channel, Pattern, Sharded] {
                index.set(kind, &name.as_bytes().into(), interest(0, subscribers));
            }
        }
    }
    assert!(index.snapshot.read(|snapshot, _| snapshot.has_no_nodes()));
    while index.collect_garbage() {
        thread::yield_now();
    }
}

#[test]
fn concurrent_writers_lose_nothing_and_readers_see_each_finished_change() {
    const WRITERS: usize = 3;
    const CHANGES: u32 = 1500;
    let index = &Index::default();
    let finished = &[const { AtomicU32::new(0) }; WRITERS];
    thread::scope(|scope| {
        for (core, finished) in (0..).zip(finished) {
            scope.spawn(move || {
                for count in 1..=CHANGES {
                    index.set(Pattern, &b"*.trade"[..].into(), interest(core, count));
                    index.set(
                        Channel,
                        &format!("{core}.{count}").as_bytes().into(),
                        interest(core, 1),
                    );
                    finished.store(count, Ordering::Release);
                }
            });
        }
        let (mut cache, mut floor) = (MatchCache::default(), 0);
        while floor < WRITERS as u32 * CHANGES {
            floor = finished.iter().map(|n| n.load(Ordering::Acquire)).sum();
            let found = cache.lookup(index, Channel, b"x.trade");
            let interests = found.iter().flat_map(|found| &found.interests);
            assert!(interests.map(|core| core.subscribers).sum::<u32>() >= floor);
        }
    });
    assert_eq!(
        index.name_count(Channel),
        WRITERS as u64 * u64::from(CHANGES)
    );
}
