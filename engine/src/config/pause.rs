//! What `CLIENT PAUSE` has asked for. It reaches the cores as a change of the settings does.

use crate::base::Time;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum PauseMode {
    /// Commands that write or publish wait.
    #[default]
    Write,
    All,
}

/// While it lasts, no key changes: expiry and the policies of streams wait too.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pause {
    pub mode: PauseMode,
    /// On the monotonic clock.
    pub end_ns: u64,
}

impl Pause {
    #[inline]
    pub fn is_on(self, now: Time) -> bool {
        now.monotonic_ns < self.end_ns
    }

    /// Pauses that overlap have the stricter mode until the later end.
    pub fn extend(&mut self, other: Self, now: Time) {
        if !self.is_on(now) {
            *self = other;
        }
        (self.mode, self.end_ns) = (self.mode.max(other.mode), self.end_ns.max(other.end_ns));
    }
}
