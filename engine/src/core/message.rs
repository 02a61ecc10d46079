//! What cores send each other. Requests and replies travel in batches, one a turn.

use std::sync::Arc;

use ringtide_resp::Protocol;

use super::following::Snapshots;
use crate::acl::Denial;
use crate::client::{Depth, StreamedReply};
use crate::command::Order;
use crate::driver::ShardId;
use crate::keyspace::{Db, ReplyTo, Shard, WaitToken};
use crate::pubsub::PublishBatch;
use crate::routing::ShardSet;
use crate::stats::{CoreReport, ShardReport, SlowCommand};
use crate::storage::StorageMessage;

pub enum Message {
    Requests(Box<Requests>),
    Replies(Box<Replies>),
    /// The parked requests of this client may run.
    Release {
        serial: u64,
    },
    /// They never will.
    Forget {
        serial: u64,
    },
    Publishes(Box<PublishBatch>),
    Snapshots(Box<Snapshots>),
    Lease(Box<Lease>),
    /// A lent shard comes home. Its core confirms the lease once the shard's log is committed.
    Return {
        shard: Box<Shard>,
        confirm: Option<LeaseId>,
    },
    Confirm(LeaseId),
    /// With its sender.
    Storage(ShardId, StorageMessage),
    /// Asks for an echo behind everything that the receiver has published.
    Barrier {
        from: ShardId,
        orders: Arc<[Order]>,
    },
    BarrierEcho {
        from: ShardId,
    },
}

/// Who a command runs for, and what of the connection's state it needs.
#[derive(Clone, Copy)]
pub struct Origin {
    pub to: ReplyTo,
    pub db: Db,
    pub protocol: Protocol,
}

#[derive(Clone)]
pub enum Form {
    Plain,
    MayBlock(Arc<WaitToken>),
    /// This many commands, to run as one `EXEC`.
    Transaction(usize),
}

#[derive(Clone)]
pub struct RequestHead {
    pub origin: Origin,
    pub form: Form,
    pub writes: bool,
    /// Where its RESP ends in `frames`.
    pub end: usize,
}

/// Commands for one shard.
#[derive(Default)]
pub struct Requests {
    pub frames: Vec<u8>,
    pub heads: Vec<RequestHead>,
    /// How many have run.
    pub done: usize,
}

pub enum Outcome {
    /// The reply ends here in `bytes`.
    Reply {
        end: usize,
        streamed: Option<Box<dyn StreamedReply>>,
    },
    Blocked {
        timeout_ms: Option<u64>,
    },
    /// The client was found to have gone when its turn came.
    HungUp,
    /// Its user had lost a right that it needs.
    Denied(Box<Denial>),
    /// This shard has parked the requests that follow.
    Parked(ShardId),
    Slow(Box<SlowCommand>),
    /// Its notifications are on their way, while its reply may wait for the log.
    Notified,
}

/// What has become of the requests of one core's clients.
#[derive(Default)]
pub struct Replies {
    pub bytes: Vec<u8>,
    pub outcomes: Vec<(ReplyTo, Outcome)>,
}

impl Replies {
    /// Ends the reply that has just been written to `bytes`.
    #[inline]
    pub fn close(&mut self, to: ReplyTo, streamed: Option<Box<dyn StreamedReply>>) {
        self.outcomes.push((
            to,
            Outcome::Reply {
                end: self.bytes.len(),
                streamed,
            },
        ));
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LeaseId {
    pub home: ShardId,
    pub number: u64,
}

/// Visits cores in ascending order, collects shards and reports, and brings them home.
pub struct Lease {
    pub id: LeaseId,
    pub to_visit: ShardSet,
    pub wanted: ShardSet,
    pub depth: Option<Depth>,
    /// About how much its work will log. Zero if it only reads.
    pub write_bytes: usize,
    pub held: Held,
}

/// What a command on its client's own core has at hand.
#[derive(Default)]
pub struct Held {
    pub shards: Vec<Box<Shard>>,
    pub survey: Vec<(CoreReport, ShardReport)>,
}

/// The batch under construction for each core.
pub struct OpenBatches<T> {
    batches: Vec<Option<Box<T>>>,
    open: Vec<ShardId>,
}

impl<T: Default> OpenBatches<T> {
    pub fn new(core_count: usize) -> Self {
        Self {
            batches: (0..core_count).map(|_| None).collect(),
            open: Vec::new(),
        }
    }

    #[inline]
    pub fn to(&mut self, core: ShardId) -> &mut T {
        self.batches[core.index()].get_or_insert_with(|| {
            self.open.push(core);
            Box::default()
        })
    }

    #[inline]
    pub fn peek(&self, core: ShardId) -> Option<&T> {
        self.batches[core.index()].as_deref()
    }

    #[inline]
    pub fn pop(&mut self) -> Option<(ShardId, Box<T>)> {
        let core = self.open.pop()?;
        Some((
            core,
            self.batches[core.index()]
                .take()
                .expect("the batch is open"),
        ))
    }
}
