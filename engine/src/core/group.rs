//! The steps that a turn has only on a server in a replicated group.

use super::Core;
use crate::replication::Member;

impl Core {
    /// Whether the process goes on after this core has exited.
    pub fn will_be_replaced(&self) -> bool {
        self.member.is_some() && !self.executor.runner.shared.is_shut_down()
    }

    #[inline]
    pub(super) fn with_member(&mut self, step: fn(&mut Self, &Member)) {
        if let Some(member) = self.member.take() {
            step(self, &member);
            self.member = Some(member);
        }
    }

    /// Comes before any command runs.
    pub(super) fn hear_group(&mut self, member: &Member) {
        let has_news = member.seat(self.id).take_news();
        if has_news {
            if member.ending().is_some() {
                self.executor.runner.shared.stop_cores();
            }
            self.frontend.take_stance(member.stance());
        }
        self.frontend.follow_group(&self.executor.runner);
        self.has_relayed |= has_news && self.id.index() == 0;
        if self.can_pass_on_relayed() {
            self.has_relayed = false;
            let (batches, dropped) = member.take_published();
            self.executor.runner.shared.count_dropped_publishes(dropped);
            for messages in batches {
                self.frontend.publish_relayed(&self.executor, &messages);
            }
        }
        self.executor.look_for_orders(member, has_news);
    }

    /// What other hosts have published waits while a ring is full. Room may be found late in a turn.
    pub(super) fn can_pass_on_relayed(&self) -> bool {
        self.has_relayed && self.mesh.congested().is_empty()
    }

    /// Comes after the last round, and before any reply is sent.
    pub(super) fn answer_group(&mut self, member: &Member) {
        self.frontend.relay_publishes(&self.executor, member);
        if self.frontend.role().is_paused() {
            member.note_paused(self.id);
        }
    }
}
