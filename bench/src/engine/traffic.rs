//! A client in memory. It sends a rendered batch, and the next when all replies have come.

use anyhow::{Result, ensure};
use fastrand::Rng;

use crate::wire::wrong;
use crate::workload::spread::{Request, TRANSACTION_LEN};

/// How much one client renders. It stays in the cache, as a socket's receive buffer does.
const RENDERED_BYTES: usize = 16 << 10;

/// Counting line ends is the cheapest way to count replies.
pub fn reply_lines(request: Request) -> u64 {
    match request {
        Request::Append => 2,
        Request::Transaction => 2 + 3 * TRANSACTION_LEN as u64,
        Request::Poll => 1,
    }
}

pub struct Conversation {
    batches: Vec<Vec<u8>>,
    sent_batches: usize,
    lines_a_batch: u64,
    awaited_lines: u64,
    /// The replies, which only a client with a single batch keeps.
    pub transcript: Option<Vec<u8>>,
}

impl Conversation {
    pub fn endless(request: Request, keys: &[String], rng: &mut Rng) -> Self {
        let (depth, mut batches) = (request.shape().depth, Vec::new());
        while batches.iter().map(Vec::len).sum::<usize>() < RENDERED_BYTES {
            let mut batch = Vec::new();
            (0..depth).for_each(|_| request.write(keys, rng, &mut batch));
            batches.push(batch);
        }
        Self {
            batches,
            sent_batches: 0,
            lines_a_batch: depth * reply_lines(request),
            awaited_lines: 0,
            transcript: None,
        }
    }

    pub fn once(requests: Vec<u8>, reply_lines: u64) -> Self {
        Self {
            batches: vec![requests],
            sent_batches: 0,
            lines_a_batch: reply_lines,
            awaited_lines: 0,
            transcript: Some(Vec::new()),
        }
    }

    pub fn next_batch(&mut self, is_stopping: bool) -> Option<&[u8]> {
        let has_more = match self.transcript {
            Some(_) => self.sent_batches == 0,
            None => !is_stopping,
        };
        (has_more && !self.is_waiting()).then(|| {
            self.awaited_lines = self.lines_a_batch;
            self.sent_batches += 1;
            &self.batches[self.sent_batches % self.batches.len()][..]
        })
    }

    pub fn is_waiting(&self) -> bool {
        self.awaited_lines > 0
    }

    /// Returns the lines that count toward the load.
    pub fn receive(&mut self, bytes: &[u8]) -> Result<u64> {
        let lines = memchr::memchr_iter(b'\n', bytes).count() as u64;
        let is_error = self.awaited_lines == self.lines_a_batch && bytes.starts_with(b"-");
        ensure!(
            lines <= self.awaited_lines && !is_error,
            wrong("the load's usual reply", bytes)
        );
        self.awaited_lines -= lines;
        let Some(transcript) = &mut self.transcript else {
            return Ok(lines);
        };
        transcript.extend_from_slice(bytes);
        Ok(0)
    }
}
