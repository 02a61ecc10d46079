//! Finding the idle entries that are still in the stream.
//!
//! A trim or a deletion leaves its entries pending, and they gather at the front of the order by
//! age, since every other entry there gets claimed. A search passes them once, and the next one
//! starts behind them.

use std::ops::Range;

use super::ages::{Ages, merge};
use super::{Delivery, FIRST_OWNED_AGE, Lane, Pending, Stretch};
use crate::value::stream::{Stream, StreamId};

/// For each lane, and in it for the released runs and for the owned ones: the runs with a lower age
/// key have left the stream for good.
pub type Passed = [[u128; 2]; 2];

impl Pending {
    /// The entries that are still in the stream and have been idle for `idle_ms` by `by_ms`, in the
    /// order of [`Self::oldest_first`].
    pub fn idle<'a>(
        &'a self,
        stream: &'a Stream,
        idle_ms: u64,
        by_ms: u64,
    ) -> impl Iterator<Item = (StreamId, Delivery)> {
        self.search(stream, (&self.by_age, None), idle_ms, by_ms)
    }

    /// The fresh entries that are still in the stream and have timed out by `by_ms`, where a first
    /// delivery does so after `first_ms`.
    pub fn timed_out<'a>(
        &'a self,
        stream: &'a Stream,
        first_ms: u64,
        by_ms: u64,
    ) -> impl Iterator<Item = (StreamId, Delivery)> {
        self.search(
            stream,
            (self.timeouts(), Some(Lane::Fresh)),
            first_ms,
            by_ms,
        )
    }

    fn search<'a>(
        &'a self,
        stream: &'a Stream,
        (index, only): (&'a Ages, Option<Lane>),
        idle_ms: u64,
        by_ms: u64,
    ) -> impl Iterator<Item = (StreamId, Delivery)> {
        let ages = [
            0..FIRST_OWNED_AGE,
            FIRST_OWNED_AGE..first_too_young(idle_ms, by_ms),
        ];
        let lanes = Lane::BOTH.map(|lane| {
            let spans = match only.is_none_or(|only| only == lane) {
                true => self.pass_vanished(stream, (index, lane), ages.clone()),
                false => [None, None],
            };
            let spans = spans.into_iter().flatten();
            spans.flat_map(move |span| runs_aged(index, lane, span))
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
        *self.by_age.passed.get_mut() = Passed::default();
        if let Some(timeouts) = &mut self.by_timeout {
            *timeouts.ages.passed.get_mut() = Passed::default();
        }
    }

    /// What is left of each span of age keys, from its first run that may have an entry.
    fn pass_vanished(
        &self,
        stream: &Stream,
        (index, lane): (&Ages, Lane),
        spans: [Range<u128>; 2],
    ) -> [Option<Range<u128>>; 2] {
        if runs_aged(index, lane, 0..spans[1].end).next().is_none() {
            return [None, None];
        }
        let (entries, last_id) = (&stream.entries, stream.counters.last_id);
        let first = entries.first_id().unwrap_or(last_id).to_u128();
        let mut reader = entries.reader();
        let mut may_have_entry = |key: u128| {
            let mut may_exist = |id: &StreamId| *id > last_id || reader.contains(*id);
            key >= first && self.run(key).ids.iter().any(&mut may_exist)
        };
        let mut passed = index.passed.lock();
        [0, 1].map(|part| {
            let (span, passed) = (&spans[part], &mut passed[lane as usize][part]);
            for (age_key, key) in runs_aged(index, lane, span.start.max(*passed)..span.end) {
                if may_have_entry(key) {
                    return Some(age_key..span.end);
                }
                *passed = age_key + 1;
            }
            None
        })
    }
}

fn runs_aged(index: &Ages, lane: Lane, span: Range<u128>) -> impl Iterator<Item = (u128, u128)> {
    let runs = index.lane_from(lane, span.start);
    runs.take_while(move |(age_key, _)| *age_key < span.end)
}

/// The lowest age key of a run that has not been idle for `idle_ms` by `by_ms`.
fn first_too_young(idle_ms: u64, by_ms: u64) -> u128 {
    match by_ms.checked_sub(idle_ms) {
        _ if idle_ms == 0 || by_ms == u64::MAX => u128::MAX,
        Some(latest_ms) => (u128::from(latest_ms) + 2).saturating_mul(FIRST_OWNED_AGE),
        None => FIRST_OWNED_AGE,
    }
}
