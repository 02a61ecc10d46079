//! Finding the idle entries that are still in the stream.
//!
//! A trim or a deletion leaves its entries pending, and they gather at the front of the order by
//! age, since every other entry there gets claimed. A search passes them once, and the next one
//! starts behind them.

use std::ops::Range;

use super::ages::merge;
use super::{Delivery, FIRST_OWNED_AGE, Lane, Pending, Run, Stretch};
use crate::value::stream::{Stream, StreamId};

/// For each lane, and in it for the released runs and for the owned ones: the runs with a lower age
/// key have left the stream for good.
pub type Passed = [[u128; 2]; 2];

impl Pending {
    /// The entries of one lane or both that are still in the stream and have been idle for
    /// `idle_ms` by `by_ms`, in the order of [`Self::oldest_first`].
    pub fn idle<'a>(
        &'a self,
        stream: &'a Stream,
        only: Option<Lane>,
        idle_ms: u64,
        by_ms: u64,
    ) -> impl Iterator<Item = (StreamId, Delivery)> {
        let ages = [
            0..FIRST_OWNED_AGE,
            FIRST_OWNED_AGE..first_too_young(idle_ms, by_ms),
        ];
        let lanes = Lane::BOTH.map(|lane| {
            let spans = match only.is_none_or(|only| only == lane) {
                true => self.pass_vanished(stream, lane, ages.clone()),
                false => [None, None],
            };
            let spans = spans.into_iter().flatten();
            spans.flat_map(move |span| self.runs_aged(lane, span))
        });
        let first = stream.entries.first_id().unwrap_or(StreamId::MAX).to_u128();
        let mut reader = stream.entries.reader();
        merge(lanes)
            .filter(move |(_, key)| *key >= first)
            .map(|(_, key)| self.run(key).stretch(0))
            .flat_map(Stretch::entries)
            .filter(move |(id, _)| reader.contains(*id))
    }

    /// For when entries that have left the stream may come back.
    pub fn forget_passed(&mut self) {
        *self.passed.get_mut() = Passed::default();
    }

    /// Has the next search start no later than at a run that is about to be filed.
    pub(super) fn unpass(&mut self, run: &Run) {
        let lane = Lane::of(run.delivery.count, self.by_age.spent_from());
        let of_lane = &mut self.passed.get_mut()[lane as usize];
        let passed = &mut of_lane[usize::from(run.delivery.owner.is_some())];
        *passed = run.age_key().min(*passed);
    }

    /// What is left of each span of age keys, from its first run that may have an entry.
    fn pass_vanished(
        &self,
        stream: &Stream,
        lane: Lane,
        spans: [Range<u128>; 2],
    ) -> [Option<Range<u128>>; 2] {
        if self.runs_aged(lane, 0..spans[1].end).next().is_none() {
            return [None, None];
        }
        let (entries, last_id) = (&stream.entries, stream.counters.last_id);
        let first = entries.first_id().unwrap_or(last_id).to_u128();
        let mut reader = entries.reader();
        let mut may_have_entry = |key: u128| {
            let mut may_exist = |id: &StreamId| *id > last_id || reader.contains(*id);
            key >= first && self.run(key).ids.iter().any(&mut may_exist)
        };
        let mut passed = self.passed.lock();
        [0, 1].map(|index| {
            let (span, passed) = (&spans[index], &mut passed[lane as usize][index]);
            for (age_key, key) in self.runs_aged(lane, span.start.max(*passed)..span.end) {
                if may_have_entry(key) {
                    return Some(age_key..span.end);
                }
                *passed = age_key + 1;
            }
            None
        })
    }

    fn runs_aged(&self, lane: Lane, span: Range<u128>) -> impl Iterator<Item = (u128, u128)> {
        let runs = self.by_age.lane_from(lane, span.start);
        runs.take_while(move |(age_key, _)| *age_key < span.end)
    }
}

/// The lowest age key of a run that has not been idle for `idle_ms` by `by_ms`.
fn first_too_young(idle_ms: u64, by_ms: u64) -> u128 {
    match by_ms.checked_sub(idle_ms) {
        _ if idle_ms == 0 || by_ms == u64::MAX => u128::MAX,
        Some(latest_ms) => (u128::from(latest_ms) + 2).saturating_mul(FIRST_OWNED_AGE),
        None => FIRST_OWNED_AGE,
    }
}
