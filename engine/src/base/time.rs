//! The time, as a driver reads it for a turn.

/// One reading of both clocks.
#[derive(Clone, Copy, Debug, Default)]
pub struct Time {
    /// The wall clock, for IDs, expiry and idle times. It may step back.
    pub unix_us: u64,
    /// The clock of [`Host::monotonic_ns`], for timeouts.
    pub monotonic_ns: u64,
}

impl Time {
    pub fn unix_ms(self) -> u64 {
        self.unix_us / 1000
    }

    /// What the monotonic clock will read when the wall clock reaches `unix_ms`, or reads now.
    pub(crate) fn monotonic_ns_at(self, unix_ms: u64) -> u64 {
        let wait_us = unix_ms.saturating_mul(1000).saturating_sub(self.unix_us);
        self.monotonic_ns
            .saturating_add(wait_us.saturating_mul(1000))
    }
}
