//! What all the cores of a server share.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use crossbeam_utils::CachePadded;

use crate::acl::{Renames, Users};
use crate::client::{Budget, Placement};
use crate::config::Config;
use crate::driver::{Host, Time};
use crate::following::Following;
use crate::group::{Address, GroupView};
use crate::keyspace::{Bookmark, Mistyped, Phase, Shard};
use crate::pubsub::LastValues;
use crate::pubsub::index::Index;
use crate::replication::{Member, Stance};
use crate::routing::Router;
use crate::script::{ScriptCache, Watchdog};
use crate::spec::Signature;
use crate::stats::{DenialLog, Inbox, LatencyLog, Metric, Part, SlowLog, Sources, metrics};
use crate::storage::Status;

/// The Redis release whose behaviour the commands match. Clients choose features by it.
pub const REDIS_VERSION: &str = "8.8.0";

/// A command on one shard writes to none of this, and takes none of its locks.
pub struct Shared {
    pub host: Arc<dyn Host>,
    pub started: Time,
    pub run_id: [u8; 20],
    pub router: Router,
    pub renames: Renames,
    pub index: Index,
    pub last_values: Arc<LastValues>,
    pub scripts: ScriptCache,
    pub watchdog: Watchdog,
    /// `None` without a log.
    pub storage: Option<Arc<Status>>,
    /// `None` without a group.
    pub group: Option<Arc<GroupView>>,
    pub following: Arc<Following>,
    pub inboxes: Box<[Inbox]>,
    /// Rises when a client that also gets messages is woken, so that its reply has a place among them.
    pub moment: CachePadded<AtomicU64>,
    pub mistyped: Mistyped,
    pub placement: Placement,
    pub client_budget: Budget,
    pub last_serial: CachePadded<AtomicU64>,
    pub connected: CachePadded<AtomicU64>,
    pub slowlog: CachePadded<Mutex<SlowLog>>,
    /// Held while the file of users or of settings is read or written.
    pub settings_files: Mutex<()>,
    latency: CachePadded<Mutex<LatencyLog>>,
    denials: CachePadded<Mutex<DenialLog>>,
    commands: &'static [Signature],
    settings: Mutex<(Arc<Config>, Arc<Users>)>,
    config_generation: AtomicU64,
    /// Whether the cores are to exit.
    is_stopping: AtomicBool,
    /// Whether the process is to end then. If not, its group wants the data opened again.
    is_shut_down: AtomicBool,
}

impl Shared {
    pub fn new(
        commands: &'static [Signature],
        config: Config,
        host: Arc<dyn Host>,
        started: Time,
        run_id: [u8; 20],
    ) -> Self {
        let users = Users::new(commands, &config);
        Self {
            host,
            started,
            run_id,
            router: Router::new(config.threads),
            renames: Renames::new(commands, &config).expect("the driver has checked them"),
            index: Index::default(),
            last_values: Arc::default(),
            scripts: ScriptCache::default(),
            watchdog: Watchdog::default(),
            storage: None,
            group: config.is_in_group().then(Arc::default),
            following: Arc::default(),
            inboxes: (0..config.threads).map(|_| Inbox::default()).collect(),
            moment: CachePadded::default(),
            mistyped: Mistyped::default(),
            placement: Placement::new(config.threads),
            client_budget: Budget::new(config.threads),
            last_serial: CachePadded::default(),
            connected: CachePadded::default(),
            slowlog: CachePadded::default(),
            settings_files: Mutex::default(),
            latency: CachePadded::default(),
            denials: CachePadded::default(),
            commands,
            settings: Mutex::new((Arc::new(config), Arc::new(users))),
            config_generation: AtomicU64::new(0),
            is_stopping: AtomicBool::new(false),
            is_shut_down: AtomicBool::new(false),
        }
    }

    /// `None` without a group.
    pub fn member(&self) -> Option<&Arc<Member>> {
        self.storage.as_ref()?.member.as_ref()
    }

    pub fn count_dropped_publishes(&self, count: u64) {
        if let Some(view) = self.group.as_ref().filter(|_| count > 0) {
            view.count_dropped_publishes(count);
        }
    }

    /// Whether the data is a leader's, as that of a lone server always is.
    pub fn is_leading(&self) -> bool {
        let stance = self.member().map(|it| it.stance());
        !matches!(stance, Some(Stance::Replica { .. }))
    }

    /// Makes the setting `replicaof` say what the data does. Returns any other master that it named.
    pub fn follow_bookmark(&self, bookmark: &Bookmark) -> Option<Address> {
        let master = Some(&bookmark.master).filter(|_| bookmark.phase != Phase::Ended);
        let config = &mut self.lock_settings().0;
        if config.replicaof.as_ref() == master {
            return None;
        }
        let old = std::mem::replace(&mut Arc::make_mut(config).replicaof, master.cloned());
        self.config_generation.fetch_add(1, Ordering::SeqCst);
        old
    }

    /// The same, for data that has come from the disk or from a leader.
    pub fn adopt_bookmark(&self, shard: &Shard) {
        if let Some(bookmark) = &shard.bookmark
            && let Some(old) = self.follow_bookmark(bookmark)
        {
            let verb = match bookmark.phase {
                Phase::Ended => "has taken over from",
                _ => "follows",
            };
            let master = &bookmark.master;
            tracing::warn!("replicaof {old} no longer applies, since this server {verb} {master}");
        }
    }

    pub fn denials(&self) -> MutexGuard<'_, DenialLog> {
        self.denials.lock().expect("a panic stops the process")
    }

    pub fn latency_events(&self) -> MutexGuard<'_, LatencyLog> {
        self.latency.lock().expect("a panic stops the process")
    }

    pub fn config(&self) -> Arc<Config> {
        self.lock_settings().0.clone()
    }

    /// The settings and the users of one moment.
    pub fn settings(&self) -> (Arc<Config>, Arc<Users>) {
        self.lock_settings().clone()
    }

    fn lock_settings(&self) -> MutexGuard<'_, (Arc<Config>, Arc<Users>)> {
        self.settings.lock().expect("a panic stops the process")
    }

    /// Rises with each change of the settings or the users. Each core looks at it when a turn begins.
    #[inline]
    pub fn config_generation(&self) -> u64 {
        self.config_generation.load(Ordering::Acquire)
    }

    /// Changes all of the settings that `change` sets, or none if it fails.
    pub fn change_config<E>(
        &self,
        change: impl FnOnce(&mut Config) -> Result<(), E>,
    ) -> Result<(), E> {
        let (config, users) = &mut *self.lock_settings();
        let mut changed = Config::clone(config);
        change(&mut changed)?;
        // As in Redis, the password that it already has leaves the default user as it is.
        if changed.requirepass != config.requirepass {
            Arc::make_mut(users).require_password(changed.requirepass.0.as_bytes());
        }
        *config = Arc::new(changed);
        self.config_generation.fetch_add(1, Ordering::SeqCst);
        Ok(())
    }

    /// Makes the whole of a change to the users, or none of it if it fails.
    pub fn change_users<E>(
        &self,
        change: impl FnOnce(&mut Users, &Config) -> Result<(), E>,
    ) -> Result<(), E> {
        let (config, users) = &mut *self.lock_settings();
        let mut changed = Users::clone(users);
        change(&mut changed, config)?;
        *users = Arc::new(changed);
        self.config_generation.fetch_add(1, Ordering::SeqCst);
        Ok(())
    }

    /// The metrics, given the part of each core.
    pub fn metrics(&self, parts: &[&Part]) -> Vec<Metric> {
        let sources = Sources {
            commands: self.commands,
            config: &self.config(),
            host: &*self.host,
            started: self.started,
            index: &self.index,
            last_values: &self.last_values,
            storage: self.storage.as_deref(),
            group: self.group.as_deref(),
            following: self.is_leading().then_some(&self.following),
        };
        metrics(&sources, parts)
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

    /// Takes over what outlasts the data, from a server whose cores have exited.
    pub fn succeed(&mut self, old: &Self) {
        *self.lock_settings() = old.settings();
        self.group = old.group.clone();
        self.following = old.following.clone();
        self.scripts = old.scripts.take();
        (self.started, self.run_id) = (old.started, old.run_id);
        *self.last_serial.get_mut() = old.last_serial.load(Ordering::Relaxed);
        *self.slow_commands() = std::mem::take(&mut *old.slow_commands());
        *self.latency_events() = std::mem::take(&mut *old.latency_events());
        *self.denials() = std::mem::take(&mut *old.denials());
        if old.is_shut_down() {
            self.request_shutdown();
        }
    }

    pub fn request_shutdown(&self) {
        self.is_shut_down.store(true, Ordering::SeqCst);
        self.stop_cores();
    }

    pub fn is_shut_down(&self) -> bool {
        self.is_shut_down.load(Ordering::SeqCst)
    }

    pub fn stop_cores(&self) {
        self.is_stopping.store(true, Ordering::SeqCst);
    }

    #[inline]
    pub fn is_stopping(&self) -> bool {
        self.is_stopping.load(Ordering::Acquire)
    }
}
