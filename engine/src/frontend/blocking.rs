//! A blocked client as its own core sees it: its wake, its timeout, and its going away.

use std::collections::BTreeSet;

use ringtide_resp::Writer;

use super::Frontend;
use crate::base::ClientId;
use crate::client::{Blocked, Client, Stage, StreamedReply};
use crate::command::Error;
use crate::executor::{Outcome, Outcomes, Runner};
use crate::keyspace::ReplyTo;

/// When each blocked client times out, on the monotonic clock.
#[derive(Default)]
pub struct Deadlines(BTreeSet<(u64, u32)>);

impl Deadlines {
    #[inline]
    pub fn first_ns(&self) -> u64 {
        self.0.first().map_or(u64::MAX, |first| first.0)
    }

    /// The client is blocked no longer.
    pub fn clear(&mut self, id: ClientId, client: &mut Client) {
        if let Some(deadline_ns) = client.blocked.take().and_then(|it| it.deadline_ns) {
            self.0.remove(&(deadline_ns, id.0));
        }
    }
}

impl Frontend {
    pub(super) fn accept_outcomes(&mut self, runner: &mut Runner, outcomes: Outcomes) {
        let mut start = 0;
        for (to, outcome) in outcomes.list {
            match outcome {
                Outcome::Reply { end, streamed } => {
                    self.answer(to, &outcomes.bytes[start..end], streamed);
                    start = end;
                }
                Outcome::Blocked { timeout_ms } => self.begin_wait(runner, to, timeout_ms),
                Outcome::HungUp => self.drop_wait(to),
                Outcome::Denied(denial) => self.refuse_woken(runner, to, *denial),
                Outcome::Remark(remark) => {
                    runner.remarks.push(*remark);
                    self.log_remarks(runner, to);
                }
            }
        }
    }

    /// Fills the place that a ticket has kept.
    #[inline]
    pub(super) fn answer(
        &mut self,
        to: ReplyTo,
        reply: &[u8],
        streamed: Option<Box<dyn StreamedReply>>,
    ) {
        let Some(client) = self.clients.addressee(to) else {
            return;
        };
        client.output.complete(to.ticket, reply, streamed);
        client.wait_token.forget_wake();
        if client.blocked.is_some() {
            client.is_urgent = true;
            self.deadlines.clear(to.client, client);
        }
    }

    /// A request has been put in line. Its reply may have overtaken this news.
    fn begin_wait(&mut self, runner: &Runner, to: ReplyTo, timeout_ms: Option<u64>) {
        let client = self.clients.addressee(to);
        let Some(client) = client.filter(|client| client.output.awaits(to.ticket)) else {
            return;
        };
        let now_ns = runner.now.monotonic_ns;
        let deadline_ns = timeout_ms.map(|it| now_ns.saturating_add(it.saturating_mul(1_000_000)));
        client.blocked = Some(Blocked {
            ticket: to.ticket,
            deadline_ns,
        });
        (self.deadlines.0).extend(deadline_ns.map(|deadline_ns| (deadline_ns, to.client.0)));
        if client.stage != Stage::Open {
            self.abandon_wait(to.client);
        }
    }

    /// Takes the right to answer a blocked client. Without it, a reply is on its way.
    fn claim_wait(&mut self, id: ClientId) -> Option<ReplyTo> {
        let client = &self.clients[id];
        let ticket = client.blocked?.ticket;
        (client.wait_token.claim(ticket)).then(|| self.address(id, ticket))
    }

    /// Ends the wait of a client that has closed its end, if it is blocked.
    pub(super) fn abandon_wait(&mut self, id: ClientId) {
        if let Some(to) = self.claim_wait(id) {
            self.drop_wait(to);
        }
    }

    /// A claimed request gets no reply, and nothing behind it runs. Earlier replies still go out.
    fn drop_wait(&mut self, to: ReplyTo) {
        if let Some(client) = self.clients.addressee(to) {
            client.stage = Stage::Draining;
            self.answer(to, &[], None);
        }
    }

    #[inline]
    pub(super) fn time_out_blocked_clients(&mut self, runner: &mut Runner) {
        while self.deadlines.first_ns() <= runner.now.monotonic_ns
            && let Some((_, index)) = self.deadlines.0.pop_first()
        {
            if let Some(to) = self.claim_wait(ClientId(index)) {
                self.end_wait(runner, to, None);
            }
        }
    }

    /// Answers a claimed request with an error, or else as on a timeout.
    pub(super) fn end_wait(&mut self, runner: &mut Runner, to: ReplyTo, error: Option<&Error>) {
        let Some(client) = self.clients.addressee(to) else {
            return;
        };
        self.has_worked = true;
        let mut reply = Vec::new();
        let stats = &mut runner.stats.commands[client.last_command.expect("it sent a command")];
        stats.calls += 1;
        stats.failed += u64::from(error.is_some());
        match error {
            Some(error) => runner.write_error(error, &mut reply),
            None => Writer::new(&mut reply, client.protocol).null_array(),
        }
        self.answer(to, &reply, None);
    }
}
