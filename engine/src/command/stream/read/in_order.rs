//! `XREADGROUP … >` in a group that has an order.

use super::in_group::Read;
use crate::command::stream::ids::Ids;
use crate::command::stream::reply::Pick;
use crate::command::stream::search::{Effort, Searcher};
use crate::driver::Host;
use crate::value::stream::{GroupEffect, OrderEffect, StreamId};

impl Read<'_, '_, '_> {
    #[inline]
    pub(super) fn has_order(&self) -> bool {
        let stream = self.target.key.stream(self.keys);
        stream.has_orders() && self.target.group(self.keys).order().is_some()
    }

    /// The group has been searched.
    pub(super) fn in_order(mut self, host: &dyn Host, claim_idle_ms: Option<u64>) {
        let limit = self.request.limit as usize;
        let mut picks = claim_idle_ms.map_or_else(Vec::new, |idle_ms| self.idle_picks(idle_ms));
        let mut ids: Ids = picks.iter().map(|pick| pick.id).collect();
        if claim_idle_ms.is_none() {
            let (stream, group) = self.target.get(self.keys);
            let overdue = group.redeliveries(stream, self.keys.now_ms);
            ids.extend(overdue.take(limit).map(|(id, _)| id));
            self.redeliver(&ids);
        } else if !ids.is_empty() {
            self.target.apply(self.keys, self.claim(&ids));
        }
        let searcher = &mut Searcher::new(host);
        while ids.len() < limit && self.take_some(searcher, limit - ids.len(), &mut ids) {}
        if ids.is_empty() {
            return;
        }

        let entries = self.target.key.stream(self.keys).entries();
        let gaps = self.answer.add_stream(self.reply, self.target.key.name);
        if claim_idle_ms.is_none() {
            return gaps.picks(self.reply, entries, &ids);
        }
        let history = Some((0, 0));
        picks.extend(ids[picks.len()..].iter().map(|&id| Pick { id, history }));
        gaps.picks(self.reply, entries, &picks);
    }

    /// Hands out up to `count` new entries, and adds them to `ids`. Returns whether more may follow.
    fn take_some(&mut self, searcher: &mut Searcher, count: usize, ids: &mut Ids) -> bool {
        let ((stream, group), start) = (self.target.get(self.keys), ids.len());
        let Some(order) = group.order() else {
            // It was lifted, and has just ended.
            if let Some(first) = group.position.last_delivered.next() {
                ids.extend(stream.entries().ids(first, StreamId::MAX).take(count));
            }
            if let new @ [.., last] = &ids[start..] {
                self.deliver(*last, new.len() as u64);
            }
            return false;
        };
        let frees_next = self.request.is_noack || order.is_lifted();
        match frees_next {
            true => order.pick_runs(count, ids),
            false => order.pick_heads(count, ids),
        }
        let taken = &ids[start..];
        if !taken.is_empty() {
            let take = OrderEffect::Take {
                consumer: (!self.request.is_noack).then_some(self.request.consumer),
                ids: taken,
                at_ms: self.keys.now_ms,
            };
            self.target.apply(self.keys, GroupEffect::Order(take));
        }
        searcher.note_found(taken.len());
        // The next read meets an error again.
        let left = (count - taken.len(), Effort::Slice);
        frees_next
            && !ids.is_empty()
            && left.0 > 0
            && searcher.search(self.keys, self.target, left).is_ok()
            && (self.target.group(self.keys).order()).is_none_or(|it| it.has_ready())
    }
}
