//! Bounding the bytes of the replies to forwarded requests.
//!
//! A client's core cannot know how long the replies to the requests that it forwards will be. So
//! once a shard has written a lot for one client, it *parks* that client's further requests, in
//! order, and says so. The client's core releases them when there is room for more output.
//!
//! That cannot deadlock. The first unanswered request of a client comes after the reply that
//! parked it, so its shard is released at the latest when the client has nothing left to send.

use super::Core;
use super::message::{Message, Outcome, RequestHead};
use crate::driver::{ClientId, ShardId};
use crate::keyspace::ReplyTo;

/// How much a shard writes for one client out of one batch of requests, give or take one reply.
const REPLY_BYTES: usize = 512 * 1024;

/// The client whose requests are running, and where its replies began in their batch.
#[derive(Default)]
pub struct Streak {
    serial: u64,
    start: usize,
}

impl Core {
    /// Parks the request if its client's requests are parked. Otherwise it is about to run.
    #[inline]
    pub(super) fn parks(&mut self, streak: &mut Streak, head: &RequestHead, frames: &[u8]) -> bool {
        let to = head.origin.to;
        if !self.parked.is_empty()
            && let Some(parked) = self.parked.get_mut(&to.serial)
        {
            parked.frames.extend_from_slice(frames);
            let end = parked.frames.len();
            parked.heads.push(RequestHead {
                end,
                ..head.clone()
            });
            self.own_backlog_len -= usize::from(to.core == self.id);
            return true;
        }
        if streak.serial != to.serial {
            (streak.serial, streak.start) = (to.serial, self.reply_bytes(to.core));
        }
        false
    }

    /// Follows each request that has run.
    #[inline]
    pub(super) fn weigh_replies(&mut self, streak: &Streak, to: ReplyTo) {
        if self.reply_bytes(to.core) > streak.start + REPLY_BYTES {
            self.start_parking(to);
        }
    }

    #[inline]
    fn reply_bytes(&self, core: ShardId) -> usize {
        let batch = self.runner.replies.peek(core);
        batch.map_or(0, |replies| replies.bytes.len())
    }

    #[cold]
    fn start_parking(&mut self, to: ReplyTo) {
        self.parked.insert(to.serial, Box::default());
        let outcomes = &mut self.runner.replies.to(to.core).outcomes;
        outcomes.push((to, Outcome::Parked(self.id)));
        // This core's own clients can also run commands directly, which would overtake.
        if to.core == self.id
            && let Some(client) = self.clients.addressee(to)
        {
            client.output.hold_commands();
        }
    }

    /// On the client's core: `shard` runs nothing after the request `to` until it is released.
    pub(super) fn note_parking(&mut self, to: ReplyTo, shard: ShardId) {
        match self.clients.addressee(to) {
            Some(client) => client.parked_on.push((shard, to.ticket)),
            None => self.mesh.send(shard, Message::Forget { serial: to.serial }),
        }
    }

    /// Releases the shards whose replies have moved on to be sent, if the client can take more.
    pub(super) fn release_shards(&mut self, id: ClientId) {
        let client = &mut self.clients[id];
        if client.is_backlogged() && !client.output.is_starved() {
            return;
        }
        let (serial, output) = (client.serial, &client.output);
        let has_moved_on = |&mut (_, ticket): &mut _| output.has_passed(ticket);
        for (shard, _) in client.parked_on.extract_if(.., has_moved_on) {
            self.mesh.send(shard, Message::Release { serial });
        }
    }

    /// The parked requests of a closed client never run, like the rest of its input.
    pub(super) fn abandon_parked_requests(&mut self, id: ClientId) {
        let client = &mut self.clients[id];
        let serial = client.serial;
        for (shard, _) in client.parked_on.drain(..) {
            self.mesh.send(shard, Message::Forget { serial });
        }
    }

    pub(super) fn run_parked_requests(&mut self, serial: u64) {
        let requests = self.parked.remove(&serial).expect("one release each");
        let is_own = |head: &&RequestHead| head.origin.to.core == self.id;
        self.own_backlog_len += requests.heads.iter().filter(is_own).count();
        self.backlog.push_front(requests);
        self.run_backlog();
    }
}
