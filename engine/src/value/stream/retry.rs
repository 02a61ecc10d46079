//! A group's retry policy: which pending entries are handed out again, and which are given up.

use super::entries::Entries;
use super::pending::{Delivery, Lane, Stretch};
use super::{Group, MAX_COUNT, StreamId};

/// `Name` is a key's name, borrowed or owned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retry<Name> {
    /// Not zero.
    pub after_ms: u64,
    pub dead_letter: Option<DeadLetter<Name>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeadLetter<Name> {
    /// Not zero.
    pub max_deliveries: u64,
    /// In the database of the group's own stream.
    pub key: Name,
}

impl<Name> Retry<Name> {
    fn with_key<'a, Other>(&'a self, convert: impl FnOnce(&'a Name) -> Other) -> Retry<Other> {
        Retry {
            after_ms: self.after_ms,
            dead_letter: self.dead_letter.as_ref().map(|it| DeadLetter {
                max_deliveries: it.max_deliveries,
                key: convert(&it.key),
            }),
        }
    }
}

impl Group {
    #[inline]
    pub fn retry(&self) -> Option<Retry<&[u8]>> {
        self.retry.as_ref().map(|it| it.with_key(|key| &**key))
    }

    /// Without a limit, only an entry that a consumer has marked as fatal is spent.
    pub fn set_retry(&mut self, retry: Option<Retry<&[u8]>>) {
        let limit_of = |retry: Retry<_>| {
            let limit = retry.dead_letter.map(|it| it.max_deliveries);
            limit.unwrap_or(MAX_COUNT)
        };
        self.pending.spend_from(retry.map(limit_of));
        self.retry = retry.map(|it| Box::new(it.with_key(|key| (*key).into())));
    }

    pub(super) fn retry_bytes(&self) -> usize {
        self.retry().map_or(0, |retry| {
            size_of::<Retry<Box<[u8]>>>() + retry.dead_letter.map_or(0, |it| it.key.len())
        })
    }

    /// The entries of a lane that have timed out, longest ago first. They may have left the stream.
    pub fn overdue(&self, lane: Lane, now_ms: u64) -> impl Iterator<Item = (StreamId, Delivery)> {
        self.timeouts(lane)
            .take_while(move |(at_ms, _)| *at_ms <= now_ms)
            .flat_map(|(_, stretch)| stretch.entries())
    }

    /// When the first entry of a lane times out, and which that is.
    pub fn first_timeout(&self, lane: Lane) -> Option<(u64, StreamId)> {
        let (at_ms, stretch) = self.timeouts(lane).next()?;
        Some((at_ms, stretch.ids[0]))
    }

    /// What a read hands out ahead of new entries.
    pub fn redeliveries<'a>(
        &'a self,
        entries: &'a Entries,
        now_ms: u64,
    ) -> impl Iterator<Item = StreamId> {
        let mut reader = entries.reader();
        let ids = self.overdue(Lane::Fresh, now_ms).map(|(id, _)| id);
        ids.filter(move |id| reader.contains(*id))
    }

    /// No redelivery comes before this time. If it is not after `now_ms`, there is one.
    pub fn next_redelivery_ms(&self, entries: &Entries, now_ms: u64) -> Option<u64> {
        self.retry.as_ref()?;
        let mut reader = entries.reader();
        let counts = |(at_ms, stretch): &(u64, Stretch)| {
            *at_ms > now_ms || stretch.ids.iter().any(|id| reader.contains(*id))
        };
        let (at_ms, _) = self.timeouts(Lane::Fresh).find(counts)?;
        Some(at_ms)
    }

    fn timeouts(&self, lane: Lane) -> impl Iterator<Item = (u64, Stretch<'_>)> {
        self.retry.iter().flat_map(move |retry| {
            let stretches = self.pending.oldest_in(lane);
            stretches.map(|stretch| (stretch.delivery.idle_at_ms(retry.after_ms), stretch))
        })
    }
}
