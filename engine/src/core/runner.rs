//! Running commands on shards that are at hand, for clients of any core.

use std::sync::Arc;

use ringtide_resp::{Args, Limits, Protocol, Request, RequestParser, Writer};

use super::exec_reply::ExecReply;
use super::message::{OpenBatches, Origin, Outcome, Replies};
use crate::acl::Users;
use crate::client::Withheld;
use crate::command::spec::{Flags, Handler};
use crate::command::{Block, Command, Context, Continuation, DISK_FULL, Error, Role, TABLE};
use crate::config::Config;
use crate::driver::Time;
use crate::keyspace::{Db, Keyspace, Notification, ReplyTo, Shard, WaitToken, Waiter};
use crate::routing::{Router, ShardSet};
use crate::server::Shared;
use crate::stats::{SlowCommand, Stats};

/// For frames that have been checked against the real limits once.
const NO_LIMITS: Limits = Limits {
    max_bulk_len: usize::MAX,
    max_args: usize::MAX,
    max_inline_len: usize::MAX,
};

/// Takes the first request off frames that this server has written or accepted.
#[inline]
pub fn next_request<'a>(frames: &mut &'a [u8], args: &mut Args<'a>) -> &'static Command {
    let Ok(Request::Command { consumed }) =
        RequestParser::default().parse(frames, &NO_LIMITS, args)
    else {
        panic!("a stored request is whole")
    };
    *frames = &frames[consumed..];
    TABLE
        .resolve(args)
        .expect("a stored request names a command")
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Alone,
    InTransaction,
    Woken,
}

pub struct Runner {
    pub shared: Arc<Shared>,
    pub router: Router,
    pub config: Arc<Config>,
    pub users: Arc<Users>,
    pub now: Time,
    pub stats: Stats,
    pub replies: OpenBatches<Replies>,
    /// Left by commands, for the core to pass on.
    pub notifications: Vec<Notification>,
    /// The tickets whose commands left notifications. Only in RESP3 can a client hear its own.
    pub notifiers: Vec<ReplyTo>,
    pub slow: Vec<(ReplyTo, SlowCommand)>,
    /// When the last command ended, which is when the next is taken to begin.
    lap_ns: u64,
}

impl Runner {
    pub fn new(shared: Arc<Shared>, now: Time) -> Self {
        let (config, users) = shared.settings();
        Self {
            router: Router::new(config.threads),
            replies: OpenBatches::new(config.threads),
            shared,
            config,
            users,
            now,
            stats: Stats::new(TABLE.all().len()),
            notifications: Vec::new(),
            notifiers: Vec::new(),
            slow: Vec::new(),
            lap_ns: now.monotonic_ns,
        }
    }

    /// To be called before a run of commands.
    #[inline]
    pub fn start_clock(&mut self) -> u64 {
        self.lap_ns = self.shared.host.monotonic_ns();
        self.lap_ns
    }

    pub fn keyspace<'a>(&'a mut self, shards: &'a mut [Box<Shard>], db: Db) -> Keyspace<'a> {
        Keyspace::new(
            shards,
            db,
            self.router,
            &self.config,
            self.now,
            &mut self.notifications,
        )
    }

    /// Runs a command on keys, and appends its reply to `out`.
    #[inline]
    pub fn run(
        &mut self,
        shards: &mut [Box<Shard>],
        origin: &Origin,
        command: &Command,
        args: &[&[u8]],
        mode: Mode,
        out: &mut Vec<u8>,
    ) -> Continuation {
        let Handler::Keyed(handler) = command.spec.handler else {
            panic!("{} is not keyed", command.full_name)
        };
        let start = out.len();
        let is_refused = command.has(Flags::WRITE)
            && shards.iter().any(|shard| shard.journal.is_full())
            && !runs_on_full_disk(shards, command, args, mode);
        let mut keys = Keyspace::new(
            shards,
            origin.db,
            self.router,
            &self.config,
            self.now,
            &mut self.notifications,
        );
        keys.is_partial = mode == Mode::Woken;
        let mut context = Context {
            reply: Writer::new(out, origin.protocol),
            keys,
            config: &self.config,
            policies: &mut self.stats.policies,
            may_block: mode == Mode::Alone,
            continuation: Continuation::Done,
        };
        let result = if is_refused {
            Err(DISK_FULL)
        } else {
            handler(&mut context, args)
        };
        let mut continuation = context.continuation;
        if let Err(error) = result {
            continuation = Continuation::Done;
            self.fail(command, &error, out, start);
        }
        // As in Redis, a command that blocks is counted when its wait ends.
        if !matches!(continuation, Continuation::Block(_)) {
            self.count(origin.to, command, args);
        }
        match continuation {
            Continuation::Streamed(rest) if rest.reads_disk() => {
                Continuation::Streamed(Box::new(Withheld::new(out.split_off(start), rest)))
            }
            continuation => continuation,
        }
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
    pub fn count(&mut self, to: ReplyTo, command: &Command, args: &[&[u8]]) {
        let began_ns = self.lap_ns;
        let took_ns = self.start_clock().saturating_sub(began_ns);
        self.stats.commands[command.id].record(took_ns, 1);
        // A negative setting becomes a threshold that nothing reaches.
        let threshold_ns = (self.config.slowlog_log_slower_than as u64).saturating_mul(1000);
        if took_ns >= threshold_ns && !command.has(Flags::SKIP_SLOWLOG) {
            self.slow.push((
                to,
                SlowCommand::new(self.now.unix_ms() / 1000, took_ns / 1000, args),
            ));
        }
    }

    /// Counts an `EXEC`, whose time includes that of its commands.
    pub fn count_exec(&mut self, to: ReplyTo, began_ns: u64) {
        self.lap_ns = began_ns;
        self.count(to, TABLE.find(b"exec").expect("EXEC is in the table"), &[]);
    }

    /// Puts a command that has blocked in line on each of its keys.
    pub fn enlist(
        &mut self,
        shards: &mut [Box<Shard>],
        origin: &Origin,
        wait_token: Arc<WaitToken>,
        block: Block,
    ) {
        let Block {
            timeout_ms,
            wants,
            frame,
            role,
        } = block;
        let needs = if role == Role::Moves {
            shards_of(&frame, self.router)
        } else {
            ShardSet::default()
        };
        let Origin { to, db, protocol } = *origin;
        let waiter = Arc::new(Waiter {
            reply_to: to,
            wait_token,
            db,
            protocol,
            frame,
            needs,
            consumes: role != Role::Reads,
        });
        let mut keys = self.keyspace(shards, db);
        for (name, want) in wants {
            let met_at_ms = keys
                .find(&name)
                .and_then(|key| want.met_at_ms(Some(keys.value(key)), keys.now_ms));
            let held = keys.holder(&name).expect("the key is declared");
            keys.shards[held]
                .waiters
                .add(&name, want, met_at_ms, waiter.clone());
        }
        self.replies
            .to(to.core)
            .outcomes
            .push((to, Outcome::Blocked { timeout_ms }));
    }

    /// Serves the blocked clients whose keys are ready, in order of arrival.
    ///
    /// Returns the shards that are missing for that. If there are any, nothing else may run on
    /// these shards until they have been fetched.
    pub fn serve_waiters(&mut self, shards: &mut [Box<Shard>]) -> ShardSet {
        let held: ShardSet = shards.iter().map(|shard| shard.id).collect();
        let now_ms = self.now.unix_ms();
        // Each round ends one wait, and a woken command cannot block again.
        while let Some(waiter) = shards.iter_mut().find_map(|shard| shard.next_woken(now_ms)) {
            if !held.covers(waiter.needs) {
                return waiter.needs;
            }
            // Asked first: once the claim is made, the descriptor may come to mean someone else.
            let has_gone =
                waiter.consumes && self.shared.host.has_hung_up(waiter.wait_token.descriptor);
            if !waiter.wait_token.claim(waiter.reply_to.ticket) {
                continue;
            }
            let origin = Origin {
                to: waiter.reply_to,
                db: waiter.db,
                protocol: waiter.protocol,
            };
            let mut args = Args::new();
            let command = next_request(&mut &waiter.frame[..], &mut args);
            let user = self.users.get(waiter.wait_token.user());
            let outcome = match user
                .filter(|_| !has_gone)
                .map(|it| it.check(command, &args))
            {
                None => Outcome::HungUp,
                Some(Err(denial)) => Outcome::Denied(Box::new(denial)),
                Some(Ok(())) => {
                    self.run_and_post(shards, &origin, command, &args, Mode::Woken);
                    continue;
                }
            };
            let replies = self.replies.to(origin.to.core);
            replies.outcomes.push((origin.to, outcome));
        }
        ShardSet::default()
    }

    /// Runs a command whose client holds a ticket for the reply. Returns it if it blocks.
    #[inline]
    pub fn run_and_post(
        &mut self,
        shards: &mut [Box<Shard>],
        origin: &Origin,
        command: &Command,
        args: &[&[u8]],
        mode: Mode,
    ) -> Option<Box<Block>> {
        let mut bytes = std::mem::take(&mut self.replies.to(origin.to.core).bytes);
        let continuation = self.run(shards, origin, command, args, mode, &mut bytes);
        let replies = self.replies.to(origin.to.core);
        replies.bytes = bytes;
        if !self.notifications.is_empty()
            && origin.protocol == Protocol::Resp3
            && !matches!(continuation, Continuation::Block(_))
        {
            self.notifiers.push(origin.to);
        }
        match continuation {
            Continuation::Done => replies.close(origin.to, None),
            Continuation::Streamed(streamed) => replies.close(origin.to, Some(streamed)),
            Continuation::Block(block) => return Some(block),
        }
        None
    }

    /// Runs a transaction that consists of commands on keys alone.
    pub fn run_keyed_transaction(
        &mut self,
        shards: &mut [Box<Shard>],
        origin: &Origin,
        mut frames: &[u8],
        len: usize,
    ) {
        let mut bytes = std::mem::take(&mut self.replies.to(origin.to.core).bytes);
        Writer::new(&mut bytes, origin.protocol).array(len);
        let (began_ns, mut args) = (self.lap_ns, Args::new());
        let mut reply = ExecReply::new(self, &bytes);
        for _ in 0..len {
            let command = next_request(&mut frames, &mut args);
            if !reply.admits(self, command, &mut bytes) {
                continue;
            }
            let continuation = self.run(
                shards,
                origin,
                command,
                &args,
                Mode::InTransaction,
                &mut bytes,
            );
            reply.add(self, continuation, &mut bytes);
        }
        let streamed = reply.finish(&mut bytes);
        self.count_exec(origin.to, began_ns);
        let replies = self.replies.to(origin.to.core);
        replies.bytes = bytes;
        replies.close(origin.to, streamed);
        if !self.notifications.is_empty() && origin.protocol == Protocol::Resp3 {
            self.notifiers.push(origin.to);
        }
    }
}

/// In a transaction a deletion is refused with the other writes, lest it be all that happens.
#[cold]
fn runs_on_full_disk(shards: &[Box<Shard>], command: &Command, args: &[&[u8]], mode: Mode) -> bool {
    // A record has a few bytes around each name.
    let request_bytes = args.iter().map(|arg| arg.len() + 8).sum();
    let has_room = || {
        shards
            .iter()
            .all(|shard| shard.journal.admits_deletion(request_bytes))
    };
    match mode {
        _ if command.is_query(args) => true,
        Mode::Woken => true,
        Mode::Alone => command.has(Flags::FREES_DISK) && has_room(),
        Mode::InTransaction => false,
    }
}

fn shards_of(mut frame: &[u8], router: Router) -> ShardSet {
    let mut args = Args::new();
    next_request(&mut frame, &mut args).shards(&args, router)
}
