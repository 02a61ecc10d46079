//! Work that no request asks for: expiry, freeing memory, and looking after idle clients.

use super::Core;
use crate::driver::ClientId;
use crate::keyspace::Db;
use crate::lazy_free::Garbage;

const ROUND_INTERVAL_NS: u64 = 1_000_000_000;
/// How soon an idle core looks again at what the subscription index has yet to free.
const COLLECTION_INTERVAL_NS: u64 = 10_000_000;
const EXPIRIES_PER_TURN: usize = 64;

#[derive(Default)]
pub struct Upkeep {
    next_round_ns: u64,
    /// The last millisecond for which nothing was left to expire.
    caught_up_ms: u64,
    /// Set while the shard is away.
    pub resets_shard_counts: bool,
}

impl Core {
    /// Does a slice of what is due.
    #[inline]
    pub(super) fn keep_up(&mut self) {
        let now = self.runner.now;
        if now.monotonic_ns >= self.upkeep.next_round_ns {
            let elapsed_ns = now.monotonic_ns - self.upkeep.next_round_ns + ROUND_INTERVAL_NS;
            self.runner.stats.sample_rates(elapsed_ns);
            self.upkeep.next_round_ns = now.monotonic_ns + ROUND_INTERVAL_NS;
            self.make_round();
        }
        if !self.feeds.lazy_free.is_empty() {
            self.has_worked = true;
            self.feeds.lazy_free.free_some();
        }
        let Some(shard) = self.shard.as_mut().filter(|_| self.missing.is_empty()) else {
            return;
        };
        if !shard.lazy_free.is_empty() {
            self.has_worked = true;
            shard.lazy_free.free_some();
        }
        let has_timers = !shard.timers.is_empty();
        if self.upkeep.caught_up_ms != now.unix_ms() {
            self.expire_keys();
        }
        if has_timers && self.missing.is_empty() {
            self.tend_policies();
        }
    }

    pub(super) fn reset_shard_counts(&mut self) {
        if let Some(shard) = &mut self.shard
            && std::mem::take(&mut self.upkeep.resets_shard_counts)
        {
            shard.counts = Default::default();
        }
    }

    fn expire_keys(&mut self) {
        let now_ms = self.runner.now.unix_ms();
        let shard = self.shard.as_mut().expect("the shard is here");
        shard.waiters.ring_alarms(now_ms);
        let mut keys = self
            .runner
            .keyspace(std::slice::from_mut(shard), Db::default());
        for _ in 0..EXPIRIES_PER_TURN {
            let Some((_, db, position)) = keys.shards[0]
                .next_expiry()
                .filter(|&(at_ms, ..)| at_ms < now_ms)
            else {
                // Keys fall due as soon as a full disk has room.
                if keys.shards[0].journal.admits_expiry() {
                    self.upkeep.caught_up_ms = now_ms;
                }
                break;
            };
            keys.expire(0, db, position);
        }
        self.runner.start_clock();
        self.after_own_command();
    }

    /// When there is next something to do, on the monotonic clock.
    pub(super) fn next_upkeep_ns(&self) -> u64 {
        let now = self.runner.now;
        let mut next_ns = self.upkeep.next_round_ns;
        if self.runner.shared.index.collect_garbage() {
            next_ns = next_ns.min(now.monotonic_ns + COLLECTION_INTERVAL_NS);
        }
        let Some(shard) = self.shard.as_ref().filter(|_| self.missing.is_empty()) else {
            return next_ns;
        };
        if !shard.lazy_free.is_empty() {
            return now.monotonic_ns;
        }
        next_ns = next_ns.min(self.next_policy_ns(shard));
        let expiry_ms = shard
            .next_expiry()
            .map(|(at_ms, ..)| at_ms.saturating_add(1));
        let Some(due_ms) = [expiry_ms, shard.waiters.next_alarm_ms()]
            .into_iter()
            .flatten()
            .min()
        else {
            return next_ns;
        };
        next_ns.min(now.monotonic_ns_at(due_ms))
    }

    fn make_round(&mut self) {
        self.block_cache.clear_if_unused();
        self.mesh.age_depth();
        self.end_stale_watch();
        if let Some(shard) = &mut self.shard {
            shard.waiters.sweep();
            shard.watches.sweep();
            shard.subscribed.sweep();
        }
        let ids: Vec<ClientId> = self.clients.iter().map(|(id, _)| id).collect();
        ids.into_iter().for_each(|id| self.look_after(id));
    }

    fn look_after(&mut self, id: ClientId) {
        let client = &mut self.clients[id];
        let idle_ns = self
            .runner
            .now
            .monotonic_ns
            .saturating_sub(client.last_active_ns);
        if idle_ns > ROUND_INTERVAL_NS {
            client.input.release_spare_room();
            client.output.release_spare_room();
        }
        let timeout_ns = self.runner.config.timeout.saturating_mul(1_000_000_000);
        let has_timed_out = timeout_ns > 0 && idle_ns > timeout_ns && !client.waits_for_server();
        // While reading is paused, the end of its input would go unseen.
        let has_gone = client.input.is_paused
            && client.blocked.is_some()
            && self.runner.shared.host.has_hung_up(client.peer.descriptor);
        if has_timed_out
            || has_gone
            || (client.over_soft_limit_ns.is_some() && self.breaks_output_limit(id))
        {
            self.close(id);
        }
    }
}
