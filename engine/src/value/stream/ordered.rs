//! What a stream does for its groups that have an order.

use std::sync::Arc;

use super::order::count_after;
use super::{Group, GroupEffect, OrderEffect, Stream, StreamEffect};
use crate::lazy_free::LazyFree;

impl Stream {
    #[inline]
    pub fn has_orders(&self) -> bool {
        self.ordered.is_some()
    }

    /// Whether the effect may let an ordered group hand out an entry that it held back.
    #[inline(always)]
    pub fn may_free_values(&self, effect: &StreamEffect) -> bool {
        use GroupEffect::{Acknowledge, DeleteConsumer, SetPosition};
        let StreamEffect::Group { group, change } = effect else {
            return false;
        };
        self.has_orders()
            && matches!(
                change,
                Acknowledge { .. } | DeleteConsumer { .. } | SetPosition(_)
            )
            && self.group(group).is_some_and(|it| it.order().is_some())
    }

    /// How many entries a group has yet to be handed, by counting them. The tree sums whole blocks.
    /// It is too high while [`Self::progress`] knows no lag.
    pub fn unread(&self, group: &Group) -> u64 {
        match group.order() {
            Some(order) => order.unread(&self.entries).0,
            None => count_after(&self.entries, group.position.last_delivered),
        }
    }

    /// How many entries a group has read, and its lag, where those are known.
    pub fn progress(&self, group: &Group) -> (Option<u64>, Option<i64>) {
        match group.order().map(|it| it.unread(&self.entries)) {
            None => (group.position.entries_read, self.lag(group.position)),
            Some((_, true)) => (None, None),
            Some((lag, false)) => (
                self.counters.entries_added.checked_sub(lag),
                Some(lag as i64),
            ),
        }
    }

    /// Comes before an effect that removes entries, or sets the last ID back.
    #[inline]
    pub(super) fn prepare_orders(&mut self, effect: &StreamEffect, lazy_free: &mut LazyFree) {
        for name in self.ordered.clone().iter().flat_map(|it| it.iter()) {
            self.update_group(name, None, lazy_free, |group, entries, _| {
                group.follow_entries(effect, entries);
            });
        }
    }

    /// A group has got its order, or lost it.
    pub(super) fn note_order(&mut self, name: &[u8], has_order: bool) {
        let names = Arc::make_mut(self.ordered.get_or_insert_default());
        match has_order {
            true => names.insert(name.into()),
            false => names.remove(name),
        };
        self.ordered.take_if(|it| it.is_empty());
    }
}

impl OrderEffect<'_> {
    pub(super) fn may_wake(&self) -> bool {
        matches!(self, Self::Set { .. } | Self::Lift | Self::List(_))
    }
}
