//! Holding replies back until the log has the writes that they show.

use std::collections::VecDeque;

use super::Core;
use super::message::Message;
use crate::driver::{ClientId, ShardId};

/// Positions are numbers of batches in the log of this core's shard.
#[derive(Default)]
pub struct Commit {
    /// The batch with the shard's latest effect, as of when the shard was last here.
    pub position: u64,
    pub committed: u64,
    held: VecDeque<(u64, ShardId, Message)>,
    /// Clients with output behind a gate.
    pub gated: Vec<ClientId>,
}

impl Core {
    /// Lets out everything that shows no write after the batch `position`.
    pub(super) fn commit(&mut self, position: u64) {
        self.commit.committed = position;
        while let Some((_, core, message)) =
            self.commit.held.pop_front_if(|held| held.0 <= position)
        {
            self.mesh.send(core, message);
        }
        for id in self.commit.gated.drain(..) {
            self.clients.touch(id);
        }
    }

    /// Sends a message once all that this core's shard has done so far is committed.
    pub(super) fn send_when_committed(&mut self, core: ShardId, message: Message) {
        if self.commit.position <= self.commit.committed {
            self.mesh.send(core, message);
        } else {
            self.commit
                .held
                .push_back((self.commit.position, core, message));
        }
    }

    /// Sends the replies that have come from this core's shard.
    pub(super) fn send_replies(&mut self) {
        while let Some((core, replies)) = self.runner.replies.pop() {
            self.send_when_committed(core, Message::Replies(replies));
        }
    }

    /// Holds a client's output from `offset` on, if this core's shard has uncommitted writes.
    #[inline]
    pub(super) fn gate_output(&mut self, id: ClientId, offset: u64) {
        if self.commit.position > self.commit.committed {
            self.clients[id].output.gate(offset, self.commit.position);
        }
    }
}
