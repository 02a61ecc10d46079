//! A command that a script calls: whether it may run, and running it.

use ringtide_resp::{Protocol, Writer};

use super::run::Run;
use super::side_effects::Event;
use crate::base::ClientId;
use crate::client::StreamedReply;
use crate::command::spec::{Flags, Handler};
use crate::command::{Command, DISK_FULL, Error, INLINE_BYTES, TABLE};
use crate::executor::{Executor, Mode, Origin, Runner};
use crate::frontend::Frontend;
use crate::frontend::dispatch::OUT_OF_MEMORY;
use crate::frontend::forward::origin;
use crate::keyspace::Shard;
use crate::script::ScriptFlags;
use crate::stats::Remark;
use crate::stats::Scope;

const UNKNOWN: Error = Error::fixed("ERR Unknown Redis command called from script");
const ARITY: Error = Error::fixed("ERR Wrong number of args calling Redis command from script");
const FORBIDDEN: Error = Error::fixed("ERR This Redis command is not allowed from script");
const NO_WRITES: Error = Error::fixed("ERR Write commands are not allowed from read-only scripts.");

/// The arguments of a call, or what is wrong with them.
type Call<'a> = Result<&'a [&'a [u8]], &'static str>;

/// The reply is in the run's buffer.
pub enum Answer {
    Whole,
    Begun(Box<dyn StreamedReply>),
    /// Nothing was done. The call is to be made again in a later turn.
    Later,
    NeedsAllShards,
    Killed,
}

/// Why a script may not begin to write now, with a command that has these flags.
#[inline]
pub fn write_objection(executor: &mut Executor, run: &Run, flags: Flags) -> Option<Error> {
    if run.group_objection.is_some() {
        run.group_objection.clone()
    } else if flags.contains(Flags::DENYOOM)
        && executor.memory().is_exhausted
        && !run.script.flags.contains(ScriptFlags::ALLOW_OOM)
    {
        Some(OUT_OF_MEMORY)
    } else {
        let (_, shards) = executor.at_hand();
        let lacks_room = match flags.adds_data() {
            true => run.is_group_disk_full || shards.iter().any(|it| it.journal.is_full()),
            false => !shards.iter().all(|it| it.journal.admits_any_draining()),
        };
        lacks_room.then_some(DISK_FULL)
    }
}

fn refuse(run: &mut Run, command: Option<&Command>, error: &Error) -> Answer {
    if let Some(command) = command {
        run.side_effects.count_of(command).rejected += 1;
    }
    run.side_effects.answer_with(error);
    Answer::Whole
}

impl Frontend {
    #[inline]
    pub(super) fn call(
        &mut self,
        executor: &mut Executor,
        id: ClientId,
        run: &mut Run,
        protocol: Protocol,
        call: Call,
    ) -> Answer {
        let args = match call {
            Ok(args) => args,
            Err(text) => return refuse(run, None, &Error::fixed(text)),
        };
        let translated;
        let args = match self.is_renaming(&executor.runner, args[0]) {
            false => args,
            true => {
                translated = executor.runner.shared.renames.translate(args);
                match &translated {
                    Some(args) => &args[..],
                    None => return refuse(run, None, &UNKNOWN),
                }
            }
        };
        let Ok(command) = TABLE.resolve(args) else {
            return refuse(run, None, &UNKNOWN);
        };
        let writes = command.has(Flags::WRITE) && !command.is_query(args);
        if let Some(error) = self.script_objection(id, run, (command, args), writes) {
            return refuse(run, Some(command), &error);
        }
        if run.shards.is_some() && !self.stays_within(&executor.runner, run, command, args) {
            return Answer::NeedsAllShards;
        }
        // Once it has written, it runs to its end.
        if writes && !run.has_written {
            if let Some(error) = write_objection(executor, run, command.flags) {
                return refuse(run, Some(command), &error);
            }
            if run.long_run.as_ref().is_some_and(|it| !it.begin_writing()) {
                return Answer::Killed;
            }
            run.has_written = true;
        }
        if command.has(Flags::REPORTS_CORES) && !self.has_scrape_of(executor, id, Scope::Cores) {
            return Answer::Later;
        }
        let (began_ns, origin) = (
            executor.runner.lap_ns(),
            Origin {
                db: run.db,
                protocol,
                ..origin(&self.clients[id])
            },
        );
        let result = match command.spec.handler {
            Handler::Keyed(_) => call_keyed(executor, run, origin, (command, args)),
            _ => self.call_session(executor, id, run, origin, (command, args)),
        };
        if self.hub.monitors.are_anywhere() && !command.has(Flags::ADMIN | Flags::SKIP_MONITOR) {
            (run.side_effects).show_call(executor.runner.now, run.db, args);
        }
        let count = run.side_effects.count_of(command);
        count.calls += 1;
        count.took_ns += executor.runner.start_clock().saturating_sub(began_ns);
        count.failed += u64::from(result.is_err());
        result.unwrap_or_else(|error| refuse(run, None, &error))
    }

    #[inline]
    fn script_objection(
        &self,
        id: ClientId,
        run: &mut Run,
        (command, args): (&Command, &[&[u8]]),
        writes: bool,
    ) -> Option<Error> {
        let login = &self.clients[id].login;
        if !command.spec.accepts(args.len()) {
            Some(ARITY)
        } else if command.has(Flags::NOSCRIPT) {
            Some(FORBIDDEN)
        } else if !login.is_unrestricted()
            && let Err(denial) = login.user().check(command, args)
        {
            let error = denial.error_in_script();
            run.side_effects.add(Event::Denial(denial));
            Some(error)
        } else {
            (run.is_read_only && (writes || command.has(Flags::MAY_PUBLISH))).then_some(NO_WRITES)
        }
    }

    /// Whether the call needs no shard but the run's, and does nothing that cannot be undone.
    #[inline]
    fn stays_within(&self, runner: &Runner, run: &Run, command: &Command, args: &[&[u8]]) -> bool {
        let mut needed = command.shards(args, &runner.router);
        if !self.links.is_empty() && command.has(Flags::WRITE) {
            needed = needed.union(self.links.find(command, args).shards);
        }
        !command.has(Flags::ADMIN | Flags::REPORTS_CORES)
            && run.shards.is_none_or(|own| own.covers(needed))
    }

    fn call_session(
        &mut self,
        executor: &mut Executor,
        id: ClientId,
        run: &mut Run,
        origin: Origin,
        call: (&Command, &[&[u8]]),
    ) -> Result<Answer, Error> {
        let client = &mut self.clients[id];
        let own = (client.db, client.protocol, client.executing_len);
        // As in a transaction, no command may leave its reply for later.
        client.executing_len.get_or_insert(0);
        (client.db, client.protocol) = (origin.db, origin.protocol);
        self.hub.holds_back = true;
        let result = self.execute_session(executor, id, call, &mut run.side_effects.reply);
        self.hub.holds_back = false;
        if let Some(publication) = self.hub.held_back.take() {
            run.side_effects.add(Event::Publication(publication));
        }
        let client = &mut self.clients[id];
        run.db = client.db;
        (client.db, client.protocol, client.executing_len) = own;
        result.map(|()| Answer::Whole)
    }

    /// Answers `redis.acl_check_cmd`.
    #[cold]
    pub(super) fn check_rights(
        &self,
        runner: &Runner,
        id: ClientId,
        run: &mut Run,
        call: Call,
    ) -> Answer {
        const INVALID: &str = "ERR Invalid command passed to redis.acl_check_cmd()";
        let call = call.and_then(|args| runner.shared.renames.translate(args).ok_or(INVALID));
        let verdict = call.and_then(|args| match TABLE.resolve(&args) {
            Err(_) => Err(INVALID),
            Ok(command) if !command.spec.accepts(args.len()) => {
                Err("ERR Wrong number of args for redis.acl_check_cmd()")
            }
            Ok(command) => Ok(self.clients[id].login.user().check(command, &args).is_ok()),
        });
        match verdict {
            Ok(may_run) => {
                Writer::new(&mut run.side_effects.reply, Protocol::Resp2).integer(may_run.into());
                Answer::Whole
            }
            Err(text) => refuse(run, None, &Error::fixed(text)),
        }
    }
}

#[inline]
fn call_keyed(
    executor: &mut Executor,
    run: &mut Run,
    origin: Origin,
    call: (&Command, &[&[u8]]),
) -> Result<Answer, Error> {
    let ((runner, shards), effects) = (executor.at_hand(), &mut *run.side_effects);
    let logged = |shards: &[Box<Shard>]| -> usize {
        shards.iter().map(|it| it.journal.unwritten_bytes()).sum()
    };
    let (now, logged_bytes) = (std::mem::replace(&mut runner.now, run.now), logged(shards));
    let redeliveries = runner.stats.policies.redeliveries;
    let how = (origin, Mode::Admitted);
    let result = runner.execute(shards, how, call, &mut effects.reply, INLINE_BYTES);
    runner.now = now;
    effects.redeliveries +=
        std::mem::replace(&mut runner.stats.policies.redeliveries, redeliveries) - redeliveries;
    effects.bytes += logged(shards) - logged_bytes;
    if !runner.notifications.is_empty() {
        (runner.notifications.drain(..)).for_each(|it| effects.add(Event::Notification(it)));
    }
    if result.is_err()
        && let Some(Remark::Denied(denial)) =
            runner.remarks.pop_if(|it| matches!(it, Remark::Denied(_)))
    {
        effects.add(Event::Denial(denial));
    }
    run.has_used_keys = true;
    Ok(result?.into_streamed().map_or(Answer::Whole, Answer::Begun))
}
