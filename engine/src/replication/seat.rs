//! How the group's thread, or another core, gets a core's attention.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use crate::sync::Doorbell;

#[derive(Default)]
pub struct Seat {
    /// The last batch of the core's shard that the group has committed.
    committed: AtomicU64,
    has_news: AtomicBool,
    doorbell: Doorbell,
}

impl Seat {
    pub fn committed(&self) -> u64 {
        self.committed.load(Ordering::Acquire)
    }

    pub(super) fn commit(&self, batch: u64) {
        self.committed.store(batch, Ordering::Release);
    }

    /// Returns whether the core sleeps, and has to be woken.
    pub(super) fn notify(&self) -> bool {
        self.has_news.store(true, Ordering::Release);
        self.doorbell.ring()
    }

    /// For the core, when a turn begins.
    pub fn take_news(&self) -> bool {
        self.doorbell.announce_awake();
        self.has_news.load(Ordering::Relaxed) && self.has_news.swap(false, Ordering::AcqRel)
    }

    /// For the core. Returns whether it may sleep.
    pub fn announce_sleep(&self) -> bool {
        self.doorbell.announce_sleep();
        !self.has_news.load(Ordering::Relaxed)
    }
}
