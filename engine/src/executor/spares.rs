//! Batches and their buffers that a core keeps for use again.
//!
//! A buffer stays with the core that has read it last, because it is in that core's cache. So the
//! requests that a core has run make room for those that it sends, and the answers that it has
//! taken make room for those that it gives. Each line then crosses once, where it would cross
//! back to be written again. A core keeps only as many as it has given away, and leaves any other
//! in its batch.

use std::mem::take;

use super::batch::{Answers, Batch, Head};
use super::key_lists::KeyLists;
use crate::base::CoreId;
use crate::client::Requests;

const BATCHES_PER_SHARD: usize = 4;
const BUFFERS_PER_SHARD: usize = 2;

#[derive(Default)]
struct Pool<T> {
    buffers: Vec<T>,
    /// How many have left this core and not been replaced.
    missing: usize,
}

impl<T> Pool<T> {
    /// Notes that a buffer leaves. At most `limit` are kept or missed.
    fn count_departure(&mut self, limit: usize) {
        self.missing = (self.missing + 1).min(limit - self.buffers.len());
    }

    /// Notes that one has come. Returns whether it was missed.
    fn count_arrival(&mut self) -> bool {
        let is_missed = self.missing > 0;
        self.missing -= usize::from(is_missed);
        is_missed
    }
}

pub struct Spares {
    home: CoreId,
    shard_count: usize,
    #[expect(clippy::vec_box, reason = "a batch travels in its box")]
    batches: Vec<Box<Batch>>,
    requests: Pool<(Requests<Head>, KeyLists)>,
    answers: Pool<Answers>,
}

impl Spares {
    pub fn new(home: CoreId, shard_count: usize) -> Self {
        Self {
            home,
            shard_count,
            batches: Vec::new(),
            requests: Pool::default(),
            answers: Pool::default(),
        }
    }

    /// An empty batch of this core's, with room for requests.
    pub fn take_batch(&mut self) -> Box<Batch> {
        let spare = self.batches.pop();
        let mut batch = spare.unwrap_or_else(|| Box::new(Batch::new(self.home)));
        if batch.requests.has_memory() {
            batch.requests.prefetch_for_writing();
            batch.keys.prefetch_for_writing();
        } else if let Some(buffers) = self.requests.buffers.pop() {
            (batch.requests, batch.keys) = buffers;
        }
        (self.requests).count_departure(BUFFERS_PER_SHARD * self.shard_count);
        batch
    }

    /// Comes before a batch runs.
    pub fn supply_answers(&mut self, batch: &mut Batch) {
        if batch.answers.has_memory() {
            batch.answers.claim_cache_lines(batch.answer_count as usize);
        } else if batch.answer_count > 0 {
            batch.answers = self.answers.buffers.pop().unwrap_or_default();
            (self.answers).count_departure(BUFFERS_PER_SHARD * self.shard_count);
        }
    }

    /// Comes after it has run.
    pub fn keep_requests(&mut self, batch: &mut Batch) {
        batch.requests.clear();
        batch.keys.clear();
        if batch.requests.has_memory() && self.requests.count_arrival() {
            let buffers = (take(&mut batch.requests), take(&mut batch.keys));
            self.requests.buffers.push(buffers);
        }
    }

    /// Takes a batch that has run, and whose answers have been read.
    pub fn keep_batch(&mut self, mut batch: Box<Batch>) {
        batch.reset(self.home);
        if batch.requests.has_memory() {
            self.requests.count_arrival();
        }
        if batch.answers.has_memory() && self.answers.count_arrival() {
            self.answers.buffers.push(take(&mut batch.answers));
        }
        if self.batches.len() < BATCHES_PER_SHARD * self.shard_count {
            self.batches.push(batch);
        }
    }

    pub fn release(&mut self) {
        *self = Self::new(self.home, self.shard_count);
    }
}
