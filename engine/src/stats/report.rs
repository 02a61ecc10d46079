//! What each core reports about itself to a command such as `INFO` or `CLIENT LIST`.

use std::collections::BTreeMap;

use super::roster::{memory_bytes, watched_keys};
use super::{ClientReport, Scope, Stats};
use crate::client::{Client, Clients};
use crate::driver::{CoreId, Time};
use crate::keyspace::{Db, Shard};

#[derive(Clone, Copy, Default)]
pub struct DatabaseReport {
    pub keys: u64,
    pub expiring_keys: u64,
    /// Those with fields that expire.
    pub expiring_hashes: u64,
    /// The sum of the times at which those expire.
    pub expiry_sum_ms: u128,
}

#[derive(Default)]
pub struct ShardReport {
    /// Those that hold keys.
    pub databases: Vec<(Db, DatabaseReport)>,
    pub hits: u64,
    pub misses: u64,
    pub expired_keys: u64,
    pub expired_fields: u64,
    pub watched_keys: u64,
    pub blocking_keys: u64,
    /// Those of them whose deletion would end a wait.
    pub needed_keys: u64,
}

impl ShardReport {
    /// The sums of all shards, for each database that holds keys.
    pub fn join_databases<'a>(
        shards: impl Iterator<Item = &'a Self>,
    ) -> BTreeMap<Db, DatabaseReport> {
        let mut sums = BTreeMap::<Db, DatabaseReport>::new();
        for (db, part) in shards.flat_map(|shard| &shard.databases) {
            let sum = sums.entry(*db).or_default();
            sum.keys += part.keys;
            sum.expiring_keys += part.expiring_keys;
            sum.expiring_hashes += part.expiring_hashes;
            sum.expiry_sum_ms += part.expiry_sum_ms;
        }
        sums
    }

    pub fn of(shard: &Shard) -> Self {
        let databases = shard.databases().map(|(db, database)| {
            let report = DatabaseReport {
                keys: database.len() as u64,
                expiring_keys: database.expiring_len() as u64,
                expiring_hashes: database.expiring_hash_len() as u64,
                expiry_sum_ms: database.expiry_sum_ms(),
            };
            (db, report)
        });
        let (blocking_keys, needed_keys) = shard.waiters.count_keys();
        Self {
            databases: databases.collect(),
            watched_keys: shard.watches.count_keys(),
            blocking_keys,
            needed_keys,
            hits: shard.counts.hits,
            misses: shard.counts.misses,
            expired_keys: shard.counts.expired_keys,
            expired_fields: shard.counts.expired_fields,
        }
    }
}

/// How many of a core's clients are in each state.
#[derive(Clone, Copy, Default)]
pub struct ClientCounts {
    pub connected: u64,
    pub blocked: u64,
    pub blocked_with_timeout: u64,
    pub subscribed: u64,
    pub watching: u64,
    pub memory_bytes: u64,
    pub largest_input_bytes: usize,
    pub largest_output_bytes: usize,
}

impl ClientCounts {
    fn add(&mut self, client: &Client) {
        let deadline_ns = client.blocked.and_then(|blocked| blocked.deadline_ns);
        self.connected += 1;
        self.blocked += u64::from(client.blocked.is_some() || client.awaits_unpause);
        self.blocked_with_timeout += u64::from(deadline_ns.is_some());
        self.subscribed += u64::from(client.is_subscribed());
        self.watching += u64::from(watched_keys(client) > 0);
        self.memory_bytes += memory_bytes(client) as u64;
        self.largest_input_bytes = self.largest_input_bytes.max(client.input.capacity());
        self.largest_output_bytes = self.largest_output_bytes.max(client.output.capacity());
    }
}

pub struct CoreReport {
    pub stats: Stats,
    pub counts: ClientCounts,
    /// Empty except for [`Scope::Clients`].
    pub clients: Vec<ClientReport>,
}

impl CoreReport {
    pub fn of(core: CoreId, stats: &Stats, clients: &Clients, scope: Scope, now: Time) -> Self {
        let mut report = Self {
            stats: stats.clone(),
            counts: ClientCounts::default(),
            clients: Vec::new(),
        };
        for (id, client) in clients.iter() {
            report.counts.add(client);
            if scope == Scope::Clients {
                report.clients.push(ClientReport::of(core, id, client, now));
            }
        }
        report
    }
}
