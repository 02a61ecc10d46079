//! Making a server's cores, and what other threads may ask of them all.

use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard};

use super::Core;
use crate::acl::Users;
use crate::command::TABLE;
use crate::config::Config;
use crate::disk::Folder;
use crate::disk::unread::Unread;
use crate::driver::{Host, Peer, ShardId, Time};
use crate::executor::{Executor, Runner, Storage};
use crate::following::Following;
use crate::frontend::is_protected_from;
use crate::group::GroupView;
use crate::keyspace::Shard;
use crate::rdb::Dump;
use crate::server::Shared;
use crate::stats::{Asker, Metric, Scope, Scrape};
use crate::storage::{Recovered, StorageError, record_stop, recover};
use crate::sync::Mesh;

/// A handle to a whole server, for any thread. It stays good when a server in a group opens its data
/// again, with new cores.
#[derive(Clone)]
pub struct Server {
    current: Arc<Mutex<Arc<Shared>>>,
}

pub(super) fn folder_id(seed: [u8; 20]) -> u64 {
    ahash::RandomState::with_seeds(1, 2, 3, 4).hash_one(seed)
}

impl Server {
    pub(super) fn current(&self) -> MutexGuard<'_, Arc<Shared>> {
        self.current.lock().expect("a panic stops the process")
    }

    pub(crate) fn shared(&self) -> Arc<Shared> {
        self.current().clone()
    }

    /// Makes a server with no log, and a core for each of `config.threads`. `seed` must be random.
    pub fn new(
        mut config: Config,
        host: Arc<dyn Host>,
        now: Time,
        seed: [u8; 20],
    ) -> (Self, Vec<Core>) {
        config.appendonly = false;
        let shards = (0..config.threads as u16).map(|id| (Shard::new(ShardId(id)), None));
        let shared = Shared::new(TABLE.signatures(), config, host, now, seed);
        Self::with_cores(shared, shards, 0, now)
    }

    /// Makes a server with a log, and recovers what `folder` holds.
    pub fn open(
        mut config: Config,
        host: Arc<dyn Host>,
        now: Time,
        seed: [u8; 20],
        folder: &dyn Folder,
    ) -> Result<(Self, Vec<Core>), StorageError> {
        config.appendonly = true;
        let recovered = recover(folder, &config, now, folder_id(seed))?;
        let used = (recovered.cores.iter()).flat_map(|(shard, _)| shard.databases());
        let highest = used.map(|(db, _)| db.index()).max().unwrap_or(0);
        if highest >= config.databases {
            return Err(StorageError::TooFewDatabases(highest));
        }
        config.threads = recovered.cores.len();
        let shared = Shared::new(TABLE.signatures(), config, host, now, seed);
        Ok(Self::with_storage(shared, recovered, now))
    }

    pub(super) fn with_storage(
        mut shared: Shared,
        recovered: Recovered,
        now: Time,
    ) -> (Self, Vec<Core>) {
        let Recovered {
            status,
            cores,
            router,
            last_stamp,
        } = recovered;
        shared.router = router;
        shared.storage = Some(status);
        let shards = (cores.into_iter()).map(|(shard, store)| (shard, Some(Storage::new(store))));
        Self::with_cores(shared, shards, last_stamp, now)
    }

    fn with_cores(
        shared: Shared,
        shards: impl Iterator<Item = (Shard, Option<Storage>)>,
        last_stamp: u64,
        now: Time,
    ) -> (Self, Vec<Core>) {
        let mut shards = shards.peekable();
        shards.peek().inspect(|(it, _)| shared.adopt_bookmark(it));
        let (config, shared) = (shared.config(), Arc::new(shared));
        let meshes = Mesh::join(config.threads, config.ring_capacity, last_stamp);
        let cores = shards.zip(meshes).map(|((shard, storage), mesh)| {
            shared.last_values.follow_rules(&shard.rules);
            let (id, runner) = (shard.id.owner(), Runner::new(shared.clone(), now));
            Core::new(id, mesh, Executor::new(runner, shard, storage))
        });
        let cores = cores.collect();
        let current = Arc::new(Mutex::new(shared));
        (Self { current }, cores)
    }

    /// Gives a new server its users, before any core takes a turn. Without this it has only the
    /// default user.
    pub fn admit(&self, loaded: Users) {
        let Ok(()) = self.shared().change_users(|users, _| {
            *users = loaded;
            Ok::<_, Infallible>(())
        });
    }

    /// What [`Self::open`] has left unread. The caller has to have it read.
    pub fn take_unread(&self) -> Option<Unread> {
        self.shared().storage.as_ref()?.unread().take()
    }

    /// Gives the keys of an RDB file to the new cores of a server without a log.
    pub fn import(dump: Dump, cores: &mut [Core]) {
        let shards = dump.into_shards();
        assert_eq!(cores.len(), shards.len(), "the settings are the same");
        for (core, shard) in cores.iter_mut().zip(shards) {
            core.executor.start_with(shard);
        }
    }

    /// Each core stops in its next turn. The caller has to wake those that sleep.
    pub fn request_shutdown(&self) {
        self.current().request_shutdown();
    }

    /// Notes in the folder how far the logs go. To be called only after every core has exited.
    pub fn record_stop(&self, folder: &dyn Folder) -> Result<(), StorageError> {
        let status = self
            .shared()
            .storage
            .clone()
            .filter(|it| it.member.is_none());
        status.map_or(Ok(()), |status| record_stop(folder, &status))
    }

    /// Asks each core for a sign of life. The last one to give it calls `done`. The caller has to
    /// wake those that sleep.
    pub fn ask_for_pulse(&self, done: impl Fn() + Send + Sync + 'static) -> Arc<Scrape> {
        Scrape::open(
            &self.shared().inboxes,
            Scope::Pulse,
            Asker::Driver(Box::new(done)),
        )
    }

    /// The same, for the figures that [`Self::metrics`] needs.
    pub fn ask_for_metrics(&self, done: impl Fn() + Send + Sync + 'static) -> Arc<Scrape> {
        Scrape::open(
            &self.shared().inboxes,
            Scope::Metrics,
            Asker::Driver(Box::new(done)),
        )
    }

    /// `None` while a core has yet to answer.
    pub fn metrics(&self, scrape: &Scrape) -> Option<Vec<Metric>> {
        Some(self.shared().metrics(&scrape.parts()?))
    }

    /// Where consensus reports, and takes operators' requests. `None` without a group.
    pub fn group(&self) -> Option<Arc<GroupView>> {
        self.shared().group.clone()
    }

    /// Where the follower of a Redis reports, and takes operators' requests.
    pub fn following(&self) -> Arc<Following> {
        self.shared().following.clone()
    }

    /// False on a host of a group while another leads.
    pub fn is_leading(&self) -> bool {
        self.shared().is_leading()
    }

    /// The settings as they are now.
    pub fn config(&self) -> Arc<Config> {
        self.shared().config()
    }

    /// Whether protected mode turns this peer away.
    pub fn is_protected_from(&self, peer: &Peer) -> bool {
        let (config, users) = self.shared().settings();
        is_protected_from(&config, &users, peer)
    }

    /// Whether writes are refused for lack of room.
    pub fn is_disk_full(&self) -> bool {
        let status = self.shared().storage.clone();
        status.is_some_and(|status| status.is_disk_full())
            || self.group().is_some_and(|it| it.status().is_disk_full)
    }
}
