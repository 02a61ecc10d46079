//! One core's memory of which topics its recent channels matched.
//!
//! All entries come from one generation of the index, and go together when it passes or when the
//! cache is full. A channel gets an entry only on its second lookup, so channels that never repeat
//! neither pay for one nor push others out.

use std::ops::Range;

use hashbrown::HashTable;
use smallvec::SmallVec;

use super::Index;
use super::published::Generation;
use super::snapshot::Key;
use super::topic::{Interests, Name, Topic, TopicKind};

const MAX_ENTRIES: usize = 1 << 14;
const MAX_BYTES: usize = 4 << 20;
const MAX_ENTRY_BYTES: usize = MAX_BYTES / 8;
/// How many channels are remembered as seen once.
const SEEN_SLOTS: usize = 1 << 14;
/// The room that stays allocated for the result of a search, in matches.
const RETAINED_MATCHES: usize = 1024;

/// A topic that a channel matched. It is a copy, so using it touches nothing shared.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Match {
    /// `None` for the channel itself.
    pub pattern: Option<SmallVec<[u8; 32]>>,
    pub interests: Interests,
}

impl Match {
    fn new(pattern: Option<&[u8]>, topic: &Topic) -> Self {
        Self {
            pattern: pattern.map(SmallVec::from_slice),
            interests: Interests::from_slice(&topic.interests),
        }
    }

    /// An upper bound on the memory that it takes.
    fn size_bytes(&self) -> usize {
        let pattern_len = self.pattern.as_ref().map_or(0, SmallVec::len);
        size_of::<Self>() + pattern_len + size_of_val(self.interests.as_slice())
    }
}

struct Entry {
    hash: u64,
    kind: TopicKind,
    /// In `MatchCache::channels`.
    channel: Range<usize>,
    /// In `MatchCache::matches`.
    matches: Range<usize>,
}

/// A core's way to ask one [`Index`] who wants a message.
#[derive(Default)]
pub struct MatchCache {
    generation: Generation,
    entries: HashTable<Entry>,
    channels: Vec<u8>,
    matches: Vec<Match>,
    size_bytes: usize,
    /// Some bits of the hash of a recent channel, in a slot that other bits choose.
    seen: Vec<u16>,
    /// The result of the latest search.
    found: Vec<Match>,
}

impl MatchCache {
    /// The topics that a message on `channel` goes to: the name itself first, and then, for
    /// [`TopicKind::Channel`], each matching pattern once.
    ///
    /// It sees every change that was made, or that any lookup saw, before it began.
    #[inline]
    pub fn lookup(&mut self, index: &Index, kind: TopicKind, channel: &[u8]) -> &[Match] {
        self.lookup_dated(index, kind, channel).0
    }

    /// The same, with the generation of the index that they come from.
    #[inline]
    pub fn lookup_dated(
        &mut self,
        index: &Index,
        kind: TopicKind,
        channel: &[u8],
    ) -> (&[Match], Generation) {
        let name = index.name(channel);
        if index.snapshot.is_current(self.generation)
            && let Some(entry) = self.entries.find(name.hash, |entry| {
                (entry.hash, entry.kind) == (name.hash, kind)
                    && self.channels[entry.channel.clone()] == *channel
            })
        {
            return (&self.matches[entry.matches.clone()], self.generation);
        }
        let generation = self.search(index, kind, name);
        if generation != self.generation {
            self.generation = generation;
            self.clear();
        } else if self.seen_before(name.hash) && index.snapshot.is_current(generation) {
            self.remember(kind, name);
        }
        (&self.found, generation)
    }

    fn search(&mut self, index: &Index, kind: TopicKind, name: Name) -> Generation {
        let found = &mut self.found;
        found.clear();
        let generation = index.snapshot.read(|snapshot, generation| {
            if let Some(topic) = snapshot.get(&Key::new(kind, name)) {
                found.push(Match::new(None, topic));
            }
            if kind == TopicKind::Channel {
                snapshot.for_each_candidate(name.bytes, &mut |topic| {
                    if topic.matches(name.bytes) {
                        found.push(Match::new(Some(topic.name().bytes), topic));
                    }
                });
            }
            generation
        });
        found.shrink_to(RETAINED_MATCHES.max(2 * found.len()));
        generation
    }

    fn seen_before(&mut self, hash: u64) -> bool {
        if self.seen.is_empty() {
            self.seen = vec![0; SEEN_SLOTS];
        }
        // Never zero, which is an empty slot.
        let mark = (hash >> 48) as u16 | 1;
        std::mem::replace(&mut self.seen[hash as usize % SEEN_SLOTS], mark) == mark
    }

    fn remember(&mut self, kind: TopicKind, name: Name) {
        let size_bytes = name.bytes.len() + self.found.iter().map(Match::size_bytes).sum::<usize>();
        if size_bytes > MAX_ENTRY_BYTES {
            return;
        }
        if self.entries.len() == MAX_ENTRIES || self.size_bytes + size_bytes > MAX_BYTES {
            self.clear();
        }
        let entry = Entry {
            hash: name.hash,
            kind,
            channel: append(&mut self.channels, name.bytes),
            matches: append(&mut self.matches, &self.found),
        };
        (self.entries).insert_unique(name.hash, entry, |entry| entry.hash);
        self.size_bytes += size_bytes;
    }

    /// Keeps only as much room as was in use, so that clearing costs no more than filling did.
    fn clear(&mut self) {
        let used = self.entries.len();
        self.entries.clear();
        self.entries.shrink_to(used, |entry| entry.hash);
        self.channels.shrink_to(2 * self.channels.len());
        self.channels.clear();
        self.matches.shrink_to(2 * self.matches.len());
        self.matches.clear();
        self.size_bytes = 0;
    }
}

fn append<T: Clone>(arena: &mut Vec<T>, items: &[T]) -> Range<usize> {
    let start = arena.len();
    arena.extend_from_slice(items);
    start..arena.len()
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    fn look_up(cache: &mut MatchCache, index: &Index, channel: &[u8], times: usize) {
        for _ in 0..times {
            assert_eq!(cache.lookup(index, TopicKind::Channel, channel), []);
        }
    }

    #[test]
    fn a_channel_that_repeats_is_searched_for_only_twice() {
        let (index, mut cache) = (Index::default(), MatchCache::default());
        look_up(&mut cache, &index, b"news", 5);
        assert_eq!(cache.entries.len(), 1);
    }

    #[test]
    fn channels_that_never_repeat_get_next_to_no_entries() {
        let (index, mut cache) = (Index::default(), MatchCache::default());
        (0..20_000u32).for_each(|n| look_up(&mut cache, &index, &n.to_le_bytes(), 1));
        assert!(cache.entries.len() < 20);
    }

    #[test]
    fn the_cache_stays_within_its_entries_and_bytes() {
        let (index, mut cache) = (Index::default(), MatchCache::default());
        for (count, len) in [
            (MAX_ENTRIES + 10, 8),
            (20, MAX_ENTRY_BYTES),
            (1, 2 * MAX_BYTES),
        ] {
            for number in 0..count {
                let mut channel = vec![0; len];
                channel[..size_of::<usize>()].copy_from_slice(&number.to_le_bytes());
                look_up(&mut cache, &index, &channel, 2);
                assert!(cache.entries.len() <= MAX_ENTRIES && cache.channels.len() <= MAX_BYTES);
            }
        }
    }
}
