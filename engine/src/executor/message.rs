//! What executors send each other, and what they send to frontends.

use std::sync::Arc;

use super::Batch;
use crate::acl::Denial;
use crate::base::{CoreId, ShardId};
use crate::client::StreamedReply;
use crate::keyspace::{FeedId, ReplyTo, Shard, StreamSnapshot};
use crate::stats::Remark;
use crate::storage::StorageMessage;

pub enum Message {
    Batch(Box<Batch>),
    Lend(LentShard),
    /// A lent shard comes home.
    Return {
        shard: Box<Shard>,
        /// Whether the borrower has replies that wait for the shard's log.
        confirms: bool,
    },
    /// The sender has committed its share of what the round with this stamp waits for.
    Confirm(u64),
    /// With its sender.
    Storage(ShardId, Box<StorageMessage>),
    /// Asks for nothing but a turn.
    Wake,
    Reply(Reply),
}

/// A shard that has reached the stamp of a lock, on its way to the lock's core.
pub struct LentShard {
    pub stamp: u64,
    pub shard: Box<Shard>,
    /// The last batch of its log that was committed.
    pub committed: u64,
}

/// All of these show only committed writes.
pub enum Reply {
    /// A batch comes back with its answers.
    Answers(Box<Batch>),
    Outcomes(Box<Outcomes>),
    Snapshots(Box<Snapshots>),
    /// A dump that the receiver is sending can go on.
    ExportedKeys,
}

#[derive(Default)]
pub struct Snapshots(pub Vec<(FeedId, Arc<StreamSnapshot>)>);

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
    Remark(Box<Remark>),
}

/// What has become of those requests of one core's clients that may block.
#[derive(Default)]
pub struct Outcomes {
    pub bytes: Vec<u8>,
    pub list: Vec<(ReplyTo, Outcome)>,
}

/// What is under construction for each core.
pub struct ByCore<T> {
    each: Vec<Option<Box<T>>>,
    open: Vec<CoreId>,
}

impl<T: Default> ByCore<T> {
    pub fn new(core_count: usize) -> Self {
        Self {
            each: (0..core_count).map(|_| None).collect(),
            open: Vec::new(),
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    #[inline]
    pub fn to(&mut self, core: CoreId) -> &mut T {
        self.each[core.index()].get_or_insert_with(|| {
            self.open.push(core);
            Box::default()
        })
    }

    #[inline]
    pub fn pop(&mut self) -> Option<(CoreId, Box<T>)> {
        let core = self.open.pop()?;
        Some((core, self.each[core.index()].take().expect("it is open")))
    }
}
