//! Reads in a row, or writes in a row, that a series forwards.
//!
//! Which shard comes next cannot be predicted, and a branch on it would cost about as much as the
//! rest of the forwarding. So the client's trail and affinity take in a whole stretch at its end.

use super::forward::follow_trail_to_all;
use super::runs::Flight;
use crate::base::{ShardId, ShardSet};
use crate::client::Client;
use crate::executor::Round;

/// The golden ratio's fraction. Its multiples spread evenly, and follow no period of a pipeline.
const SPREADER: u64 = 0x9e37_79b9_7f4a_7c15;

pub struct Stretch {
    writes: bool,
    shards: ShardSet,
    /// How many answers the flight had before.
    first_place: usize,
    /// Of the commands that keep to one shard, and of those among them that go to the candidate.
    count: u32,
    hits: u32,
    candidate: ShardId,
}

impl Stretch {
    #[inline]
    pub fn begin(writes: bool, flight: &Flight, client: &Client) -> Self {
        Self {
            writes,
            shards: ShardSet::default(),
            first_place: flight.places().len(),
            count: 0,
            hits: 0,
            candidate: client.affinity.candidate(),
        }
    }

    #[inline(always)]
    pub fn add(&mut self, shard: ShardId) {
        self.shards.insert(shard);
        self.count += 1;
        self.hits += u32::from(shard == self.candidate);
    }

    #[inline(always)]
    pub fn add_split(&mut self, shards: ShardSet) {
        self.shards = self.shards.union(shards);
    }

    /// It has at least one command.
    #[inline]
    pub fn end(self, round: &mut Round, flight: &mut Flight, client: &mut Client) {
        if let Some(shard) = self.shards.sole() {
            client.affinity.count(shard, self.count);
        } else {
            // A pipeline may always begin or end on a shard that it seldom uses.
            let places = &flight.places()[self.first_place..];
            let fraction = client.command_count.wrapping_mul(SPREADER) >> 32;
            let sample = places[((fraction * places.len() as u64) >> 32) as usize].shard;
            (client.affinity).count_mixed(self.hits, self.count - self.hits, sample);
        }
        client.trail.prepare(self.writes);
        follow_trail_to_all(round, client, self.shards, self.writes);
        flight.extend_run(self.shards);
    }
}
