//! Applying a master's stream of commands.
//!
//! The bookmark moves in *units*. A unit is a transaction, or a command outside one.

use ringtide_resp::{Args, Limits, Request, RequestParser};

use crate::acl::Renames;
use crate::base::ClientId;
use crate::command::spec::Handler;
use crate::command::{Command, TABLE};
use crate::executor::Executor;
use crate::frontend::Frontend;
use crate::frontend::forward::origin;
use crate::keyspace::{Bookmark, Db, Phase};
use crate::label::Label;
use crate::spec::{canonical_integer, is};

/// The master has held its clients to limits of its own.
const LIMITS: Limits = Limits {
    max_bulk_len: usize::MAX,
    max_args: usize::MAX,
    max_inline_len: 64,
};
const GARBLED: &str = "the master has sent something that is not a command";

/// What one of the master's commands asks for.
enum Step {
    /// Nothing that concerns the data.
    Pass,
    Select(Db),
    Run(&'static Command),
}

impl Step {
    fn of(args: &[&[u8]], databases: usize) -> Result<Self, String> {
        let is_any = |word: &[u8], names: &[&str]| names.iter().any(|name| is(word, name));
        match *args {
            [name, ..] if is_any(name, &["MULTI", "EXEC", "PING", "REPLCONF"]) => Ok(Self::Pass),
            // There are no functions here, so these leave none either way.
            [name, verb, ..] if is(name, "FUNCTION") && is_any(verb, &["FLUSH", "DELETE"]) => {
                Ok(Self::Pass)
            }
            // Redis 6 passes on its cache of scripts, though it sends their effects as later ones do.
            [name, verb, ..] if is(name, "SCRIPT") && is_any(verb, &["LOAD", "FLUSH"]) => {
                Ok(Self::Pass)
            }
            [name, number] if is(name, "SELECT") => {
                let db = canonical_integer(number).and_then(|it| Db::among(it, databases));
                let why = "there is no such database here; raise the setting databases";
                db.map(Self::Select).ok_or_else(|| cannot_apply(args, why))
            }
            _ => {
                let is_fit = |it: &&Command| {
                    let is_publish = matches!(it.name, "publish" | "spublish");
                    (is_publish || matches!(it.spec.handler, Handler::Keyed(_)))
                        && it.spec.accepts(args.len())
                };
                let command = TABLE.resolve(args).ok().filter(is_fit);
                let why = "ringtide does not take this command from a master";
                command
                    .map(Self::Run)
                    .ok_or_else(|| cannot_apply(args, why))
            }
        }
    }
}

/// Shows the command's name, and the word that is its key as a rule. The rest may be private.
fn cannot_apply(args: &[&[u8]], why: &str) -> String {
    let words = args
        .iter()
        .take(2)
        .map(|it| Label::of(it).as_str().to_owned());
    let words = Vec::from_iter(words).join(" ");
    format!("the master's command \"{words}\" cannot be applied: {why}")
}

/// Finds the arguments of the command that `bytes` start with, and returns its length. `None` if it
/// is not whole.
fn parse<'a>(
    bytes: &'a [u8],
    args: &mut Args<'a>,
    renames: &Renames,
) -> Result<Option<usize>, String> {
    match RequestParser::default().parse(bytes, &LIMITS, args) {
        Ok(Request::Command { consumed }) => {
            // A master passes on the names of `rename-command`, and true ones for what it rewrites.
            if let Some(name) = renames.true_name(args[0])
                && TABLE.find(args[0]).is_none()
            {
                args[0] = name;
            }
            Ok(Some(consumed))
        }
        Ok(Request::Incomplete) => Ok(None),
        // A master sends line feeds to keep a link open, but only before its dump.
        _ => Err(GARBLED.into()),
    }
}

/// The length of the unit that `bytes` start with, if it is whole. It fails if any of the unit's
/// commands is unknown, so that none of them runs.
fn measure_unit(
    bytes: &[u8],
    databases: usize,
    renames: &Renames,
) -> Result<Option<usize>, String> {
    let (mut args, mut len, mut is_open) = (Args::new(), 0, false);
    while let Some(command_len) = parse(&bytes[len..], &mut args, renames)? {
        Step::of(&args, databases)?;
        len += command_len;
        is_open = is(args[0], "MULTI") || (is_open && !is(args[0], "EXEC"));
        if !is_open {
            return Ok(Some(len));
        }
    }
    Ok(None)
}

/// Why a command failed, and whether an earlier one of its unit has taken effect.
struct Failure {
    why: String,
    is_torn: bool,
}

impl Frontend {
    /// Runs the whole units that `bytes` start with, up to one that fails.
    pub(super) fn apply(
        &mut self,
        executor: &mut Executor,
        id: ClientId,
        bookmark: &mut Bookmark,
        mut bytes: &[u8],
    ) -> Result<(), String> {
        let databases = executor.runner.config.databases;
        let db = Db::among(bookmark.place.db.try_into().unwrap_or(i64::MAX), databases);
        let mut db = db.ok_or("the master's database is beyond the setting databases")?;
        while let Some(len) = measure_unit(bytes, databases, &executor.runner.shared.renames)? {
            let unit = bytes.split_off(..len).expect("it was measured");
            if let Err(failure) = self.run_unit(executor, id, &mut db, unit) {
                if failure.is_torn {
                    bookmark.phase = Phase::Torn;
                }
                return Err(failure.why);
            }
            bookmark.place.offset += len as u64;
            bookmark.place.db = db.index() as u64;
        }
        Ok(())
    }

    /// Runs whole commands that this server has written for itself.
    pub(super) fn run_own_commands(
        &mut self,
        executor: &mut Executor,
        id: ClientId,
        mut db: Db,
        bytes: &[u8],
    ) -> Result<(), String> {
        (self.run_unit(executor, id, &mut db, bytes)).map_err(|failure| failure.why)
    }

    fn run_unit(
        &mut self,
        executor: &mut Executor,
        id: ClientId,
        db: &mut Db,
        mut bytes: &[u8],
    ) -> Result<(), Failure> {
        let (mut args, mut is_torn) = (Args::new(), false);
        while let Ok(Some(len)) = parse(bytes, &mut args, &executor.runner.shared.renames) {
            bytes = &bytes[len..];
            let fail = |why| Failure { why, is_torn };
            match Step::of(&args, executor.runner.config.databases).map_err(fail)? {
                Step::Pass => {}
                Step::Select(selected) => *db = selected,
                Step::Run(command) => {
                    self.clients[id].db = *db;
                    (self.run_followed(executor, id, (command, &args))).map_err(fail)?;
                    is_torn = true;
                }
            }
        }
        Ok(())
    }

    fn run_followed(
        &mut self,
        executor: &mut Executor,
        id: ClientId,
        (command, args): (&Command, &[&[u8]]),
    ) -> Result<(), String> {
        let (mut reply, has_log) = (std::mem::take(&mut self.scratch.reply), executor.has_log());
        let mut outcome = Ok(());
        if let Handler::Keyed(_) = command.spec.handler {
            let origin = origin(&self.clients[id]);
            let (runner, shards) = executor.at_hand();
            outcome = runner.run_followed(shards, origin, (command, args), &mut reply);
        } else {
            // Like the writes around it, a message is shown only once the bookmark is past it.
            self.publish_notifications(&mut executor.runner, has_log);
            self.run_session(executor, id, (command, args), has_log, &mut reply);
        }
        self.keep_reply_buffer(reply);
        self.show_to_monitors(&executor.runner, id, command, args);
        outcome.map_err(|error| cannot_apply(args, Label::of(error.text()).as_str()))
    }
}
