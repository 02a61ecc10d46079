//! The state of connections.

mod affinity;
mod awaited;
mod budget;
mod conflation;
mod input;
mod output;
mod pages;
mod placement;
mod requests;
mod splice;
mod stream_subscriptions;
mod streamed_reply;
mod table;
mod trail;
mod transaction;
mod window;

use std::collections::BTreeMap;
use std::sync::Arc;

use ringtide_resp::Protocol;

pub use affinity::Affinity;
pub use awaited::{Awaited, Copies};
pub use budget::Budget;
pub use conflation::Conflation;
pub use input::Input;
pub use output::Output;
pub use pages::{Excerpt, OpenPage};
pub use placement::{Placement, Standstill};
pub use requests::{RequestIter, Requests};
pub use splice::Splice;
pub use stream_subscriptions::StreamSubscriptions;
pub use streamed_reply::{Readiness, StreamedReply, Withheld, write_fault};
pub use table::Clients;
pub use trail::Trail;
pub use transaction::{Queued, Transaction, Watched};

use crate::acl::Login;
use crate::driver::{Peer, Time};
use crate::following::Conduit;
use crate::keyspace::{Db, WaitToken};

/// A client's commands wait while this much of its output is unsent.
const BACKLOG_BYTES: usize = 512 * 1024;
/// Many clients write a whole pipeline before they read. One whose input has piled up to this size
/// is taken for such a client, and may have more output waiting, as the two would else deadlock.
const PILED_INPUT_BYTES: usize = 4 << 20;
const SPARE_INPUT_BYTES: usize = 128 * 1024;
/// About what a subscription takes beside its name, here and in the index or on its shard.
const SUBSCRIPTION_BYTES: usize = 256;

/// What `CLIENT REPLY` has asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ReplyMode {
    #[default]
    On,
    Off,
    SkipNext,
    SkipThis,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    #[default]
    Open,
    /// The client has sent its last byte. What it sent is still answered.
    InputEnded,
    /// No more commands run. The connection closes once its replies are out.
    Draining,
    /// The driver has been told to close it.
    Closed,
}

/// Which of its published messages a client gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    All,
    /// While it is behind, only the newest of each channel.
    Conflated,
    /// The same, for the channels that have the policy `CONFLATE`. It has had a message from one.
    ByPolicy,
    /// One did not fit under its output limit. It gets no more, and is closed in this turn.
    Lost,
}

#[derive(Clone, Copy, Debug)]
pub struct Blocked {
    pub ticket: u64,
    pub deadline_ns: Option<u64>,
}

#[derive(Default)]
pub struct Subscriptions {
    /// For each kind of topic, the topics that a client is in, and the version at which it joined.
    pub topics: [BTreeMap<u32, u64>; 3],
    pub memory_bytes: usize,
}

/// About what a subscription to a channel, a pattern or a stream takes.
pub fn subscription_bytes(name: &[u8]) -> usize {
    SUBSCRIPTION_BYTES + 2 * name.len()
}

impl Subscriptions {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.memory_bytes == 0
    }
}

/// What `CLIENT SETINFO` has said about the software at the other end.
#[derive(Clone, Debug, Default)]
pub struct Library {
    pub name: Box<[u8]>,
    pub version: Box<[u8]>,
}

pub struct Client {
    /// The number that `CLIENT ID` gives.
    pub serial: u64,
    pub peer: Peer,
    pub login: Login,
    pub name: Vec<u8>,
    pub library: Library,
    pub db: Db,
    pub protocol: Protocol,
    pub reply_mode: ReplyMode,
    pub transaction: Option<Box<Transaction>>,
    /// While `EXEC` runs here, how many commands it has.
    pub executing_len: Option<usize>,
    pub watched: Option<Box<Watched>>,
    pub subscriptions: Subscriptions,
    pub streams: StreamSubscriptions,
    pub is_monitor: bool,
    /// Only the follower has one. Its bytes are no commands.
    pub conduit: Option<Arc<Conduit>>,
    /// Whether it has sent `READONLY`, so that a replica in a cluster serves its reads.
    pub reads_replicas: bool,
    /// What it has said with `REPLCONF`. `SYNC` needs both.
    pub wants_dump_only: bool,
    pub takes_end_mark: bool,
    /// What the command that has just run leaves its core to wait for, in place of a reply.
    pub awaited: Option<Box<Awaited>>,
    pub wait_token: Arc<WaitToken>,
    pub blocked: Option<Blocked>,
    pub input: Input,
    pub output: Output,
    pub stage: Stage,
    /// Its socket has failed, so the replies to its last commands are dropped.
    pub has_failed: bool,
    /// Its replies may not go out before its messages have their place in the order of all cores.
    pub has_published: bool,
    /// Its next command waits for something that will touch the client: a lock, a ring, memory.
    pub is_held: bool,
    /// It is held until `CLIENT PAUSE` ends.
    pub awaits_unpause: bool,
    /// False after `CLIENT NO-EVICT ON`.
    pub is_evictable: bool,
    /// False after `CLIENT NO-TOUCH ON`.
    pub marks_use: bool,
    /// Its next command is a script, or an `EXEC` with one, that has begun and has yet to end.
    pub has_paused_script: bool,
    pub trail: Trail,
    pub affinity: Affinity,
    /// How many commands it had run when it last came under a lock.
    pub locked_at_count: u64,
    /// Keeps the other cores aware of the keys that it last blocked on.
    pub link: Option<Arc<()>>,
    /// `pipeline-output-limit`, as of when it connected or was last swept.
    pub pipeline_output_bytes: usize,
    pub delivery: Delivery,
    pub conflation: Conflation,
    pub is_in_fan_out: bool,
    /// Its next send is a delivery, which goes to the kernel before the turn's other replies.
    pub is_urgent: bool,
    pub connected_ns: u64,
    pub last_active_ns: u64,
    /// How many sweeps, a second apart, have found the same send in progress. The clock would
    /// blame the client for a long turn of its core.
    pub unread_sweeps: u64,
    /// The place in the table of the last command that it sent.
    pub last_command: Option<usize>,
    pub command_count: u64,
    pub received_bytes: u64,
    pub sent_bytes: u64,
    /// Since when its output has been above the soft limit.
    pub over_soft_limit_ns: Option<u64>,
    is_touched: bool,
}

impl Client {
    pub fn new(serial: u64, peer: Peer, login: Login, now: Time) -> Self {
        Self {
            serial,
            wait_token: Arc::new(WaitToken::new(peer.descriptor)),
            peer,
            login,
            name: Vec::new(),
            library: Library::default(),
            db: Db::default(),
            protocol: Protocol::Resp2,
            reply_mode: ReplyMode::On,
            transaction: None,
            executing_len: None,
            watched: None,
            subscriptions: Subscriptions::default(),
            streams: StreamSubscriptions::default(),
            is_monitor: false,
            conduit: None,
            reads_replicas: false,
            wants_dump_only: false,
            takes_end_mark: false,
            awaited: None,
            blocked: None,
            input: Input::default(),
            output: Output::default(),
            stage: Stage::Open,
            has_failed: false,
            has_published: false,
            is_held: false,
            awaits_unpause: false,
            is_evictable: true,
            marks_use: true,
            has_paused_script: false,
            trail: Trail::default(),
            affinity: Affinity::default(),
            locked_at_count: 0,
            link: None,
            pipeline_output_bytes: 0,
            delivery: Delivery::All,
            conflation: Conflation::default(),
            is_in_fan_out: false,
            is_urgent: false,
            connected_ns: now.monotonic_ns,
            last_active_ns: now.monotonic_ns,
            unread_sweeps: 0,
            last_command: None,
            command_count: 0,
            received_bytes: 0,
            sent_bytes: 0,
            over_soft_limit_ns: None,
            is_touched: false,
        }
    }

    pub fn log_in(&mut self, login: Login) {
        self.wait_token.set_user(login.user().id);
        self.login = login;
    }

    /// Whether the connection takes only the commands of a RESP2 subscriber.
    #[inline]
    pub fn is_in_subscriber_mode(&self) -> bool {
        self.protocol == Protocol::Resp2 && self.is_subscribed()
    }

    /// Whether it listens to any channel, pattern or stream.
    #[inline]
    pub fn is_subscribed(&self) -> bool {
        !self.subscriptions.is_empty() || !self.streams.feeds.is_empty()
    }

    /// Whether anything is sent to it beside replies.
    #[inline]
    pub fn hears_messages(&self) -> bool {
        self.is_subscribed() || self.is_monitor
    }

    /// A client that has lost a message stays lost.
    pub fn choose_delivery(&mut self, delivery: Delivery) {
        if self.delivery != Delivery::Lost {
            self.delivery = delivery;
        }
    }

    /// What counts against its output limit.
    #[inline]
    pub fn limited_bytes(&self) -> usize {
        self.output.limited_bytes() + self.conflation.queued_bytes()
    }

    /// Puts the messages that conflation has held back before whatever is written next.
    #[inline]
    pub fn release_held_messages(&mut self) {
        self.conflation.release(&mut self.output);
    }

    /// Whether the client has to read before more is written for it.
    #[inline]
    pub fn is_backlogged(&self) -> bool {
        let unsent = self.output.unsent_bytes();
        unsent > BACKLOG_BYTES
            && (!self.input.has_piled_up(PILED_INPUT_BYTES) || unsent > self.pipeline_output_bytes)
    }

    #[inline]
    pub fn may_run(&self) -> bool {
        self.stage < Stage::Draining
            && !self.is_held
            && !self.has_paused_script
            && !self.output.holds_commands()
            && !self.is_backlogged()
    }

    /// How many more bytes of replies are sure to leave it able to run commands.
    #[inline]
    pub fn room_for_replies(&self) -> usize {
        BACKLOG_BYTES.saturating_sub(self.output.unsent_bytes())
    }

    /// Whether the next slice of a long reply should be written.
    pub fn wants_slice(&self) -> bool {
        // What waits behind the long reply cannot be sent first, so it must not stop it.
        self.output.has_slice() && (!self.is_backlogged() || self.output.is_starved())
    }

    /// Keeps the next place for a request that may block, and holds later commands behind it.
    pub fn await_wake(&mut self) -> u64 {
        let ticket = self.output.reserve(1);
        self.output.hold_commands();
        self.wait_token.expect(ticket);
        ticket
    }

    /// For a client that has gone. A pop that ran after the pause would hand its job to nobody.
    pub fn drop_paused_commands(&mut self) {
        if self.awaits_unpause {
            self.stage = self.stage.max(Stage::Draining);
        }
    }

    /// Whether the next move is the server's. One that does not take its replies is not waiting.
    pub fn waits_for_server(&self) -> bool {
        let is_owed = self.input.has_commands || !self.output.is_drained();
        self.blocked.is_some()
            || self.is_subscribed()
            || self.is_monitor
            || self.conduit.is_some()
            || (is_owed && !self.output.is_sending())
    }

    /// Whether it has left a send untaken for at least a second.
    pub fn has_stopped_reading(&self) -> bool {
        self.unread_sweeps > 1
    }

    /// What counts towards `maxmemory-clients`. Replies that it is busy reading do not: they go by
    /// themselves, its commands wait for that, and they may hold the only copy of a job.
    pub fn buffered_bytes(&self) -> usize {
        let counts_output = self.hears_messages()
            || self.input.has_piled_up(PILED_INPUT_BYTES)
            || self.has_stopped_reading();
        self.input.len()
            + if counts_output {
                self.output.memory_bytes()
            } else {
                0
            }
            + self.conflation.held_bytes()
            + (self.transaction.as_ref()).map_or(0, |it| it.bytes_len)
            + self.watched.as_ref().map_or(0, |it| it.bytes)
            + self.subscriptions.memory_bytes
            + self.streams.memory_bytes
    }

    /// Whether it has more commands waiting than it is worth reading ahead.
    pub fn is_saturated(&self) -> bool {
        self.stage >= Stage::Draining || self.input.has_piled_up(2 * PILED_INPUT_BYTES)
    }

    /// Whether reading ahead would only take memory. A client that is not reading has to be read
    /// from, as it may be writing a whole pipeline first.
    pub fn has_input_to_spare(&self) -> bool {
        self.input.has_piled_up(SPARE_INPUT_BYTES) && !self.is_backlogged()
    }

    /// Moves on from the command that `CLIENT REPLY SKIP` was meant for.
    #[inline]
    pub fn end_command(&mut self) {
        self.command_count += 1;
        if self.reply_mode != ReplyMode::On {
            self.reply_mode = match self.reply_mode {
                ReplyMode::SkipNext => ReplyMode::SkipThis,
                ReplyMode::SkipThis => ReplyMode::On,
                other => other,
            };
            self.output.is_muted = self.reply_mode != ReplyMode::On;
        }
    }
}
