//! A blocked client as its own core sees it: its timeout, and its going away.

use ringtide_resp::Writer;

use super::Core;
use crate::client::{Blocked, Stage};
use crate::command::Error;
use crate::driver::ClientId;
use crate::keyspace::ReplyTo;

impl Core {
    /// A request has been put in line. Its reply may have overtaken this news.
    pub(super) fn begin_wait(&mut self, to: ReplyTo, timeout_ms: Option<u64>) {
        let Some(client) = self
            .clients
            .addressee(to)
            .filter(|client| client.output.awaits(to.ticket))
        else {
            return;
        };
        let now_ns = self.runner.now.monotonic_ns;
        let deadline_ns = timeout_ms
            .map(|timeout_ms| now_ns.saturating_add(timeout_ms.saturating_mul(1_000_000)));
        client.blocked = Some(Blocked {
            ticket: to.ticket,
            deadline_ns,
        });
        self.deadlines
            .extend(deadline_ns.map(|deadline_ns| (deadline_ns, to.client.0)));
        if client.stage != Stage::Open {
            self.abandon_wait(to.client);
        }
    }

    pub(super) fn clear_deadline(&mut self, id: ClientId) {
        if let Some(Blocked {
            deadline_ns: Some(deadline_ns),
            ..
        }) = self.clients[id].blocked.take()
        {
            self.deadlines.remove(&(deadline_ns, id.0));
        }
    }

    /// Takes the right to answer a blocked client. Without it, a reply is on its way.
    fn claim_wait(&mut self, id: ClientId) -> Option<ReplyTo> {
        let client = &self.clients[id];
        let ticket = client.blocked?.ticket;
        client
            .wait_token
            .claim(ticket)
            .then(|| self.origin(id, ticket).to)
    }

    /// Ends the wait of a client that has closed its end, if it is blocked.
    pub(super) fn abandon_wait(&mut self, id: ClientId) {
        if let Some(to) = self.claim_wait(id) {
            self.drop_wait(to);
        }
    }

    /// A claimed request gets no reply, and nothing behind it runs. Earlier replies still go out.
    pub(super) fn drop_wait(&mut self, to: ReplyTo) {
        if let Some(client) = self.clients.addressee(to) {
            client.stage = Stage::Draining;
            self.answer(to, &[], None);
        }
    }

    #[inline]
    pub(super) fn time_out_blocked_clients(&mut self) {
        while self
            .deadlines
            .first()
            .is_some_and(|&(deadline_ns, _)| deadline_ns <= self.runner.now.monotonic_ns)
        {
            let (_, index) = self.deadlines.pop_first().expect("there is a first");
            if let Some(to) = self.claim_wait(ClientId(index)) {
                self.end_wait(to, None);
            }
        }
    }

    /// Answers a claimed request with an error, or else as on a timeout.
    pub(super) fn end_wait(&mut self, to: ReplyTo, error: Option<&Error>) {
        let Some(client) = self.clients.addressee(to) else {
            return;
        };
        self.has_worked = true;
        let mut reply = Vec::new();
        let stats =
            &mut self.runner.stats.commands[client.last_command.expect("it sent a command")];
        stats.calls += 1;
        stats.failed += u64::from(error.is_some());
        match error {
            Some(error) => self.runner.write_error(error, &mut reply),
            None => Writer::new(&mut reply, client.protocol).null_array(),
        }
        self.answer(to, &reply, None);
    }
}
