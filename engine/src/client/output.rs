//! A client's replies, put in request order and held until they may be sent.
//!
//! A reply that another core will give takes a ticket. Replies that are written while a ticket is
//! open wait in the stash. Invariant: if `parts` is empty, so is the stash.

use std::collections::VecDeque;
use std::ops::Range;

use super::window::Window;
use super::{Readiness, StreamedReply};
use crate::base::Commit;
use crate::disk::cold::{BlockCache, Catalog};

/// The stash is emptied only when every ticket is answered, so its size ends a window too.
const STASH_BYTES: usize = 256 * 1024;
/// A longer reply that comes early is kept apart from the stash, and freed as soon as it moves on.
const STASHED_REPLY_BYTES: usize = 4096;
/// A buffer that comes back from a send is kept only up to this size.
const RETAINED_BYTES: usize = 1 << 20;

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
    /// In order, and next to be sent.
    ready: Vec<u8>,
    /// How many bytes came before `ready`.
    taken: u64,
    /// The bytes before this offset do not count against the output limit.
    exempt_end: u64,
    gates: VecDeque<Gate>,
    parts: VecDeque<Part>,
    first_ticket: u64,
    stash: Vec<u8>,
    /// The stash from here on follows the last part.
    unsealed: usize,
    apart_bytes: usize,
    window: Window,
    holds_commands: bool,
    holds_pushes: bool,
    pub is_muted: bool,
    /// Nothing more can be written for it until a read ends.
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

    /// Keeps the next place for a reply that comes later.
    #[inline]
    pub fn reserve(&mut self, weight: usize) -> u64 {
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
        self.holds_commands |= is_last && self.window.add(weight);
        is_last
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

    /// Has the long replies let go of the blocks that they can read back.
    pub fn shed(&mut self, catalog: &Catalog, budget_bytes: &mut u64) {
        for part in &mut self.parts {
            if let Part::Stashed(_, Some(rest)) | Part::Apart(_, Some(rest)) = part {
                rest.shed(catalog, budget_bytes);
            }
        }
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
        let len = self
            .gates
            .front()
            .map_or(self.ready.len(), |gate| (gate.offset - self.taken) as usize);
        if len == 0 || self.sending > 0 {
            return None;
        }
        let mut bytes = std::mem::replace(&mut self.ready, std::mem::take(&mut self.spare));
        self.ready.extend_from_slice(&bytes[len..]);
        bytes.truncate(len);
        self.taken += len as u64;
        self.sending = len;
        Some(bytes)
    }

    /// Returns how many bytes were sent.
    pub fn end_send(&mut self, mut bytes: Vec<u8>) -> usize {
        if bytes.capacity() <= RETAINED_BYTES {
            bytes.clear();
            // One warm buffer is enough for a client that waits for each reply.
            *(if self.ready.is_empty() {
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
        self.gates.retain(|gate| !has_come(gate.commit));
        self.sending = 0;
    }

    #[inline]
    pub fn unsent_bytes(&self) -> usize {
        self.ready.len() + self.stash.len() + self.apart_bytes + self.sending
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
        self.ready.is_empty()
    }

    pub fn is_drained(&self) -> bool {
        self.unsent_bytes() == 0 && self.is_settled()
    }

    pub fn capacity(&self) -> usize {
        self.ready.capacity()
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
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Letters(u8);

    impl StreamedReply for Letters {
        fn write_some(&mut self, out: &mut Vec<u8>) -> bool {
            out.push(b'x');
            self.0 -= 1;
            self.0 == 0
        }
    }

    #[test]
    fn replies_leave_in_request_order_however_they_arrive() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut output, mut wanted, mut sent) = (Output::default(), Vec::new(), Vec::new());
        let mut open: Vec<(u64, u8, u8)> = Vec::new();
        for step in 0..20_000 {
            let (byte, slices) = (random.u8(..), random.u8(..8).saturating_sub(5));
            match random.u8(if step < 19_000 { 0..5 } else { 2..5 }) {
                0 => {
                    output.tail().push(byte);
                    wanted.push(byte);
                }
                1 if open.len() < 20 => {
                    open.push((output.reserve(1), byte, slices));
                    wanted.push(byte);
                    wanted.extend(std::iter::repeat_n(b'x', slices.into()));
                }
                2 if !open.is_empty() => {
                    let (ticket, byte, slices) = open.swap_remove(random.usize(..open.len()));
                    let rest =
                        (slices > 0).then(|| Box::new(Letters(slices)) as Box<dyn StreamedReply>);
                    output.complete(ticket, &[byte], rest);
                }
                3 => assert!(output.write_slice(&mut BlockCache::default())),
                _ => {
                    if let Some(bytes) = output.start_send(|_| true) {
                        sent.extend_from_slice(&bytes);
                        output.end_send(bytes);
                    }
                }
            }
        }
        assert!(output.is_drained());
        assert_eq!(sent, wanted);
    }

    #[test]
    fn a_gate_holds_what_follows_it_until_its_batch_is_committed() {
        let mut output = Output::default();
        output.tail().push(1);
        output.gate(output.offset(), Commit::Batch(7));
        output.tail().push(2);
        let first = output
            .start_send(|it| Commit::Batch(6).implies(it))
            .unwrap();
        assert_eq!(first, [1]);
        output.end_send(first);
        assert_eq!(output.start_send(|it| Commit::Batch(6).implies(it)), None);
        assert_eq!(
            output.start_send(|it| Commit::Batch(7).implies(it)),
            Some(vec![2])
        );
    }
}
