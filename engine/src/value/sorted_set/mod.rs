//! Sorted sets: names whose tail is a score.
//!
//! A packed one is in order of score. A large one has every entry in two trees: by name, and by
//! score.

mod codec;
mod score;

use std::ops::Range;

pub(super) use self::codec::read_members;
pub use self::score::score;
use self::score::{Tail, key, order};
use super::members::{Body, Encoding, Entry, Extra, LeafPool, Limits, Map, Run, Seek, Tree, hash};
use crate::config::Config;
use crate::lazy_free::LazyFree;

/// A member, and its score, which is a number.
pub type Scored<'a> = (&'a [u8], f64);

#[derive(Clone, Debug)]
pub enum SortedSetEffect<'a> {
    /// Gives each member its score in turn, and adds those that are new.
    Put {
        members: &'a [Scored<'a>],
        limits: Limits,
    },
    Remove {
        members: &'a [&'a [u8]],
    },
    /// Ranks count from the lowest score, and lie within the set.
    RemoveRanks(Range<usize>),
}

#[derive(Clone, Default)]
struct ByScore(Tree);

impl Extra for ByScore {
    fn index(&mut self, entry: Entry) {
        self.0.put(key(entry).0, entry, |_| {});
    }

    fn heap_bytes(&self) -> usize {
        self.0.heap_bytes()
    }

    fn discard(self, lazy_free: &mut LazyFree) {
        self.0.discard(lazy_free);
    }

    fn share_leaves(&mut self, pool: &mut LeafPool) {
        self.0.share_leaves(pool);
    }
}

impl ByScore {
    fn forget(&mut self, entry: Entry) {
        self.0.remove(Seek::Key(key(entry).0, entry.name), |_| {});
    }
}

#[derive(Clone, Default)]
pub struct SortedSet(Map<ByScore>);

impl SortedSet {
    pub fn share_leaves(&mut self, pool: &mut LeafPool) {
        self.0.share_leaves(pool);
    }

    pub fn limits(config: &Config) -> Limits {
        Limits {
            entries: config.zset_max_listpack_entries,
            item_bytes: config.zset_max_listpack_value,
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub fn score(&self, member: &[u8]) -> Option<f64> {
        self.0.get(member).map(score)
    }

    #[inline]
    pub(super) fn by_score(&self) -> Body<'_> {
        match (self.0.body(), self.0.extra()) {
            (Body::Tree(_), Some(by_score)) => Body::Tree(&by_score.0),
            (body, _) => body,
        }
    }

    /// From the lowest score to the highest. [`score`] reads an entry's tail.
    #[inline]
    pub fn run(&self) -> Run<'_> {
        Run::new(self.by_score())
    }

    /// From the lowest score to the highest.
    pub fn members(&self) -> impl Iterator<Item = Scored<'_>> {
        self.run()
            .iter()
            .map(|entry| (entry.name, score(entry.tail)))
    }

    pub fn scan(&self, cursor: u64, count: usize) -> (Run<'_>, u64) {
        self.0.scan(cursor, count)
    }

    /// The rank of a member that has this score.
    pub fn rank(&self, (member, score): Scored) -> usize {
        self.count_below((order(score), member))
    }

    /// How many members have a lower score, or with `or_equal` no higher one.
    pub fn count_scores_below(&self, score: f64, or_equal: bool) -> usize {
        self.count_below((order(score) + u64::from(or_equal), &[]))
    }

    fn count_below(&self, bound: (u64, &[u8])) -> usize {
        match self.by_score() {
            Body::Tree(tree) => tree.rank(bound),
            Body::Packed(packed) => packed
                .entries()
                .take_while(|&entry| key(entry) < bound)
                .count(),
        }
    }

    /// The same for names. It means something only where all scores are equal.
    pub fn count_names_below(&self, name: &[u8], or_equal: bool) -> usize {
        let is_below = |entry: Entry| entry.name < name || (or_equal && entry.name == name);
        if let Body::Packed(packed) = self.by_score() {
            return packed
                .entries()
                .take_while(|&entry| is_below(entry))
                .count();
        }
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low.midpoint(high);
            match self.run().get(middle).is_some_and(is_below) {
                true => low = middle + 1,
                false => high = middle,
            }
        }
        low
    }

    /// For `OBJECT ENCODING`.
    pub fn encoding(&self) -> &'static str {
        match self.0.encoding() {
            Encoding::Large => "skiplist",
            _ => "listpack",
        }
    }

    /// Adds a member, or changes its score. A key's sorted set changes only by an effect.
    pub fn insert(&mut self, (member, score): Scored, limits: Limits) {
        assert!(!score.is_nan(), "a score is a number");
        let (tail, order, len) = (Tail::new(score), order(score), self.len());
        let entry = Entry {
            name: member,
            tail: tail.bytes(),
        };
        if self.0.packed_mut().is_some() {
            self.remove(member);
        }
        if let Some(packed) = self.0.packed_with_room(entry) {
            packed.insert(entry, |other| key(other) > (order, member));
            if packed.len() > len && (len >= limits.entries || member.len() > limits.item_bytes) {
                self.0.outgrow();
            }
        } else {
            let (by_name, by_score) = self.0.tree_mut();
            by_name.put(hash(member), entry, |old| by_score.forget(old));
            by_score.0.put(order, entry, |_| {});
        }
    }

    pub(super) fn remove(&mut self, member: &[u8]) {
        self.0.remove(member, ByScore::forget);
    }

    fn remove_ranks(&mut self, ranks: Range<usize>, lazy_free: &mut LazyFree) {
        if let Some(packed) = self.0.packed_mut() {
            return packed.remove_ranks(ranks);
        }
        if ranks.len() > self.len() / 2 + 64 {
            return self.rebuild_without(ranks, lazy_free);
        }
        let (by_name, by_score) = self.0.tree_mut();
        for _ in ranks.clone() {
            by_score.0.remove(Seek::Rank(ranks.start), |entry| {
                by_name.remove(Seek::Key(hash(entry.name), entry.name), |_| {});
            });
        }
    }

    /// Costs as much as what stays. What goes is freed in slices.
    #[cold]
    fn rebuild_without(&mut self, ranks: Range<usize>, lazy_free: &mut LazyFree) {
        let old = std::mem::take(self);
        let (by_name, by_score) = self.0.tree_mut();
        for kept in [0..ranks.start, ranks.end..old.len()] {
            for entry in old.run().slice(kept).iter() {
                by_name.put(hash(entry.name), entry, |_| {});
                by_score.index(entry);
            }
        }
        old.0.discard(lazy_free);
    }

    #[inline]
    fn change(&mut self, effect: &SortedSetEffect, lazy_free: &mut LazyFree) {
        match *effect {
            SortedSetEffect::Put { members, limits } => members
                .iter()
                .for_each(|&member| self.insert(member, limits)),
            SortedSetEffect::Remove { members } => {
                members.iter().for_each(|member| self.remove(member))
            }
            SortedSetEffect::RemoveRanks(ref ranks) => self.remove_ranks(ranks.clone(), lazy_free),
        }
    }
}
