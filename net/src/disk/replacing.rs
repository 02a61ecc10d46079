//! Putting other data in the place of a server's own, as only a server in a group does.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;

use anyhow::Context;
use ringtide_engine::{Config, Core, Server, StorageError};
use tracing::{info, warn};

use super::{DataFolder, FOLDER_NAME, GROUP_FOLDER_NAME, explain};
use crate::host::{self, Machine};

/// Where the group leaves a checkpoint that it has received, in its own folder.
const INCOMING: &str = "incoming";
/// A checkpoint while it is read, and then the data that it has replaced. Neither outlives a start.
const SPARE: &str = "ringtide-data.spare";
const DAMAGED: &str = "ringtide-data.damaged";

/// Whether the server has been in a group, which then has all of its data. Only at a start, and
/// with the lock that `_folder` holds.
pub fn has_joined(config: &Config, _folder: &DataFolder) -> anyhow::Result<bool> {
    let disk = ringtide_group::Folder::new(config.dir.clone());
    ringtide_group::has_joined(&disk).context("cannot read the log of the group")
}

pub fn remove_spare(config: &Config) -> anyhow::Result<()> {
    let path = config.dir.join(SPARE);
    remove(&path).with_context(|| format!("cannot remove {path:?}"))
}

fn remove(path: &Path) -> io::Result<()> {
    match fs::remove_dir_all(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}

/// Opens the data. If that is damaged and the group can replace it, goes on with an empty folder.
pub fn open_or_put_aside<T>(
    config: &Config,
    folder: &mut DataFolder,
    has_group: impl Fn(&DataFolder) -> anyhow::Result<bool>,
    open: impl Fn(&DataFolder) -> Result<T, StorageError>,
) -> anyhow::Result<T> {
    let (path, aside) = (config.dir.join(FOLDER_NAME), config.dir.join(DAMAGED));
    match open(folder) {
        Err(StorageError::Damaged(damage)) if has_group(folder)? => {
            warn!("moving {path:?} to {aside:?}, and taking the data from the group: {damage}");
            (remove(&aside).and_then(|()| fs::rename(&path, &aside)))
                .with_context(|| format!("cannot move {path:?} to {aside:?}"))?;
            *folder = DataFolder::create(&path)?;
            open(folder)
        }
        outcome => outcome,
    }
    .map_err(|error| explain(error, &path))
}

/// New cores, with the data of the last checkpoint.
pub fn reopen(
    (config, machine): (&Config, &Machine),
    server: &Server,
    folder: &mut DataFolder,
) -> anyhow::Result<Vec<Core>> {
    let seed = host::random_seed()?;
    let open = |it: &DataFolder| server.reopen(machine.now(), seed, it);
    open_or_put_aside(config, folder, |_| Ok(true), open)
}

/// New cores, with the checkpoint that the group has received. That takes the place of `folder` only
/// once all of it has been read. `None` if it could not be.
pub fn install(
    (config, machine): (&Config, &Machine),
    server: &Server,
    folder: &mut DataFolder,
) -> anyhow::Result<Option<Vec<Core>>> {
    let (incoming, spare) = (
        config.dir.join(GROUP_FOLDER_NAME).join(INCOMING),
        config.dir.join(SPARE),
    );
    let moved = fs::rename(&incoming, &spare);
    (moved.and_then(|()| File::open(config.dir.join(GROUP_FOLDER_NAME))?.sync_all()))
        .with_context(|| format!("cannot move {incoming:?} to {spare:?}"))?;
    let mut received = DataFolder::open(&spare)?;
    let cores = match server.reopen(machine.now(), host::random_seed()?, &received) {
        Ok(cores) => {
            (folder.trade_places(&mut received))
                .with_context(|| format!("cannot put {spare:?} in the place of the data"))?;
            info!("installed a checkpoint from the leader");
            Some(cores)
        }
        Err(error) => {
            warn!("cannot use the checkpoint from the leader: {error}");
            None
        }
    };
    remove_spare(config)?;
    Ok(cores)
}
