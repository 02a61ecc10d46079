//! Showing the followed streams of this core's shard to the cores of their subscribers.
//!
//! Snapshots travel in rounds, with one message for each core, and wait for the log like replies.
//! While the log or a ring is slow no round starts, and the changes add up to a later one.

use std::collections::VecDeque;
use std::sync::Arc;

use super::Core;
use super::message::{Message, OpenBatches};
use crate::keyspace::{FeedId, StreamSnapshot};

const KEYS_PER_ROUND: usize = 512;
const UNCOMMITTED_ROUNDS: usize = 8;

#[derive(Default)]
pub struct Snapshots(Vec<(FeedId, Arc<StreamSnapshot>)>);

pub struct Rounds {
    open: OpenBatches<Snapshots>,
    /// The places in the log that the latest rounds waited for.
    positions: VecDeque<u64>,
    /// Whether the last turn left a ring full.
    pub is_held_back: bool,
}

impl Rounds {
    pub fn new(core_count: usize) -> Self {
        Self {
            open: OpenBatches::new(core_count),
            positions: VecDeque::new(),
            is_held_back: false,
        }
    }
}

impl Core {
    #[inline]
    pub(super) fn has_snapshots_to_send(&self) -> bool {
        let Rounds { positions, .. } = &self.rounds;
        (self.shard.as_ref()).is_some_and(|shard| shard.subscribed.has_changes())
            && !self.rounds.is_held_back
            && (positions.len() < UNCOMMITTED_ROUNDS || positions[0] <= self.commit.committed)
    }

    #[inline]
    pub(super) fn send_snapshots(&mut self) {
        if self.has_snapshots_to_send() {
            self.send_round();
        }
    }

    fn send_round(&mut self) {
        self.has_worked = true;
        let shard = self.shard.as_mut().expect("the shard is here");
        let Rounds {
            open, positions, ..
        } = &mut self.rounds;
        for _ in 0..KEYS_PER_ROUND {
            if !shard.show_next_change(|to, snapshot| open.to(to.core).0.push((to.feed, snapshot)))
            {
                break;
            }
        }
        self.commit.position = shard.journal.position();
        if positions.len() == UNCOMMITTED_ROUNDS {
            positions.pop_front();
        }
        positions.push_back(self.commit.position);
        while let Some((core, snapshots)) = self.rounds.open.pop() {
            self.send_when_committed(core, Message::Snapshots(snapshots));
        }
    }

    pub(super) fn accept_snapshots(&mut self, snapshots: Snapshots) {
        for (feed, snapshot) in snapshots.0 {
            self.feeds
                .show(feed, snapshot, &mut self.clients, &mut self.block_cache);
        }
    }
}
