//! The data folder: its lock, the blocking calls of a start, and the subcommands that work on it.

pub mod backup;
pub mod check;
pub mod export;
mod folder;
pub mod late;
pub mod replacing;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, anyhow, ensure};
use ringtide_engine::{Config, Core, Folder, Server, StorageError};
use tracing::{info, warn};

pub use folder::DataFolder;

use crate::host::{self, Machine};

/// In the working directory.
pub const FOLDER_NAME: &str = "ringtide-data";
/// Beside it: the identity and the log of a server in a group.
pub const GROUP_FOLDER_NAME: &str = "group";
const ADVICE: &str = ". Restore a backup, or see what `ringtide check` can salvage";

/// Makes the server, from the data folder if there is to be a log. The folder must outlive the cores.
pub fn open(
    config: &Config,
    machine: &Arc<Machine>,
) -> anyhow::Result<(Server, Vec<Core>, Option<DataFolder>)> {
    let (path, seed, started) = (
        config.dir.join(FOLDER_NAME),
        host::random_seed()?,
        machine.now(),
    );
    if !config.appendonly {
        if path.exists() {
            warn!("{path:?} is neither read nor changed, because of --appendonly no");
        }
        let (server, cores) = Server::new(config.clone(), machine.clone(), started, seed);
        return Ok((server, cores, None));
    }
    let mut folder = DataFolder::create(&path)?;
    let has_joined = |folder: &DataFolder| replacing::has_joined(config, folder);
    ensure!(
        config.is_in_group() || !has_joined(&folder)?,
        "this data belongs to a group, and its latest writes are in the group's log. Start with \
         --peers, or remove {:?} to run alone on the last checkpoint",
        config.dir.join(GROUP_FOLDER_NAME)
    );
    replacing::remove_spare(config)?;
    let is_new = folder
        .list()
        .with_context(|| format!("cannot read {path:?}"))?
        .is_empty();
    let open = |it: &DataFolder| Server::open(config.clone(), machine.clone(), started, seed, it);
    let (server, cores) = replacing::open_or_put_aside(config, &mut folder, has_joined, open)?;
    if !is_new {
        let took_ms = (machine.now().monotonic_ns - started.monotonic_ns) / 1_000_000;
        info!("recovered {path:?} in {took_ms} ms");
    }
    Ok((server, cores, Some(folder)))
}

fn explain(error: StorageError, path: &Path) -> anyhow::Error {
    let advice = match error {
        StorageError::Damaged(_) => ADVICE,
        _ => "",
    };
    anyhow!("cannot use {path:?}: {error}{advice}")
}
