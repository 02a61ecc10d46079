//! A stream's retention policy, and which entries it removes.

use super::entries::{Precision, TrimRule};
use super::{ConsumerId, Group, GroupEffect, Stream, StreamEffect, StreamId, TrimPlan};

/// One plan looks at this many entries beyond the first pending one, and as many acknowledged.
const SLICE_LEN: usize = 256;
/// With more acknowledgements than this to follow up, a sweep starts over instead.
const MAX_ACKNOWLEDGED: usize = 1 << 16;

/// At least one field is set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Retention {
    pub max_len: Option<u64>,
    pub max_age_ms: Option<u64>,
    pub max_bytes: Option<u64>,
    /// Whether an entry stays while some group has yet to read or to acknowledge it.
    pub spares_needed: bool,
}

impl Retention {
    fn has_limit(self) -> bool {
        self.max_len
            .or(self.max_age_ms)
            .or(self.max_bytes)
            .is_some()
    }
}

/// How far the search for entries to remove from among pending ones has come. It lets each entry
/// be looked at once, and once more for each acknowledgement. Starting over is always safe.
#[derive(Default)]
pub struct Sweep {
    /// Each entry below this ID is pending in some group, or is in `acknowledged`.
    next: StreamId,
    acknowledged: Vec<StreamId>,
}

impl Sweep {
    /// Takes note of an effect that is about to be applied to `stream`.
    pub fn follow(&mut self, stream: &Stream, effect: &StreamEffect) {
        match *effect {
            StreamEffect::SetRetention(_) | StreamEffect::SetCounters(_) => *self = Self::default(),
            StreamEffect::DestroyGroup { group } => {
                self.note_abandoned(&stream.groups[group], None);
            }
            StreamEffect::Group { group, change } => match change {
                GroupEffect::Acknowledge { ids } => self.note_acknowledged(ids),
                GroupEffect::DeleteConsumer { consumer } => {
                    let group = &stream.groups[group];
                    if let owner @ Some(_) = group.consumers.find(consumer) {
                        self.note_abandoned(group, owner);
                    }
                }
                _ => {}
            },
            _ => {}
        }
    }

    /// The pending entries of one consumer, or of all, go with it.
    fn note_abandoned(&mut self, group: &Group, owner: Option<ConsumerId>) {
        for stretch in group.pending.by_id(owner, StreamId::MIN) {
            if stretch.ids.first() >= Some(&self.next) {
                break;
            }
            self.note_acknowledged(stretch.ids);
        }
    }

    fn note_acknowledged(&mut self, ids: &[StreamId]) {
        let passed = ids.iter().filter(|id| **id < self.next);
        self.acknowledged.extend(passed);
        if self.acknowledged.len() > MAX_ACKNOWLEDGED {
            *self = Self::default();
        }
    }
}

/// One slice of what a policy removes.
#[derive(Default)]
pub struct RetentionPlan {
    pub trim: TrimPlan,
    /// How many entries were looked at one by one.
    pub steps: usize,
    pub is_partial: bool,
}

impl Stream {
    /// The caller must carry the plan out, or start `sweep` over.
    pub fn plan_retention(&self, now_ms: u64, sweep: &mut Sweep) -> RetentionPlan {
        let mut plan = RetentionPlan::default();
        let Some(retention) = self.retention() else {
            return plan;
        };
        let groups = || self.groups.values().filter(|_| retention.spares_needed);
        let last_read = groups().map(|group| group.position.last_delivered).min();
        let through = match retention.has_limit() {
            true => self.last_beyond_limits(retention, now_ms),
            false => last_read,
        };
        // The sweep must not pass IDs that entries may yet get.
        let last_id = self.counters.last_id;
        let through = through.map(|id| id.min(last_read.unwrap_or(id)).min(last_id));
        let first_pending = groups().filter_map(|it| Some(it.pending.bounds()?.0)).min();
        let prefix = match (through, first_pending) {
            (Some(through), Some(pending)) if pending <= through => {
                self.sweep_between(pending, through, sweep, &mut plan);
                pending.previous()
            }
            _ => {
                *sweep = Sweep::default();
                through
            }
        };
        if let Some(trim) = prefix.and_then(|id| self.entries.plan_trim_through(id)) {
            plan.trim.through = Some(trim.through);
            plan.trim.count += trim.count;
        }
        plan
    }

    /// When the passing of time alone next takes an entry beyond the limits.
    pub fn next_ageing_ms(&self, now_ms: u64) -> Option<u64> {
        let retention = self.retention()?;
        let age_ms = retention.max_age_ms?;
        let young = StreamId::new(now_ms.saturating_sub(age_ms), 0);
        let id = self.entries.ids(young, StreamId::MAX).next()?;
        let mut groups = self.groups.values();
        if retention.spares_needed && groups.any(|group| group.position.last_delivered < id) {
            return None;
        }
        id.ms.checked_add(age_ms + 1)
    }

    /// Every entry up to this ID breaks one of the limits.
    fn last_beyond_limits(&self, retention: Retention, now_ms: u64) -> Option<StreamId> {
        let entries = &self.entries;
        let fitting = retention.max_bytes.map(|it| entries.newest_within(it));
        let len = retention.max_len.into_iter().chain(fitting).min();
        let long = len.and_then(|len| entries.plan_trim(TrimRule::MaxLen(len), Precision::Exact));
        let young_ms = retention.max_age_ms.and_then(|it| now_ms.checked_sub(it));
        let old = young_ms.and_then(|ms| StreamId::new(ms, 0).previous());
        long.map(|trim| trim.through).max(old)
    }

    /// Finds entries that no group needs, among some that every group has read.
    fn sweep_between(
        &self,
        first: StreamId,
        last: StreamId,
        sweep: &mut Sweep,
        plan: &mut RetentionPlan,
    ) {
        let end = last.next().unwrap_or(last);
        sweep.next = sweep.next.clamp(first, end);
        let kept_len = sweep.acknowledged.len().saturating_sub(SLICE_LEN);
        let mut ids = sweep.acknowledged.split_off(kept_len);
        ids.sort_unstable();
        ids.dedup();
        let mut reader = self.entries.reader();
        ids.retain(|id| (first..sweep.next).contains(id) && reader.contains(*id));

        let mut ahead = self.entries.ids(sweep.next, last);
        ids.extend(ahead.by_ref().take(SLICE_LEN));
        let unseen = ahead.next();
        sweep.next = unseen.unwrap_or(end);

        (plan.steps, plan.is_partial) = (ids.len(), unseen.is_some() || kept_len > 0);
        ids.retain(|id| !self.is_needed(*id));
        (plan.trim.count, plan.trim.scattered) = (ids.len() as u64, ids);
    }
}
