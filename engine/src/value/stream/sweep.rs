//! How far the search for entries that no group needs has come, among those that all have read.
//!
//! It lets each entry be looked at once, and once more for each acknowledgement.
//! Invariant: each entry below `next` is pending in some group, or is in `acknowledged`.

use std::collections::BTreeSet;

use super::{ConsumerId, Group, GroupEffect, OrderEffect, StreamId};

/// Beyond these, the sweep goes back to the first ID that it does not keep.
const MAX_ACKNOWLEDGED: usize = 1 << 16;
const MAX_ABANDONED: usize = 4096;

#[derive(Default)]
pub struct Sweep {
    next: StreamId,
    /// All are below `next`.
    acknowledged: BTreeSet<StreamId>,
}

impl Sweep {
    /// Every entry below this ID is pending.
    pub fn first_unsure(&self) -> StreamId {
        self.acknowledged.first().copied().unwrap_or(self.next)
    }

    /// The first entry that was passed, and has since been acknowledged in some group.
    pub fn first_acknowledged(&self) -> Option<StreamId> {
        self.acknowledged.first().copied()
    }

    /// Each entry below `id` is pending, or about to be removed.
    pub fn pass_below(&mut self, id: StreamId) {
        self.next = self.next.max(id);
        if self.first_acknowledged().is_some_and(|first| first < id) {
            self.acknowledged = self.acknowledged.split_off(&id);
        }
    }

    /// The same, with `id` included.
    pub fn pass(&mut self, id: StreamId) {
        self.acknowledged.remove(&id);
        self.pass_below(id.next().unwrap_or(id));
    }

    /// Takes note of a change that is about to be applied to `group`.
    pub fn follow(&mut self, group: &Group, change: &GroupEffect) {
        match *change {
            GroupEffect::SetPosition(_) => self.abandon_order(group),
            GroupEffect::Acknowledge { ids }
            | GroupEffect::Order(OrderEffect::Take {
                consumer: None,
                ids,
                ..
            }) => ids.iter().for_each(|id| self.note(*id)),
            GroupEffect::DeleteConsumer { consumer } => {
                if let owner @ Some(_) = group.consumers.find(consumer) {
                    self.abandon(group, owner);
                }
            }
            _ => {}
        }
    }

    /// The pending entries of one consumer, or of all, are about to go with it.
    pub fn abandon(&mut self, group: &Group, owner: Option<ConsumerId>) {
        let stretches = group.pending.by_id(owner, StreamId::MIN);
        for (noted, id) in stretches.flat_map(|stretch| stretch.ids).enumerate() {
            if *id >= self.next || noted == MAX_ABANDONED {
                return self.go_back_to(*id);
            }
            self.note(*id);
        }
    }

    /// What the group's order has passed over is about to be forgotten.
    pub fn abandon_order(&mut self, group: &Group) {
        if let Some(id) = group.order().and_then(|_| group.first_needed()) {
            self.go_back_to(id);
        }
    }

    pub fn go_back_to(&mut self, id: StreamId) {
        if id < self.next {
            self.next = id;
            self.acknowledged.split_off(&id);
        }
    }

    fn note(&mut self, id: StreamId) {
        if id < self.next
            && self.acknowledged.insert(id)
            && self.acknowledged.len() > MAX_ACKNOWLEDGED
        {
            self.next = self.acknowledged.pop_last().expect("there are many");
        }
    }
}
