//! The tree, and the types that are built on it, against plain models.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::{Body, Entry, Limits, Run, Seek, Tree};
use crate::lazy_free::{Garbage, LazyFree};
use crate::value::Type;
use crate::value::set::{Set, SetEffect, SetLimits};
use crate::value::sorted_set::{SortedSet, SortedSetEffect};

type Model = BTreeMap<(u64, Vec<u8>), Vec<u8>>;

const LIMITS: Limits = Limits {
    entries: 128,
    item_bytes: 64,
};

fn number(value: usize) -> Vec<u8> {
    value.to_string().into()
}

fn assert_agrees(tree: &Tree, model: &Model, rng: &mut Rng) {
    let expected: Vec<_> = model
        .iter()
        .map(|((_, name), tail)| Entry { name, tail })
        .collect();
    let all = Run::new(Body::Tree(tree));
    assert!(all.iter().eq(expected.iter().copied()));
    for (rank, ((order, name), tail)) in model.iter().enumerate().step_by(7) {
        assert_eq!(tree.get((*order, name)).map(|it| it.tail), Some(&tail[..]));
        assert_eq!(tree.rank((*order, name)), rank);
    }
    let start = rng.usize(..=model.len());
    let (ranks, is_reversed) = (start..rng.usize(start..=model.len()), rng.bool());
    let run = all.slice(ranks.clone()).reversed_if(is_reversed);
    let (mut walk, mut wanted) = (run.snapshot().unwrap(), expected[ranks].to_vec());
    if is_reversed {
        wanted.reverse();
    }
    assert!(run.iter().eq(wanted.iter().copied()));
    assert!(wanted.iter().all(|entry| walk.next_entry() == Some(*entry)));
    assert_eq!(walk.next_entry(), None);
}

#[test]
fn a_tree_and_its_snapshots_agree_with_a_model_as_it_grows_and_shrinks() {
    for seed in 0..4 {
        let (rng, mut tree, mut model) = (&mut Rng::with_seed(seed), Tree::default(), Model::new());
        let mut snapshot = (tree.clone(), model.clone());
        for step in 0..16_000 {
            let order = [0, rng.u64(..50), rng.u64(..), step][seed as usize];
            let name = number(rng.usize(..20_000));
            if rng.u8(..10) < if step < 9000 { 9 } else { 1 } {
                let longest = [4, 4, 300, 12_000][rng.usize(..400).saturating_sub(390) % 4];
                let tail = vec![step as u8; rng.usize(..longest)];
                let old = model
                    .range((order, name.clone())..)
                    .next()
                    .filter(|_| rng.u8(..5) == 0);
                let (order, name) = old.map_or((order, name), |(key, _)| key.clone());
                let mut replaced = None;
                tree.put(
                    order,
                    Entry {
                        name: &name,
                        tail: &tail,
                    },
                    |old| replaced = Some(old.tail.to_vec()),
                );
                assert_eq!(replaced, model.insert((order, name), tail));
            } else {
                let next = model.range((order, name.clone())..).chain(&model).next();
                let key = next
                    .filter(|_| rng.u8(..9) > 0)
                    .map_or((order, name), |(key, _)| key.clone());
                let seek = match model.contains_key(&key) && rng.bool() {
                    true => Seek::Rank(tree.rank((key.0, &key.1))),
                    false => Seek::Key(key.0, &key.1),
                };
                let mut removed = None;
                tree.remove(seek, |old| removed = Some(old.tail.to_vec()));
                assert_eq!(removed, model.remove(&key));
            }
            if step % 2000 == 1999 {
                assert_agrees(&tree, &model, rng);
                assert_agrees(&snapshot.0, &snapshot.1, rng);
                snapshot = (tree.clone(), model.clone());
            }
        }
        (0..tree.len()).for_each(|_| tree.remove(Seek::Rank(0), |_| {}));
        assert_eq!(tree.heap_bytes(), 0);
    }
}

#[test]
fn a_sorted_set_agrees_with_a_model_packed_and_large() {
    for (seed, names) in [(0, 20), (1, 150), (2, 1500)] {
        let (rng, mut set) = (&mut Rng::with_seed(seed), SortedSet::default());
        let (mut model, lazy_free) = (Vec::<(f64, Vec<u8>)>::new(), &mut LazyFree::default());
        for step in 0..4000 {
            let name = number(rng.usize(..names));
            let score = [
                rng.i8(-3..3).into(),
                rng.i64(..) as f64,
                rng.f64() - 0.5,
                f64::NEG_INFINITY,
            ][rng.usize(..4)];
            if rng.u8(..20) == 0 {
                let most = if step % 1000 > 950 { model.len() } else { 3 };
                let start = rng.usize(..=model.len() / 4);
                let ranks = start..model.len().min(start + rng.usize(..=most));
                model.drain(ranks.clone());
                set.apply(&SortedSetEffect::RemoveRanks(ranks), lazy_free);
                continue;
            }
            model.retain(|(_, other)| *other != name);
            if rng.u8(..5) == 0 {
                set.apply(&SortedSetEffect::Remove { members: &[&name] }, lazy_free);
                assert_eq!(set.score(&name), None);
            } else {
                set.insert((&name, score), LIMITS);
                let rank = model.partition_point(|it| (it.0, &it.1) < (score, &name));
                assert_eq!(
                    (set.score(&name), set.rank((&name, score))),
                    (Some(score), rank)
                );
                model.insert(rank, (score, name));
            }
            assert_eq!(set.len(), model.len());
            assert_eq!(
                set.count_scores_below(score, false),
                model.partition_point(|it| it.0 < score)
            );
            assert_eq!(
                set.count_scores_below(score, true),
                model.partition_point(|it| it.0 <= score)
            );
            if step % 200 == 0 {
                assert!(
                    set.members()
                        .eq(model.iter().map(|(score, name)| (&name[..], *score)))
                );
            }
        }
    }
}

fn long_set(len: usize) -> Set {
    let mut set = Set::default();
    (0..len).for_each(|it| {
        set.insert(
            &number(it),
            SetLimits {
                listpack: LIMITS,
                integers: 512,
            },
        )
    });
    set
}

#[test]
fn a_scan_shows_once_whatever_stays_while_the_rest_goes() {
    let (mut set, mut cursor, mut seen) = (long_set(5000), 0, BTreeSet::new());
    for gone in (1000..).step_by(20) {
        let (run, next) = set.scan(cursor, 10);
        assert!(run.len() <= 10 && run.iter().all(|entry| seen.insert(entry.name.to_vec())));
        let names: Vec<_> = (gone..gone + 20).map(number).collect();
        let members = &names.iter().map(Vec::as_slice).collect::<Vec<_>>();
        set.apply(&SetEffect::Remove { members }, &mut LazyFree::default());
        cursor = next;
        if cursor == 0 {
            break;
        }
    }
    assert!((0..1000).all(|it| seen.contains(&number(it))));
}

#[test]
fn a_large_value_is_freed_in_slices_and_spares_its_snapshot() {
    let (set, mut lazy_free) = (long_set(30_000), LazyFree::default());
    let mut snapshot = set.clone();
    snapshot.apply(&SetEffect::Remove { members: &[b"7"] }, &mut lazy_free);
    set.discard(&mut lazy_free);
    while !lazy_free.free_some() {}
    assert_eq!(snapshot.members().count(), 29_999);
    snapshot.discard(&mut lazy_free);
    assert!((1..).find(|_| lazy_free.free_some()) > Some(3));
}
