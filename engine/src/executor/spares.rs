//! Batches and their buffers that a core keeps for use again.
//!
//! A buffer stays with the core that has read it last, because it is in that core's cache. So the
//! requests that a core has run make room for those that it sends, and the answers that it has
//! taken make room for those that it gives. Each line then crosses once, where it would cross
//! back to be written again. A core that has enough leaves the buffer in its batch.

use std::mem::take;

use super::batch::{Answers, Batch, Head};
use super::key_lists::KeyLists;
use crate::base::CoreId;
use crate::client::Requests;

const BATCHES_PER_SHARD: usize = 4;
const BUFFERS_PER_SHARD: usize = 2;

pub struct Spares {
    home: CoreId,
    shard_count: usize,
    #[expect(clippy::vec_box, reason = "a batch travels in its box")]
    batches: Vec<Box<Batch>>,
    requests: Vec<(Requests<Head>, KeyLists)>,
    answers: Vec<Answers>,
}

impl Spares {
    pub fn new(home: CoreId, shard_count: usize) -> Self {
        Self {
            home,
            shard_count,
            batches: Vec::new(),
            requests: Vec::new(),
            answers: Vec::new(),
        }
    }

    /// An empty batch of this core's, with room for requests.
    pub fn take_batch(&mut self) -> Box<Batch> {
        let spare = self.batches.pop();
        let mut batch = spare.unwrap_or_else(|| Box::new(Batch::new(self.home)));
        if batch.requests.has_memory() {
            batch.requests.prefetch_for_writing();
            batch.keys.prefetch_for_writing();
        } else if let Some(buffers) = self.requests.pop() {
            (batch.requests, batch.keys) = buffers;
        }
        batch
    }

    /// Comes before a batch runs.
    pub fn supply_answers(&mut self, batch: &mut Batch) {
        if batch.answers.has_memory() {
            batch.answers.claim_cache_lines(batch.answer_count as usize);
        } else if let Some(answers) = self.answers.pop_if(|_| batch.answer_count > 0) {
            batch.answers = answers;
        }
    }

    /// Comes after it has run.
    pub fn keep_requests(&mut self, batch: &mut Batch) {
        batch.requests.clear();
        batch.keys.clear();
        if batch.requests.has_memory() && self.requests.len() < BUFFERS_PER_SHARD * self.shard_count
        {
            self.requests
                .push((take(&mut batch.requests), take(&mut batch.keys)));
        }
    }

    /// Takes a batch that has run, and whose answers have been read.
    pub fn keep_batch(&mut self, mut batch: Box<Batch>) {
        batch.reset(self.home);
        if batch.answers.has_memory() && self.answers.len() < BUFFERS_PER_SHARD * self.shard_count {
            self.answers.push(take(&mut batch.answers));
        }
        if self.batches.len() < BATCHES_PER_SHARD * self.shard_count {
            self.batches.push(batch);
        }
    }

    pub fn release(&mut self) {
        *self = Self::new(self.home, self.shard_count);
    }
}
