//! A consumer group: its place in the stream, its consumers and its pending entries.

use smallvec::SmallVec;

use super::Stream;
use super::consumers::Consumers;
use super::effect::{CountChange, GroupEffect};
use super::entries::Entries;
use super::id::StreamId;
use super::order::Order;
use super::pending::{ConsumerId, Delivery, Pending};
use super::progress::Position;
use super::retry::{Retry, RetryCounts};
use crate::lazy_free::{Garbage, LazyFree};

/// How many IDs of a delivery are gathered on the stack before they are made pending.
const BATCH_LEN: usize = 128;

#[derive(Clone, Debug)]
pub struct Group {
    pub position: Position,
    pub consumers: Consumers,
    pub pending: Pending,
    pub(super) retry: Option<Box<Retry<Box<[u8]>>>>,
    pub(super) order: Option<Box<Order>>,
    pub(super) retry_counts: Option<Box<RetryCounts>>,
}

impl Group {
    pub(super) fn new(position: Position) -> Self {
        Self {
            position,
            consumers: Consumers::default(),
            pending: Pending::default(),
            retry: None,
            order: None,
            retry_counts: None,
        }
    }

    /// The pending entries that are still in the stream and have been idle for `idle_ms` by
    /// `by_ms`, in the order in which they are claimed.
    pub fn claim_order<'a>(
        &'a self,
        stream: &'a Stream,
        idle_ms: u64,
        by_ms: u64,
    ) -> impl Iterator<Item = (StreamId, Delivery)> {
        let idle = self.pending.idle(stream, idle_ms, by_ms);
        idle.filter(|(id, _)| self.may_hand_out(*id))
    }

    /// Frees a small group at once, and leaves a large one in the lazy-free queue.
    pub(super) fn discard(self, lazy_free: &mut LazyFree) {
        self.pending.discard(lazy_free);
        self.consumers.discard(lazy_free);
        if let Some(order) = self.order {
            order.discard(lazy_free);
        }
    }

    pub(super) fn memory_bytes(&self) -> usize {
        size_of::<Self>()
            + self.consumers.memory_bytes()
            + self.pending.memory_bytes()
            + self.retry_bytes()
            + self.order().map_or(0, Order::memory_bytes)
    }

    pub(super) fn apply(
        &mut self,
        effect: &GroupEffect,
        entries: &Entries,
        lazy_free: &mut LazyFree,
    ) {
        if self.order.is_some() {
            self.follow_in_order(effect, entries, lazy_free);
        }
        match *effect {
            GroupEffect::Order(change) => self.change_order(change, entries, lazy_free),
            GroupEffect::SetPosition(position) => self.position = position,
            GroupEffect::SetRetry(retry) => self.set_retry(retry),
            GroupEffect::Count(counts) => self.count(counts),
            GroupEffect::SeeConsumer { consumer, at_ms } => {
                self.consumers.see(consumer, at_ms);
            }
            GroupEffect::DeleteConsumer { consumer } => {
                if let Some(owner) = self.consumers.remove(consumer) {
                    self.pending.remove_owner(owner, lazy_free);
                }
            }
            GroupEffect::Deliver {
                consumer,
                position,
                at_ms,
            } => {
                let owner = self.activate(consumer, at_ms);
                self.deliver(entries, position, owner, at_ms);
            }
            GroupEffect::Redeliver {
                consumer,
                ids,
                at_ms,
            } => {
                let (owner, _) = self.consumers.see(consumer, at_ms);
                self.hand_over(ids, Some(owner), at_ms, CountChange::Increment);
            }
            GroupEffect::Claim {
                consumer,
                ids,
                delivered_ms,
                count,
                at_ms,
            } => {
                let owner = self.activate(consumer, at_ms);
                self.hand_over(ids, Some(owner), delivered_ms, count);
            }
            GroupEffect::Release { ids, count } => self.hand_over(ids, None, 0, count),
            GroupEffect::Acknowledge { ids } => self.pending.remove(ids),
        }
    }

    pub(super) fn activate(&mut self, name: &[u8], at_ms: u64) -> ConsumerId {
        let (id, consumer) = self.consumers.see(name, at_ms);
        consumer.active_ms = Some(at_ms);
        id
    }

    fn deliver(&mut self, entries: &Entries, to: Position, owner: ConsumerId, time_ms: u64) {
        let delivery = Delivery {
            owner: Some(owner),
            time_ms,
            count: 1,
        };
        let first = self.position.last_delivered.next();
        let first = first.expect("a delivery moves the group on");
        let mut batch = SmallVec::<[StreamId; BATCH_LEN]>::new();
        entries.ids(first, to.last_delivered).for_each(|id| {
            batch.push(id);
            if batch.len() == BATCH_LEN {
                self.pending.assign(&batch, |_| delivery);
                batch.clear();
            }
        });
        self.pending.assign(&batch, |_| delivery);
        self.position = to;
    }

    fn hand_over(
        &mut self,
        ids: &[StreamId],
        owner: Option<ConsumerId>,
        time_ms: u64,
        count: CountChange,
    ) {
        let count_if_new = u64::from(owner.is_some());
        self.pending.assign(ids, |before| Delivery {
            owner,
            time_ms,
            count: count.applied_to(before.map_or(count_if_new, |before| before.count)),
        });
    }
}

impl Garbage for Group {
    fn free_some(&mut self) -> bool {
        self.pending.free_some()
            && self.consumers.free_some()
            && self.order.as_mut().is_none_or(|it| it.free_some())
    }
}
