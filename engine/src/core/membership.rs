//! What the driver of a server in a replicated group asks of it.
//!
//! 1. [`Server::open`], then [`Server::join`], and the cores take turns until all have exited.
//! 2. Unless [`Server::ending`] says to stop, [`Server::reopen`] and [`Server::join`] again.

use super::server::folder_id;
use super::{Core, Server};
use crate::base::{CoreId, Time};
use crate::command::TABLE;
use crate::config::Config;
use crate::disk::Folder;
use crate::replication::{Checkpoint, Ending, FromGroup, ToGroup};
use crate::server::Shared;
use crate::storage::{StorageError, recover_as};

impl Server {
    /// What the folder holds, between opening it and [`Self::join`]. `None` for an empty host.
    pub fn opened(&self) -> Option<Checkpoint> {
        self.shared().member()?.opened()
    }

    /// Comes before any core takes a turn. `to_group` must not wait, nor call this server. `wake` ends
    /// a core's sleep. Any thread may call either.
    pub fn join(
        &self,
        to_group: impl Fn(ToGroup) + Send + Sync + 'static,
        wake: impl Fn(CoreId) + Send + Sync + 'static,
    ) {
        let shared = self.shared();
        let member = shared.member().expect("the settings name a group");
        member.join(Box::new(to_group), Box::new(wake));
    }

    pub fn handle_group(&self, message: FromGroup) {
        if let Some(member) = self.shared().member() {
            member.handle(message);
        }
    }

    /// What follows once the cores have exited.
    pub fn ending(&self) -> Ending {
        let shared = self.shared();
        let ending = shared.member().and_then(|member| member.ending());
        (ending.filter(|_| !shared.is_shut_down())).unwrap_or(Ending::Stop)
    }

    /// Whether it has no cores for a while.
    pub fn is_reopening(&self) -> bool {
        self.ending() != Ending::Stop
    }

    /// Gives as many new cores as have exited, with what `folder` holds. Settings and users stay.
    pub fn reopen(
        &self,
        now: Time,
        seed: [u8; 20],
        folder: &dyn Folder,
    ) -> Result<Vec<Core>, StorageError> {
        let old = self.shared();
        let config = Config::clone(&old.config());
        let recovered = recover_as(folder, &config, config.threads, now, folder_id(seed))?;
        let mut shared = Shared::new(TABLE.signatures(), config, old.host.clone(), now, seed);
        // A request to shut down comes either before this or to the new cores.
        let mut current = self.current();
        shared.succeed(&old);
        let (server, cores) = Self::with_storage(shared, recovered, now);
        *current = server.shared();
        Ok(cores)
    }
}
