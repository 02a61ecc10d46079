//! What a client has queued since `MULTI`, and the keys that it watches.

use std::sync::Arc;

use ahash::AHashSet;

use super::Requests;
use crate::base::ShardId;
use crate::keyspace::{Db, Watch};
use crate::routing::ShardSet;
use crate::spec::Flags;

#[derive(Clone, Copy)]
pub struct Queued {
    /// Its place in the table of commands.
    pub command: usize,
    /// The shard of its keys, if they have just one.
    pub shard: Option<ShardId>,
}

#[derive(Default)]
pub struct Transaction {
    pub requests: Requests<Queued>,
    /// Of their RESP.
    pub bytes_len: usize,
    /// The shards that its commands need.
    pub shards: ShardSet,
    /// How many more parts than commands it has, when each is split by shard.
    pub extra_parts: usize,
    /// All the flags that any of its commands has.
    pub flags: Flags,
    /// Whether it has a command that a full disk refuses.
    pub adds_data: bool,
    /// Whether it has to run on the client's own core, as its commands do not each keep to a shard.
    pub needs_session: bool,
    /// Whether it has a script, and so holds all shards and may write.
    pub has_script: bool,
    /// `EXEC` as the client spelled it, if a monitor was there to see it.
    pub exec_word: Option<[u8; 4]>,
    /// Whether a command was refused, which makes `EXEC` fail.
    pub is_spoiled: bool,
}

impl Transaction {
    /// Makes it as new, and keeps some of its memory.
    pub fn clear(&mut self) {
        self.requests.clear();
        *self = Self {
            requests: std::mem::take(&mut self.requests),
            ..Self::default()
        };
    }
}

#[derive(Default)]
pub struct Watched {
    pub watch: Arc<Watch>,
    pub keys: AHashSet<(Db, Box<[u8]>)>,
    pub shards: ShardSet,
    /// About what its keys take, here and on their shards.
    pub bytes: usize,
}
