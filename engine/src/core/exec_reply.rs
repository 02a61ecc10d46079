//! The reply to `EXEC`, which a short transaction can make very long.
//!
//! The long parts of its commands' replies stay snapshots, and are written as the client reads.
//! What has to be written at once is bounded by `transaction-reply-limit`. Beyond it every write
//! still runs, so the transaction stays whole.

use std::collections::VecDeque;

use super::runner::Runner;
use crate::client::{Readiness, StreamedReply};
use crate::command::spec::Flags;
use crate::command::{Command, Continuation, Error};
use crate::disk::cold::{BlockCache, Catalog};

const DROPPED: Error = Error::fixed(
    "ERR the command took effect, but its reply is dropped: EXEC exceeds transaction-reply-limit",
);
const SKIPPED: Error =
    Error::fixed("ERR the read is skipped: EXEC exceeds transaction-reply-limit");
/// A reply up to this size is given even beyond the limit.
const SHORT_REPLY_BYTES: usize = 256;

pub struct ExecReply {
    /// The offset in the output from which replies are beyond the limit.
    limit: usize,
    /// Where the reply to the current command starts.
    start: usize,
    /// Each with the offset at which its bytes belong.
    streamed: Vec<(usize, Box<dyn StreamedReply>)>,
}

impl ExecReply {
    pub fn new(runner: &Runner, out: &[u8]) -> Self {
        let limit = runner.config.transaction_reply_limit as usize;
        Self {
            limit: out.len().saturating_add(limit),
            start: out.len(),
            streamed: Vec::new(),
        }
    }

    /// Whether `command` is to run. If not, this has answered it.
    #[inline]
    pub fn admits(&mut self, runner: &mut Runner, command: &Command, out: &mut Vec<u8>) -> bool {
        self.start = out.len();
        let is_skipped = self.start > self.limit && command.has(Flags::READONLY);
        if is_skipped {
            runner.fail(command, &SKIPPED, out, self.start);
        }
        !is_skipped
    }

    /// Follows each command that has run.
    #[inline]
    pub fn add(&mut self, runner: &mut Runner, continuation: Continuation, out: &mut Vec<u8>) {
        if self.start > self.limit && out.len() > self.start + SHORT_REPLY_BYTES {
            out.truncate(self.start);
            runner.write_error(&DROPPED, out);
        } else if let Continuation::Streamed(streamed) = continuation {
            self.streamed.push((out.len(), streamed));
        }
    }

    /// Takes out of `out` all that has to wait behind a long part.
    pub fn finish(self, out: &mut Vec<u8>) -> Option<Box<dyn StreamedReply>> {
        if self.streamed.is_empty() {
            return None;
        }
        let mut links = VecDeque::new();
        for (offset, streamed) in self.streamed.into_iter().rev() {
            links.push_front((streamed, out.split_off(offset)));
        }
        Some(Box::new(Chain(links)))
    }
}

/// Long parts, each with the bytes that follow it.
struct Chain(VecDeque<(Box<dyn StreamedReply>, Vec<u8>)>);

impl StreamedReply for Chain {
    fn prepare(&mut self, block_cache: &mut BlockCache) -> Readiness {
        let (streamed, _) = self.0.front_mut().expect("the end is not reached");
        streamed.prepare(block_cache)
    }

    fn shed(&mut self, catalog: &Catalog, budget_bytes: &mut u64) {
        for (streamed, _) in &mut self.0 {
            streamed.shed(catalog, budget_bytes);
        }
    }

    fn write_some(&mut self, out: &mut Vec<u8>) -> bool {
        let (streamed, following) = self.0.front_mut().expect("the end is not reached");
        if streamed.write_some(out) {
            out.extend_from_slice(following);
            self.0.pop_front();
        }
        self.0.is_empty()
    }
}
