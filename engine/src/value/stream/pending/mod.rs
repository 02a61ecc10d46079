//! A group's pending entries: handed out, and not yet acknowledged.
//!
//! Entries that were handed out together form a run, and share one [`Delivery`]. Runs are what is
//! indexed: by ID, by age and by owner. So a read of 100 entries and their acknowledgement cost one
//! insertion and one removal in each index, and an entry costs little more than its ID.
//!
//! Invariants:
//! - A run is not empty and its IDs ascend. Its key is at or above its last ID, and below the first
//!   ID of the next run. Acknowledging never changes a key.
//! - A run of `n` entries has the turns `turn..turn + n` to itself, so the parts of a split run
//!   keep their place among runs of the same millisecond.

mod ages;
mod chunks;
mod idle;
#[cfg(test)]
mod tests;

use std::ops::Range;

use smallvec::SmallVec;

use super::id::StreamId;
use crate::lazy_free::{Garbage, LazyFree};
pub use ages::Lane;
use ages::{Ages, Growth, Timeouts};
pub(super) use chunks::ChunkMap;

/// Bounds what an acknowledgement out of order has to move.
const MAX_RUN_LEN: usize = 128;
/// How many runs are freed in one slice, and how many chunks they fill.
const FREED_AT_ONCE: usize = 512;
const CHUNKS_FREED_AT_ONCE: usize = 16;
/// The age keys of released runs are below this one.
const FIRST_OWNED_AGE: u128 = 1 << 64;

/// A consumer's number within its group. Numbers are small, and are used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ConsumerId(pub(super) usize);

/// What is known about a pending entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Delivery {
    /// Nobody owns an entry that was released.
    pub owner: Option<ConsumerId>,
    /// Zero for an entry that was released.
    pub time_ms: u64,
    pub count: u64,
}

impl Delivery {
    /// The time from which the entry has been idle for `idle_ms`. A released one always has been.
    pub fn idle_at_ms(&self, idle_ms: u64) -> u64 {
        match self.owner {
            Some(_) if idle_ms > 0 => self.time_ms.saturating_add(idle_ms),
            _ => 0,
        }
    }
}

/// Pending entries that share a delivery, so that a search can pass over them at once.
#[derive(Clone, Copy, Debug)]
pub struct Stretch<'a> {
    /// Ascending.
    pub ids: &'a [StreamId],
    pub delivery: Delivery,
}

impl Stretch<'_> {
    pub fn entries(self) -> impl Iterator<Item = (StreamId, Delivery)> {
        self.ids.iter().map(move |id| (*id, self.delivery))
    }
}

#[derive(Clone, Debug)]
struct Run {
    ids: SmallVec<[StreamId; 1]>,
    delivery: Delivery,
    turn: u64,
}

impl Run {
    /// Released entries come first, then the longest idle, then the first handed out.
    fn age_key(&self) -> u128 {
        let time = self.delivery.owner.map_or(0, |_| self.delivery.time_ms + 1);
        u128::from(time) << 64 | u128::from(self.turn)
    }

    fn position(&self, id: StreamId) -> usize {
        if id <= self.ids[0] {
            return 0;
        }
        self.ids.partition_point(|other| *other < id)
    }

    /// How many of `ids` follow each other in this run from `position` on.
    fn matching(&self, position: usize, ids: &[StreamId]) -> usize {
        let pairs = self.ids[position..].iter().zip(ids);
        pairs.take_while(|(ours, theirs)| ours == theirs).count()
    }

    fn drain(&mut self, positions: Range<usize>) {
        let len = self.ids.len() - positions.len();
        self.ids.copy_within(positions.end.., positions.start);
        self.ids.truncate(len);
        if len * 8 <= self.ids.capacity() {
            self.ids.shrink_to_fit();
        }
    }

    fn stretch(&self, position: usize) -> Stretch<'_> {
        Stretch {
            ids: &self.ids[position..],
            delivery: self.delivery,
        }
    }
}

/// The runs of one consumer.
#[derive(Clone, Debug, Default)]
struct Holding {
    len: u64,
    runs: ChunkMap<()>,
}

#[derive(Clone, Debug, Default)]
pub struct Pending {
    runs: ChunkMap<Run>,
    by_age: Ages,
    /// Only under a backoff.
    by_timeout: Option<Box<Timeouts>>,
    /// Indexed by [`ConsumerId`].
    holdings: Vec<Holding>,
    len: u64,
    released: u64,
    run_count: usize,
    next_turn: u64,
}

impl Pending {
    pub fn len(&self) -> u64 {
        self.len
    }

    /// How many entries `owner` holds, or with `None` how many were released.
    pub fn len_of(&self, owner: Option<ConsumerId>) -> u64 {
        match owner {
            Some(owner) => self.holdings.get(owner.0).map_or(0, |holding| holding.len),
            None => self.released,
        }
    }

    pub fn first_id(&self) -> Option<StreamId> {
        self.runs.ceiling(0).map(|(_, run)| run.ids[0])
    }

    /// The lowest and the highest ID.
    pub fn bounds(&self) -> Option<(StreamId, StreamId)> {
        Some((self.first_id()?, *self.runs.last()?.ids.last()?))
    }

    pub fn get(&self, id: StreamId) -> Option<Delivery> {
        let (_, run) = self.runs.ceiling(id.to_u128())?;
        (run.ids.get(run.position(id)) == Some(&id)).then_some(run.delivery)
    }

    /// The entries at or above `first`, by ID: those of one owner, or all.
    pub fn by_id(
        &self,
        owner: Option<ConsumerId>,
        first: StreamId,
    ) -> impl Iterator<Item = Stretch<'_>> {
        let key = first.to_u128();
        let all = owner.is_none().then(|| self.runs.iter_from(key));
        let holding = owner.and_then(|owner| self.holdings.get(owner.0));
        let owned = holding.map(|holding| holding.runs.iter_from(key));
        let owned = owned.into_iter().flatten().map(|(key, ())| self.run(key));
        let runs = all.into_iter().flatten().map(|(_, run)| run).chain(owned);
        runs.map(move |run| run.stretch(run.position(first)))
    }

    /// Released entries in the order of their release, then the others, longest idle first.
    pub fn oldest_first(&self) -> impl Iterator<Item = Stretch<'_>> {
        let runs = self.by_age.iter().map(|(_, key)| self.run(key));
        runs.map(|run| run.stretch(0))
    }

    /// The entries of one lane, in the order in which they time out.
    pub fn oldest_in(&self, lane: Lane) -> impl Iterator<Item = Stretch<'_>> {
        let runs = self.timeouts().lane_from(lane, 0);
        runs.map(|(_, key)| self.run(key).stretch(0))
    }

    fn timeouts(&self) -> &Ages {
        self.by_timeout.as_ref().map_or(&self.by_age, |it| &it.ages)
    }

    /// Sets from how many deliveries on an entry is spent, and how waits grow. A change looks at
    /// each run.
    pub fn set_timeouts(&mut self, limit: Option<u64>, growth: Option<Growth>) {
        let old_growth = self.by_timeout.as_ref().map(|it| it.growth);
        if (self.by_age.spent_from(), old_growth) == (limit, growth) {
            return;
        }
        self.spend_from(limit);
        self.by_timeout = growth.map(|growth| {
            let ages = Ages::default();
            let mut timeouts = Box::new(Timeouts { ages, growth });
            timeouts.ages.set_spent_from(limit);
            (self.runs.iter_from(0)).for_each(|(key, run)| timeouts.file(run, key));
            timeouts
        });
    }

    fn spend_from(&mut self, limit: Option<u64>) {
        let old_limit = self.by_age.spent_from();
        if old_limit == limit {
            return;
        }
        let moves = |count| Lane::of(count, old_limit) != Lane::of(count, limit);
        let runs = self.runs.iter_from(0);
        let moved: Vec<_> = runs.filter(|(_, run)| moves(run.delivery.count)).collect();
        for (_, run) in &moved {
            self.by_age
                .lane_mut(run.delivery.count)
                .remove(run.age_key());
        }
        self.by_age.set_spent_from(limit);
        for (key, run) in moved {
            self.by_age
                .lane_mut(run.delivery.count)
                .insert(run.age_key(), key);
        }
        self.forget_passed();
    }

    /// One step of [`Self::oldest_first`] from a cursor, which starts at 0, and the cursor after it.
    pub fn oldest_at(&self, cursor: u128) -> Option<(Stretch<'_>, u128)> {
        let (age_key, key) = self.by_age.ceiling(cursor)?;
        Some((self.run(*key).stretch(0), age_key + 1))
    }

    /// When the entry that has been idle longest was handed out. Released entries do not count.
    pub fn earliest_delivery_ms(&self) -> Option<u64> {
        let (stretch, _) = self.oldest_at(FIRST_OWNED_AGE)?;
        Some(stretch.delivery.time_ms)
    }

    pub fn memory_bytes(&self) -> usize {
        const RUN_BYTES: usize =
            size_of::<(u128, Run)>() + size_of::<(u128, u128)>() + size_of::<u128>();
        let timeout_bytes = (self.by_timeout.as_ref()).map_or(0, |_| size_of::<(u128, u128)>());
        self.run_count * (RUN_BYTES + timeout_bytes)
            + (self.len as usize - self.run_count) * size_of::<StreamId>()
            + self.holdings.capacity() * size_of::<Holding>()
    }

    /// Makes each of `ids` pending and the most recently handed out, in the order given. `change`
    /// maps what was known of an entry, if it was pending, to what is known now.
    pub fn assign(&mut self, mut ids: &[StreamId], change: impl Fn(Option<Delivery>) -> Delivery) {
        while !ids.is_empty() {
            let (len, before) = self.vacate(ids);
            let (taken, rest) = ids.split_at(len);
            let run = Run {
                ids: SmallVec::from_slice(taken),
                delivery: change(before),
                turn: self.next_turn,
            };
            self.by_age.unpass(&run, run.age_key());
            self.file(run);
            self.next_turn += len as u64;
            ids = rest;
        }
    }

    /// Removes those of `ids` that are pending.
    pub fn remove(&mut self, mut ids: &[StreamId]) {
        while let Some(&id) = ids.first() {
            let mut matched = 0;
            if let Some((key, run)) = self.runs.ceiling(id.to_u128()) {
                let position = run.position(id);
                matched = run.matching(position, ids);
                if matched == run.ids.len() {
                    self.unfile(key);
                } else if matched > 0 {
                    self.shorten(key, position, matched);
                }
            }
            ids = &ids[matched.max(1)..];
        }
    }

    /// Removes every entry of `owner`, in as many steps as it has or as the others have.
    pub fn remove_owner(&mut self, owner: ConsumerId, lazy_free: &mut LazyFree) {
        let own_len = self.len_of(Some(owner));
        if own_len > self.len - own_len + self.holdings.len() as u64 {
            let rest = self.without(owner);
            return std::mem::replace(self, rest).discard(lazy_free);
        }
        while let Some(holding) = self.holdings.get(owner.0)
            && let Some((key, ())) = holding.runs.ceiling(0)
        {
            self.unfile(key);
        }
    }

    /// Frees a short list at once, and leaves a long one in the lazy-free queue.
    pub fn discard(self, lazy_free: &mut LazyFree) {
        if self.run_count.max(self.holdings.len()) > FREED_AT_ONCE {
            lazy_free.defer(self);
        }
    }

    fn without(&self, owner: ConsumerId) -> Self {
        let mut rest = Self {
            next_turn: self.next_turn,
            ..Self::default()
        };
        let growth = self.by_timeout.as_ref().map(|it| it.growth);
        rest.set_timeouts(self.by_age.spent_from(), growth);
        let by_age = self.by_age.iter();
        let released =
            by_age.map_while(|(age_key, key)| (age_key < FIRST_OWNED_AGE).then_some(key));
        let others = self
            .holdings
            .iter()
            .enumerate()
            .filter(|it| it.0 != owner.0);
        let owned = others.flat_map(|(_, holding)| holding.runs.iter_from(0));
        for key in released.chain(owned.map(|(key, ())| key)) {
            rest.file(self.run(key).clone());
        }
        rest
    }

    fn run(&self, key: u128) -> &Run {
        self.runs.ceiling(key).expect("an indexed run exists").1
    }

    /// Makes room for a run of the first few `ids`: either all of them were in one run, or none was
    /// pending. Returns how many, and their delivery.
    fn vacate(&mut self, ids: &[StreamId]) -> (usize, Option<Delivery>) {
        let Some((key, run)) = self.runs.ceiling(ids[0].to_u128()) else {
            return (ascending_through(ids, StreamId::MAX), None);
        };
        let position = run.position(ids[0]);
        let matched = run.matching(position, ids);
        let found = if matched > 0 {
            (matched, Some(run.delivery))
        } else {
            let next = run.ids.get(position).and_then(|next| next.previous());
            let last = next.unwrap_or(StreamId::from_u128(key));
            (ascending_through(ids, last), None)
        };
        if position == 0 && matched < run.ids.len() {
            self.shorten(key, 0, matched);
            return found;
        }
        if position + matched < run.ids.len() {
            self.split(key, position, matched);
            return found;
        }
        let mut run = self.unfile(key);
        if position > 0 {
            run.ids.truncate(position);
            run.ids.shrink_to_fit();
            self.file(run);
        }
        found
    }

    /// Makes the first `len` entries of a run one of their own, and removes the `gap` after them.
    /// Some are left on both sides. The rest keeps its key, so only the indexes by age have it anew.
    fn split(&mut self, key: u128, len: usize, gap: usize) {
        let rest = self.runs.get_mut(key).expect("an indexed run exists");
        let first = Run {
            ids: SmallVec::from_slice(&rest.ids[..len]),
            delivery: rest.delivery,
            turn: rest.turn,
        };
        let moved = (len + gap) as u64;
        rest.drain(0..len + gap);
        rest.turn += moved;
        let lane = self.by_age.lane_mut(rest.delivery.count);
        lane.insert(rest.age_key(), key);
        if let Some(timeouts) = &mut self.by_timeout {
            timeouts.file(rest, key);
        }
        self.len -= moved;
        *self.len_of_mut(first.delivery.owner) -= moved;
        // It takes over the old age key.
        self.file(first);
    }

    /// Removes `len` entries, but not all, from a run.
    fn shorten(&mut self, key: u128, position: usize, len: usize) {
        let run = self.runs.get_mut(key).expect("an indexed run exists");
        run.drain(position..position + len);
        let owner = run.delivery.owner;
        self.len -= len as u64;
        *self.len_of_mut(owner) -= len as u64;
    }

    fn file(&mut self, run: Run) {
        let key = run.ids[run.ids.len() - 1].to_u128();
        if let Some(ConsumerId(owner)) = run.delivery.owner {
            if owner >= self.holdings.len() {
                self.holdings.resize_with(owner + 1, Holding::default);
            }
            self.holdings[owner].runs.insert(key, ());
        }
        self.len += run.ids.len() as u64;
        *self.len_of_mut(run.delivery.owner) += run.ids.len() as u64;
        self.run_count += 1;
        self.by_age
            .lane_mut(run.delivery.count)
            .insert(run.age_key(), key);
        if let Some(timeouts) = &mut self.by_timeout {
            timeouts.file(&run, key);
        }
        self.runs.insert(key, run);
    }

    fn unfile(&mut self, key: u128) -> Run {
        let run = self.runs.remove(key).expect("an indexed run exists");
        if let Some(ConsumerId(owner)) = run.delivery.owner {
            self.holdings[owner].runs.remove(key);
        }
        self.len -= run.ids.len() as u64;
        *self.len_of_mut(run.delivery.owner) -= run.ids.len() as u64;
        self.run_count -= 1;
        self.by_age
            .lane_mut(run.delivery.count)
            .remove(run.age_key());
        if let Some(timeouts) = &mut self.by_timeout {
            timeouts.unfile(&run);
        }
        run
    }

    fn len_of_mut(&mut self, owner: Option<ConsumerId>) -> &mut u64 {
        match owner {
            Some(owner) => &mut self.holdings[owner.0].len,
            None => &mut self.released,
        }
    }
}

impl Garbage for Pending {
    fn free_some(&mut self) -> bool {
        (0..CHUNKS_FREED_AT_ONCE).any(|_| {
            let holding = self.holdings.last_mut();
            let holding_freed = holding.is_some_and(|holding| holding.runs.free_chunk())
                || self.holdings.pop().is_some();
            let timeouts_freed = (self.by_timeout.as_mut()).is_some_and(|it| it.ages.free_chunk());
            !(holding_freed | timeouts_freed | self.by_age.free_chunk() | self.runs.free_chunk())
        })
    }
}

/// How many of the first `ids` ascend without passing `last`, and fit in a run. At least one.
fn ascending_through(ids: &[StreamId], last: StreamId) -> usize {
    let pairs = ids.windows(2).take(MAX_RUN_LEN - 1);
    1 + pairs
        .take_while(|pair| pair[0] < pair[1] && pair[1] <= last)
        .count()
}
