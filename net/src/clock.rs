//! A monotonic clock that is cheap enough to read for every command.
//!
//! The kernel's clock is the truth. The processor's counter only bridges the millisecond after each
//! reading of it, so a counter that a suspend resets, or that differs between CPUs, does no harm.

use std::cell::Cell;
use std::time::Instant;

/// For how long the counter is trusted after a reading of the kernel's clock.
const SPAN_NS: u64 = 1_000_000;

/// Both clocks at one moment.
#[derive(Clone, Copy)]
struct Anchor {
    ticks: u64,
    ns: u64,
}

thread_local! {
    static ANCHOR: Cell<Option<Anchor>> = const { Cell::new(None) };
    static LATEST_NS: Cell<u64> = const { Cell::new(0) };
}

/// A thread must read no more than one of these.
pub struct Clock {
    counter: quanta::Clock,
    start: Instant,
}

impl Clock {
    pub fn new() -> Self {
        Self {
            counter: quanta::Clock::new(),
            start: Instant::now(),
        }
    }

    /// The time since the clock was made. On one thread it never falls.
    #[inline]
    pub fn monotonic_ns(&self) -> u64 {
        let ticks = self.counter.raw();
        let bridged = ANCHOR.get().and_then(|anchor| {
            let passed_ns = self.counter.delta_as_nanos(anchor.ticks, ticks);
            (ticks >= anchor.ticks && passed_ns < SPAN_NS).then(|| anchor.ns + passed_ns)
        });
        let now_ns = bridged.unwrap_or_else(|| self.ask_kernel());
        LATEST_NS.set(now_ns.max(LATEST_NS.get()));
        LATEST_NS.get()
    }

    /// The counter is read last, so a thread that is preempted here lags and never runs ahead.
    #[cold]
    fn ask_kernel(&self) -> u64 {
        let ns = self.start.elapsed().as_nanos() as u64;
        let ticks = self.counter.raw();
        ANCHOR.set(Some(Anchor { ticks, ns }));
        ns
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_follows_the_kernel_when_the_counter_is_reset_or_leaps() {
        const HOUR_NS: u64 = 3_600_000_000_000;
        let ((counter, hands), start) = (quanta::Clock::mock(), Instant::now());
        let clock = Clock { counter, start };
        let assert_follows = || {
            let before_ns = start.elapsed().as_nanos() as u64;
            let now_ns = clock.monotonic_ns();
            assert!((before_ns..=start.elapsed().as_nanos() as u64).contains(&now_ns));
        };
        hands.increment(HOUR_NS);
        assert_follows();
        hands.decrement(HOUR_NS);
        assert_follows();
        hands.increment(2 * HOUR_NS);
        assert_follows();

        let anchored_ns = clock.monotonic_ns();
        hands.increment(SPAN_NS - 1);
        assert_eq!(clock.monotonic_ns(), anchored_ns + SPAN_NS - 1);
        hands.decrement(HOUR_NS);
        assert!(clock.monotonic_ns() >= anchored_ns + SPAN_NS - 1);
    }
}
