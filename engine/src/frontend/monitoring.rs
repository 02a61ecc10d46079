//! Showing the commands of this core's clients to the monitors of every core.
//!
//! A line travels as a published message does, and so has the same order.

use super::Frontend;
use super::dispatch::{Dispatch, Request};
use crate::acl::redacted;
use crate::client::Client;
use crate::command::spec::{Flags, Handler, Verb};
use crate::command::{Command, Error};
use crate::driver::{ClientId, Time};
use crate::executor::{Executor, Runner};
use crate::keyspace::Db;

const NO_KEYS: Error = Error::fixed("ERR Replica can't interact with the keyspace");

impl Frontend {
    /// Takes the place of [`Frontend::route`] while some core has a monitor.
    #[cold]
    pub(super) fn route_in_view(
        &mut self,
        executor: &mut Executor,
        id: ClientId,
        request: &Request,
    ) -> Dispatch {
        let Request { command, args, .. } = *request;
        let client = &mut self.clients[id];
        let is_about_data = command.has(Flags::READONLY | Flags::WRITE | Flags::MAY_PUBLISH);
        if client.is_monitor && is_about_data {
            self.refuse::<()>(&mut executor.runner, id, Some(command), NO_KEYS);
            return Dispatch::Taken;
        }
        let is_shown_by_exec = match (&mut client.transaction, command.spec.handler) {
            (Some(transaction), Handler::Transaction(Verb::Exec)) => {
                // Only on this core is it known whose commands they are.
                transaction.needs_session = true;
                transaction.exec_word = args[0].try_into().ok();
                !transaction.is_spoiled
            }
            (None, _) | (_, Handler::Transaction(_)) => false,
            (Some(_), _) => !command.has(Flags::UNQUEUED),
        };
        let dispatch = self.route(executor, id, request);
        if dispatch == Dispatch::Taken && !is_shown_by_exec {
            self.show_to_monitors(&executor.runner, id, command, args);
            self.pass_on_side_effects(&mut executor.runner, id);
        }
        dispatch
    }

    #[inline]
    pub(super) fn show_to_monitors(
        &mut self,
        runner: &Runner,
        id: ClientId,
        command: &Command,
        args: &[&[u8]],
    ) {
        if self.hub.monitors.are_anywhere() && !command.has(Flags::ADMIN | Flags::SKIP_MONITOR) {
            let client = &mut self.clients[id];
            self.hub.publish_line(&line(runner.now, client, args));
            // Its own line follows the reply, but an unsubscribe has to follow its messages.
            if client.is_monitor && !command.has(Flags::PUBSUB) {
                client.output.hold_pushes();
            }
        }
    }
}

/// As in `+1700000000.000123 [0 127.0.0.1:50000] "GET" "key"`.
#[cold]
pub fn line(now: Time, client: &Client, args: &[&[u8]]) -> Vec<u8> {
    let address = &client.peer.address;
    match address.strip_suffix(":0").filter(|_| client.peer.is_unix) {
        Some(path) => line_from(now, client.db, &format!("unix:{path}"), args),
        None => line_from(now, client.db, address, args),
    }
}

#[cold]
pub fn line_from(now: Time, db: Db, sender: &str, args: &[&[u8]]) -> Vec<u8> {
    let (seconds, micros) = (now.unix_us / 1_000_000, now.unix_us % 1_000_000);
    let text = format!("+{seconds}.{micros:06} [{} {sender}]", db.index());
    let mut line = text.into_bytes();
    for arg in redacted(args) {
        line.extend_from_slice(b" \"");
        for &byte in arg {
            match byte {
                0x07 => line.extend_from_slice(b"\\a"),
                0x08 => line.extend_from_slice(b"\\b"),
                b'\'' => line.push(byte),
                _ => line.extend(byte.escape_ascii()),
            }
        }
        line.push(b'"');
    }
    line.extend_from_slice(b"\r\n");
    line
}
