//! Finding a request's command, and refusing what its client may not run now.

use super::Frontend;
use crate::base::ClientId;
use crate::client::{Client, Stage};
use crate::command::spec::{Flags, Handler, Verb};
use crate::command::{Command, Error, TABLE, transaction};
use crate::executor::{Executor, Runner};

pub const OUT_OF_MEMORY: Error =
    Error::fixed("OOM command not allowed when used memory > 'maxmemory'.");

#[derive(Clone, Copy, PartialEq, Eq)]
#[must_use]
pub enum Dispatch {
    Taken,
    /// Nothing was done. The command is offered again when its client may run.
    Later,
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub command: &'static Command,
    pub args: &'a [&'a [u8]],
    /// The RESP that `args` lie in.
    pub frame: &'a [u8],
}

impl Request<'_> {
    /// About how much it will log.
    #[inline]
    pub fn write_bytes(&self) -> usize {
        match self.command.has(Flags::WRITE) {
            true => self.frame.len(),
            false => 0,
        }
    }
}

impl Frontend {
    #[inline]
    pub(super) fn dispatch(
        &mut self,
        executor: &mut Executor,
        id: ClientId,
        args: &[&[u8]],
        frame: &[u8],
    ) -> Dispatch {
        if executor.memory().is_awaited && self.waits_for_memory(executor, id, args) {
            return Dispatch::Later;
        }
        if !self.role.is_leading() && self.waits_for_leader(&executor.runner, id, args) {
            return Dispatch::Later;
        }
        if self.scripts.are_long && self.waits_for_script(&executor.runner, id, args) {
            return Dispatch::Later;
        }
        let request = |command| Request {
            command,
            args,
            frame,
        };
        let dispatch = match self.admit(executor, id, args).map(request) {
            Some(request)
                if self.holds.pause_end_ns.is_some()
                    && self.waits_for_unpause(&executor.runner, id, &request) =>
            {
                Dispatch::Later
            }
            Some(request) if self.hub.monitors.are_anywhere() => {
                self.route_in_view(executor, id, &request)
            }
            Some(request) => self.route(executor, id, &request),
            None => Dispatch::Taken,
        };
        if dispatch == Dispatch::Taken {
            self.clients[id].end_command();
        }
        dispatch
    }

    /// Holds the client back while blocks leave memory, if this request of its would take some.
    #[cold]
    fn waits_for_memory(&mut self, executor: &Executor, id: ClientId, args: &[&[u8]]) -> bool {
        let client = &mut self.clients[id];
        client.is_held = TABLE
            .resolve(args)
            .is_ok_and(|it| takes_memory(executor, it, client) || runs_script(it, client));
        if !client.is_held {
            return false;
        }
        self.holds.memory.push(self.address(id, 0));
        if let Some(status) = &executor.runner.shared.storage {
            status.cold.count_held_write();
        }
        true
    }

    /// Finds the command, or refuses the request.
    #[inline]
    fn admit(
        &mut self,
        executor: &mut Executor,
        id: ClientId,
        args: &[&[u8]],
    ) -> Option<&'static Command> {
        let command = match TABLE.resolve(args) {
            Ok(command) => command,
            Err(_) if self.drops_http(executor, id, args[0]) => return None,
            Err(error) => return self.refuse(&mut executor.runner, id, None, error),
        };
        let client = &mut self.clients[id];
        client.last_command = Some(command.id);
        if client.has_failed && command.has(Flags::BLOCKING) {
            // It would take a job that nobody gets.
            client.stage = Stage::Draining;
            return None;
        }
        let error = if !command.spec.accepts(args.len()) {
            Error::arity(&command.full_name)
        } else if client.transaction.is_some() && command.has(Flags::NO_MULTI) {
            transaction::NOT_ALLOWED
        } else if !client.login.is_unrestricted()
            && let Some(error) = self.objection(&executor.runner, id, command, args)
        {
            error
        } else if !self.role.is_leading()
            && self.is_for_next_leader(&executor.runner, id, command, args)
        {
            self.clients[id].stage = Stage::Draining;
            return None;
        } else if self.role.may_object()
            && let Some(error) = self.group_objection(&executor.runner, id, command, args)
        {
            error
        } else if self.scripts.are_long
            && let Some(error) = self.busy_objection(&executor.runner, command, args)
        {
            error
        } else if executor.memory().is_exhausted
            && takes_memory(executor, command, &self.clients[id])
        {
            OUT_OF_MEMORY
        } else if self.clients[id].is_in_subscriber_mode() && !command.has(Flags::WHILE_SUBSCRIBED)
        {
            Error::subscribers_only(&command.full_name)
        } else {
            return Some(command);
        };
        self.refuse(&mut executor.runner, id, Some(command), error)
    }

    #[cold]
    pub(super) fn refuse<T>(
        &mut self,
        runner: &mut Runner,
        id: ClientId,
        command: Option<&Command>,
        mut error: Error,
    ) -> Option<T> {
        let client = &mut self.clients[id];
        if let Some(transaction) = &mut client.transaction {
            transaction.is_spoiled = true;
        }
        if let Some(command) = command {
            runner.stats.commands[command.id].rejected += 1;
            if matches!(command.spec.handler, Handler::Transaction(Verb::Exec)) {
                (client.transaction, client.watched) = (None, None);
                error = transaction::aborted_by(&error);
            }
        } else {
            client.last_command = None;
        }
        // The command may have been refused only when it was offered again.
        self.holds.take_scrape(client.serial);
        runner.write_error(&error, client.output.tail());
        None
    }
}

/// Whether it runs a script that may write, which shows only then whether it takes memory.
fn runs_script(command: &Command, client: &Client) -> bool {
    match (&command.spec.handler, &client.transaction) {
        (Handler::Transaction(Verb::Exec), Some(it)) => it.has_script,
        (Handler::Script(form), None) => !form.is_read_only,
        _ => false,
    }
}

fn takes_memory(executor: &Executor, command: &Command, client: &Client) -> bool {
    let (flags, adds_data) = match (&command.spec.handler, &client.transaction) {
        (Handler::Transaction(Verb::Exec), Some(it)) => (it.flags, it.adds_data),
        _ => (command.flags, command.flags.adds_data()),
    };
    let drains = flags.contains(Flags::FOR_CONSUMERS) && !adds_data;
    flags.contains(Flags::DENYOOM) && !(drains && executor.memory().spares_consumers)
}
