//! The consumers of a group, by name and by number.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::pending::ConsumerId;
use crate::lazy_free::{Garbage, LazyFree};

const FREED_AT_ONCE: usize = 512;

#[derive(Clone, Debug)]
pub struct Consumer {
    pub name: Arc<[u8]>,
    /// When it last tried to read or claim.
    pub seen_ms: u64,
    /// When it last became the owner of an entry.
    pub active_ms: Option<u64>,
}

#[derive(Clone, Debug, Default)]
pub struct Consumers {
    by_name: BTreeMap<Arc<[u8]>, ConsumerId>,
    slots: Vec<Option<Consumer>>,
    vacant: Vec<ConsumerId>,
    name_bytes: usize,
}

impl Consumers {
    pub fn len(&self) -> usize {
        self.by_name.len()
    }

    pub fn find(&self, name: &[u8]) -> Option<ConsumerId> {
        self.by_name.get(name).copied()
    }

    pub fn get(&self, id: ConsumerId) -> &Consumer {
        self.slots[id.0].as_ref().expect("the consumer exists")
    }

    /// In the order of their names.
    pub fn iter(&self) -> impl Iterator<Item = (ConsumerId, &Consumer)> {
        self.by_name.values().map(|id| (*id, self.get(*id)))
    }

    /// The consumer with the lowest number above `id`, or with `None` the lowest of all.
    pub fn after(&self, id: Option<ConsumerId>) -> Option<(ConsumerId, &Consumer)> {
        let mut later = id.map_or(0, |id| id.0 + 1)..self.slots.len();
        later.find_map(|index| Some((ConsumerId(index), self.slots[index].as_ref()?)))
    }

    pub fn memory_bytes(&self) -> usize {
        self.name_bytes
            + self.by_name.len() * size_of::<(Arc<[u8]>, ConsumerId)>()
            + self.slots.capacity() * size_of::<Option<Consumer>>()
    }

    /// Finds or creates a consumer, and marks it as seen.
    pub(super) fn see(&mut self, name: &[u8], at_ms: u64) -> (ConsumerId, &mut Consumer) {
        let id = self.find(name).unwrap_or_else(|| self.create(name));
        let consumer = self.slots[id.0].as_mut().expect("the consumer exists");
        consumer.seen_ms = at_ms;
        (id, consumer)
    }

    pub(super) fn remove(&mut self, name: &[u8]) -> Option<ConsumerId> {
        let id = self.by_name.remove(name)?;
        self.slots[id.0] = None;
        self.vacant.push(id);
        self.name_bytes -= name.len();
        Some(id)
    }

    pub(super) fn discard(self, lazy_free: &mut LazyFree) {
        if self.len() > FREED_AT_ONCE {
            lazy_free.defer(self);
        }
    }

    fn create(&mut self, name: &[u8]) -> ConsumerId {
        let id = self.vacant.pop().unwrap_or_else(|| {
            self.slots.push(None);
            ConsumerId(self.slots.len() - 1)
        });
        let name: Arc<[u8]> = name.into();
        self.name_bytes += name.len();
        self.by_name.insert(name.clone(), id);
        self.slots[id.0] = Some(Consumer {
            name,
            seen_ms: 0,
            active_ms: None,
        });
        id
    }
}

impl Garbage for Consumers {
    fn free_some(&mut self) -> bool {
        (0..FREED_AT_ONCE).any(|_| self.by_name.pop_last().is_none() & self.slots.pop().is_none())
    }
}
