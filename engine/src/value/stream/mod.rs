//! Streams: entries, consumer groups and idempotency records.

mod backoff;
mod codec;
mod consumers;
pub mod delays;
mod effect;
pub mod entries;
mod group;
pub mod id;
mod idempotency;
mod memo;
mod needs;
mod order;
mod ordered;
mod pending;
mod progress;
mod retention;
mod retry;
mod stored;
mod sweep;
#[cfg(test)]
mod tests;
mod texts;
mod trim;
mod want;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Included, Unbounded};
use std::sync::Arc;

pub use backoff::{Backoff, Factor};
pub use codec::{read_retry, write_retry};
pub use effect::{CountChange, GroupEffect, StreamEffect};
pub use group::Group;
pub use id::StreamId;
pub use idempotency::{Idempotency, IdempotencyLimits, Remembered};
pub use order::{Order, OrderEffect, OrderHead, Overflow, Search, Tag, TagBytes, Tagged};
pub use pending::{ConsumerId, Delivery, Lane, Stretch};
pub use progress::{Counters, Position};
pub use retention::{Retention, RetentionPlan};
pub use retry::{DeadLetter, Fate, Retry, RetryCounts};
pub use stored::Draft;
pub use texts::texts;
pub use trim::{Spare, TrimPlan};
pub use want::StreamWant;

use crate::lazy_free::{Garbage, LazyFree};
use delays::Delays;
use entries::{BlockLimits, Entries};
use memo::Memo;
use needs::{Need, Needs};

/// The highest count that a reply or a file holds. Delivery counts and idempotency totals stop here.
pub const MAX_COUNT: u64 = i64::MAX as u64;
const FREED_AT_ONCE_BYTES: usize = 128 * 1024;
const GROUPS_FREED_AT_ONCE: usize = 16;

pub type GroupName = Arc<[u8]>;

/// A clone is a snapshot. It costs a step for each group and consumer, whatever they hold.
#[derive(Clone, Default)]
pub struct Stream {
    entries: Entries,
    counters: Counters,
    first_added: Option<StreamId>,
    last_trimmed: StreamId,
    groups: BTreeMap<GroupName, Group>,
    group_bytes: usize,
    /// The groups that have an order, if any has.
    ordered: Option<Arc<BTreeSet<GroupName>>>,
    idempotency: Idempotency,
    /// From the first delayed entry on, so that no serial number is given twice.
    delays: Option<Box<Delays>>,
    retention: Option<Box<Retention>>,
    /// The retention policy and the groups' retry policies.
    policy_count: usize,
    needs: Memo<Option<Box<Needs>>>,
}

impl Stream {
    pub fn entries(&self) -> &Entries {
        &self.entries
    }

    pub fn counters(&self) -> Counters {
        self.counters
    }

    /// The lowest ID that an entry of this stream has ever had.
    pub fn first_added(&self) -> Option<StreamId> {
        self.first_added
    }

    /// The highest ID that a trim has removed, or the lowest ID if none has.
    pub fn last_trimmed(&self) -> StreamId {
        self.last_trimmed
    }

    pub fn idempotency(&self) -> &Idempotency {
        &self.idempotency
    }

    #[inline]
    pub fn delays(&self) -> Option<&Delays> {
        self.delays.as_deref()
    }

    /// How many delayed entries wait to be appended.
    pub fn delayed_len(&self) -> usize {
        self.delays().map_or(0, Delays::len)
    }

    /// When the first of them is due.
    pub fn first_due_ms(&self) -> Option<u64> {
        self.delays()?.first_due_ms()
    }

    pub fn retention(&self) -> Option<Retention> {
        self.retention.as_deref().copied()
    }

    #[inline]
    pub fn has_policies(&self) -> bool {
        self.policy_count > 0
    }

    pub fn has_retry_policies(&self) -> bool {
        self.policy_count > usize::from(self.retention.is_some())
    }

    /// Whether it has work to be done that no command asks for.
    pub fn needs_maintenance(&self) -> bool {
        self.has_policies() || self.idempotency.last_expiry_ms().is_some() || self.delayed_len() > 0
    }

    /// Whether the effect, which is yet to be applied, calls for a look at that maintenance.
    #[inline]
    pub fn may_change_maintenance(&self, effect: &StreamEffect) -> bool {
        self.has_policies()
            || match effect {
                StreamEffect::SetRetention(_) | StreamEffect::Delay { .. } => true,
                StreamEffect::Group { change, .. } => matches!(change, GroupEffect::SetRetry(_)),
                // Later records only put the deadline off, which a look at that time finds out.
                StreamEffect::Remember { .. } => self.idempotency.last_expiry_ms().is_none(),
                _ => false,
            }
    }

    pub fn group(&self, name: &[u8]) -> Option<&Group> {
        self.groups.get(name)
    }

    /// In the order of their names.
    pub fn groups(&self) -> impl ExactSizeIterator<Item = (&[u8], &Group)> {
        self.groups.iter().map(|(name, group)| (&**name, group))
    }

    /// The same, from the name `first` on.
    pub fn groups_from(&self, first: &[u8]) -> impl Iterator<Item = (&[u8], &Group)> + use<'_> {
        let later = self.groups.range::<[u8], _>((Included(first), Unbounded));
        later.map(|(name, group)| (&**name, group))
    }

    pub fn has_entries_after(&self, id: StreamId) -> bool {
        self.counters.last_id > id && self.entries.last_id().is_some_and(|last| last > id)
    }

    pub fn memory_bytes(&self) -> usize {
        self.entries.memory_bytes() + self.bytes_beside_entries()
    }

    pub fn bytes_beside_entries(&self) -> usize {
        let delay_bytes = self.delays().map_or(0, Delays::memory_bytes);
        size_of::<Self>() + self.group_bytes + self.idempotency.memory_bytes() + delay_bytes
    }

    /// The one way in which a stream changes.
    #[inline]
    pub fn apply(&mut self, effect: &StreamEffect, lazy_free: &mut LazyFree) {
        match *effect {
            StreamEffect::Append { id, fields, limits } => self.append(id, fields, limits),
            StreamEffect::Trim { through } => {
                self.prepare_orders(effect, lazy_free);
                self.note_trim(through);
                if let Some(garbage) = self.entries.trim_through(through) {
                    lazy_free.defer(garbage);
                }
            }
            StreamEffect::TrimEach { ids } => {
                self.prepare_orders(effect, lazy_free);
                for id in ids {
                    self.entries.delete(*id);
                    self.note_trim(*id);
                }
            }
            StreamEffect::Delete { ids } => {
                self.prepare_orders(effect, lazy_free);
                for id in ids {
                    self.entries.delete(*id);
                    self.counters.max_deleted_id = self.counters.max_deleted_id.max(*id);
                }
            }
            StreamEffect::Delay { id, name, fields } => {
                self.delays.get_or_insert_default().add(id, name, fields);
            }
            StreamEffect::Undelay { ids } => {
                if let Some(delays) = &mut self.delays {
                    delays.remove(ids);
                }
            }
            StreamEffect::SetCounters(counters) => {
                self.prepare_orders(effect, lazy_free);
                self.set_counters(counters)
            }
            StreamEffect::LimitIdempotency(limits) => {
                self.idempotency.set_limits(limits, lazy_free)
            }
            StreamEffect::Remember {
                producer,
                message,
                id,
                at_ms,
            } => {
                self.idempotency.remember(producer, message, id, at_ms);
            }
            StreamEffect::CountDuplicate => self.idempotency.count_duplicate(),
            StreamEffect::SetRetention(retention) => self.set_retention(retention),
            StreamEffect::CreateGroup { group, position } => self.create_group(group, position),
            StreamEffect::DestroyGroup { group } => self.destroy_group(group, lazy_free),
            StreamEffect::Group { group, ref change } => {
                self.change_group(group, change, lazy_free)
            }
        }
    }

    /// Applies [`StreamEffect::Append`].
    #[inline(always)]
    pub fn append(&mut self, id: StreamId, fields: &[&[u8]], limits: BlockLimits) {
        assert!(id.to_u128() > self.counters.last_id.to_u128(), "IDs rise");
        if (self.first_added).is_none_or(|first| id.to_u128() < first.to_u128()) {
            self.first_added = Some(id);
        }
        self.counters.last_id = id;
        self.counters.entries_added = self.counters.entries_added.saturating_add(1);
        self.entries.append(id, fields, limits);
    }

    /// Frees a small stream at once, and leaves the bulk of a large one in the lazy-free queue.
    pub fn discard(self, lazy_free: &mut LazyFree) {
        if self.entries.memory_bytes() > FREED_AT_ONCE_BYTES {
            lazy_free.defer(self.entries.into_garbage());
        }
        self.idempotency.discard(lazy_free);
        if let Some(delays) = self.delays {
            delays.discard(lazy_free);
        }
        if self.groups.len() > GROUPS_FREED_AT_ONCE {
            return lazy_free.defer(self.groups);
        }
        for group in self.groups.into_values() {
            group.discard(lazy_free);
        }
    }

    fn set_counters(&mut self, counters: Counters) {
        if counters.last_id < self.counters.last_id {
            // Entries may now get IDs that searches have passed.
            *self.needs.get_mut() = None;
            let groups = self.groups.values_mut();
            groups.for_each(|group| group.pending.forget_passed());
        }
        self.counters = counters;
        self.last_trimmed = self.last_trimmed.min(counters.last_id);
    }

    fn note_trim(&mut self, id: StreamId) {
        self.last_trimmed = self.last_trimmed.max(id.min(self.counters.last_id));
    }

    fn set_retention(&mut self, retention: Option<Retention>) {
        self.policy_count -= usize::from(self.retention.is_some());
        self.policy_count += usize::from(retention.is_some());
        self.retention = retention.map(Box::new);
    }

    fn create_group(&mut self, name: &[u8], position: Position) {
        let group = Group::new(position);
        self.group_bytes += name.len() + group.memory_bytes();
        let name = GroupName::from(name);
        if let Some(needs) = self.needs.get_mut() {
            needs.update(&name, Need::default(), Need::of(&group));
        }
        let replaced = self.groups.insert(name, group);
        assert!(replaced.is_none(), "the group is new");
    }

    fn destroy_group(&mut self, name: &[u8], lazy_free: &mut LazyFree) {
        let (name, group) = self.groups.remove_entry(name).expect("the group exists");
        if let Some(needs) = self.needs.get_mut() {
            needs.sweep.abandon(&group, None);
            needs.sweep.abandon_order(&group);
            needs.update(&name, Need::of(&group), Need::default());
        }
        self.group_bytes -= name.len() + group.memory_bytes();
        self.policy_count -= usize::from(group.retry.is_some());
        if group.order().is_some() {
            self.note_order(&name, false);
        }
        group.discard(lazy_free);
    }

    fn change_group(&mut self, name: &[u8], change: &GroupEffect, lazy_free: &mut LazyFree) {
        self.update_group(
            name,
            Some(change),
            lazy_free,
            |group, entries, lazy_free| {
                group.apply(change, entries, lazy_free);
            },
        );
    }

    /// Keeps the sums and indexes over all groups right while `update` changes one, by `change` if
    /// that is what it applies.
    #[inline]
    fn update_group(
        &mut self,
        name: &[u8],
        change: Option<&GroupEffect>,
        lazy_free: &mut LazyFree,
        update: impl FnOnce(&mut Group, &Entries, &mut LazyFree),
    ) {
        let group = self.groups.get_mut(name).expect("the group exists");
        self.group_bytes -= group.memory_bytes();
        if let Some(GroupEffect::SetRetry(retry)) = change {
            self.policy_count -= usize::from(group.retry.is_some());
            self.policy_count += usize::from(retry.is_some());
        }
        let followed = self.needs.get_mut().as_mut().map(|needs| {
            if let Some(change) = change {
                needs.sweep.follow(group, change);
            }
            (needs, Need::of(group))
        });
        let had_order = group.order().is_some();
        update(group, &self.entries, lazy_free);
        if group.order().is_some() {
            group.end_spent_order((&self.entries, self.counters), lazy_free);
        }
        let has_order = group.order().is_some();
        self.group_bytes += group.memory_bytes();
        if let Some((needs, before)) = followed
            && let after = Need::of(group)
            && after != before
        {
            let (name, _) = self.groups.get_key_value(name).expect("the group exists");
            needs.update(name, before, after);
        }
        if has_order != had_order {
            self.note_order(name, has_order);
        }
    }
}

impl Garbage for BTreeMap<GroupName, Group> {
    fn free_some(&mut self) -> bool {
        for _ in 0..GROUPS_FREED_AT_ONCE {
            let Some(mut group) = self.last_entry() else {
                break;
            };
            if !group.get_mut().free_some() {
                break;
            }
            group.remove();
        }
        self.is_empty()
    }
}

impl Garbage for entries::Garbage {
    fn free_some(&mut self) -> bool {
        Self::free_some(self)
    }
}
