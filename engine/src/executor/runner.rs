//! Running one command on shards that are at hand, for a client of any core.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use ringtide_resp::{Args, Limits, Protocol, Request, RequestParser, Writer};

use super::message::{ByCore, Outcomes};
use crate::acl::Users;
use crate::base::{CoreId, Time, UserId};
use crate::client::Withheld;
use crate::command::spec::{Flags, Handler};
use crate::command::{
    Command, Context, Continuation, DISK_FULL, Error, INLINE_BYTES, READ_ONLY, RecentReads, TABLE,
};
use crate::config::Config;
use crate::keyspace::journal::Role;
use crate::keyspace::{Db, Keyspace, Notification, Shard};
use crate::pubsub::index::Index;
use crate::routing::Router;
use crate::server::Shared;
use crate::stats::{CommandStats, Remark, Sample, SlowCommand, Stats};
use crate::value::stream::entries::IdText;

/// For frames that have been checked against the real limits once.
const NO_LIMITS: Limits = Limits {
    max_bulk_len: usize::MAX,
    max_args: usize::MAX,
    max_inline_len: usize::MAX,
};
const SKIPPED: Error =
    Error::fixed("ERR the read is skipped: EXEC exceeds transaction-reply-limit");

/// Finds the arguments of a request that this server has written or accepted.
#[inline]
pub fn split_stored<'a>(frame: &'a [u8], args: &mut Args<'a>) {
    let parsed = RequestParser::default().parse(frame, &NO_LIMITS, args);
    assert!(
        matches!(parsed, Ok(Request::Command { .. })),
        "a stored request is whole"
    );
}

/// The same, for one that is known to name a command.
#[inline]
pub fn parse_stored<'a>(frame: &'a [u8], args: &mut Args<'a>) -> &'static Command {
    split_stored(frame, args);
    let command = TABLE.resolve(args);
    command.expect("a stored request names a command")
}

/// What a command on keys needs of its connection's state.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Origin {
    pub db: Db,
    pub protocol: Protocol,
    pub user: UserId,
    /// Whether its commands count as a use of their keys.
    pub marks_use: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Alone,
    InTransaction,
    /// In a transaction that adds no data, and so may run on a full disk.
    InDrainingTransaction,
    /// One shard's part of atomic work on several, or a call of a script. Its core has found room
    /// on disk, and it must not fail for lack of that while the other parts run.
    Admitted,
    Woken,
}

pub struct Runner {
    pub shared: Arc<Shared>,
    pub router: Router,
    pub config: Arc<Config>,
    pub users: Arc<Users>,
    pub now: Time,
    pub stats: Stats,
    /// Left by commands, for the frontend to publish.
    pub notifications: Vec<Notification>,
    /// How many of those came before each wake of a client that gets messages, and at which moment.
    pub(super) moments: Vec<(usize, u64)>,
    /// Left by commands, for whoever knows their client.
    pub remarks: Vec<Remark>,
    pub recent_reads: Box<RecentReads>,
    id_text: IdText,
    pub(super) outcomes: ByCore<Outcomes>,
    /// [`Config::notable_ns`], so that a command is compared with one number.
    pub(super) notable_ns: u64,
    /// When the last command ended, which is when the next is taken to begin.
    pub(super) lap_ns: u64,
    /// Counts the commands that have run on several shards, to date what they signal.
    date: u64,
}

impl Runner {
    pub fn new(shared: Arc<Shared>, now: Time) -> Self {
        let (config, users) = shared.settings();
        Self {
            router: shared.router.clone(),
            recent_reads: Box::default(),
            id_text: IdText::default(),
            outcomes: ByCore::new(config.threads),
            notable_ns: config.notable_ns(),
            shared,
            config,
            users,
            now,
            stats: Stats::new(TABLE.all().len()),
            notifications: Vec::new(),
            moments: Vec::new(),
            remarks: Vec::new(),
            lap_ns: now.monotonic_ns,
            date: 0,
        }
    }

    /// To be called before a run of commands.
    #[inline]
    pub fn start_clock(&mut self) -> u64 {
        self.lap_ns = self.shared.host.monotonic_ns();
        self.lap_ns
    }

    /// When the command that runs next is taken to begin.
    #[inline]
    pub fn lap_ns(&self) -> u64 {
        self.lap_ns
    }

    pub fn keyspace<'a>(&'a mut self, shards: &'a mut [Box<Shard>], db: Db) -> Keyspace<'a> {
        let (config, notifications) = (&self.config, &mut self.notifications);
        Keyspace::new(shards, db, &self.router, config, self.now, notifications)
    }

    /// Runs a command on keys, appends its reply to `out`, and counts it.
    #[inline]
    pub fn run(
        &mut self,
        shards: &mut [Box<Shard>],
        origin: Origin,
        command: &Command,
        args: &[&[u8]],
        mode: Mode,
        out: &mut Vec<u8>,
    ) -> Continuation {
        let start = out.len();
        let result = self.execute(shards, (origin, mode), (command, args), out, INLINE_BYTES);
        self.conclude(result, (command, args), out, start)
    }

    /// Deals with what a handler has returned. Its reply begins at `start` in `out`.
    #[inline]
    pub(super) fn conclude(
        &mut self,
        result: Result<Continuation, Error>,
        (command, args): (&Command, &[&[u8]]),
        out: &mut Vec<u8>,
        start: usize,
    ) -> Continuation {
        let continuation = match result {
            // As in Redis, a command that blocks is counted when its wait ends.
            Ok(block @ Continuation::Block(_)) => return block,
            Ok(Continuation::Streamed(rest)) => {
                Continuation::Streamed(Withheld::if_on_disk(rest, out, start))
            }
            Ok(continuation) => continuation,
            Err(error) => {
                self.fail(command, &error, out, start);
                Continuation::Done
            }
        };
        self.count(command, args);
        continuation
    }

    /// Runs a command of a transaction whose replies begin at `start` in `out`. Past
    /// `transaction-reply-limit` reads are skipped. Writes run, and get their true reply.
    #[inline]
    pub fn run_queued(
        &mut self,
        shards: &mut [Box<Shard>],
        (origin, mode): (Origin, Mode),
        command: &Command,
        args: &[&[u8]],
        out: &mut Vec<u8>,
        start: usize,
    ) -> Continuation {
        let is_beyond = (out.len() - start) as u64 > self.config.transaction_reply_limit;
        if is_beyond && command.has(Flags::READONLY) {
            self.fail(command, &SKIPPED, out, out.len());
            return Continuation::Done;
        }
        self.run(shards, origin, command, args, mode, out)
    }

    /// Calls the handler, and no more.
    #[inline]
    pub fn execute(
        &mut self,
        shards: &mut [Box<Shard>],
        (origin, mode): (Origin, Mode),
        (command, args): (&Command, &[&[u8]]),
        out: &mut Vec<u8>,
        inline_bytes: usize,
    ) -> Result<Continuation, Error> {
        let Handler::Keyed(handler) = command.spec.handler else {
            panic!("{} is not keyed", command.full_name)
        };
        if command.has(Flags::WRITE)
            && shards.iter().any(|shard| shard.journal.is_full())
            && let Some(error) = write_refusal(shards, command, args, mode)
        {
            return Err(error);
        }
        if let [shard, ..] = shards
            && shard.journal.is_following()
            && let Some(error) = super::following::refusal(shard, command, args)
        {
            return Err(error);
        }
        let mut context = self.context(shards, (origin, mode), out, inline_bytes);
        context.keys.keeps_expired &= !command.has(Flags::WRITE);
        let result = handler(&mut context, args).map(|()| context.continuation);
        if shards.len() > 1 {
            self.date += 1;
            (shards.iter_mut()).for_each(|shard| shard.waiters.date_signals(self.date));
        }
        result
    }

    #[inline(always)]
    pub(super) fn context<'a>(
        &'a mut self,
        shards: &'a mut [Box<Shard>],
        how: (Origin, Mode),
        out: &'a mut Vec<u8>,
        inline_bytes: usize,
    ) -> Context<'a> {
        self.context_and_counts(shards, how, out, inline_bytes).0
    }

    #[inline(always)]
    pub(super) fn context_and_counts<'a>(
        &'a mut self,
        shards: &'a mut [Box<Shard>],
        (origin, mode): (Origin, Mode),
        out: &'a mut Vec<u8>,
        inline_bytes: usize,
    ) -> (Context<'a>, &'a mut [CommandStats]) {
        let (config, notifications) = (&self.config, &mut self.notifications);
        let mut keys = Keyspace::new(
            shards,
            origin.db,
            &self.router,
            config,
            self.now,
            notifications,
        );
        keys.is_partial = mode == Mode::Woken;
        keys.marks_use = origin.marks_use;
        keys.keeps_expired = config.pause.is_on(self.now);
        let context = Context {
            reply: Writer::new(out, origin.protocol),
            keys,
            config,
            shared: &self.shared,
            users: &self.users,
            user: origin.user,
            policies: &mut self.stats.policies,
            remarks: &mut self.remarks,
            recent_reads: &mut self.recent_reads,
            id_text: &mut self.id_text,
            may_block: mode == Mode::Alone,
            inline_bytes,
            continuation: Continuation::Done,
        };
        (context, &mut self.stats.commands)
    }

    /// Replaces what the command wrote from `start` on by the error.
    #[cold]
    pub fn fail(&mut self, command: &Command, error: &Error, out: &mut Vec<u8>, start: usize) {
        self.stats.commands[command.id].failed += 1;
        out.truncate(start);
        self.write_error(error, out);
    }

    pub fn write_error(&mut self, error: &Error, out: &mut Vec<u8>) {
        self.stats.count_error(error.code());
        Writer::new(out, Default::default()).error(error.text());
    }

    /// Counts and times a command that has just ended.
    #[inline]
    pub fn count(&mut self, command: &Command, args: &[&[u8]]) {
        let began_ns = self.lap_ns;
        let took_ns = self.start_clock().saturating_sub(began_ns);
        if self.record(command, took_ns) {
            self.note_slow(took_ns, args);
        }
    }

    /// Counts a command that is at hand in RESP, and whose parts took this long together.
    #[inline]
    pub fn count_split(&mut self, command: &Command, took_ns: u64, frame: &[u8]) {
        if self.record(command, took_ns) {
            let mut args = Args::new();
            split_stored(frame, &mut args);
            self.note_slow(took_ns, &args);
        }
    }

    /// Returns whether the command is for the slow log.
    #[inline]
    fn record(&mut self, command: &Command, took_ns: u64) -> bool {
        self.stats.commands[command.id].record(took_ns, 1);
        took_ns >= self.notable_ns && self.is_for_slowlog(command, took_ns)
    }

    /// For a command that took long. It is also an event for `LATENCY`.
    #[cold]
    fn is_for_slowlog(&self, command: &Command, took_ns: u64) -> bool {
        let is_fast = command.has(Flags::FAST);
        self.note_latency(if is_fast { "fast-command" } else { "command" }, took_ns);
        took_ns >= self.config.slowlog_threshold_ns() && !command.has(Flags::SKIP_SLOWLOG)
    }

    pub(super) fn note_latency(&self, event: &'static str, took_ns: u64) {
        if took_ns >= self.config.latency_threshold_ns() {
            let sample = Sample {
                unix_seconds: self.now.unix_ms() / 1000,
                took_ms: took_ns / 1_000_000,
            };
            self.shared.latency_events().add(event, sample);
        }
    }

    #[cold]
    fn note_slow(&mut self, took_ns: u64, args: &[&[u8]]) {
        let (unix_seconds, took_us) = (self.now.unix_ms() / 1000, took_ns / 1000);
        self.remarks
            .push(Remark::Slow(SlowCommand::new(unix_seconds, took_us, args)));
    }

    /// Counts an `EXEC` or a script, whose time includes that of the commands which ran in it.
    #[inline]
    pub fn count_since(&mut self, began_ns: u64, command: &Command, args: &[&[u8]]) {
        self.lap_ns = began_ns;
        self.count(command, args);
    }

    /// Takes the notifications, each with its moment.
    pub fn drain_notifications(&mut self, mut publish: impl FnMut(&Index, u64, Notification)) {
        let latest = self.shared.moment.load(Ordering::Acquire);
        let mut moments = self.moments.drain(..).peekable();
        for (index, notification) in self.notifications.drain(..).enumerate() {
            while moments.next_if(|&(end, _)| end <= index).is_some() {}
            let moment = moments.peek().map_or(latest, |it| it.1);
            publish(&self.shared.index, moment, notification);
        }
    }

    #[inline]
    pub(super) fn has_outcomes(&self) -> bool {
        !self.outcomes.is_empty()
    }

    #[inline]
    pub(super) fn pop_outcomes(&mut self) -> Option<(CoreId, Box<Outcomes>)> {
        self.outcomes.pop()
    }
}

#[cold]
fn write_refusal(
    shards: &[Box<Shard>],
    command: &Command,
    args: &[&[u8]],
    mode: Mode,
) -> Option<Error> {
    match shards[0].journal.role() {
        Role::Replica => (!command.is_query(args)).then_some(READ_ONLY),
        _ => (!runs_on_full_disk(shards, command, args, mode)).then_some(DISK_FULL),
    }
}

/// A transaction's writes are all refused or all run, so the verdict on them depends on no length.
#[cold]
fn runs_on_full_disk(shards: &[Box<Shard>], command: &Command, args: &[&[u8]], mode: Mode) -> bool {
    // A record has a few bytes around each name.
    let request_bytes = args.iter().map(|arg| arg.len() + 8).sum();
    let has_room = || {
        shards
            .iter()
            .all(|shard| shard.journal.admits_draining(request_bytes))
    };
    match mode {
        _ if command.is_query(args) => true,
        Mode::Woken | Mode::Admitted => true,
        Mode::Alone => !command.flags.adds_data() && has_room(),
        Mode::InDrainingTransaction => shards.iter().all(|it| it.journal.admits_any_draining()),
        Mode::InTransaction => false,
    }
}
