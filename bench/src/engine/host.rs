//! The little that cores without sockets or files ask of the machine.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ringtide_engine::{Host, ProcessUsage, Time};

const EPOCH_US: u64 = 1_800_000_000_000_000;

/// The server's own kind of clock, which the model can set.
pub struct Clock {
    ticks: quanta::Clock,
    start_ticks: u64,
    offset_ns: AtomicU64,
}

impl Clock {
    pub fn new() -> Self {
        let ticks = quanta::Clock::new();
        Self {
            start_ticks: ticks.raw(),
            ticks,
            offset_ns: AtomicU64::new(0),
        }
    }

    pub fn now(&self) -> Time {
        let monotonic_ns = self.monotonic_ns();
        Time {
            unix_us: EPOCH_US + monotonic_ns / 1000,
            monotonic_ns,
        }
    }

    /// It runs on from this reading.
    pub fn set(&self, now_ns: u64) {
        self.offset_ns
            .store(now_ns.wrapping_sub(self.real_ns()), Relaxed);
    }

    /// Whatever it has been set to.
    pub fn real_ns(&self) -> u64 {
        self.ticks
            .delta_as_nanos(self.start_ticks, self.ticks.raw())
    }
}

impl Host for Clock {
    fn monotonic_ns(&self) -> u64 {
        self.real_ns().wrapping_add(self.offset_ns.load(Relaxed))
    }

    fn unix_us(&self) -> u64 {
        self.now().unix_us
    }

    fn has_hung_up(&self, _: i32) -> bool {
        false
    }

    fn allocated_bytes(&self) -> u64 {
        0
    }

    fn fill_random(&self, _: &mut [u8]) -> io::Result<()> {
        Err(ErrorKind::Unsupported.into())
    }

    fn read_file(&self, _: &Path) -> io::Result<Vec<u8>> {
        Err(ErrorKind::Unsupported.into())
    }

    fn replace_file(&self, _: &Path, _: &[u8]) -> io::Result<()> {
        Err(ErrorKind::Unsupported.into())
    }

    fn usage(&self) -> ProcessUsage {
        ProcessUsage::default()
    }

    fn operating_system(&self) -> String {
        String::new()
    }
}
