//! loom models of the index, with crossbeam-epoch's own atomics under the model too.

use loom::sync::Arc;
use loom::thread;

use super::{Index, Interest, MatchCache, TopicKind};
use crate::driver::CoreId;

fn model(preemptions: usize, model: fn()) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.max_branches = 10_000;
    builder.check(model);
}

fn subscribe(index: &Index, core: u16, subscribers: u32) {
    let interest = Interest {
        core: CoreId(core),
        topic: 0,
        subscribers,
        version: 0,
    };
    index.set(TopicKind::Pattern, &b"*a"[..].into(), interest);
}

fn is_wanted(cache: &mut MatchCache, index: &Index) -> bool {
    !cache.lookup(index, TopicKind::Channel, b"a").is_empty()
}

/// A cache that holds the answer "nobody".
fn warm_cache(index: &Index) -> MatchCache {
    let mut cache = MatchCache::default();
    assert!(!is_wanted(&mut cache, index) && !is_wanted(&mut cache, index));
    cache
}

#[test]
fn index_keeps_the_changes_of_two_writers() {
    model(2, || {
        let index = Arc::new(Index::default());
        let shared = index.clone();
        let other = thread::spawn(move || subscribe(&shared, 1, 1));
        subscribe(&index, 0, 2);
        other.join().unwrap();
        assert_eq!(index.subscribers(TopicKind::Pattern, b"*a"), 3);
        assert_eq!(index.name_count(TopicKind::Pattern), 1);
    });
}

#[test]
fn index_frees_no_snapshot_under_a_reader() {
    model(2, || {
        let index = Arc::new(Index::default());
        let shared = index.clone();
        let reader = thread::spawn(move || shared.subscribers(TopicKind::Pattern, b"*a"));
        // Each change advances the epoch, so the last can free what the first replaced.
        (1..=3).for_each(|subscribers| subscribe(&index, 0, subscribers));
        assert!(reader.join().unwrap() <= 3);
    });
}

#[test]
fn index_change_is_never_hidden_by_a_cache_that_filled_meanwhile() {
    model(2, || {
        let index = Arc::new(Index::default());
        let shared = index.clone();
        let writer = thread::spawn(move || subscribe(&shared, 1, 1));
        let mut cache = MatchCache::default();
        let seen = [(); 2].map(|()| is_wanted(&mut cache, &index));
        assert_ne!(seen, [true, false]);
        writer.join().unwrap();
        assert!(is_wanted(&mut cache, &index));
    });
}

#[test]
fn index_change_that_one_core_saw_is_seen_through_every_cache() {
    model(2, || {
        let index = Arc::new(Index::default());
        let (mut cold, mut warm) = (MatchCache::default(), warm_cache(&index));
        let shared = index.clone();
        let writer = thread::spawn(move || subscribe(&shared, 1, 1));
        if is_wanted(&mut cold, &index) {
            assert!(is_wanted(&mut warm, &index));
        }
        writer.join().unwrap();
    });
}
