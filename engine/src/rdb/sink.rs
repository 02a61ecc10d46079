//! Where the keys of a file go as they are read.

use crate::keyspace::{Content, Db, Shard, Value};
use crate::rdb_value::{Fault, PassedEntries, require};
use crate::routing::Router;

pub struct Key<'a> {
    pub db: Db,
    pub name: &'a [u8],
    pub expires_at_ms: Option<u64>,
    pub value: Value,
    /// The value as `DUMP` gives it, if the sink takes payloads.
    pub payload: Vec<u8>,
    /// Such a sink gets a long stream without its entries, and reads those itself.
    pub passed: Option<PassedEntries>,
}

pub trait Sink {
    fn takes_payloads(&self) -> bool;

    fn take(&mut self, key: Key) -> Result<(), Fault>;
}

/// Shards that no core has yet.
pub struct NewShards {
    router: Router,
    pub shards: Vec<Shard>,
}

impl NewShards {
    pub fn new(count: usize) -> Self {
        let router = Router::new(count);
        let shards = router.shards().map(Shard::new).collect();
        Self { router, shards }
    }
}

impl Sink for NewShards {
    fn takes_payloads(&self) -> bool {
        false
    }

    fn take(&mut self, key: Key) -> Result<(), Fault> {
        let shard = &mut self.shards[self.router.shard_of(key.name).index()];
        let is_new = shard.database(key.db).find(key.name).is_none();
        require(is_new, "it comes twice")?;
        let content = Content::restored(key.value);
        shard.put(key.db, key.name, content, key.expires_at_ms);
        Ok(())
    }
}
