//! A stream's retention policy, and which entries it removes.

use super::entries::{Precision, TrimRule};
use super::needs::Needs;
use super::{Stream, StreamId, TrimPlan};

/// One plan looks at no further entry beyond the first pending one after this many steps.
const SLICE_STEPS: usize = 1024;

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

/// One slice of what a policy removes.
#[derive(Default)]
pub struct RetentionPlan {
    pub trim: TrimPlan,
    /// How many entries were looked at one by one, and how often a group was asked for one.
    pub steps: usize,
    pub is_partial: bool,
}

impl Stream {
    /// The caller must carry the plan out.
    pub fn plan_retention(&self, now_ms: u64) -> RetentionPlan {
        match self.retention() {
            Some(it) if it.spares_needed => {
                self.with_needs(|needs| self.plan_sparing(it, now_ms, needs))
            }
            Some(it) => self.plan_sparing(it, now_ms, &mut Needs::default()),
            None => RetentionPlan::default(),
        }
    }

    fn plan_sparing(&self, retention: Retention, now_ms: u64, needs: &mut Needs) -> RetentionPlan {
        let (mut plan, last_read) = (RetentionPlan::default(), needs.last_read());
        let through = match retention.has_limit() {
            true => self.last_beyond_limits(retention, now_ms),
            false => last_read,
        };
        // The sweep must not pass IDs that entries may yet get.
        let last_id = self.counters.last_id;
        let through = through.map(|id| id.min(last_read.unwrap_or(id)).min(last_id));
        let prefix = match (through, needs.first_pending()) {
            (Some(through), Some(pending)) if pending <= through => {
                needs.sweep.pass_below(pending);
                plan.is_partial = !self.sweep_through(through, needs, &mut plan);
                plan.trim.count = plan.trim.scattered.len() as u64;
                pending.previous()
            }
            _ => through.inspect(|through| needs.sweep.pass(*through)),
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
        let is_unread = |needs: &mut Needs| needs.last_read().is_some_and(|read| read < id);
        if retention.spares_needed && self.with_needs(is_unread) {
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

    /// Finds entries that no group needs, among some that every group has read. Returns whether it
    /// came as far as `last`.
    fn sweep_through(&self, last: StreamId, needs: &mut Needs, plan: &mut RetentionPlan) -> bool {
        let mut look_at = |id, exists: bool, needs: &mut Needs| {
            if exists && !needs.is_pending(self, id, &mut plan.steps) {
                plan.trim.scattered.push(id);
            }
            needs.sweep.pass(id);
            plan.steps += 1;
            plan.steps < SLICE_STEPS
        };
        let mut reader = self.entries.reader();
        while let Some(id) = needs.sweep.first_acknowledged().filter(|id| *id <= last) {
            if !look_at(id, reader.contains(id), needs) {
                return false;
            }
        }
        let mut unseen = self.entries.ids(needs.sweep.first_unsure(), last);
        unseen.all(|id| look_at(id, true, needs))
    }
}
