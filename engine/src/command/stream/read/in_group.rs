//! `XREADGROUP`.

use ringtide_resp::Writer;
use smallvec::SmallVec;

use super::Answer;
use super::request::{Reader, Request};
use crate::command::lengths::check_repeats;
use crate::command::stream::error;
use crate::command::stream::ids::{self, Ids};
use crate::command::stream::reply::{Pick, Span};
use crate::command::stream::search::{Effort, Searcher};
use crate::command::stream::target::GroupTarget;
use crate::command::{Context, Error, Role};
use crate::keyspace::{Keyspace, Want};
use crate::stats::PolicyCounts;
use crate::value::stream::{
    ConsumerId, CountChange, GroupEffect, RetryCounts, StreamId, StreamWant,
};

pub fn xreadgroup(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let Context { keys, reply, .. } = context;
    let request = Request::parse(args, Reader::InGroup, keys.now_ms)?;
    check_repeats(context.config, request.names)?;
    let mut sources = SmallVec::<[_; 4]>::new();
    for (name, id) in request.names.iter().zip(request.ids) {
        if keys.is_partial && keys.holder(name).is_none() {
            continue;
        }
        let target = GroupTarget::find(keys, name, request.group)?;
        let target = target.ok_or_else(|| error::no_group_to_read(name, request.group))?;
        sources.push((target, history_start(id)?));
    }

    // A search can fail, so all come before anything is handed out.
    let host = &*context.shared.host;
    let may_wait = request.block_ms.is_some() && context.may_block;
    // A reader is woken only when one of its streams has something.
    let effort = match may_wait || keys.is_partial {
        true => Effort::Slice,
        false => Effort::Most,
    };
    let (goal, mut is_sure) = ((request.limit as usize, effort), true);
    for (target, _) in sources.iter().filter(|it| it.1.is_none()) {
        if target.key.stream(keys).has_orders() {
            is_sure &= Searcher::new(host).search(keys, *target, goal)?;
        }
    }

    let mut answer = Answer::begin(reply);
    let mut claim_idle_ms = request.claim_idle_ms;
    for (target, history_start) in sources {
        let owner = target.see(keys, request.consumer);
        let read = Read {
            request: &request,
            target,
            keys,
            reply,
            answer: &mut answer,
            policies: context.policies,
        };
        match (history_start, claim_idle_ms) {
            (Some(first), _) => {
                read.history(owner, first);
                // As in Redis, no later stream is claimed from either.
                claim_idle_ms = None;
            }
            (None, _) if read.has_order() => read.in_order(host, claim_idle_ms),
            (None, Some(idle_ms)) => read.idle_then_new(idle_ms),
            (None, None) => read.new_entries(),
        }
    }

    if answer.streams == 0 && may_wait {
        let name = SmallVec::from_slice(request.group);
        let want = StreamWant::Group {
            name,
            claim_idle_ms: request.claim_idle_ms,
        };
        let wants = request
            .names
            .iter()
            .map(|name| (*name, Want::Stream(want.clone())));
        context.block(Role::Takes, request.timeout_ms(), wants, args);
    } else if answer.streams == 0 && !is_sure {
        return Err(error::SEARCH_GOES_ON);
    } else {
        answer.finish(context);
    }
    Ok(())
}

/// `None` asks for new entries. So does the highest ID, which no history follows.
fn history_start(id: &[u8]) -> Result<Option<StreamId>, Error> {
    match id {
        b">" => Ok(None),
        [sign @ (b'$' | b'+')] => Err(error::meaningless_in_group(char::from(*sign))),
        _ => Ok(ids::id(id)?.next()),
    }
}

/// The reading of one stream.
pub(super) struct Read<'a, 'k, 'w> {
    pub request: &'a Request<'a>,
    pub target: GroupTarget<'a>,
    pub keys: &'a mut Keyspace<'k>,
    pub reply: &'a mut Writer<'w>,
    pub answer: &'a mut Answer,
    policies: &'a mut PolicyCounts,
}

impl<'a> Read<'a, '_, '_> {
    fn new_entries(mut self) {
        let (stream, group) = self.target.get(self.keys);
        let (entries, after) = (stream.entries(), group.position.last_delivered);
        if group.retry().is_some() {
            let overdue = group
                .redeliveries(stream, self.keys.now_ms)
                .map(|(id, _)| id);
            let overdue: Ids = overdue.take(self.request.limit as usize).collect();
            if !overdue.is_empty() {
                return self.overdue_then_new(overdue);
            }
        }
        if !stream.has_entries_after(after) {
            return;
        }
        let span = Span::after(entries, after, self.request.limit);
        let gaps = self.answer.add_stream(self.reply, self.target.key.name);
        let last = gaps.span(self.reply, entries, span);
        let last = last.or_else(|| {
            entries
                .ids(span.first, span.last)
                .nth(span.count as usize - 1)
        });
        self.deliver(last.expect("the entries were counted"), span.count);
    }

    /// `ids` are the entries that the group's retry policy hands out again.
    fn overdue_then_new(mut self, mut ids: Ids) {
        let (stream, group) = self.target.get(self.keys);
        let (entries, mut new) = (stream.entries(), Ids::new());
        if let Some(first) = group.position.last_delivered.next() {
            let room = self.request.limit as usize - ids.len();
            new.extend(entries.ids(first, StreamId::MAX).take(room));
        }
        // A group that was set back meets pending entries as new ones.
        ids.retain(|id| new.binary_search(id).is_err());
        let overdue_len = ids.len();
        ids.extend_from_slice(&new);
        let gaps = self.answer.add_stream(self.reply, self.target.key.name);
        gaps.picks(self.reply, entries, &ids);

        self.redeliver(&ids[..overdue_len]);
        if let Some(last) = new.last() {
            self.deliver(*last, new.len() as u64);
        }
    }

    /// Does what the retry policy asks for.
    pub(super) fn redeliver(&mut self, ids: &[StreamId]) {
        if ids.is_empty() {
            return;
        }
        let change = match self.request.is_noack {
            true => GroupEffect::Acknowledge { ids },
            false => self.claim(ids),
        };
        self.target.apply(self.keys, change);
        let counts = RetryCounts {
            redeliveries: ids.len() as u64,
            ..RetryCounts::default()
        };
        self.target.apply(self.keys, GroupEffect::Count(counts));
        self.policies.redeliveries += counts.redeliveries;
    }

    /// What `CLAIM` takes.
    pub(super) fn idle_picks(&self, idle_ms: u64) -> Vec<Pick> {
        let ((stream, group), now_ms) = (self.target.get(self.keys), self.keys.now_ms);
        let idle = group
            .claim_order(stream, idle_ms, now_ms)
            .map(|(id, delivery)| {
                let history = Some((now_ms.saturating_sub(delivery.time_ms), delivery.count));
                Pick { id, history }
            });
        idle.take(self.request.limit as usize).collect()
    }

    fn idle_then_new(mut self, idle_ms: u64) {
        let (stream, group) = self.target.get(self.keys);
        let (entries, limit) = (stream.entries(), self.request.limit as usize);
        let mut picks = self.idle_picks(idle_ms);
        let claimed: Ids = picks.iter().map(|pick| pick.id).collect();
        if let Some(first) = group.position.last_delivered.next() {
            let new = entries
                .ids(first, StreamId::MAX)
                .take(limit - claimed.len());
            picks.extend(new.map(|id| Pick {
                id,
                history: Some((0, 0)),
            }));
        }
        if picks.is_empty() {
            return;
        }
        self.answer
            .add_stream(self.reply, self.target.key.name)
            .picks(self.reply, entries, &picks);

        if !claimed.is_empty() {
            self.target.apply(self.keys, self.claim(&claimed));
        }
        if let new @ [.., last] = &picks[claimed.len()..] {
            self.deliver(last.id, new.len() as u64);
        }
    }

    fn history(self, owner: ConsumerId, first: StreamId) {
        let (stream, group) = self.target.get(self.keys);
        let owned = group
            .pending
            .by_id(Some(owner), first)
            .flat_map(|stretch| stretch.ids);
        let mut ids: Ids = owned.copied().take(self.request.limit as usize).collect();
        let gaps = self.answer.add_stream(self.reply, self.target.key.name);
        gaps.picks(self.reply, stream.entries(), &ids);

        let mut reader = stream.entries().reader();
        ids.retain(|id| reader.contains(*id));
        if !ids.is_empty() {
            let (consumer, at_ms) = (self.request.consumer, self.keys.now_ms);
            self.target.apply(
                self.keys,
                GroupEffect::Redeliver {
                    consumer,
                    ids: &ids,
                    at_ms,
                },
            );
        }
    }

    /// Delivers pending entries once more, to this reader.
    pub(super) fn claim<'i>(&self, ids: &'i [StreamId]) -> GroupEffect<'i>
    where
        'a: 'i,
    {
        GroupEffect::Claim {
            consumer: self.request.consumer,
            ids,
            delivered_ms: self.keys.now_ms,
            count: CountChange::Increment,
            at_ms: self.keys.now_ms,
        }
    }

    /// Moves the group past its next `count` entries, which end at `last`.
    pub(super) fn deliver(&mut self, last: StreamId, count: u64) {
        let (stream, group) = self.target.get(self.keys);
        let position = stream.advance(group.position, last, count);
        let (consumer, at_ms) = (self.request.consumer, self.keys.now_ms);
        let change = match self.request.is_noack {
            true => GroupEffect::SetPosition(position),
            false => GroupEffect::Deliver {
                consumer,
                position,
                at_ms,
            },
        };
        self.target.apply(self.keys, change);
    }
}
