//! A monotonic clock that is cheap enough to read for every command.
//!
//! The kernel's clock is the truth. The processor's counter only bridges the millisecond after each
//! reading of it, so a counter that a suspend resets, or that differs between CPUs, does no harm.

use std::cell::Cell;
use std::thread;
use std::time::{Duration, Instant};

/// For how long the counter is trusted after a reading of the kernel's clock.
const SPAN_NS: u64 = 1_000_000;
/// The rate has to be good for one span only. Clock libraries want more, and hold up a start by
/// up to 200 ms for it.
const CALIBRATION: Duration = Duration::from_nanos(SPAN_NS);
const RATE_BITS: u32 = 32;
const MOST_TICKS_A_NS: u64 = 8;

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
    start: Instant,
    /// Nanoseconds a tick, with [`RATE_BITS`] after the point.
    rate: u64,
    span_ticks: u64,
}

impl Clock {
    pub fn new() -> Self {
        let mut clock = Self {
            start: Instant::now(),
            rate: 0,
            span_ticks: 0,
        };
        let first = clock.closest_anchor();
        thread::sleep(CALIBRATION);
        let last = clock.closest_anchor();
        let (ns, ticks) = (last.ns - first.ns, last.ticks.wrapping_sub(first.ticks));
        // Otherwise the counter has leapt, and is never used.
        if (ns / MOST_TICKS_A_NS..ns * MOST_TICKS_A_NS).contains(&ticks) {
            let (ns, ticks) = (u128::from(ns), u128::from(ticks));
            clock.rate = ((ns << RATE_BITS) / ticks) as u64;
            clock.span_ticks = (u128::from(SPAN_NS) * ticks / ns) as u64;
        }
        clock
    }

    /// The time since the clock was made. On one thread it never falls.
    #[inline]
    pub fn monotonic_ns(&self) -> u64 {
        self.by_counter(|| self.ticks())
    }

    #[inline]
    fn by_counter(&self, ticks: impl Fn() -> u64) -> u64 {
        let bridged = ANCHOR.get().and_then(|anchor| {
            let passed = ticks().wrapping_sub(anchor.ticks);
            (passed < self.span_ticks).then(|| anchor.ns + ((passed * self.rate) >> RATE_BITS))
        });
        let now_ns = bridged.unwrap_or_else(|| self.ask_kernel(ticks));
        LATEST_NS.set(now_ns.max(LATEST_NS.get()));
        LATEST_NS.get()
    }

    /// The counter is read last, so a thread that is preempted here lags and never runs ahead.
    #[cold]
    fn ask_kernel(&self, ticks: impl Fn() -> u64) -> u64 {
        let ns = self.kernel_ns();
        ANCHOR.set(Some(Anchor { ticks: ticks(), ns }));
        ns
    }

    /// Of several tries, the one that was interrupted least.
    fn closest_anchor(&self) -> Anchor {
        let tries = (0..8).map(|_| (self.ticks(), self.kernel_ns(), self.ticks()));
        let closest = tries.min_by_key(|(before, _, after)| after.wrapping_sub(*before));
        let (_, ns, ticks) = closest.expect("there are tries");
        Anchor { ticks, ns }
    }

    fn kernel_ns(&self) -> u64 {
        self.start.elapsed().as_nanos() as u64
    }

    #[inline]
    fn ticks(&self) -> u64 {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every processor of this architecture has the instruction.
        return unsafe { std::arch::x86_64::_rdtsc() };
        #[cfg(not(target_arch = "x86_64"))]
        self.kernel_ns()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_follows_the_kernel_when_the_counter_is_reset_or_leaps() {
        const HOUR_NS: u64 = 3_600_000_000_000;
        let clock = Clock {
            start: Instant::now(),
            rate: 1 << RATE_BITS,
            span_ticks: SPAN_NS,
        };
        let read_at = |ticks| clock.by_counter(|| ticks);
        for ticks in [HOUR_NS, 0, 2 * HOUR_NS] {
            let (before_ns, now_ns) = (clock.kernel_ns(), read_at(ticks));
            assert!((before_ns..=clock.kernel_ns()).contains(&now_ns));
        }

        let anchored_ns = read_at(2 * HOUR_NS);
        assert_eq!(
            read_at(2 * HOUR_NS + SPAN_NS - 1),
            anchored_ns + SPAN_NS - 1
        );
        assert!(read_at(HOUR_NS) >= anchored_ns + SPAN_NS - 1);
    }

    #[test]
    fn the_counter_does_not_run_ahead_of_the_kernel() {
        let clock = Clock::new();
        while clock.kernel_ns() < 20 * SPAN_NS {
            assert!(clock.monotonic_ns() <= clock.kernel_ns() + SPAN_NS / 100);
        }
    }
}
