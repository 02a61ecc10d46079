//! What all the cores of a server share, and the figures that they keep about it.

mod histogram;
mod report;
mod roster;
mod slowlog;
mod stats;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use crossbeam_utils::CachePadded;

pub use histogram::Histogram;
pub use report::{CoreReport, ShardReport};
pub use roster::ClientReport;
pub use slowlog::{SlowCommand, SlowLog};
pub use stats::{CommandStats, PolicyCounts, Stats};

use crate::acl::DenialLog;
use crate::config::Config;
use crate::driver::{Host, Time};
use crate::pubsub::index::Index;
use crate::stats::Inbox;
use crate::storage::Status;
use crate::sync::Doorbell;

/// The Redis release whose behaviour the commands match. Clients choose features by it.
pub const REDIS_VERSION: &str = "8.8.0";

/// A command on one shard writes to none of this, and takes none of its locks.
pub struct Shared {
    pub host: Arc<dyn Host>,
    pub started: Time,
    pub run_id: [u8; 20],
    pub index: Index,
    /// `None` without a log.
    pub storage: Option<Arc<Status>>,
    pub doorbells: Box<[Doorbell]>,
    pub inboxes: Box<[Inbox]>,
    /// The last stamp that a batch of publishes was given.
    pub stamp: CachePadded<AtomicU64>,
    pub last_serial: CachePadded<AtomicU64>,
    pub connected: CachePadded<AtomicU64>,
    pub slowlog: CachePadded<Mutex<SlowLog>>,
    /// Held while the file of users is read or written.
    pub acl_file: Mutex<()>,
    denials: CachePadded<Mutex<DenialLog>>,
    config: Mutex<Arc<Config>>,
    config_generation: AtomicU64,
    is_stopping: AtomicBool,
}

impl Shared {
    pub fn new(config: Config, host: Arc<dyn Host>, started: Time, run_id: [u8; 20]) -> Self {
        Self {
            host,
            started,
            run_id,
            index: Index::default(),
            storage: None,
            doorbells: (0..config.threads).map(|_| Doorbell::default()).collect(),
            inboxes: (0..config.threads).map(|_| Inbox::default()).collect(),
            stamp: CachePadded::default(),
            last_serial: CachePadded::default(),
            connected: CachePadded::default(),
            slowlog: CachePadded::default(),
            acl_file: Mutex::default(),
            denials: CachePadded::default(),
            config: Mutex::new(Arc::new(config)),
            config_generation: AtomicU64::new(0),
            is_stopping: AtomicBool::new(false),
        }
    }

    pub fn denials(&self) -> MutexGuard<'_, DenialLog> {
        self.denials.lock().expect("a panic stops the process")
    }

    pub fn config(&self) -> Arc<Config> {
        self.config
            .lock()
            .expect("a panic stops the process")
            .clone()
    }

    /// Rises with each change of the settings. Each core looks at it when a turn begins.
    #[inline]
    pub fn config_generation(&self) -> u64 {
        self.config_generation.load(Ordering::Acquire)
    }

    /// Changes all of the settings that `change` sets, or none if it fails.
    pub fn change_config<E>(
        &self,
        change: impl FnOnce(&mut Config) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut current = self.config.lock().expect("a panic stops the process");
        let mut changed = Config::clone(&current);
        change(&mut changed)?;
        *current = Arc::new(changed);
        self.config_generation.fetch_add(1, Ordering::SeqCst);
        Ok(())
    }

    pub fn slow_commands(&self) -> MutexGuard<'_, SlowLog> {
        self.slowlog.lock().expect("a panic stops the process")
    }

    /// The time of the last checkpoint, or of the start if there is no log.
    pub fn saved_at_ms(&self) -> u64 {
        match &self.storage {
            Some(status) => status.checkpoints().saved_at_ms,
            None => self.started.unix_ms(),
        }
    }

    pub fn request_shutdown(&self) {
        self.is_stopping.store(true, Ordering::SeqCst);
    }

    #[inline]
    pub fn is_stopping(&self) -> bool {
        self.is_stopping.load(Ordering::Acquire)
    }
}
