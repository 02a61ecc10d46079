//! A client's replies, put in request order and held until they may be sent.
//!
//! A reply that another core will give takes a ticket. Replies that are written while a ticket is
//! open wait in the stash. What is in order goes to `ready`, and before that stands `queue`, which is
//! empty unless the client is far behind.
//!
//! Replies that are ready are *corked* while other shards answer the rest of the same input, so that
//! all of them leave in one send.
//!
//! Invariant: if `parts` is empty, so is the stash.

use std::collections::VecDeque;
use std::ops::Range;

use super::pages::{Excerpt, PageQueue};
use super::window::Window;
use super::{Readiness, StreamedReply};
use crate::base::{Commit, CoreSet};
use crate::disk::cold::{BlockCache, Catalog};

/// The stash is emptied only when every ticket is answered, so its size ends a window too.
const STASH_BYTES: usize = 256 * 1024;
/// A longer reply that comes early is kept apart from the stash, and freed as soon as it moves on.
const STASHED_REPLY_BYTES: usize = 4096;
/// No send is longer, so the end of one shows that the client reads. Nor is a larger buffer kept.
const LONGEST_SEND_BYTES: usize = 1 << 20;
/// A send from the queue is a copy that no other client shares.
const QUEUED_SEND_BYTES: usize = 256 * 1024;
/// So many bytes are worth a send of their own.
const CORKED_BYTES: usize = 16 * 1024;

enum Part {
    Awaited { is_muted: bool },
    Stashed(Range<usize>, Option<Box<dyn StreamedReply>>),
    Apart(Box<[u8]>, Option<Box<dyn StreamedReply>>),
}

/// Bytes from `offset` on show writes that are safe only after `commit`.
struct Gate {
    commit: Commit,
    offset: u64,
}

#[derive(Default)]
pub struct Output {
    queue: PageQueue,
    ready: Vec<u8>,
    /// How many bytes came before `ready`.
    taken: u64,
    /// The bytes before this offset do not count against the output limit.
    exempt_end: u64,
    gates: VecDeque<Gate>,
    parts: VecDeque<Part>,
    first_ticket: u64,
    /// Whether it holds nothing but replies to the input that is being run, and tickets of runs for that.
    may_cork: bool,
    /// What is ready waits for the tickets below this.
    cork_end: u64,
    stash: Vec<u8>,
    /// The stash from here on follows the last part.
    unsealed: usize,
    apart_bytes: usize,
    window: Window,
    holds_commands: bool,
    holds_pushes: bool,
    pub is_muted: bool,
    /// Nothing more can be written for it until a read ends, or a shard passes on keys.
    pub waits_for_disk: bool,
    /// The size of the send in progress.
    sending: usize,
    spare: Vec<u8>,
    void: Vec<u8>,
}

impl Output {
    /// Where the next reply goes.
    #[inline]
    pub fn tail(&mut self) -> &mut Vec<u8> {
        if self.is_muted {
            self.void.clear();
            return &mut self.void;
        }
        self.unmuted_tail()
    }

    #[inline]
    pub fn unmuted_tail(&mut self) -> &mut Vec<u8> {
        if self.parts.is_empty() {
            &mut self.ready
        } else {
            &mut self.stash
        }
    }

    /// Where a pub/sub message goes. It overtakes open tickets, or a blocked client would get none.
    #[inline]
    pub fn push_lane(&mut self) -> &mut Vec<u8> {
        if self.holds_pushes {
            &mut self.stash
        } else {
            &mut self.ready
        }
    }

    /// Adds to [`Self::push_lane`] what other clients are sent too. That must not be held.
    pub fn push_shared(&mut self, excerpt: &Excerpt) {
        debug_assert!(!self.holds_pushes);
        self.queue_ready();
        self.queue.push(excerpt);
        self.taken += excerpt.len() as u64;
    }

    fn queue_ready(&mut self) {
        if !self.ready.is_empty() {
            self.taken += self.ready.len() as u64;
            self.queue.push(&std::mem::take(&mut self.ready).into());
        }
    }

    /// Whether every reply so far is in place.
    #[inline]
    pub fn is_settled(&self) -> bool {
        self.parts.is_empty()
    }

    /// Keeps later commands from running until every open ticket is answered.
    pub fn hold_commands(&mut self) {
        self.holds_commands = !self.parts.is_empty();
    }

    /// Keeps pub/sub messages behind the open tickets.
    pub fn hold_pushes(&mut self) {
        self.holds_pushes = !self.parts.is_empty();
    }

    #[inline]
    pub fn holds_pushes(&self) -> bool {
        self.holds_pushes
    }

    #[inline]
    pub fn holds_commands(&self) -> bool {
        self.holds_commands || self.stash.len() + self.apart_bytes > STASH_BYTES
    }

    /// Comes before a piece of the client's input is run. Replies to earlier ones never wait for it.
    #[inline]
    pub fn begin_input(&mut self) {
        self.may_cork = self.is_settled() && self.is_starved();
    }

    /// Like [`Self::reserve`], for replies that shards usually give at once. The caller
    /// [uncorks](Self::uncork) the output if they do not.
    #[inline]
    pub fn reserve_for_run(&mut self, weight: usize) -> u64 {
        let (may_cork, ticket) = (self.may_cork, self.reserve(weight));
        if may_cork {
            (self.may_cork, self.cork_end) = (true, ticket + 1);
        }
        ticket
    }

    pub fn uncork(&mut self) {
        self.cork_end = 0;
    }

    /// A long reply is written only as fast as it is sent, so it ends the wait.
    #[inline]
    fn is_corked(&self) -> bool {
        self.first_ticket < self.cork_end
            && self.ready.len() < CORKED_BYTES
            && matches!(self.parts.front(), Some(Part::Awaited { .. }))
    }

    /// Keeps the next place for a reply that comes later.
    #[inline]
    pub fn reserve(&mut self, weight: usize) -> u64 {
        self.may_cork = false;
        self.seal();
        self.parts.push_back(Part::Awaited {
            is_muted: self.is_muted,
        });
        self.holds_commands |= self.window.add(weight);
        self.first_ticket + self.parts.len() as u64 - 1
    }

    /// Lets the next reply share a ticket, if nothing has been written or reserved since that.
    #[inline]
    pub fn extend(&mut self, ticket: u64, weight: usize) -> bool {
        let is_last = ticket + 1 == self.first_ticket + self.parts.len() as u64
            && self.unsealed == self.stash.len()
            && matches!(self.parts.back(), Some(Part::Awaited { is_muted }) if *is_muted == self.is_muted);
        if is_last {
            self.add_weight(weight);
        }
        is_last
    }

    /// Counts one more request that shares the last ticket.
    #[inline]
    pub fn add_weight(&mut self, weight: usize) {
        self.holds_commands |= self.window.add(weight);
    }

    /// Continues the reply that was just written to [`Self::tail`].
    pub fn continue_with(&mut self, streamed: Box<dyn StreamedReply>) {
        let ticket = self.reserve(0);
        self.complete(ticket, &[], Some(streamed));
    }

    pub fn awaits(&self, ticket: u64) -> bool {
        let index = ticket.checked_sub(self.first_ticket);
        matches!(
            index.and_then(|index| self.parts.get(index as usize)),
            Some(Part::Awaited { .. })
        )
    }

    #[inline]
    pub fn complete(
        &mut self,
        ticket: u64,
        mut reply: &[u8],
        mut streamed: Option<Box<dyn StreamedReply>>,
    ) {
        let index = (ticket - self.first_ticket) as usize;
        let Part::Awaited { is_muted } = self.parts[index] else {
            panic!("a request was answered twice")
        };
        self.window.count_reply(reply.len());
        if is_muted {
            (reply, streamed) = (&[], None);
        }
        if streamed.is_some() {
            (self.holds_commands, self.holds_pushes) = (true, true);
        }
        if index == 0 {
            self.ready.extend_from_slice(reply);
            self.parts[0] = Part::Stashed(0..0, streamed);
            self.advance();
        } else if reply.len() > STASHED_REPLY_BYTES {
            self.apart_bytes += reply.len();
            self.parts[index] = Part::Apart(reply.into(), streamed);
        } else {
            self.seal();
            self.stash.extend_from_slice(reply);
            self.parts[index] = Part::Stashed(self.unsealed..self.stash.len(), streamed);
            self.unsealed = self.stash.len();
        }
    }

    #[inline]
    fn seal(&mut self) {
        if self.unsealed < self.stash.len() {
            self.parts
                .push_back(Part::Stashed(self.unsealed..self.stash.len(), None));
            self.unsealed = self.stash.len();
        }
    }

    /// Moves to `ready` what no open ticket precedes.
    fn advance(&mut self) {
        while let Some(part) = self.parts.front_mut() {
            if let Part::Apart(reply, streamed) = part {
                self.ready.extend_from_slice(reply);
                self.apart_bytes -= reply.len();
                *part = Part::Stashed(0..0, streamed.take());
            }
            let Part::Stashed(range, streamed) = part else {
                return;
            };
            self.ready
                .extend_from_slice(&self.stash[std::mem::take(range)]);
            if streamed.is_some() {
                return;
            }
            self.parts.pop_front();
            self.first_ticket += 1;
        }
        self.ready.extend_from_slice(&self.stash[self.unsealed..]);
        self.stash.clear();
        self.stash.shrink_to(2 * STASH_BYTES);
        self.unsealed = 0;
        self.window.end();
        (self.holds_commands, self.holds_pushes) = (false, false);
    }

    pub fn has_slice(&self) -> bool {
        matches!(self.parts.front(), Some(Part::Stashed(_, Some(_)))) && !self.waits_for_disk
    }

    /// Writes the next slice of the long reply whose turn it is. Returns false if that has to wait
    /// for the disk.
    pub fn write_slice(&mut self, block_cache: &mut BlockCache) -> bool {
        if let Some(Part::Stashed(_, streamed)) = self.parts.front_mut()
            && let Some(rest) = streamed
        {
            if matches!(rest.prepare(block_cache), Readiness::Waiting) {
                return false;
            }
            if rest.write_some(&mut self.ready) {
                *streamed = None;
                self.advance();
            }
        }
        true
    }

    /// The cores that have to prepare more of that reply.
    pub fn take_wakes(&mut self) -> CoreSet {
        match self.parts.front_mut() {
            Some(Part::Stashed(_, Some(rest))) => rest.take_wakes(),
            _ => CoreSet::default(),
        }
    }

    /// Has the long replies let go of the blocks that they can read back.
    pub fn shed(&mut self, catalog: &Catalog, budget_bytes: &mut u64) {
        for part in &mut self.parts {
            if let Part::Stashed(_, Some(rest)) | Part::Apart(_, Some(rest)) = part {
                rest.shed(catalog, budget_bytes);
            }
        }
    }

    /// The long replies that are not yet written to their end.
    pub fn long_replies(&self) -> impl Iterator<Item = &dyn StreamedReply> {
        self.parts.iter().filter_map(|part| match part {
            Part::Stashed(_, rest) | Part::Apart(_, rest) => rest.as_deref(),
            Part::Awaited { .. } => None,
        })
    }

    /// The place that the next reply will have or follow, for [`Self::gate`].
    #[inline]
    pub fn offset(&self) -> u64 {
        self.taken + self.ready.len() as u64
    }

    /// Keeps everything from `offset` on until `commit` has come.
    #[inline]
    pub fn gate(&mut self, offset: u64, commit: Commit) {
        let mut latest = self.gates.iter().rev().take(2);
        if !latest.any(|gate| gate.commit.implies(commit)) {
            self.gates.push_back(Gate { commit, offset });
        }
    }

    #[inline]
    pub fn is_gated(&self) -> bool {
        !self.gates.is_empty()
    }

    /// What the output has waited for since it was last sent from.
    pub fn awaited_commits(&self) -> impl Iterator<Item = Commit> {
        self.gates.iter().map(|gate| gate.commit)
    }

    /// The bytes to send next, unless there are none or a send is in progress.
    #[inline]
    pub fn start_send(&mut self, has_come: impl Fn(Commit) -> bool) -> Option<Vec<u8>> {
        while (self.gates.pop_front_if(|gate| has_come(gate.commit))).is_some() {}
        if self.queue.len() > 0 || self.ready.len() > LONGEST_SEND_BYTES {
            return self.start_queued_send();
        }
        let len = self
            .gates
            .front()
            .map_or(self.ready.len(), |gate| (gate.offset - self.taken) as usize);
        if len == 0 || self.sending > 0 || self.is_corked() {
            return None;
        }
        let mut bytes = std::mem::replace(&mut self.ready, std::mem::take(&mut self.spare));
        self.ready.extend_from_slice(&bytes[len..]);
        bytes.truncate(len);
        self.taken += len as u64;
        self.sending = len;
        Some(bytes)
    }

    #[inline(never)]
    fn start_queued_send(&mut self) -> Option<Vec<u8>> {
        if self.sending > 0 {
            return None;
        }
        if self.queue.len() == 0 {
            self.queue_ready();
        }
        let start = self.taken - self.queue.len() as u64;
        let end = (self.gates.front()).map_or(self.taken, |gate| gate.offset.min(self.taken));
        self.sending = QUEUED_SEND_BYTES.min((end - start) as usize);
        (self.sending > 0).then(|| {
            let mut bytes = std::mem::take(&mut self.spare);
            self.queue.pop(self.sending, &mut bytes);
            bytes
        })
    }

    /// Returns how many bytes were sent.
    pub fn end_send(&mut self, mut bytes: Vec<u8>) -> usize {
        if bytes.capacity() <= LONGEST_SEND_BYTES {
            bytes.clear();
            // One warm buffer is enough for a client that waits for each reply.
            *(if self.is_starved() {
                &mut self.ready
            } else {
                &mut self.spare
            }) = bytes;
        }
        std::mem::take(&mut self.sending)
    }

    /// Drops what could be sent next, and forgets the send in progress.
    pub fn discard_ready(&mut self, has_come: impl Fn(Commit) -> bool) {
        self.taken += self.ready.len() as u64;
        self.ready.clear();
        self.queue = PageQueue::default();
        self.gates.retain(|gate| !has_come(gate.commit));
        self.sending = 0;
    }

    #[inline]
    pub fn unsent_bytes(&self) -> usize {
        self.queue.len() + self.unqueued_bytes()
    }

    #[inline]
    fn unqueued_bytes(&self) -> usize {
        self.ready.len() + self.stash.len() + self.apart_bytes + self.sending
    }

    /// What is unsent, with only its own share of what other clients wait for too.
    pub fn memory_bytes(&self) -> usize {
        self.queue.memory_bytes() + self.unqueued_bytes()
    }

    pub fn is_sending(&self) -> bool {
        self.sending > 0
    }

    /// Keeps all that is unsent now from counting against the output limit. For writers that wait
    /// for room by themselves.
    #[inline]
    pub fn exempt_from_limit(&mut self) {
        self.exempt_end = self.end();
    }

    /// The unsent bytes that count against the output limit.
    #[inline]
    pub fn limited_bytes(&self) -> usize {
        let counted = self.end().saturating_sub(self.exempt_end);
        self.unsent_bytes().min(counted as usize)
    }

    #[inline]
    fn end(&self) -> u64 {
        self.offset() + (self.stash.len() + self.apart_bytes) as u64
    }

    /// Whether there is nothing to send before the next part.
    pub fn is_starved(&self) -> bool {
        self.ready.is_empty() && self.queue.len() == 0
    }

    pub fn is_drained(&self) -> bool {
        self.unsent_bytes() == 0 && self.is_settled()
    }

    pub fn capacity(&self) -> usize {
        self.queue.memory_bytes()
            + self.ready.capacity()
            + self.stash.capacity()
            + self.spare.capacity()
            + self.apart_bytes
            + self.sending
    }

    pub fn release_spare_room(&mut self) {
        if self.is_drained() {
            for buffer in [
                &mut self.ready,
                &mut self.stash,
                &mut self.spare,
                &mut self.void,
            ] {
                *buffer = Vec::new();
            }
            self.parts = VecDeque::new();
            self.queue = PageQueue::default();
        }
    }
}

#[cfg(test)]
mod tests;
