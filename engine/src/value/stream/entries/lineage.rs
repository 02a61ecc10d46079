//! A name for a stream's entries that lasts while they only grow.

use std::sync::atomic::{AtomicU64, Ordering};

static NEXT: AtomicU64 = AtomicU64::new(1);

/// No two get the same number, and a clone gets a new one, since it may grow differently.
#[derive(Debug, Default)]
pub struct Lineage(AtomicU64);

impl Lineage {
    /// Never 0.
    #[inline]
    pub fn number(&self) -> u64 {
        match self.0.load(Ordering::Relaxed) {
            0 => {
                let number = NEXT.fetch_add(1, Ordering::Relaxed);
                self.0.store(number, Ordering::Relaxed);
                number
            }
            number => number,
        }
    }
}

impl Clone for Lineage {
    fn clone(&self) -> Self {
        Self::default()
    }
}
