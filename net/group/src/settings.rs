//! What a host is told, and the times and sizes that follow from it.

use std::time::Duration;

use ringtide_engine::{Address, Config};

#[derive(Clone)]
pub struct Settings {
    pub(crate) address: Address,
    /// In order, this host included.
    pub(crate) peers: Vec<Address>,
    pub(crate) client: Option<Address>,
    pub(crate) sentinel: Option<Address>,
    pub(crate) secret: Vec<u8>,
    pub(crate) has_tls: bool,
    pub(crate) election_timeout: Duration,
    pub limits: Limits,
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// A file of the log takes no more records once it is this long.
    pub file_bytes: u64,
    /// The newest entries, which are kept in memory.
    pub cache_bytes: u64,
    /// Entries are read and sent in batches of about this size.
    pub batch_bytes: u64,
    /// So much of the log is kept behind a checkpoint, for a host that is a little behind.
    pub kept_bytes: u64,
    /// A checkpoint is sent in pieces of this size.
    pub chunk_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            file_bytes: 16 << 20,
            cache_bytes: 32 << 20,
            batch_bytes: 1 << 20,
            kept_bytes: 64 << 20,
            chunk_bytes: 1 << 20,
        }
    }
}

impl Limits {
    /// What the group holds in memory counts against the server's limit, if it has one.
    fn within(memory_bytes: u64) -> Self {
        let most = Self::default();
        let share = |most: u64, divisor: u64| match memory_bytes {
            0 => most,
            _ => (memory_bytes / divisor).clamp(64 << 10, most),
        };
        Self {
            cache_bytes: share(most.cache_bytes, 16),
            batch_bytes: share(most.batch_bytes, 256),
            chunk_bytes: share(most.chunk_bytes, 256),
            ..most
        }
    }

    /// How far a host that is at work may fall behind, before a checkpoint serves it better.
    pub(crate) fn lag_bytes(self) -> u64 {
        16 * self.kept_bytes
    }
}

impl Settings {
    /// The settings must name a group.
    pub fn of(config: &Config) -> Self {
        let mut peers = config.peers.clone();
        peers.sort();
        Self {
            address: (config.peer_address.clone()).expect("a host of a group has an address"),
            peers,
            client: config.client_address(),
            sentinel: config.sentinel_address(),
            secret: config.peer_secret().to_vec(),
            has_tls: config.tls_replication,
            election_timeout: Duration::from_millis(config.election_timeout_ms),
            limits: Limits::within(config.memory_limit()),
        }
    }

    pub(crate) fn heartbeat(&self) -> Duration {
        self.election_timeout / 3
    }

    /// A host that has been silent for so long counts as down. No election starts sooner.
    pub(crate) fn silence(&self) -> Duration {
        3 * self.election_timeout
    }

    /// How long a connection, a handover or a leader without a majority may make no progress.
    pub(crate) fn patience(&self) -> Duration {
        (8 * self.election_timeout).max(Duration::from_secs(2))
    }

    pub(crate) fn raft(&self) -> openraft::Config {
        let timeout_ms = self.election_timeout.as_millis() as u64;
        openraft::Config {
            election_timeout_min: timeout_ms,
            election_timeout_max: 2 * timeout_ms,
            heartbeat_interval: self.heartbeat().as_millis() as u64,
            enable_pre_vote: Some(true),
            // A host that is started from an old copy of its folder must not stop the leader.
            allow_log_reversion: Some(true),
            // The data makes the checkpoints, and `purge` says what they make needless.
            snapshot_policy: openraft::SnapshotPolicy::Never,
            max_in_snapshot_log_to_keep: u64::MAX,
            max_payload_entries: 4096,
            api_channel_size: Some(4096),
            notification_channel_size: Some(4096),
            broadcast_submitted_on_append: Some(true),
            ..openraft::Config::default()
        }
    }
}
