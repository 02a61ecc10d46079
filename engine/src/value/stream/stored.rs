//! What saving and loading need of a stream.

use std::ops::Bound;

use super::delays::Delays;
use super::entries::Entries;
use super::idempotency::Idempotency;
use super::{ConsumerId, Counters, Group, Position, Retention, Stream, StreamId};
use crate::disk::cold::{Age, Catalog};
use crate::value::members::LeafPool;

impl Counters {
    /// Whether a stream with these entries can have these counters.
    pub fn cover(self, entries: &Entries) -> bool {
        entries.last_id() <= Some(self.last_id) && entries.len() <= self.entries_added
    }
}

impl Stream {
    /// See [`Entries::cool`].
    pub fn cool(&mut self, catalog: &Catalog, age: Age, budget_bytes: &mut u64) {
        self.entries.cool(catalog, age, budget_bytes);
    }

    /// For a stream that is being loaded. Returns whether they are given for the first time.
    pub fn restore_delays(&mut self, delays: Delays) -> bool {
        self.delays.replace(Box::new(delays)).is_none()
    }

    pub fn share_leaves(&mut self, pool: &mut LeafPool) {
        if let Some(delays) = &mut self.delays {
            delays.share_leaves(pool);
        }
    }

    /// What stands for [`Self::first_added`] where that is not stored. Once entries have gone, any ID
    /// may have been among them.
    pub fn implied_first_added(&self) -> Option<StreamId> {
        match self.counters.max_deleted_id.max(self.last_trimmed) {
            StreamId::MIN => self.entries.first_id(),
            _ => Some(StreamId::MIN),
        }
    }

    /// The group whose name comes next, or with `None` the first.
    pub fn group_after(&self, name: Option<&[u8]>) -> Option<(&[u8], &Group)> {
        let start = name.map_or(Bound::Unbounded, Bound::Excluded);
        let mut later = self.groups.range::<[u8], _>((start, Bound::Unbounded));
        later.next().map(|(name, group)| (&**name, group))
    }
}

/// A stream that is being loaded.
pub struct Draft(Stream);

impl Draft {
    pub fn new(counters: Counters, idempotency: Idempotency) -> Self {
        Self(Stream {
            counters,
            idempotency,
            ..Stream::default()
        })
    }

    pub fn entries(&mut self) -> &mut Entries {
        &mut self.0.entries
    }

    /// Returns whether the ID is one that the stream can have had, and is given for the first time.
    pub fn restore_last_trimmed(&mut self, id: StreamId) -> bool {
        let before = std::mem::replace(&mut self.0.last_trimmed, id);
        before == StreamId::MIN && id != StreamId::MIN && id <= self.0.counters.last_id
    }

    /// Returns whether it is given for the first time.
    pub fn restore_first_added(&mut self, id: StreamId) -> bool {
        self.0.first_added.replace(id).is_none()
    }

    /// Returns whether it is given for the first time.
    pub fn restore_retention(&mut self, retention: Retention) -> bool {
        self.0.retention.replace(Box::new(retention)).is_none()
    }

    /// Returns whether they are begun for the first time.
    pub fn begin_delays(&mut self, next_serial: u64) -> bool {
        self.0.restore_delays(Delays::starting_at(next_serial))
    }

    pub fn delays(&mut self) -> Option<&mut Delays> {
        self.0.delays.as_deref_mut()
    }

    pub fn idempotency(&mut self) -> &mut Idempotency {
        &mut self.0.idempotency
    }

    /// Returns whether the name comes after all the others, as it must.
    pub fn add_group(&mut self, name: &[u8], position: Position) -> bool {
        let groups = &mut self.0.groups;
        let is_last = groups.keys().next_back().is_none_or(|last| **last < *name);
        is_last && groups.insert(name.into(), Group::new(position)).is_none()
    }

    pub fn last_group(&mut self) -> Option<&mut Group> {
        self.0.groups.values_mut().next_back()
    }

    /// The stream, unless its counters contradict its entries.
    pub fn finish(self) -> Option<Stream> {
        let mut stream = self.0;
        stream.first_added = stream.first_added.or(stream.implied_first_added());
        let sizes = stream
            .groups()
            .map(|(name, group)| name.len() + group.memory_bytes());
        stream.group_bytes = sizes.sum();
        let ordered = stream.groups.iter().filter(|(_, it)| it.order().is_some());
        for name in Vec::from_iter(ordered.map(|(name, _)| name.clone())) {
            stream.note_order(&name, true);
        }
        let retrying = stream.groups.values().filter(|it| it.retry.is_some());
        stream.policy_count = retrying.count() + usize::from(stream.retention.is_some());
        stream.counters.cover(&stream.entries).then_some(stream)
    }
}

impl Group {
    /// Adds a consumer, unless the name is taken.
    pub fn restore_consumer(
        &mut self,
        name: &[u8],
        seen_ms: u64,
        active_ms: Option<u64>,
    ) -> Option<ConsumerId> {
        self.consumers.find(name).is_none().then(|| {
            let (id, consumer) = self.consumers.see(name, seen_ms);
            consumer.active_ms = active_ms;
            id
        })
    }
}
