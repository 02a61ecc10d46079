//! How many connections each core has, and whether any may move between cores right now.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use crossbeam_utils::CachePadded;

use crate::base::CoreId;

pub struct Placement {
    counts: Box<[CachePadded<AtomicU64>]>,
    /// Connections that have left one core, and have yet to reach the other.
    moving: AtomicU64,
    standstills: Arc<AtomicU64>,
}

/// While one exists, no connection starts to move. So a list of all clients has each of them once.
pub struct Standstill(Arc<AtomicU64>);

impl Drop for Standstill {
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}

impl Placement {
    pub fn new(core_count: usize) -> Self {
        Self {
            counts: (0..core_count).map(|_| CachePadded::default()).collect(),
            moving: AtomicU64::new(0),
            standstills: Arc::default(),
        }
    }

    pub fn count_arrival(&self, core: CoreId) {
        self.counts[core.index()].fetch_add(1, SeqCst);
    }

    pub fn count_departure(&self, core: CoreId) {
        self.counts[core.index()].fetch_sub(1, SeqCst);
    }

    /// Most of a request's cost is its socket's. So a core takes no more than half again its share
    /// of the connections, or one busy key would draw them all to one CPU.
    pub fn has_room_on(&self, core: CoreId) -> bool {
        let total: u64 = self.counts.iter().map(|count| count.load(SeqCst)).sum();
        let share = total.div_ceil(self.counts.len() as u64);
        self.counts[core.index()].load(SeqCst) <= share + share / 2 + 2
    }

    /// Returns whether a connection may leave its core. If so, [`Self::end_move`] must follow.
    pub fn begin_move(&self) -> bool {
        self.moving.fetch_add(1, SeqCst);
        let may_move = self.standstills.load(SeqCst) == 0;
        if !may_move {
            self.end_move();
        }
        may_move
    }

    pub fn end_move(&self) {
        self.moving.fetch_sub(1, SeqCst);
    }

    pub fn stand_still(&self) -> Standstill {
        self.standstills.fetch_add(1, SeqCst);
        Standstill(self.standstills.clone())
    }

    pub fn has_moves(&self) -> bool {
        self.moving.load(SeqCst) > 0
    }
}
