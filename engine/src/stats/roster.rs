//! One client as other cores get to see it, for `CLIENT LIST`, `KILL` and `UNBLOCK`.

use std::sync::Arc;

use ringtide_resp::Protocol;

use crate::acl::User;
use crate::client::{Client, Delivery, Library, Stage};
use crate::driver::{ClientId, CoreId, Peer, Time};
use crate::keyspace::{Db, ReplyTo, WaitToken};

pub struct ClientReport {
    /// While it is blocked, the ticket is that of the blocked request.
    pub to: ReplyTo,
    /// Set while it is blocked.
    pub waiting: Option<Arc<WaitToken>>,
    pub peer: Peer,
    pub user: Arc<User>,
    pub name: Vec<u8>,
    pub library: Library,
    pub age_seconds: u64,
    pub idle_seconds: u64,
    pub db: Db,
    pub protocol: Protocol,
    /// For each kind of topic.
    pub subscriptions: [usize; 3],
    pub subscribed_streams: usize,
    pub conflates: bool,
    pub skipped_messages: u64,
    pub is_monitor: bool,
    pub awaits_unpause: bool,
    pub is_evictable: bool,
    pub marks_use: bool,
    /// How many commands it has queued, if it is in `MULTI`.
    pub is_in_script: bool,
    pub queued_commands: Option<usize>,
    pub queued_bytes: usize,
    pub watched_keys: usize,
    pub has_broken_watch: bool,
    pub is_closing: bool,
    pub is_reading: bool,
    pub input_bytes: usize,
    pub input_capacity: usize,
    pub unsent_bytes: usize,
    pub output_capacity: usize,
    pub memory_bytes: usize,
    pub last_command: Option<usize>,
    pub command_count: u64,
    pub received_bytes: u64,
    pub sent_bytes: u64,
}

impl ClientReport {
    pub fn of(core: CoreId, id: ClientId, client: &Client, now: Time) -> Self {
        let seconds_since = |then_ns| now.monotonic_ns.saturating_sub(then_ns) / 1_000_000_000;
        let (transaction, watched) = (client.transaction.as_ref(), client.watched.as_ref());
        Self {
            to: ReplyTo {
                core,
                client: id,
                serial: client.serial,
                ticket: client.blocked.map_or(0, |blocked| blocked.ticket),
            },
            waiting: client.blocked.map(|_| client.wait_token.clone()),
            peer: client.peer.clone(),
            user: client.login.user().clone(),
            name: client.name.clone(),
            library: client.library.clone(),
            age_seconds: seconds_since(client.connected_ns),
            idle_seconds: seconds_since(client.last_active_ns),
            db: client.db,
            protocol: client.protocol,
            subscriptions: client
                .subscriptions
                .topics
                .each_ref()
                .map(|topics| topics.len()),
            subscribed_streams: client.streams.feeds.len(),
            conflates: client.delivery == Delivery::Conflated,
            skipped_messages: client.conflation.skipped,
            is_monitor: client.is_monitor,
            awaits_unpause: client.awaits_unpause,
            is_evictable: client.is_evictable,
            marks_use: client.marks_use,
            is_in_script: false,
            queued_commands: transaction
                .map(|transaction| transaction.requests.len())
                .or(client.executing_len),
            queued_bytes: transaction.map_or(0, |transaction| transaction.bytes_len),
            watched_keys: watched_keys(client),
            has_broken_watch: watched.is_some_and(|watched| watched.watch.is_broken()),
            is_closing: client.stage == Stage::Draining,
            is_reading: !client.input.is_paused,
            input_bytes: client.input.len(),
            input_capacity: client.input.capacity(),
            unsent_bytes: client.output.unsent_bytes(),
            output_capacity: client.output.capacity(),
            memory_bytes: memory_bytes(client),
            last_command: client.last_command,
            command_count: client.command_count,
            received_bytes: client.received_bytes,
            sent_bytes: client.sent_bytes,
        }
    }

    pub fn is_subscribed(&self) -> bool {
        self.subscriptions != [0; 3] || self.subscribed_streams > 0
    }
}

/// As in Redis, a client watches nothing more once one of its keys has changed.
pub(super) fn watched_keys(client: &Client) -> usize {
    let watched = client.watched.as_ref();
    let unbroken = watched.filter(|watched| !watched.watch.is_broken());
    unbroken.map_or(0, |watched| watched.keys.len())
}

/// The client's own state and its buffers.
pub(super) fn memory_bytes(client: &Client) -> usize {
    let queued = client.transaction.as_ref();
    size_of::<Client>()
        + client.input.capacity()
        + client.output.capacity()
        + client.subscriptions.memory_bytes
        + client.streams.memory_bytes
        + client.conflation.held_bytes()
        + queued.map_or(0, |transaction| transaction.requests.memory_bytes())
        + client.watched.as_ref().map_or(0, |watched| watched.bytes)
}
