//! Holding each client to the rights of its user, also when those change.

use std::sync::Arc;

use super::Frontend;
use crate::acl::Denial;
use crate::client::Stage;
use crate::command::spec::Flags;
use crate::command::{Command, Error, TABLE};
use crate::driver::ClientId;
use crate::executor::{Executor, Runner};
use crate::keyspace::ReplyTo;
use crate::pubsub::index::TopicKind;
use crate::stats::ClientReport;

const NO_AUTH: Error = Error::fixed("NOAUTH Authentication required.");

impl Frontend {
    /// The error for a request that its client may not make.
    #[inline(never)]
    pub(super) fn objection(
        &mut self,
        runner: &Runner,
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
        self.log_denial(runner, denial, self.describe(runner, id));
        Some(error)
    }

    /// Checks one of `len` queued commands again as it is about to run, and writes any refusal.
    #[inline]
    pub(super) fn refuses_queued(
        &mut self,
        runner: &mut Runner,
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
        runner.write_error(&denial.error_at_exec(), out);
        let mut client = self.describe(runner, id);
        client.queued_commands = Some(len);
        self.log_denial(runner, denial, client);
        true
    }

    /// Answers a blocked request whose turn came after its right had gone.
    #[cold]
    pub(super) fn refuse_woken(&mut self, runner: &mut Runner, to: ReplyTo, denial: Denial) {
        if self.clients.addressee(to).is_some() {
            let error = denial.error();
            self.log_denial(runner, denial, self.describe(runner, to.client));
            self.end_wait(runner, to, Some(&error));
        }
    }

    /// For a refusal by a handler, whose client may have gone since.
    #[cold]
    pub(super) fn log_late_denial(&mut self, runner: &Runner, to: ReplyTo, denial: Denial) {
        match self.clients.addressee(to) {
            Some(_) => self.log_denial(runner, denial, self.describe(runner, to.client)),
            None => runner.shared.denials().counts[denial.reason as usize] += 1,
        }
    }

    #[cold]
    pub(super) fn log_denial_in_script(&self, runner: &Runner, id: ClientId, denial: Denial) {
        let mut client = self.describe(runner, id);
        client.is_in_script = true;
        self.log_denial(runner, denial, client);
    }

    fn describe(&self, runner: &Runner, id: ClientId) -> ClientReport {
        ClientReport::of(self.id, id, &self.clients[id], runner.now)
    }

    #[cold]
    fn log_denial(&self, runner: &Runner, denial: Denial, client: ClientReport) {
        let (now_ms, max_len) = (runner.now.unix_ms(), runner.config.acllog_max_len);
        let mut log = runner.shared.denials();
        log.add(denial, client, now_ms, max_len);
    }

    /// Brings each client up to date with its user, and closes those that have lost the user or a
    /// subscription. The client whose command is `running` first gets its reply.
    #[cold]
    pub(super) fn review_logins(&mut self, executor: &mut Executor, running: Option<ClientId>) {
        let ids: Vec<ClientId> = self.clients.iter().map(|(id, _)| id).collect();
        for id in ids {
            if self.follows_user(&executor.runner, id) {
                continue;
            }
            if Some(id) == running {
                self.clients[id].stage = Stage::Draining;
            } else {
                self.close(executor, id);
            }
        }
    }

    /// Returns whether the client may stay.
    pub(super) fn follows_user(&mut self, runner: &Runner, id: ClientId) -> bool {
        let client = &mut self.clients[id];
        let Some(user) = runner.users.get(client.login.user().id) else {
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
