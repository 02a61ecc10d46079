//! Takes one shard's saved blocks out of memory, oldest first, while memory is short.
//!
//! A *scan* walks the shard's keys once for each checkpoint, and only under pressure. It finds
//! the streams with saved blocks in memory. Shards then take turns by the age of those blocks, and
//! when none has any left, they ask for a checkpoint to save more.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use crate::config::Config;
use crate::disk::cold::{Age, Catalog, Outlook, Standing, Tier};
use crate::driver::ShardId;
use crate::keyspace::{Db, Shard, Value};
use crate::storage::message::{COORDINATOR, Outbox, StorageMessage};
use crate::value::stream::entries::Entries;

const KEYS_PER_TURN: usize = 1024;
const LEAST_SLICE_BYTES: u64 = 64 << 10;
const GREATEST_SLICE_BYTES: u64 = 1 << 20;
/// What a look at a stream costs, in bytes.
const STEP_COST: u64 = 1024;
/// So many unsaved bytes are always worth a checkpoint.
const GREATEST_UNSAVED_BYTES: u64 = 512 << 20;

#[derive(Clone, Copy)]
pub struct Pressure {
    pub used_bytes: u64,
    pub limit_bytes: u64,
    target_bytes: u64,
}

impl Pressure {
    pub fn of(used_bytes: u64, config: &Config) -> Self {
        Self {
            used_bytes,
            limit_bytes: config.memory_limit(),
            target_bytes: config.memory_target(),
        }
    }

    /// How much should leave memory.
    pub fn excess_bytes(self) -> u64 {
        self.used_bytes.saturating_sub(self.target_bytes)
    }

    /// A checkpoint rewrites all that is not in segments, so it is not made for a few blocks.
    fn is_worth_saving(self, unsaved_bytes: u64) -> bool {
        unsaved_bytes
            > match self.used_bytes > self.limit_bytes {
                true => self.limit_bytes / 64,
                false => (self.limit_bytes / 8).min(GREATEST_UNSAVED_BYTES),
            }
    }
}

impl Tier {
    /// Whether blocks may yet leave memory, so that a write had better wait than be refused.
    pub fn may_make_room(&self, pressure: Pressure, can_save: impl FnOnce() -> bool) -> bool {
        let outlook = self.outlook();
        outlook.is_unknown
            || outlook.is_dated
            || outlook.oldest.is_some()
            || (pressure.is_worth_saving(outlook.unsaved_bytes) && can_save())
    }
}

/// A stream with a saved block in memory. Of two equally old ones, the larger goes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    age: Reverse<Age>,
    warm_bytes: u64,
    db: Db,
    /// Another key may have taken it since.
    position: u32,
}

pub struct Evictor {
    tier: Arc<Tier>,
    /// The next key of the scan that is under way.
    cursor: Option<(Db, u32)>,
    candidates: BinaryHeap<Candidate>,
    unsaved_bytes: u64,
    /// The checkpoint, the shard's logged bytes and its copies when the last scan began.
    scanned: (u64, u64, u64),
    published: Standing,
    is_busy: bool,
}

impl Evictor {
    pub fn new(tier: Arc<Tier>) -> Self {
        Self {
            tier,
            cursor: None,
            candidates: BinaryHeap::new(),
            unsaved_bytes: 0,
            scanned: (0, 0, 0),
            published: Standing::default(),
            is_busy: false,
        }
    }

    /// Does a slice of what the pressure asks for. Returns whether it did any work.
    ///
    /// With `is_pinned`, a clone of the shard's values is about, and nothing would be freed.
    pub fn tend(
        &mut self,
        shard: &mut Shard,
        pressure: Pressure,
        logged_bytes: u64,
        is_pinned: bool,
        outbox: &mut Outbox,
    ) -> bool {
        let is_nudged = &self.tier.state(shard.id).is_nudged;
        if is_nudged.load(Ordering::Relaxed) && !(is_pinned && self.is_only_cooling()) {
            is_nudged.store(false, Ordering::SeqCst);
        }
        let (generation, logged_then, copies_then) = self.scanned;
        let step_bytes = pressure.limit_bytes / 32 / self.tier.shards.len() as u64;
        let is_dated = self.candidates.is_empty()
            && (self.published.is_dated
                || logged_bytes - logged_then > step_bytes
                || shard.copies != copies_then);
        if is_dated {
            self.publish(
                shard.id,
                Standing {
                    is_dated,
                    ..self.published
                },
            );
        }
        if pressure.excess_bytes() == 0 {
            return false;
        }

        let catalog = self.tier.catalog();
        if generation != catalog.generation || (is_dated && self.cursor.is_none()) {
            self.scanned = (catalog.generation, logged_bytes, shard.copies);
            (self.cursor, self.unsaved_bytes) = (Some((Db::default(), 0)), 0);
            self.candidates = BinaryHeap::new();
        }
        if self.cursor.is_some() {
            self.scan_some(shard, &catalog);
        }
        let mut outlook = self.tier.outlook();
        let is_my_turn = !outlook.is_unknown && self.published.oldest == outlook.oldest;
        if is_my_turn
            && self.cursor.is_none()
            && !is_pinned
            && let Some(age) = outlook.oldest
        {
            self.cool_some(shard, &catalog, age, pressure);
            outlook = self.tier.outlook();
        }
        self.nudge_others(shard.id, &outlook, outbox);
        if !outlook.is_unknown
            && outlook.oldest.is_none()
            && pressure.is_worth_saving(outlook.unsaved_bytes)
            && self.tier.is_first_to_ask_after(catalog.generation)
        {
            outbox.send(COORDINATOR, StorageMessage::Unsaved(catalog.generation));
        }
        std::mem::take(&mut self.is_busy)
    }

    fn is_only_cooling(&self) -> bool {
        self.published.generation == self.tier.generation() && self.published.oldest.is_some()
    }

    fn scan_some(&mut self, shard: &Shard, catalog: &Catalog) {
        self.is_busy = true;
        for _ in 0..KEYS_PER_TURN {
            let Some((db, position)) = self.cursor else {
                return self.publish_findings(shard.id);
            };
            self.cursor = if position < shard.database(db).end() {
                self.consider(shard, catalog, db, position);
                Some((db, position + 1))
            } else {
                shard.database_after(db).map(|next| (next, 0))
            };
        }
        if self.cursor.is_none() {
            self.publish_findings(shard.id);
        }
    }

    fn consider(&mut self, shard: &Shard, catalog: &Catalog, db: Db, position: u32) {
        let Some(entries) = entries_at(shard, db, position) else {
            return;
        };
        let warm_bytes = entries.warm_bytes();
        match entries.age_in(catalog) {
            Some(age) => self.candidates.push(Candidate {
                age: Reverse(age),
                warm_bytes,
                db,
                position,
            }),
            None => self.unsaved_bytes += warm_bytes,
        }
    }

    fn cool_some(&mut self, shard: &mut Shard, catalog: &Catalog, age: Age, pressure: Pressure) {
        self.is_busy = true;
        let excess_bytes = pressure.excess_bytes();
        let mut budget_bytes = excess_bytes.clamp(LEAST_SLICE_BYTES, GREATEST_SLICE_BYTES);
        while budget_bytes > 0
            && let Some(&Candidate { db, position, .. }) =
                self.candidates.peek().filter(|first| first.age.0 <= age)
        {
            self.candidates.pop();
            if entries_at(shard, db, position).is_some() {
                shard.cool((db, position), catalog, age, &mut budget_bytes);
            }
            self.consider(shard, catalog, db, position);
            budget_bytes = budget_bytes.saturating_sub(STEP_COST);
        }
        self.publish_findings(shard.id);
    }

    fn publish_findings(&mut self, shard: ShardId) {
        let oldest = self.candidates.peek().map(|first| first.age.0);
        let standing = Standing {
            generation: self.scanned.0,
            oldest,
            unsaved_bytes: self.unsaved_bytes,
            // Streams that had no saved block may have grown while the others were cooled.
            is_dated: oldest.is_none() && self.published.oldest.is_some(),
        };
        self.publish(shard, standing);
    }

    fn publish(&mut self, shard: ShardId, standing: Standing) {
        if standing != self.published {
            self.published = standing;
            *self.tier.state(shard).standing() = standing;
        }
    }

    /// Wakes the cores whose turn it is, since an idle one would not notice the pressure.
    fn nudge_others(&self, own: ShardId, outlook: &Outlook, outbox: &mut Outbox) {
        let generation = self.tier.generation();
        for (id, state) in (0..).map(ShardId).zip(&self.tier.shards) {
            let standing = *state.standing();
            let has_work = standing.generation != generation
                || (!outlook.is_unknown
                    && standing.oldest == outlook.oldest
                    && (standing.oldest.is_some() || standing.is_dated));
            if id != own && has_work && !state.is_nudged.swap(true, Ordering::SeqCst) {
                outbox.send(id, StorageMessage::MemoryIsShort);
            }
        }
    }
}

fn entries_at(shard: &Shard, db: Db, position: u32) -> Option<&Entries> {
    let database = Some(shard.database(db)).filter(|it| position < it.end())?;
    match &database.at(position)?.value {
        Value::Stream(stream) => Some(stream.entries()),
        _ => None,
    }
}
