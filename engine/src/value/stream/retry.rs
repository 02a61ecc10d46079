//! A group's retry policy: which pending entries are handed out again, and which are given up.

use super::pending::{Delivery, Lane, Stretch};
use super::{Backoff, Group, MAX_COUNT, Stream, StreamId};

/// `Name` is the name of a key or a user, borrowed or owned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retry<Name> {
    /// Not zero.
    pub after_ms: u64,
    pub backoff: Option<Backoff>,
    /// Not zero. Without `dead_letter`, an entry that has had so many is discarded.
    pub max_deliveries: Option<u64>,
    /// Only with `max_deliveries`.
    pub dead_letter: Option<DeadLetter<Name>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeadLetter<Name> {
    /// In the database of the group's own stream.
    pub key: Name,
    /// Who set the policy. Format 1 did not record that.
    pub user: Option<Name>,
}

/// What the retry policies of one group have done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RetryCounts {
    pub redeliveries: u64,
    pub dead_letters: u64,
    pub discards: u64,
}

/// What the server does by itself about an entry that is overdue.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    /// Nothing. A reader may take it.
    Stays,
    Letter,
    /// It has had its last delivery, and stops being pending.
    Discarded,
    /// It has left the stream, and stops being pending.
    Dropped,
}

impl<Name> Retry<Name> {
    pub fn with_names<'a, Other>(&'a self, convert: impl Fn(&'a Name) -> Other) -> Retry<Other> {
        Retry {
            after_ms: self.after_ms,
            backoff: self.backoff,
            max_deliveries: self.max_deliveries,
            dead_letter: self.dead_letter.as_ref().map(|it| DeadLetter {
                key: convert(&it.key),
                user: it.user.as_ref().map(&convert),
            }),
        }
    }

    pub fn discards(&self) -> bool {
        self.max_deliveries.is_some() && self.dead_letter.is_none()
    }

    fn timeout_ms(&self, delivery: Delivery) -> u64 {
        let grown = |it: Backoff| it.wait_ms(self.after_ms, delivery.count);
        delivery.idle_at_ms(self.backoff.map_or(self.after_ms, grown))
    }
}

impl Group {
    #[inline]
    pub fn retry(&self) -> Option<Retry<&[u8]>> {
        self.retry.as_ref().map(|it| it.with_names(|key| &**key))
    }

    /// Without a limit, only an entry that a consumer has marked as fatal is spent.
    pub fn set_retry(&mut self, retry: Option<Retry<&[u8]>>) {
        let limit = retry.map(|it| it.max_deliveries.unwrap_or(MAX_COUNT));
        let growth = retry.and_then(|it| Some((it.after_ms, it.backoff?)));
        self.pending.set_timeouts(limit, growth);
        self.retry = retry.map(|it| Box::new(it.with_names(|key| (*key).into())));
    }

    pub fn retry_counts(&self) -> RetryCounts {
        self.retry_counts.as_deref().copied().unwrap_or_default()
    }

    pub(super) fn count(&mut self, more: RetryCounts) {
        let counts = self.retry_counts.get_or_insert_default();
        let add = |count: &mut u64, more: u64| *count = count.saturating_add(more).min(MAX_COUNT);
        add(&mut counts.redeliveries, more.redeliveries);
        add(&mut counts.dead_letters, more.dead_letters);
        add(&mut counts.discards, more.discards);
    }

    pub(super) fn retry_bytes(&self) -> usize {
        self.retry().map_or(0, |retry| {
            size_of::<Retry<Box<[u8]>>>()
                + retry
                    .dead_letter
                    .map_or(0, |it| it.key.len() + it.user.map_or(0, <[u8]>::len))
        })
    }

    /// The entries of a lane that have timed out, longest ago first. They may have left the stream.
    pub fn overdue(&self, lane: Lane, now_ms: u64) -> impl Iterator<Item = (StreamId, Delivery)> {
        self.timeouts(lane)
            .take_while(move |(at_ms, _)| *at_ms <= now_ms)
            .flat_map(|(_, stretch)| stretch.entries())
            .filter(move |(id, _)| self.is_in_line(lane, *id))
    }

    /// When the first entry of a lane times out, and which that is.
    pub fn first_timeout(&self, lane: Lane) -> Option<(u64, StreamId)> {
        self.timeouts(lane).find_map(|(at_ms, stretch)| {
            let id = stretch.ids.iter().find(|id| self.is_in_line(lane, **id))?;
            Some((at_ms, *id))
        })
    }

    /// No read takes an entry that an order keeps behind another. At the front of its lane, it would
    /// keep that other one pending for good once it has left the stream.
    fn is_in_line(&self, lane: Lane, id: StreamId) -> bool {
        lane == Lane::Spent || self.order().is_none_or(|it| !it.is_behind_held(id))
    }

    /// What becomes of an overdue entry of a lane, which is in the stream if `is_present`.
    pub fn fate(&self, stream: &Stream, lane: Lane, id: StreamId, is_present: bool) -> Fate {
        let sends_letters = self.retry().is_some_and(|it| it.dead_letter.is_some());
        match is_present {
            true if sends_letters && lane == Lane::Spent => Fate::Letter,
            true if lane == Lane::Spent && self.retry().is_some_and(|it| it.discards()) => {
                Fate::Discarded
            }
            true => Fate::Stays,
            // Nobody chose this entry to go, so its job must not be lost without a trace.
            false if sends_letters && id <= stream.last_trimmed => Fate::Letter,
            false => Fate::Dropped,
        }
    }

    /// What a read at `now_ms` hands out ahead of new entries.
    pub fn redeliveries<'a>(
        &'a self,
        stream: &'a Stream,
        now_ms: u64,
    ) -> impl Iterator<Item = (StreamId, Delivery)> {
        let idle = move |retry: &Retry<_>| self.pending.timed_out(stream, retry.after_ms, now_ms);
        let overdue = self.retry.as_deref().into_iter().flat_map(idle);
        overdue.filter(|(id, _)| self.may_hand_out(*id))
    }

    /// No redelivery comes before this time. If it is not after `now_ms`, there is one.
    pub fn next_redelivery_ms(&self, stream: &Stream, now_ms: u64) -> Option<u64> {
        let (first_ms, _) = self.first_timeout(Lane::Fresh)?;
        if first_ms > now_ms {
            return Some(first_ms);
        }
        let (_, delivery) = self.redeliveries(stream, u64::MAX).next()?;
        Some(self.retry.as_ref()?.timeout_ms(delivery))
    }

    fn timeouts(&self, lane: Lane) -> impl Iterator<Item = (u64, Stretch<'_>)> {
        self.retry.iter().flat_map(move |retry| {
            let stretches = self.pending.oldest_in(lane);
            stretches.map(|stretch| (retry.timeout_ms(stretch.delivery), stretch))
        })
    }
}
