//! Which of a stream's groups with a retry policy have to be looked at.
//!
//! A group is either in the queue, or waits for what can give it work: a change to its pending
//! entries, a deadline, or the removal of the first entry of a lane. So a look at a stream costs
//! nothing for its other groups.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::Clock;
use crate::disk::cold::BlockPin;
use crate::value::stream::{GroupEffect, GroupName, Stream, StreamEffect, StreamId};

/// One look queues at most this many groups for each cause.
const QUEUED_AT_ONCE: usize = 64;

/// What a look at a group leaves for the next one.
#[derive(Default)]
pub struct Backoff {
    /// What followed the last refusal of its dead letters, if there was one.
    pub pause_ms: Option<u64>,
    /// On the monotonic clock.
    pub until_ms: u64,
    /// The block of the next letter, while that is read back from disk.
    pub pin: Option<BlockPin>,
}

/// What a group with nothing to do waits for.
#[derive(Clone, Copy, Default)]
pub struct Wait {
    /// On each clock.
    pub due_ms: [Option<u64>; 2],
    /// In each lane, the entry that will be due only if it leaves the stream.
    pub fronts: [Option<StreamId>; 2],
}

#[derive(Default)]
pub struct GroupTimer {
    /// `None` while the group is queued.
    wait: Option<Wait>,
    pub backoff: Backoff,
    pub has_logged_loss: bool,
}

/// How far the groups that a stream came with have been queued.
#[derive(Default)]
enum Listing {
    #[default]
    NotBegun,
    After(GroupName),
    Done,
}

#[derive(Default)]
pub struct GroupTimers {
    timers: BTreeMap<GroupName, GroupTimer>,
    queue: VecDeque<GroupName>,
    deadlines: [BTreeSet<(u64, GroupName)>; 2],
    fronts: BTreeSet<(StreamId, GroupName)>,
    listing: Listing,
}

impl GroupTimers {
    /// Follows an effect that is about to be applied to `stream`.
    pub(super) fn follow(&mut self, stream: &Stream, effect: &StreamEffect) {
        match *effect {
            StreamEffect::Group { group, change } => match change {
                GroupEffect::SeeConsumer { .. }
                | GroupEffect::SetPosition(_)
                | GroupEffect::Count(_) => {}
                GroupEffect::SetRetry(_) => self.enlist(group).backoff = Backoff::default(),
                _ => self.wake(group),
            },
            StreamEffect::DestroyGroup { group } => self.wake(group),
            StreamEffect::TrimEach { ids } | StreamEffect::Delete { ids } => {
                ids.iter().for_each(|id| self.wake_at_front(*id));
            }
            // A front that was trimmed may not stay below the first entry.
            StreamEffect::SetCounters(it) if it.last_id < stream.counters().last_id => {
                *self = Self::default();
            }
            _ => {}
        }
    }

    /// Queues some of the groups whose wait is over. `now_ms` is the time on each clock.
    pub fn queue_due(&mut self, stream: &Stream, now_ms: [u64; 2]) {
        for _ in 0..QUEUED_AT_ONCE {
            let due = [0, 1].map(|clock| {
                let first = self.deadlines[clock].first();
                first
                    .filter(|it| it.0 <= now_ms[clock])
                    .map(|it| it.1.clone())
            });
            let trimmed = self.first_trimmed(stream).cloned();
            let names = due.into_iter().chain([trimmed]).flatten();
            let woken = names.map(|name| self.wake(&name)).count();
            if !self.list_next(stream) && woken == 0 {
                break;
            }
        }
    }

    /// When a group next needs a look, on one clock.
    pub fn next_ms(&self, stream: &Stream, clock: Clock) -> Option<u64> {
        let has_work = || {
            !self.queue.is_empty()
                || !matches!(self.listing, Listing::Done)
                || self.first_trimmed(stream).is_some()
        };
        match clock {
            Clock::Monotonic if has_work() => Some(0),
            _ => self.deadlines[clock as usize].first().map(|it| it.0),
        }
    }

    /// Takes out the group that is first in the queue. It is forgotten unless it is put back.
    pub fn pop(&mut self) -> Option<(GroupName, GroupTimer)> {
        let name = self.queue.pop_front()?;
        self.timers.remove_entry(&name)
    }

    pub fn put_first(&mut self, name: GroupName, timer: GroupTimer) {
        self.queue.push_front(name.clone());
        self.timers.insert(name, timer);
    }

    pub fn put_last(&mut self, name: GroupName, timer: GroupTimer) {
        self.queue.push_back(name.clone());
        self.timers.insert(name, timer);
    }

    pub fn put_waiting(&mut self, name: GroupName, mut timer: GroupTimer, wait: Wait) {
        for (deadlines, due_ms) in self.deadlines.iter_mut().zip(wait.due_ms) {
            deadlines.extend(due_ms.map(|due_ms| (due_ms, name.clone())));
        }
        let fronts = wait.fronts.into_iter().flatten();
        self.fronts.extend(fronts.map(|id| (id, name.clone())));
        timer.wait = Some(wait);
        self.timers.insert(name, timer);
    }

    fn first_trimmed(&self, stream: &Stream) -> Option<&GroupName> {
        let (id, name) = self.fronts.first()?;
        let first = stream.entries().first_id();
        first.is_none_or(|first| *id < first).then_some(name)
    }

    /// Returns whether there was a group.
    fn list_next(&mut self, stream: &Stream) -> bool {
        let next = match &self.listing {
            Listing::NotBegun => stream.group_after(None),
            Listing::After(name) => stream.group_after(Some(name)),
            Listing::Done => None,
        };
        self.listing = next.map_or(Listing::Done, |(name, _)| Listing::After(name.into()));
        if let Some((name, _)) = next.filter(|(_, group)| group.retry().is_some()) {
            self.enlist(name);
        }
        next.is_some()
    }

    /// Queues a group that may have no timer yet.
    fn enlist(&mut self, name: &[u8]) -> &mut GroupTimer {
        match self.timers.contains_key(name) {
            true => self.wake(name),
            false => self.put_last(name.into(), GroupTimer::default()),
        }
        self.timers.get_mut(name).expect("it has a timer")
    }

    fn wake(&mut self, name: &[u8]) {
        let Some(wait) = self.timers.get_mut(name).and_then(|it| it.wait.take()) else {
            return;
        };
        let (name, _) = self.timers.get_key_value(name).expect("it was just found");
        for (deadlines, due_ms) in self.deadlines.iter_mut().zip(wait.due_ms) {
            if let Some(due_ms) = due_ms {
                deadlines.remove(&(due_ms, name.clone()));
            }
        }
        for id in wait.fronts.into_iter().flatten() {
            self.fronts.remove(&(id, name.clone()));
        }
        self.queue.push_back(name.clone());
    }

    fn wake_at_front(&mut self, id: StreamId) {
        let from = (id, GroupName::default());
        while let Some((_, name)) = self.fronts.range(&from..).next().filter(|it| it.0 == id) {
            self.wake(&name.clone());
        }
    }
}
