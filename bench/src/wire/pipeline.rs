//! The closed loop: send a batch, wait for all of its replies, send the next.

use std::cell::Cell;

use anyhow::{Result, ensure};

use super::drive::{Client, State, Turn};
use super::reply::{Checked, Reader, Stop};

pub trait Requests {
    fn write(&mut self, count: u64, out: &mut Vec<u8>);
}

pub trait Replies {
    /// Returns the bytes used and the number of replies that they completed.
    fn check(&mut self, input: &[u8]) -> Result<(usize, u64)>;
}

/// Requests rendered as they are needed, each with its number, counted from `first`.
pub fn rendered(first: u64, render: impl FnMut(u64, &mut Vec<u8>)) -> impl Requests {
    Rendered {
        next: first,
        render,
    }
}

struct Rendered<F> {
    next: u64,
    render: F,
}

impl<F: FnMut(u64, &mut Vec<u8>)> Requests for Rendered<F> {
    fn write(&mut self, count: u64, out: &mut Vec<u8>) {
        (self.next..self.next + count).for_each(|number| (self.render)(number, out));
        self.next += count;
    }
}

/// Replies checked one at a time. `check` sees a reply again if it was incomplete.
pub fn each(check: impl FnMut(&mut Reader) -> Checked<()>) -> impl Replies {
    Each(check)
}

struct Each<F>(F);

impl<F: FnMut(&mut Reader) -> Checked<()>> Replies for Each<F> {
    fn check(&mut self, input: &[u8]) -> Result<(usize, u64)> {
        let (mut rest, mut replies) = (input, 0);
        while !rest.is_empty() {
            let mut reader = Reader(rest);
            match self.0(&mut reader) {
                Ok(()) => (rest, replies) = (reader.0, replies + 1),
                Err(Stop::Incomplete) => break,
                Err(Stop::Wrong(error)) => return Err(error),
            }
        }
        Ok((input.len() - rest.len(), replies))
    }
}

/// Messages between producers and their receivers. It keeps producers from running so far ahead
/// that the server would drop a receiver, or that a rate would count undelivered work.
pub struct Flow {
    fanout: u64,
    /// A producer sends its next batch while no more messages than this are on their way.
    most_undelivered: u64,
    pub sent: Cell<u64>,
    pub delivered: Cell<u64>,
}

impl Flow {
    /// Each message is due at `fanout` receivers.
    pub fn new(fanout: u64) -> Self {
        Self {
            fanout,
            most_undelivered: 4096,
            sent: Cell::new(0),
            delivered: Cell::new(0),
        }
    }

    /// As [`Self::new`], for a producer that is never more than one batch ahead.
    pub fn in_step(fanout: u64) -> Self {
        Self {
            most_undelivered: 0,
            ..Self::new(fanout)
        }
    }

    pub fn deliver(&self, count: u64) -> Result<()> {
        self.delivered.update(|delivered| delivered + count);
        let due = self.sent.get() * self.fanout;
        ensure!(
            self.delivered.get() <= due,
            "the server delivered more messages than were sent"
        );
        Ok(())
    }

    /// The state of a receiver.
    pub fn state(&self) -> State {
        if self.undelivered() == 0 {
            State::Done
        } else {
            State::Busy
        }
    }

    fn undelivered(&self) -> u64 {
        self.sent.get() * self.fanout - self.delivered.get()
    }
}

pub struct Pipeline<'a, Q, R> {
    requests: Q,
    replies: R,
    depth: u64,
    quota: Option<u64>,
    flow: Option<&'a Flow>,
    sent: u64,
    answered: u64,
}

impl<'a, Q: Requests, R: Replies> Pipeline<'a, Q, R> {
    pub fn new(depth: u64, requests: Q, replies: R) -> Self {
        Self {
            requests,
            replies,
            depth,
            quota: None,
            flow: None,
            sent: 0,
            answered: 0,
        }
    }

    /// Sends exactly this many requests, whatever the time.
    pub fn exactly(self, requests: u64) -> Self {
        Self {
            quota: Some(requests),
            ..self
        }
    }

    /// Counts each request as a message in `flow`.
    pub fn feeding(self, flow: &'a Flow) -> Self {
        Self {
            flow: Some(flow),
            ..self
        }
    }

    pub fn answered(&self) -> u64 {
        self.answered
    }

    fn next_batch(&self, turn: Turn) -> u64 {
        match self.quota {
            Some(quota) => self.depth.min(quota - self.sent),
            None if turn.stopping => 0,
            None => self.depth,
        }
    }
}

impl<Q: Requests, R: Replies> Client for Pipeline<'_, Q, R> {
    fn send(&mut self, turn: Turn, out: &mut Vec<u8>) {
        let ahead = |flow: &Flow| flow.undelivered() > flow.most_undelivered * flow.fanout;
        if self.answered < self.sent || self.flow.is_some_and(ahead) {
            return;
        }
        let batch = self.next_batch(turn);
        self.requests.write(batch, out);
        self.sent += batch;
        if let Some(flow) = self.flow {
            flow.sent.update(|sent| sent + batch);
        }
    }

    fn receive(&mut self, _: Turn, input: &[u8]) -> Result<usize> {
        let (used, replies) = self.replies.check(input)?;
        self.answered += replies;
        ensure!(
            self.answered <= self.sent,
            "the server sent more replies than it got requests"
        );
        Ok(used)
    }

    fn state(&self, turn: Turn) -> State {
        let idle = self.answered == self.sent && self.next_batch(turn) == 0;
        if idle { State::Done } else { State::Busy }
    }
}
