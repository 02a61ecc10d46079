//! Closing clients that hold too much: a pile of requests, a snapshot, or the most memory of all.

use std::cmp::Reverse;

use super::Frontend;
use crate::base::ClientId;
use crate::driver::Action;
use crate::executor::{Executor, Runner};

/// Clients are measured whenever memory has grown by one in so many bytes of their limit.
const STEPS: u64 = 16;

/// Says when the clients may have grown, so that no command or message has to keep count.
#[derive(Default)]
pub struct Growth {
    /// The least memory that the server has used since they were measured.
    least_bytes: u64,
    step_bytes: u64,
}

impl Growth {
    #[inline]
    fn is_due(&mut self, used_bytes: u64) -> bool {
        self.least_bytes = self.least_bytes.min(used_bytes);
        used_bytes - self.least_bytes >= self.step_bytes
    }
}

impl Frontend {
    /// Keeps all clients together within `maxmemory-clients`.
    #[inline]
    pub(super) fn keep_to_budget(&mut self, executor: &mut Executor) {
        if self.upkeep.growth.is_due(executor.memory().used_bytes)
            || executor.runner.shared.client_budget.is_asked(self.id)
        {
            self.evict_largest(executor);
        }
    }

    #[cold]
    fn evict_largest(&mut self, executor: &mut Executor) {
        let (runner, mut largest) = (&executor.runner, Vec::new());
        let limit_bytes = runner.config.client_memory_limit();
        self.upkeep.growth = Growth {
            least_bytes: executor.memory().used_bytes,
            step_bytes: limit_bytes.map_or(u64::MAX, |bytes| bytes / STEPS),
        };
        if limit_bytes.is_some() {
            let evictable = self.clients.iter().filter(|(_, it)| it.is_evictable);
            let sized = evictable.map(|(id, it)| (id, it.buffered_bytes() as u64));
            largest.extend(sized.filter(|&(_, bytes)| bytes > 0));
            largest.sort_by_key(|&(_, bytes)| Reverse(bytes));
        }
        let sizes: Vec<u64> = largest.iter().map(|&(_, bytes)| bytes).collect();
        let (count, asked) = (runner.shared.client_budget).report(self.id, &sizes, limit_bytes);
        self.actions.extend(asked.into_iter().map(Action::Wake));
        for &(id, bytes) in &largest[..count] {
            let (client, stats) = (&self.clients[id], &mut executor.runner.stats);
            stats.evicted_clients += 1;
            stats.dropped_subscribers += u64::from(client.is_subscribed());
            tracing::warn!(
                id = client.serial,
                address = client.peer.address,
                bytes,
                limit_bytes,
                "closing the largest client, as all together exceed maxmemory-clients"
            );
            self.close(executor, id);
        }
    }

    /// Whether a client that does not read has written more than may wait for it. That is logged.
    #[cold]
    pub(super) fn has_overrun(&self, runner: &mut Runner, id: ClientId) -> bool {
        let client = &self.clients[id];
        let has_overrun = client.is_saturated()
            && client.input.len() as u64 > runner.config.client_query_buffer_limit;
        if has_overrun {
            runner.stats.query_limit_disconnections += 1;
            tracing::warn!(
                id = client.serial,
                address = client.peer.address,
                "closing a client that reads no replies, and whose waiting requests exceed client-query-buffer-limit"
            );
        }
        has_overrun
    }

    /// Whether the snapshot of a reply that is left unread stands in the way. That is logged.
    pub(super) fn has_abandoned_reply(&self, executor: &mut Executor, id: ClientId) -> bool {
        let (client, runner) = (&self.clients[id], &executor.runner);
        let timeout_seconds = runner.config.unread_reply_timeout;
        if timeout_seconds == 0 || client.unread_sweeps <= timeout_seconds {
            return false;
        }
        let (storage, memory) = (runner.shared.storage.as_ref(), executor.memory());
        let is_pinned = storage.is_some_and(|status| status.cold.has_pinned_segments());
        let is_in_the_way = (client.output.long_replies())
            .any(|reply| memory.is_exhausted || (is_pinned && reply.holds_segments()));
        if is_in_the_way {
            executor.runner.stats.output_limit_disconnections += 1;
            tracing::warn!(
                id = client.serial,
                address = client.peer.address,
                "closing a client whose long reply holds disk or memory beyond unread-reply-timeout"
            );
        }
        is_in_the_way
    }
}
