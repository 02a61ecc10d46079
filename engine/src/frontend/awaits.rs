//! Clients whose reply waits for the group: in `WAIT`, `FAILOVER`, `MEMBERS` or `SHUTDOWN`.
//!
//! Nothing wakes a core for them. It looks in each turn, and less often the longer they have waited.

use ringtide_resp::Writer;

use super::Frontend;
use crate::base::ClientId;
use crate::client::{Awaited, Client, Copies, Stage};
use crate::command::{CopyCounts, Error};
use crate::executor::Executor;
use crate::keyspace::ReplyTo;

const SHORTEST_PAUSE_NS: u64 = 100_000;
const LONGEST_PAUSE_NS: u64 = 20_000_000;

pub struct Await {
    to: ReplyTo,
    awaited: Awaited,
    since_ns: u64,
}

impl Await {
    pub fn next_look_ns(&self, now_ns: u64) -> u64 {
        let waited_ns = now_ns.saturating_sub(self.since_ns);
        let next_ns = now_ns + (waited_ns / 4).clamp(SHORTEST_PAUSE_NS, LONGEST_PAUSE_NS);
        match &self.awaited {
            Awaited::Copies(wanted) => next_ns.min(wanted.deadline_ns),
            _ => next_ns,
        }
    }
}

impl Frontend {
    /// Keeps the place of the reply, and holds the client's later commands behind it.
    #[cold]
    pub(super) fn begin_await(&mut self, executor: &Executor, id: ClientId, awaited: Awaited) {
        let ticket = self.clients[id].output.reserve(1);
        self.clients[id].output.hold_commands();
        self.holds.awaits.push(Await {
            to: self.address(id, ticket),
            awaited,
            since_ns: executor.runner.now.monotonic_ns,
        });
    }

    pub(super) fn answer_awaits(&mut self, executor: &mut Executor) {
        let mut awaits = std::mem::take(&mut self.holds.awaits);
        awaits.retain_mut(|it| {
            let reply = self.reply_to(executor, it);
            reply
                .map(|reply| self.answer(it.to, &reply, None))
                .is_none()
        });
        self.holds.awaits = awaits;
    }

    /// `None` while the wait goes on.
    fn reply_to(&self, executor: &mut Executor, wait: &mut Await) -> Option<Vec<u8>> {
        let mut reply = Vec::new();
        match (&mut wait.awaited, self.clients.at(wait.to)) {
            (Awaited::Shutdown(handover), _) => {
                if let Err(why) = handover.get()? {
                    tracing::warn!("stopping without a handover: {why}");
                }
                executor.runner.shared.request_shutdown();
            }
            (_, None) => {}
            (Awaited::Change(outcome), _) => match outcome.get()? {
                Ok(()) => Writer::new(&mut reply, Default::default()).ok(),
                Err(why) => {
                    (executor.runner).write_error(&Error::new(format!("ERR {why}")), &mut reply)
                }
            },
            (Awaited::Copies(wanted), Some(client)) => {
                let counts = count_copies(executor, client, wanted);
                let gives_up = client.stage > Stage::Open
                    || executor.runner.now.monotonic_ns >= wanted.deadline_ns;
                let counts = match counts {
                    Some(counts) if counts.satisfy(wanted) => counts,
                    counts if gives_up => counts.unwrap_or_default(),
                    _ => return None,
                };
                counts.write(wanted, &mut Writer::new(&mut reply, client.protocol));
            }
        }
        Some(reply)
    }
}

/// `None` until the client's writes have committed.
fn count_copies(executor: &Executor, client: &Client, wanted: &mut Copies) -> Option<CopyCounts> {
    let (mut commits, shared) = (client.output.awaited_commits(), &executor.runner.shared);
    if wanted.index.is_none() && commits.all(|it| executor.has_committed(it)) {
        wanted.index = Some(executor.member().map_or(0, |it| it.committed_index()));
        wanted.batches = Vec::from_iter(shared.storage.iter().flat_map(|it| it.written_batches()));
    }
    let index = wanted.index?;
    Some(match (&shared.group, &shared.storage) {
        (Some(view), _) => CopyCounts::in_group(&view.status(), index),
        (None, logs) => CopyCounts::alone(
            logs.as_ref()
                .is_some_and(|it| it.has_synced(&wanted.batches)),
        ),
    })
}
