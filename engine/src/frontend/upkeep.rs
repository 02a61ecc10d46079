//! Work on connections that no request asks for: timeouts, idle buffers, and links that are unused.

use ringtide_resp::Writer;

use super::Frontend;
use super::barrier::Notice;
use super::eviction::Growth;
use crate::base::ClientId;
use crate::command::save_failure;
use crate::executor::{Executor, Runner};
use crate::lazy_free::Garbage;

const SWEEP_INTERVAL_NS: u64 = 1_000_000_000;
/// How soon an idle core looks again at what the subscription index has yet to free.
const COLLECTION_INTERVAL_NS: u64 = 10_000_000;
const SHEDDING_INTERVAL_NS: u64 = 10_000_000;
const SHED_BYTES_PER_TURN: u64 = 1 << 20;

#[derive(Default)]
pub struct Upkeep {
    next_sweep_ns: u64,
    next_shedding_ns: u64,
    /// Whether the last turn shed all that it may, and may have left more.
    is_shedding: bool,
    /// Anybody can send HTTP, so it must not be able to fill the log's disk.
    pub next_http_warning_ns: u64,
    /// Its default has the clients measured at once.
    pub growth: Growth,
}

impl Upkeep {
    pub fn deadline_ns(&self, runner: &Runner) -> u64 {
        match (self.is_shedding, runner.shared.index.collect_garbage()) {
            (true, _) => 0,
            (false, true) => {
                (runner.now.monotonic_ns + COLLECTION_INTERVAL_NS).min(self.next_sweep_ns)
            }
            (false, false) => self.next_sweep_ns,
        }
    }
}

impl Frontend {
    /// Does a slice of what is due. Returns whether it swept, as it does about once a second.
    #[inline]
    pub fn keep_up(&mut self, executor: &mut Executor) -> bool {
        self.time_out_blocked_clients(&mut executor.runner);
        if !self.feeds.lazy_free.is_empty() {
            self.has_worked = true;
            self.feeds.lazy_free.free_some();
        }
        if !executor.memory().is_awaited {
            self.holds.release_memory_waiters(&mut self.clients);
        }
        let now_ns = executor.runner.now.monotonic_ns;
        if self
            .holds
            .pause_end_ns
            .is_some_and(|end_ns| end_ns <= now_ns)
        {
            self.follow_pause(&executor.runner);
        }
        self.upkeep.is_shedding = executor.memory().has_excess
            && now_ns >= self.upkeep.next_shedding_ns
            && self.shed_replies(executor);
        let is_due = now_ns >= self.upkeep.next_sweep_ns;
        if is_due {
            self.sweep(executor);
        }
        self.keep_to_budget(executor);
        is_due
    }

    #[cold]
    fn sweep(&mut self, executor: &mut Executor) {
        let now_ns = executor.runner.now.monotonic_ns;
        let elapsed_ns = now_ns - self.upkeep.next_sweep_ns + SWEEP_INTERVAL_NS;
        executor.runner.stats.sample_rates(elapsed_ns);
        self.upkeep.next_sweep_ns = now_ns + SWEEP_INTERVAL_NS;
        let ids: Vec<ClientId> = self.clients.iter().map(|(id, _)| id).collect();
        ids.into_iter().for_each(|id| self.look_after(executor, id));
        for link in self.links.sweep() {
            self.announce(executor, Notice::Unlink(link));
        }
        self.runs.release_spares();
        *executor.runner.recent_reads = Default::default();
        self.upkeep.growth = Growth::default();
        (self.scripts.interpreters).report_memory(&executor.runner.shared.scripts);
    }

    fn look_after(&mut self, executor: &mut Executor, id: ClientId) {
        let (client, runner) = (&mut self.clients[id], &mut executor.runner);
        let idle_ns = (runner.now.monotonic_ns).saturating_sub(client.last_active_ns);
        if idle_ns > SWEEP_INTERVAL_NS {
            client.input.release_spare_room();
            client.output.release_spare_room();
        }
        if client.output.is_settled() && !client.is_held {
            client.link = None;
        }
        client.pipeline_output_bytes = runner.config.pipeline_output_limit as usize;
        client.unread_sweeps += u64::from(client.output.is_sending());
        let is_stuck = client.input.is_paused && client.has_stopped_reading();
        let timeout_ns = runner.config.timeout.saturating_mul(1_000_000_000);
        let has_timed_out = timeout_ns > 0 && idle_ns > timeout_ns && !client.waits_for_server();
        // While reading is paused, the end of its input would go unseen.
        let has_gone = client.input.is_paused
            && (client.blocked.is_some() || client.awaits_unpause)
            && runner.shared.host.has_hung_up(client.peer.descriptor);
        if has_timed_out
            || has_gone
            || (client.over_soft_limit_ns.is_some() && self.breaks_output_limit(runner, id))
            || self.has_abandoned_reply(executor, id)
        {
            self.close(executor, id);
        } else if is_stuck {
            self.clients.touch(id);
        }
    }

    /// The snapshot of a reply that nobody reads would keep its blocks in memory. Returns whether
    /// there may be more to let go of.
    #[cold]
    fn shed_replies(&mut self, executor: &Executor) -> bool {
        let Some(catalog) = executor.block_cache.catalog() else {
            return false;
        };
        let clients = self.clients.iter();
        let stalled = clients.filter(|(_, it)| !it.output.is_settled() && it.output.is_sending());
        let mut budget_bytes = SHED_BYTES_PER_TURN;
        for id in stalled.map(|(id, _)| id).collect::<Vec<_>>() {
            self.clients[id].output.shed(&catalog, &mut budget_bytes);
        }
        if budget_bytes > 0 {
            self.upkeep.next_shedding_ns = executor.runner.now.monotonic_ns + SHEDDING_INTERVAL_NS;
        }
        self.has_worked |= budget_bytes == 0;
        budget_bytes == 0
    }

    /// Answers the clients in `SAVE` whose checkpoint is over.
    pub(super) fn answer_savers(&mut self, runner: &mut Runner) {
        while let Some(&(request, to)) = self.holds.checkpoints.front()
            && let Some(status) = &runner.shared.storage
            && let Some(outcome) = status.outcome(request)
        {
            self.holds.checkpoints.pop_front();
            let mut reply = Vec::new();
            match outcome {
                Ok(()) => Writer::new(&mut reply, Default::default()).simple("OK"),
                Err(why) => runner.write_error(&save_failure(&why), &mut reply),
            };
            self.answer(to, &reply, None);
        }
    }
}
