//! The index of runs by age. Under a retry policy it has two lanes, so that neither the search for
//! a redelivery nor that for a dead letter passes over entries of the other kind.

use super::Run;
use super::chunks::ChunkMap;
use super::idle::Passed;
use crate::value::stream::Backoff;
use crate::value::stream::memo::Memo;

/// The wait after a first delivery, and how it grows.
pub type Growth = (u64, Backoff);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// Entries that may be delivered again.
    Fresh,
    /// Entries that have had their last delivery.
    Spent,
}

impl Lane {
    pub const BOTH: [Self; 2] = [Self::Fresh, Self::Spent];

    /// Of a run with `count` deliveries.
    pub(super) fn of(count: u64, spent_from: Option<u64>) -> Self {
        match spent_from {
            Some(from_count) if count >= from_count => Self::Spent,
            _ => Self::Fresh,
        }
    }
}

/// Joins runs of both lanes, oldest first.
pub fn merge(lanes: [impl Iterator<Item = (u128, u128)>; 2]) -> impl Iterator<Item = (u128, u128)> {
    let [mut fresh, mut spent] = lanes.map(Iterator::peekable);
    std::iter::from_fn(move || {
        let older = spent.next_if(|run| fresh.peek().is_none_or(|other| run < other));
        older.or_else(|| fresh.next())
    })
}

#[derive(Clone, Debug)]
struct Spent {
    from_count: u64,
    runs: ChunkMap<u128>,
}

/// From a run's age key to its key.
#[derive(Clone, Debug, Default)]
pub struct Ages {
    fresh: ChunkMap<u128>,
    spent: Option<Box<Spent>>,
    pub passed: Memo<Passed>,
}

/// The same runs in the order in which they time out, where that is not the order of their age.
/// Each is filed as if it were younger by what its wait has grown.
#[derive(Clone, Debug)]
pub struct Timeouts {
    pub ages: Ages,
    pub growth: Growth,
}

impl Timeouts {
    pub(super) fn age_key(&self, run: &Run) -> u128 {
        let (first_ms, backoff) = self.growth;
        let grown = |_| backoff.wait_ms(first_ms, run.delivery.count) - first_ms;
        run.age_key() + (u128::from(run.delivery.owner.map_or(0, grown)) << 64)
    }

    pub(super) fn file(&mut self, run: &Run, key: u128) {
        let age_key = self.age_key(run);
        self.ages.unpass(run, age_key);
        self.ages.lane_mut(run.delivery.count).insert(age_key, key);
    }

    pub(super) fn unfile(&mut self, run: &Run) {
        let age_key = self.age_key(run);
        self.ages.lane_mut(run.delivery.count).remove(age_key);
    }
}

impl Ages {
    /// Has the next search start no later than at a run that is about to be filed.
    pub(super) fn unpass(&mut self, run: &Run, age_key: u128) {
        let lane = Lane::of(run.delivery.count, self.spent_from());
        let of_lane = &mut self.passed.get_mut()[lane as usize];
        let passed = &mut of_lane[usize::from(run.delivery.owner.is_some())];
        *passed = age_key.min(*passed);
    }

    /// Runs with at least `from_count` deliveries will be spent. Those whose lane that changes
    /// must have been taken out.
    pub fn set_spent_from(&mut self, from_count: Option<u64>) {
        let runs = self.spent.take().map(|it| it.runs).unwrap_or_default();
        self.spent = from_count.map(|from_count| Box::new(Spent { from_count, runs }));
    }

    pub fn spent_from(&self) -> Option<u64> {
        self.spent.as_ref().map(|spent| spent.from_count)
    }

    /// The lane of the runs with `count` deliveries.
    #[inline]
    pub fn lane_mut(&mut self, count: u64) -> &mut ChunkMap<u128> {
        match &mut self.spent {
            Some(spent) if count >= spent.from_count => &mut spent.runs,
            _ => &mut self.fresh,
        }
    }

    /// One lane from `age_key` on, oldest first.
    pub fn lane_from(&self, lane: Lane, age_key: u128) -> impl Iterator<Item = (u128, u128)> {
        let runs = match lane {
            Lane::Fresh => Some(&self.fresh),
            Lane::Spent => self.spent.as_ref().map(|spent| &spent.runs),
        };
        let runs = runs.into_iter().flat_map(move |it| it.iter_from(age_key));
        runs.map(|(age_key, key)| (age_key, *key))
    }

    /// Both lanes, oldest first.
    pub fn iter(&self) -> impl Iterator<Item = (u128, u128)> {
        merge(Lane::BOTH.map(|lane| self.lane_from(lane, 0)))
    }

    /// The first run of either lane at or above `age_key`.
    pub fn ceiling(&self, age_key: u128) -> Option<(u128, &u128)> {
        let spent = self.spent.as_ref().and_then(|it| it.runs.ceiling(age_key));
        self.fresh.ceiling(age_key).into_iter().chain(spent).min()
    }

    /// Frees one sealed chunk. Returns whether there was one.
    pub fn free_chunk(&mut self) -> bool {
        self.fresh.free_chunk() || self.spent.as_mut().is_some_and(|it| it.runs.free_chunk())
    }
}
