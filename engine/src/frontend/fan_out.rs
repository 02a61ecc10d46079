//! Sending to many subscribers, a share of them in each turn.
//!
//! A send costs the kernel far more than a message costs here. So subscribers stand in line, and
//! the core takes requests between one share and the next. Other clients are answered meanwhile,
//! and what is published meanwhile leaves in the same send. The line moves in every turn: it holds
//! no message back while the core has time for it.

use std::collections::VecDeque;

use crate::base::ClientId;
use crate::client::Client;
use crate::config::Config;

/// A line up to this length is served whole, and ahead of the turn's replies.
const SHORT_LINE: usize = 6;
/// Of a longer one, a turn serves one in so many.
const SHARES: usize = 16;
/// A subscriber with this much to send has nothing to gain by waiting.
const FULL_SEND_BYTES: u64 = 60 * 1024;
/// The wait is not the subscriber's fault, so it may use only one in so many bytes of its limits.
const LIMIT_SHARES: u64 = 16;

/// Subscribers that have output, in the order in which it will be sent.
#[derive(Default)]
pub struct FanOut(VecDeque<ClientId>);

impl FanOut {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns whether the client's output now waits in the line.
    #[inline]
    pub fn admits(&mut self, id: ClientId, client: &mut Client, config: &Config) -> bool {
        let limit = &config.client_output_buffer_limit.pubsub;
        let unsent = client.output.unsent_bytes() as u64;
        let is_far_below = |bytes| bytes == 0 || unsent < bytes / LIMIT_SHARES;
        let joins = client.is_subscribed()
            && !client.output.is_starved()
            && unsent < FULL_SEND_BYTES
            && is_far_below(limit.hard_bytes)
            && is_far_below(limit.soft_bytes);
        if joins && !std::mem::replace(&mut client.is_in_fan_out, true) {
            self.0.push_back(id);
        }
        joins
    }

    /// How many subscribers this turn serves, and whether that is all of them.
    pub fn share(&self, is_last_turn: bool) -> (usize, bool) {
        let len = self.0.len();
        let share = match is_last_turn {
            true => len,
            false => len.min(SHORT_LINE.max(len / SHARES)),
        };
        (share, share == len)
    }

    pub fn pop(&mut self) -> ClientId {
        self.0.pop_front().expect("it was counted")
    }
}
