//! Plans for the trims that take the groups into account.

use super::entries::TrimRule;
use super::needs::Needs;
use super::{Stream, StreamId};

/// After this many blocks that are known to be pending whole, a trim passes the rest in one step.
const SPARED_BLOCKS_TO_WALK: usize = 32;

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
    /// even if entries in it were spared. The caller must carry the plan out.
    pub fn plan_trim(&self, rule: TrimRule, spare: Spare, limit: u64) -> TrimPlan {
        match spare {
            Spare::Nothing => self.plan_around(&mut Needs::default(), rule, limit),
            Spare::Needed => self.with_needs(|needs| self.plan_around(needs, rule, limit)),
        }
    }

    fn plan_around(&self, needs: &mut Needs, rule: TrimRule, limit: u64) -> TrimPlan {
        let (excess, min_id) = match rule {
            TrimRule::MaxLen(len) => (self.entries.len().saturating_sub(len), None),
            TrimRule::MinId(id) => (u64::MAX, Some(id)),
        };
        let first_unread = needs.last_read().and_then(StreamId::next);
        let end = first_unread.into_iter().chain(min_id).min();
        let first_pending = needs.first_pending();
        let is_before = |id, bound: Option<StreamId>| bound.is_none_or(|bound| id < bound);

        let mut plan = TrimPlan::default();
        let (mut from, mut has_spared, mut spared_blocks) = (Some(StreamId::MIN), false, 0);
        while let Some(block) = from.and_then(|id| self.entries.outline_from(id)) {
            from = block.last().next();
            let count = plan.count + block.live();
            if count > limit || plan.count == excess || !is_before(block.first(), end) {
                break;
            }
            if count <= excess
                && is_before(block.last(), end)
                && is_before(block.last(), first_pending)
            {
                (plan.through, plan.count) = (Some(block.last()), count);
                continue;
            }
            needs.sweep.pass_below(block.first());
            if block.last() < needs.sweep.first_unsure() {
                (has_spared, spared_blocks) = (true, spared_blocks + 1);
                if spared_blocks > SPARED_BLOCKS_TO_WALK {
                    from = Some(needs.sweep.first_unsure());
                    continue;
                }
            } else {
                for id in self.entries.ids(block.first(), block.last()) {
                    if plan.count == excess || !is_before(id, end) {
                        return plan;
                    }
                    if id < needs.sweep.first_unsure() || needs.is_pending(self, id, &mut 0) {
                        has_spared = true;
                    } else {
                        plan.add(id, has_spared);
                    }
                    needs.sweep.pass(id);
                }
            }
            if count > excess {
                break;
            }
        }
        plan
    }
}

impl TrimPlan {
    fn add(&mut self, id: StreamId, is_beyond_spared: bool) {
        match is_beyond_spared {
            true => self.scattered.push(id),
            false => self.through = Some(id),
        }
        self.count += 1;
    }
}
