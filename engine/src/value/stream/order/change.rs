//! How a group's order changes: by effects of its own, and along with the group and the entries.

use super::{Listed, MAX_RECOUNTED, Order, Tag, Tagged, count_after};
use crate::lazy_free::LazyFree;
use crate::value::stream::entries::Entries;
use crate::value::stream::{Counters, Delivery, Group, GroupEffect, StreamEffect, StreamId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OrderEffect<'a> {
    /// Begins an order, or puts a lifted one with the same field back in force.
    Set {
        field: &'a [u8],
        line_len: u32,
    },
    Lift,
    /// Puts entries into their lines out of turn. Those that are not pending are handed out once more.
    List(Tagged<'a>),
    /// These are the next entries after the last that was scanned.
    Scan(Tagged<'a>),
    /// Of the entries from `first` to `last`, these belong to overflows that begin in that span.
    Rescan {
        first: StreamId,
        last: StreamId,
        found: Tagged<'a>,
    },
    /// Hands out entries that wait, at least one, ascending. Without a consumer they are finished.
    Take {
        consumer: Option<&'a [u8]>,
        ids: &'a [StreamId],
        at_ms: u64,
    },
}

impl Group {
    #[inline]
    pub fn order(&self) -> Option<&Order> {
        self.order.as_deref()
    }

    /// Whether its order lets a pending entry go to a consumer once more.
    #[inline]
    pub fn may_hand_out(&self, id: StreamId) -> bool {
        self.order().is_none_or(|order| order.is_first(id))
    }

    /// Every entry up to this ID has been handed out. It takes a step for each that an order lists.
    pub fn delivered_through(&self) -> StreamId {
        let last = self.position.last_delivered;
        let waiting = self.order().and_then(Order::first_waiting);
        waiting.map_or(last, |id| last.min(id.previous().unwrap_or(id)))
    }

    pub(in crate::value::stream) fn change_order(
        &mut self,
        effect: OrderEffect,
        entries: &Entries,
        lazy_free: &mut LazyFree,
    ) {
        let last_delivered = self.position.last_delivered;
        let order =
            (self.order).get_or_insert_with(|| Box::new(Order::new(None, 1, last_delivered)));
        match effect {
            OrderEffect::Set { field, .. } if order.field() == Some(field) => {
                order.is_lifted = false
            }
            OrderEffect::Set { field, line_len } => {
                let new = Order::new(Some(field.into()), line_len as usize, last_delivered);
                std::mem::replace(&mut **order, new).discard(lazy_free);
            }
            OrderEffect::Lift => {
                order.is_lifted = true;
                let pending = self.pending.by_id(None, StreamId::MIN);
                (pending.flat_map(|it| it.ids)).for_each(|id| order.unlist(*id, true));
            }
            OrderEffect::List(tagged) => {
                for (id, tag) in tagged.iter() {
                    let is_held = self.pending.get(id).is_some();
                    order.list_out_of_turn(id, Listed { tag, is_held });
                }
            }
            OrderEffect::Scan(tagged) => {
                for (id, tag) in tagged.iter() {
                    if id > order.scanned {
                        order.scanned = id;
                        order.enqueue(id, tag);
                    }
                }
            }
            OrderEffect::Rescan { first, last, found } => order.refill((first, last), found),
            OrderEffect::Take {
                consumer,
                ids,
                at_ms,
            } => {
                order.take(entries, ids, consumer.is_some());
                let last = ids
                    .last()
                    .map_or(last_delivered, |id| last_delivered.max(*id));
                (self.position.last_delivered, order.scanned) = (last, order.scanned.max(last));
                if let Some(consumer) = consumer {
                    let delivery = Delivery {
                        owner: Some(self.activate(consumer, at_ms)),
                        time_ms: at_ms,
                        count: 1,
                    };
                    self.pending.assign(ids, |_| delivery);
                }
            }
        }
    }

    /// Follows an effect that is about to be applied to the rest of the group.
    pub(in crate::value::stream) fn follow_in_order(
        &mut self,
        effect: &GroupEffect,
        entries: &Entries,
        lazy_free: &mut LazyFree,
    ) {
        let Some(order) = &mut self.order else { return };
        match *effect {
            GroupEffect::Acknowledge { ids } => order.finish(entries, ids),
            GroupEffect::DeleteConsumer { consumer } => {
                if let owner @ Some(_) = self.consumers.find(consumer) {
                    let owned = self.pending.by_id(owner, StreamId::MIN);
                    owned.for_each(|stretch| order.finish(entries, stretch.ids));
                }
            }
            GroupEffect::Claim { ids, .. }
            | GroupEffect::Release { ids, .. }
            | GroupEffect::Redeliver { ids, .. } => {
                // Only `FORCE` names an entry that waits.
                ids.iter().for_each(|id| match order.is_lifted {
                    true => order.unlist(*id, false),
                    false => order.hold(*id),
                });
            }
            GroupEffect::SetPosition(position) | GroupEffect::Deliver { position, .. } => {
                let mut new =
                    Order::new(order.field.clone(), order.line_len, position.last_delivered);
                new.is_lifted = order.is_lifted;
                let pending = self.pending.by_id(None, StreamId::MIN);
                for id in pending.flat_map(|it| it.ids) {
                    if let Some(listed) = order.listed.get(*id) {
                        new.list(*id, *listed);
                    }
                }
                std::mem::replace(&mut **order, new).discard(lazy_free);
            }
            _ => {}
        }
    }

    /// Follows an effect that is about to remove entries, or to set the last ID back.
    pub(in crate::value::stream) fn follow_entries(
        &mut self,
        effect: &StreamEffect,
        entries: &Entries,
    ) {
        let Some(order) = &mut self.order else { return };
        match *effect {
            StreamEffect::Trim { through } => order.trim(entries, through),
            StreamEffect::Delete { ids } => {
                let mut ids = ids.to_vec();
                ids.sort_unstable();
                ids.dedup();
                let present = ids.into_iter().filter(|id| entries.contains(*id));
                present.for_each(|id| order.delete(entries, id));
            }
            // Such a trim passes over what is needed, so it takes nothing from an overflow.
            StreamEffect::TrimEach { ids } => ids.iter().for_each(|id| order.unlist(*id, false)),
            StreamEffect::SetCounters(counters) => {
                order.scan_again_after(counters.last_id.max(self.position.last_delivered));
            }
            _ => {}
        }
    }

    /// Ends an order that is lifted, once the position alone tells what the group has had.
    pub(in crate::value::stream) fn end_spent_order(
        &mut self,
        (entries, counters): (&Entries, Counters),
        lazy_free: &mut LazyFree,
    ) {
        let last = self.position.last_delivered;
        let is_spent =
            |it: &mut Box<Order>| it.is_lifted && it.first_free().is_none_or(|id| id > last);
        if let Some(order) = self.order.take_if(is_spent) {
            order.discard(lazy_free);
            let unread = count_after(entries, last);
            self.position.entries_read = counters.entries_added.checked_sub(unread);
        }
    }
}

impl Order {
    fn list_out_of_turn(&mut self, id: StreamId, listed: Listed) {
        let line = self.lines.get(listed.tag);
        let is_needless = match listed.is_held {
            true => self.is_lifted || listed.tag == Tag::NONE,
            false => id > self.scanned || line.is_some_and(|it| it.overflows_at(id)),
        };
        if !is_needless {
            self.list(id, listed);
        }
    }

    fn take(&mut self, entries: &Entries, ids: &[StreamId], is_pending: bool) {
        if is_pending && !self.is_lifted {
            return ids.iter().for_each(|id| self.hold(*id));
        }
        ids.iter().for_each(|id| self.unlist(*id, false));
        self.remember(entries, ids);
    }

    /// Those of `ids` that are held have stopped being pending.
    fn finish(&mut self, entries: &Entries, ids: &[StreamId]) {
        if self.overflows.all.is_empty() || !entries.has_cold_blocks() {
            return ids.iter().for_each(|id| self.unlist(*id, true));
        }
        let mut held = ids.to_vec();
        held.retain(|id| self.listed.get(*id).is_some_and(|it| it.is_held));
        held.iter().for_each(|id| self.unlist(*id, true));
        self.remember(entries, &held);
    }

    fn refill(&mut self, (first, last): (StreamId, StreamId), found: Tagged) {
        let begun = self.overflows.all.range((first, Tag::NONE)..);
        let tags = begun.take_while(|it| it.0 <= last).map(|it| it.1);
        let fronts = tags.filter_map(|tag| Some((tag, self.lines.get(tag)?.front())));
        let fronts: Vec<_> = fronts.collect();
        // The indexes are brought up to date once for each line.
        for (id, tag) in found.iter().filter(|it| it.0 <= last) {
            if let Some(line) = self.lines.get_mut(tag)
                && line.continues_at(first, id, self.line_len)
            {
                let is_held = false;
                if self.listed.get_or_insert(id, || Listed { tag, is_held }).1 {
                    line.insert(id);
                    self.overflow_len = self.overflow_len.saturating_sub(1);
                }
                line.pass(id);
            }
        }
        for (tag, before) in fronts {
            let line = self.lines.get_mut(tag).expect("it was just found");
            if line.has_room(self.line_len) {
                line.pass(last);
            }
            let after = line.front();
            self.refile(tag, before, after);
        }
    }

    fn delete(&mut self, entries: &Entries, id: StreamId) {
        if self.listed.get(id).is_some() {
            return self.unlist(id, false);
        }
        match self.overflows_at(entries, id) {
            Some(is) => self.overflow_len = self.overflow_len.saturating_sub(is.into()),
            None => self.is_overcounted = true,
        }
    }

    fn trim(&mut self, entries: &Entries, through: StreamId) {
        self.uncount(entries, through);
        while let Some(&(_, tag)) = self.overflows.all.first().filter(|it| it.0 <= through) {
            self.change_line(tag, |line| line.pass(through));
        }
        let last = through.min(self.scanned);
        let listed_len = self.listed.len() as u64;
        let gone: Vec<_> = if entries.count_range(StreamId::MIN, last, listed_len) < listed_len {
            entries.ids(StreamId::MIN, last).collect()
        } else {
            let listed = self.listed.iter().map(|(id, _)| *id);
            listed.filter(|id| *id <= last).collect()
        };
        gone.into_iter().for_each(|id| self.unlist(id, false));
    }

    /// Takes the entries up to `through` off the count of those in overflows.
    fn uncount(&mut self, entries: &Entries, through: StreamId) {
        let (Some(first), Some(field)) = (self.first_overflow(), self.field.clone()) else {
            return;
        };
        let mut tag_of = Tag::reader(entries, &field);
        for (count, id) in entries.ids(first, through.min(self.scanned)).enumerate() {
            if count == MAX_RECOUNTED || (entries.has_cold_blocks() && entries.is_cold(id)) {
                self.is_overcounted = true;
                return;
            }
            let line = self.lines.get(tag_of(id));
            if line.is_some_and(|it| it.overflows_at(id)) && self.listed.get(id).is_none() {
                self.overflow_len = self.overflow_len.saturating_sub(1);
            }
        }
    }

    /// The stream has no entry above `last`, and new ones may get such IDs.
    fn scan_again_after(&mut self, last: StreamId) {
        if last >= self.scanned {
            return;
        }
        self.scanned = last;
        for (_, tag) in self.overflows.all.clone() {
            self.change_line(tag, |line| {
                line.overflow.take_if(|it| it.first > last);
                if let Some(overflow) = &mut line.overflow {
                    overflow.last = overflow.last.min(last);
                }
            });
        }
    }
}
