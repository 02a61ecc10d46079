//! Holding each client to the rights of its user, also when those change.

use std::sync::Arc;

use super::Core;
use crate::acl::Denial;
use crate::client::Stage;
use crate::command::spec::Flags;
use crate::command::{Command, Error, TABLE};
use crate::driver::ClientId;
use crate::keyspace::ReplyTo;
use crate::pubsub::index::TopicKind;
use crate::stats::ClientReport;

const NO_AUTH: Error = Error::fixed("NOAUTH Authentication required.");

impl Core {
    /// The error for a request that its client may not make.
    #[inline(never)]
    pub(super) fn objection(
        &mut self,
        id: ClientId,
        command: &Command,
        args: &[&[u8]],
    ) -> Option<Error> {
        let login = &self.clients[id].login;
        if login.needs_password() && !command.has(Flags::NO_AUTH) {
            return Some(NO_AUTH);
        }
        let denial = login.user().check(command, args).err()?;
        let error = denial.error();
        self.log_denial(denial, self.describe(id));
        Some(error)
    }

    /// Checks one of `len` queued commands again as it is about to run, and writes any refusal.
    #[inline]
    pub(super) fn refuses_queued(
        &mut self,
        id: ClientId,
        (command, args): (&Command, &[&[u8]]),
        len: usize,
        out: &mut Vec<u8>,
    ) -> bool {
        let login = &self.clients[id].login;
        if login.is_unrestricted() {
            return false;
        }
        let Err(denial) = login.user().check(command, args) else {
            return false;
        };
        self.runner.write_error(&denial.error_at_exec(), out);
        let mut client = self.describe(id);
        client.queued_commands = Some(len);
        self.log_denial(denial, client);
        true
    }

    /// Answers a blocked request whose turn came after its right had gone.
    #[cold]
    pub(super) fn refuse_woken(&mut self, to: ReplyTo, denial: Denial) {
        if self.clients.addressee(to).is_some() {
            let error = denial.error();
            self.log_denial(denial, self.describe(to.client));
            self.end_wait(to, Some(&error));
        }
    }

    fn describe(&self, id: ClientId) -> ClientReport {
        ClientReport::of(self.id, id, &self.clients[id], self.runner.now)
    }

    #[cold]
    fn log_denial(&self, denial: Denial, client: ClientReport) {
        let (now_ms, max_len) = (self.runner.now.unix_ms(), self.runner.config.acllog_max_len);
        let mut log = self.runner.shared.denials();
        log.add(denial, client, now_ms, max_len);
    }

    /// Brings each client up to date with its user, and closes those that have lost the user or a
    /// subscription. The client whose command is `running` first gets its reply.
    #[cold]
    pub(super) fn review_logins(&mut self, running: Option<ClientId>) {
        let ids: Vec<ClientId> = self.clients.iter().map(|(id, _)| id).collect();
        for id in ids {
            if self.follows_user(id) {
                continue;
            }
            if Some(id) == running {
                self.clients[id].stage = Stage::Draining;
            } else {
                self.close(id);
            }
        }
    }

    /// Returns whether the client may stay.
    fn follows_user(&mut self, id: ClientId) -> bool {
        let client = &mut self.clients[id];
        let Some(user) = self.runner.users.get(client.login.user().id) else {
            client.login.revoke();
            // One that deleted its own user is already on its way out, with a reply to collect.
            return client.stage == Stage::Draining;
        };
        if Arc::ptr_eq(user, client.login.user()) {
            return true;
        }
        client.login.follow(user);
        // Only here, and not on the core of its keys, is a transaction checked again.
        if let Some(transaction) = &mut client.transaction {
            transaction.needs_session = true;
        }
        let mut topics = self.hub.topics.names(&self.clients[id].subscriptions);
        let may_hear_all = topics.all(|(kind, name)| match kind {
            TopicKind::Pattern => user.may_hear_pattern(name),
            TopicKind::Channel | TopicKind::Sharded => user.may_hear(name),
        });
        may_hear_all && self.may_keep_watching(id)
    }

    /// Whether the client's user could ask again for its streams, and for `MONITOR` if it has that.
    pub(super) fn may_keep_watching(&self, id: ClientId) -> bool {
        let client = &self.clients[id];
        let may_run = |args: &[&[u8]]| {
            let command = TABLE.find(args[0]).expect("it is in the table");
            client.login.user().check(command, args).is_ok()
        };
        let mut names = client.streams.feeds.keys();
        names.all(|name| may_run(&[b"xsubscribe", name, b"$"]))
            && (!client.is_monitor || may_run(&[b"monitor"]))
    }
}
