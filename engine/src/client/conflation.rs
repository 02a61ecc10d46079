//! The newest message of each channel, held for a subscriber that has fallen behind.

use ahash::AHashMap;

use super::Output;

/// What holding a message takes beside its bytes.
const OVERHEAD_BYTES: usize = 96;

struct Held {
    arrival: u64,
    payload: Vec<u8>,
}

#[derive(Default)]
pub struct Conflation {
    /// By all of the frame before the payload: its kind, any pattern, and the channel.
    newest: AHashMap<Box<[u8]>, Held>,
    /// The frames that came meanwhile and may not be skipped.
    queued: Vec<u8>,
    /// Where each run of those ends, and the last arrival before it.
    queued_runs: Vec<(usize, u64)>,
    last_arrival: u64,
    /// Of the newest messages.
    held_bytes: usize,
    /// Whether the send in progress has outlasted a turn, which means that the socket is full.
    pub is_stalled: bool,
    /// How much its socket has been told to queue at most, or 0 if it has not.
    pub socket_limit_bytes: u64,
    /// Whether what is held has let the client's commands go first.
    has_yielded: bool,
    /// How many messages were replaced by newer ones.
    pub skipped: u64,
}

impl Conflation {
    pub fn is_behind(&self, output: &Output, behind_bytes: usize) -> bool {
        self.held_bytes > 0
            || (self.is_stalled && output.is_sending() && output.unsent_bytes() >= behind_bytes)
    }

    #[inline]
    pub fn held_bytes(&self) -> usize {
        self.held_bytes + self.queued.len()
    }

    /// The part of that which may not be skipped.
    #[inline]
    pub fn queued_bytes(&self) -> usize {
        self.queued.len()
    }

    /// Keeps frames in their place behind the messages that are held.
    pub fn queue(&mut self, frames: &[u8]) {
        self.queued.extend_from_slice(frames);
        self.queued_runs.pop_if(|run| run.1 == self.last_arrival);
        (self.queued_runs).push((self.queued.len(), self.last_arrival));
    }

    /// `head` and `payload` are the two parts of one frame.
    pub fn hold(&mut self, head: &[u8], payload: &[u8]) {
        self.last_arrival += 1;
        self.held_bytes += payload.len();
        let newer = Held {
            arrival: self.last_arrival,
            payload: payload.to_vec(),
        };
        if let Some(held) = self.newest.get_mut(head) {
            self.held_bytes -= std::mem::replace(held, newer).payload.len();
            self.skipped += 1;
        } else {
            self.held_bytes += head.len() + OVERHEAD_BYTES;
            self.newest.insert(head.into(), newer);
        }
    }

    /// Writes all that is held, in the order in which it was published.
    #[inline]
    pub fn release(&mut self, output: &mut Output) {
        if self.held_bytes > 0 {
            self.write_held(output);
        }
    }

    /// Releases what is held if the subscriber has caught up. That can fill the output again, so
    /// commands that wait for room get one turn first. Returns whether to offer again after it.
    pub fn offer(&mut self, output: &mut Output, has_commands: bool, behind_bytes: usize) -> bool {
        if self.held_bytes == 0 || output.unsent_bytes() >= behind_bytes / 2 {
            return false;
        }
        if has_commands && !self.has_yielded {
            self.has_yielded = true;
        } else {
            self.release(output);
        }
        self.has_yielded
    }

    fn write_held(&mut self, output: &mut Output) {
        let mut messages: Vec<_> = std::mem::take(&mut self.newest).into_iter().collect();
        messages.sort_unstable_by_key(|(_, held)| held.arrival);
        let (out, queued) = (output.push_lane(), std::mem::take(&mut self.queued));
        let mut runs = std::mem::take(&mut self.queued_runs).into_iter().peekable();
        let mut written = 0;
        for (head, held) in messages {
            while let Some((end, _)) = runs.next_if(|run| run.1 < held.arrival) {
                out.extend_from_slice(&queued[std::mem::replace(&mut written, end)..end]);
            }
            out.extend_from_slice(&head);
            out.extend_from_slice(&held.payload);
        }
        out.extend_from_slice(&queued[written..]);
        output.exempt_from_limit();
        (self.held_bytes, self.has_yielded) = (0, false);
    }
}
