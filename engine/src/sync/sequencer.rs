//! The counter that stamps rounds of messages, and how far those rounds are known to be sent.
//!
//! A core takes a stamp, puts the round's messages into the rings, and then finishes. The *horizon*
//! is a stamp through which every round has finished. It never falls, and it reaches the last stamp
//! as soon as no core is between those two steps. No core waits for another here.

use crossbeam_utils::CachePadded;

use super::primitive::{AtomicU64, Ordering, fence};

/// The floor of a core that is not sending.
const IDLE: u64 = u64::MAX;

pub struct Sequencer {
    last: CachePadded<AtomicU64>,
    horizon: CachePadded<AtomicU64>,
    /// By core, a stamp below that of the round which it is sending.
    floors: Box<[CachePadded<AtomicU64>]>,
}

impl Sequencer {
    /// The first stamp will follow `last`.
    pub fn new(core_count: usize, last: u64) -> Self {
        let cell = |value| CachePadded::new(AtomicU64::new(value));
        Self {
            last: cell(last),
            horizon: cell(last),
            floors: (0..core_count).map(|_| cell(IDLE)).collect(),
        }
    }

    /// Whoever reads a horizon, and then its rings, finds every round through that stamp.
    #[inline]
    pub fn horizon(&self) -> u64 {
        self.horizon.load(Ordering::Acquire)
    }

    /// The core must [finish](Self::finish) before it takes another.
    pub fn take(&self, core: usize) -> u64 {
        // The floor comes first: whoever sees the stamp taken must see that it is unfinished.
        self.floors[core].store(self.last.load(Ordering::Relaxed), Ordering::Release);
        self.last.fetch_add(1, Ordering::AcqRel) + 1
    }

    pub fn finish(&self, core: usize, stamp: u64) {
        self.floors[core].store(IDLE, Ordering::Release);
        // Of two cores that finish together, at least one sees that both have.
        fence(Ordering::SeqCst);
        let mut reached = self.last.load(Ordering::Acquire);
        if reached != stamp || self.horizon() + 1 != stamp {
            let floors = self.floors.iter().map(|it| it.load(Ordering::Acquire));
            reached = floors.fold(reached, u64::min);
        }
        self.horizon.fetch_max(reached, Ordering::AcqRel);
    }
}
