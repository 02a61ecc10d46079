//! Plans for the trims that take the groups into account.

use super::entries::TrimRule;
use super::{Stream, StreamId};

/// Which entries a trim passes over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spare {
    Nothing,
    /// Those that some group has yet to read or to acknowledge.
    Needed,
}

#[derive(Debug, Default)]
pub struct TrimPlan {
    /// Everything up to this entry goes.
    pub through: Option<StreamId>,
    /// These go too, from beyond the first entry that stays.
    pub scattered: Vec<StreamId>,
    pub count: u64,
}

impl Stream {
    /// Follows `rule` to the entry, but enters no block whose entries could take the count beyond
    /// `limit`. As in Redis, the first block that the rule does not cover whole is the last one,
    /// even if entries in it were spared.
    pub fn plan_trim(&self, rule: TrimRule, spare: Spare, limit: u64) -> TrimPlan {
        let (excess, min_id) = match rule {
            TrimRule::MaxLen(len) => (self.entries.len().saturating_sub(len), None),
            TrimRule::MinId(id) => (u64::MAX, Some(id)),
        };
        let groups = || self.groups.values().filter(|_| spare == Spare::Needed);
        let first_unread = groups().filter_map(|group| group.position.last_delivered.next());
        let end = first_unread.chain(min_id).min();
        let first_pending = groups()
            .filter_map(|group| Some(group.pending.bounds()?.0))
            .min();
        let is_before = |id, bound: Option<StreamId>| bound.is_none_or(|bound| id < bound);

        let mut plan = TrimPlan::default();
        let mut has_spared = false;
        for block in self.entries.blocks() {
            let count = plan.count + block.live();
            if count > limit {
                break;
            }
            if count <= excess
                && is_before(block.last(), end)
                && is_before(block.last(), first_pending)
            {
                (plan.through, plan.count) = (Some(block.last()), count);
                continue;
            }
            for id in self.entries.ids(block.first(), block.last()) {
                if plan.count == excess || !is_before(id, end) {
                    return plan;
                }
                if !is_before(id, first_pending) && self.is_needed(id) {
                    has_spared = true;
                    continue;
                }
                if has_spared {
                    plan.scattered.push(id);
                } else {
                    plan.through = Some(id);
                }
                plan.count += 1;
            }
            if count > excess {
                break;
            }
        }
        plan
    }
}
