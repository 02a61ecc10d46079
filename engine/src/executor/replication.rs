//! The first core's work for a replicated group: applying entries and changing roles, each under a
//! lock on all shards.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::Executor;
use crate::replication::{self, Member, Order};

/// Reads wait while entries are applied, so a lock takes no more of them once it has had this much.
const BYTES_PER_LOCK: usize = 1 << 20;
/// How soon entries are tried again that wait for room in memory, or for a checkpoint.
const RETRY_NS: u64 = 1_000_000;

#[derive(Default)]
pub struct Orders {
    /// Whether the group may have left some.
    are_due: bool,
    /// How many there were when the lock was asked for. Later ones need a later stamp.
    locked_count: usize,
    next_try_ns: u64,
}

impl Orders {
    pub fn deadline_ns(&self) -> u64 {
        match self.are_due && self.locked_count == 0 {
            true => self.next_try_ns,
            false => u64::MAX,
        }
    }
}

impl Executor {
    pub fn member(&self) -> Option<&Arc<Member>> {
        self.runner.shared.member()
    }

    /// Asks for a lock, if the group has orders that can be carried out now.
    pub fn look_for_orders(&mut self, member: &Member, has_news: bool) {
        self.has_worked |= has_news;
        self.orders.are_due |= has_news && self.id.index() == 0;
        let now_ns = self.runner.now.monotonic_ns;
        if self.orders.deadline_ns() > now_ns {
            return;
        }
        match member.count_orders() {
            (0, _) => self.orders.are_due = false,
            (_, true) if self.memory.is_awaited => self.orders.next_try_ns = now_ns + RETRY_NS,
            (count, _) => {
                self.orders.locked_count = count;
                let all = self.runner.router.shards().collect();
                self.round.lock(all, 0).is_for_group = true;
            }
        }
    }

    /// The lock that [`Self::look_for_orders`] has asked for is entered.
    pub(super) fn carry_out_orders(&mut self) {
        let member = self.member().expect("only a group has orders").clone();
        let mut applied_bytes = 0;
        for _ in 0..std::mem::take(&mut self.orders.locked_count) {
            if applied_bytes >= BYTES_PER_LOCK {
                return;
            }
            let lock = self.locks.entered.as_mut().expect("a lock is entered");
            let (stamp, shards) = (lock.stamp, &mut lock.shards[..]);
            if shards.iter().any(|shard| shard.journal.awaits_checkpoint) {
                self.orders.next_try_ns = self.runner.now.monotonic_ns + RETRY_NS;
                return;
            }
            match member.pop_order() {
                None => return,
                Some(Order::Apply(position, bytes)) if bytes.is_empty() => {
                    member.note_applied(position, 0)
                }
                Some(Order::Apply(position, bytes)) => {
                    applied_bytes += bytes.len();
                    // To go on would be to show, and perhaps to spread, data that no leader had.
                    let clock_ms = replication::apply(&bytes, shards, &self.runner.router)
                        .unwrap_or_else(|why| {
                            panic!("cannot apply entry {}: {why}", position.index)
                        });
                    self.runner.shared.adopt_bookmark(&shards[0]);
                    (self.runner.shared.last_values).follow_rules(&shards[0].rules);
                    member.note_applied(position, clock_ms);
                }
                Some(Order::Lead { term }) => {
                    member.lead(term, shards);
                    self.runner.shared.following.begin_term();
                    // Clients may run under this lock, and their replies too need a confirmation.
                    shards.iter_mut().for_each(|it| it.journal.note_read());
                }
                Some(Order::Pause) => member.pause(),
                Some(Order::StepDown) => member.step_down(stamp, shards),
                Some(Order::Follow) => {
                    member.follow(self.runner.shared.last_serial.load(Ordering::Relaxed))
                }
                Some(Order::Checkpoint) => {
                    let status = self.runner.shared.storage.as_ref();
                    status.expect("a group has storage").request_checkpoint();
                    self.request_checkpoint();
                }
            }
        }
    }
}
