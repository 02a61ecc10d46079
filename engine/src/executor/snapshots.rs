//! Showing the streams of this core's shard to the cores of their subscribers.
//!
//! Snapshots travel in rounds, with one message for each core, and wait for the log like replies.
//! While the log or a ring is slow no round starts, and the changes add up to a later one.

use std::collections::VecDeque;

use super::message::{ByCore, Snapshots};
use super::{Executor, Message, Reply};

const KEYS_PER_ROUND: usize = 512;
const UNCOMMITTED_ROUNDS: usize = 8;

pub struct SnapshotRounds {
    open: ByCore<Snapshots>,
    /// The places in the log that the latest rounds waited for.
    positions: VecDeque<u64>,
    /// Whether a ring was full when the last turn ended.
    is_held_back: bool,
}

impl SnapshotRounds {
    pub fn new(core_count: usize) -> Self {
        Self {
            open: ByCore::new(core_count),
            positions: VecDeque::new(),
            is_held_back: false,
        }
    }
}

impl Executor {
    #[inline]
    pub fn hold_snapshots(&mut self, is_held_back: bool) {
        self.snapshots.is_held_back = is_held_back;
    }

    #[inline]
    pub(super) fn has_snapshots_to_send(&self) -> bool {
        let positions = &self.snapshots.positions;
        (self.shard.as_ref()).is_some_and(|shard| shard.subscribed.has_changes())
            && !self.snapshots.is_held_back
            && (positions.len() < UNCOMMITTED_ROUNDS || positions[0] <= self.gate.committed())
    }

    #[inline]
    pub fn send_snapshots(&mut self) {
        if self.has_snapshots_to_send() {
            self.send_snapshot_round();
        }
    }

    fn send_snapshot_round(&mut self) {
        self.has_worked = true;
        let shard = self.shard.as_mut().expect("the shard is here");
        let SnapshotRounds {
            open, positions, ..
        } = &mut self.snapshots;
        for _ in 0..KEYS_PER_ROUND {
            if !shard.show_next_change(|to, it| open.to(to.core).0.push((to.feed, it))) {
                break;
            }
        }
        self.gate.position = shard.journal.position();
        if positions.len() == UNCOMMITTED_ROUNDS {
            positions.pop_front();
        }
        positions.push_back(self.gate.position);
        while let Some((core, snapshots)) = open.pop() {
            let message = Message::Reply(Reply::Snapshots(snapshots));
            self.gate.send_after(self.gate.latest(), core, message);
        }
    }
}
