//! What `maxmemory` decides in each turn: whether writers go on, wait for blocks to leave, or fail.

use super::Runner;
use crate::storage::Pressure;

/// Buffers and snapshots may hold memory for a moment after the last block has left it.
const GRACE_NS: u64 = 1_000_000_000;
/// Consumers may pass the limit by this part of it, or a backlog that has reached it would stay.
const CONSUMERS_SHARE: u64 = 8;

#[derive(Default)]
pub struct MemoryGauge {
    /// As of this turn. Zero if there is no limit.
    pub used_bytes: u64,
    /// Commands that take memory are refused.
    pub is_exhausted: bool,
    /// Whether that, or the wait, would spare the commands that consumers need.
    pub spares_consumers: bool,
    /// Memory is over the limit, and blocks may yet leave it. Those commands wait.
    pub is_awaited: bool,
    /// Input that piles up would push blocks out, so it is left with the kernel.
    pub is_tight: bool,
    /// Blocks should leave memory.
    pub has_excess: bool,
    /// Whether this turn moved a slice of blocks out, and may have left more.
    pub(super) is_busy: bool,
    /// Since when memory has been over the limit, with no block left to move out.
    exhausted_since_ns: Option<u64>,
}

impl Runner {
    pub(super) fn memory_pressure(&self) -> Pressure {
        Pressure::of(self.shared.host.allocated_bytes(), &self.config)
    }
}

impl MemoryGauge {
    #[inline]
    pub(super) fn measure(&mut self, runner: &Runner) {
        (self.is_exhausted, self.is_awaited) = (false, false);
        (self.is_tight, self.has_excess, self.is_busy) = (false, false, false);
        if runner.config.memory_limit() > 0 {
            self.compare_with_limit(runner);
        }
    }

    fn compare_with_limit(&mut self, runner: &Runner) {
        let pressure = runner.memory_pressure();
        self.used_bytes = pressure.used_bytes;
        let is_over = pressure.used_bytes > pressure.limit_bytes;
        let over_bytes = pressure.used_bytes.saturating_sub(pressure.limit_bytes);
        self.spares_consumers = over_bytes <= pressure.limit_bytes / CONSUMERS_SHARE;
        let Some(status) = &runner.shared.storage else {
            self.is_exhausted = is_over;
            return;
        };
        self.is_tight = pressure.used_bytes > pressure.limit_bytes / 2;
        self.has_excess = pressure.excess_bytes() > 0;
        let can_save = || status.can_save(&runner.config);
        if !is_over || status.cold.may_make_room(pressure, can_save) {
            (self.is_awaited, self.exhausted_since_ns) = (is_over, None);
            return;
        }
        let now_ns = runner.now.monotonic_ns;
        let since_ns = *self.exhausted_since_ns.get_or_insert(now_ns);
        self.is_awaited = status.cold.cold_bytes() > 0 && now_ns < since_ns + GRACE_NS;
        self.is_exhausted = !self.is_awaited;
    }
}
