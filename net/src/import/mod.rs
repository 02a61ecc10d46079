//! Taking over the data of Redis or Valkey, at the first start.

mod append_only;
mod progress;

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use ringtide_engine::{Config, Dump, DumpError, DumpSummary, Time};
use signal_hook::iterator::Signals;
use tracing::{info, warn};

use self::progress::Progress;
use crate::disk::{DataFolder, FOLDER_NAME, GROUP_FOLDER_NAME};
use crate::host;

/// How many of the keys that stop an import are named.
const EXAMPLES: usize = 10;

/// Imports the RDB file, if there is one and no ringtide data yet. With a log the keys go to the
/// data folder. Without one they are returned.
///
/// The listeners must be open already: if Redis still holds the port, its file is not final.
pub fn run(config: &Config, now: Time, signals: &mut Signals) -> anyhow::Result<Option<Dump>> {
    // A server that is to follow gets its keys from its master.
    if config.dbfilename.as_os_str().is_empty() || config.replicaof.is_some() {
        return Ok(None);
    }
    let (path, folder_path) = (
        config.dir.join(&config.dbfilename),
        config.dir.join(FOLDER_NAME),
    );
    let logs = append_only::find(config, &path);
    let is_absent = fs::symlink_metadata(&path).is_err_and(|e| e.kind() == ErrorKind::NotFound);
    let is_default = config.dbfilename == Config::default().dbfilename;
    if is_absent && logs.is_none() && (is_default || folder_path.exists()) {
        return Ok(None);
    }
    // A host that has lost its data gets that of its group, and not what it once imported.
    let group_path = config.dir.join(GROUP_FOLDER_NAME);
    let data_path = has_data(&folder_path).then_some(&folder_path);
    if let Some(folder_path) = data_path.or(group_path.exists().then_some(&group_path)) {
        let unread = logs.filter(|_| is_absent).unwrap_or(path);
        warn!(
            "{unread:?} is not imported, because {folder_path:?} exists. To start from the data of \
             Redis instead, move that folder away. If the move from Redis is done, remove its files"
        );
        return Ok(None);
    }
    // Where nothing can be seen, the logs cannot be ruled out either, but they are not the cause.
    fs::exists(&path).with_context(|| format!("cannot import {path:?}"))?;
    if let Some(logs) = logs {
        bail!(append_only::advice(&logs, &path));
    }
    if is_absent {
        warn!("there is no {path:?} to import, so the server starts empty");
        return Ok(None);
    }
    import(config, &path, &folder_path, now, signals)
}

/// A folder that is locked or damaged counts, and is left to the start proper to explain.
fn has_data(path: &Path) -> bool {
    let is_blank = |folder: DataFolder| Dump::can_be_saved_to(&folder).unwrap_or(false);
    path.exists() && !DataFolder::open(path).is_ok_and(is_blank)
}

fn import(
    config: &Config,
    path: &Path,
    folder_path: &Path,
    now: Time,
    signals: &mut Signals,
) -> anyhow::Result<Option<Dump>> {
    // First, so that a long read does not end at a folder that cannot be made or locked.
    let folder = config.appendonly.then(|| DataFolder::create(folder_path));
    let (folder, started) = (folder.transpose()?, Instant::now());
    let source = &mut File::open(path)
        .and_then(|file| Progress::new(file, signals))
        .with_context(|| format!("cannot import {path:?}"))?;
    info!("importing {path:?}");
    let accept = |read: Result<Dump, DumpError>| {
        let dump = (read.map_err(anyhow::Error::from))
            .and_then(|dump| check_support(dump.summary(), config).map(|()| dump))
            .with_context(|| format!("cannot import {path:?}"))?;
        report_losses(dump.summary(), &format!("{path:?}"));
        anyhow::Ok((describe(dump.summary(), now), dump))
    };
    let (outcome, kept) = match &folder {
        Some(folder) => {
            let cannot_save = || format!("cannot import {path:?} into {folder_path:?}");
            let is_blank = Dump::can_be_saved_to(folder).with_context(cannot_save)?;
            ensure!(is_blank, "another server has just used {folder_path:?}");
            let seed = u64::from_le_bytes(*host::random_seed()?.first_chunk().expect("20 bytes"));
            let read = Dump::read_for(source, config, now.unix_ms(), (folder, seed));
            let saved = accept(read).and_then(|(outcome, dump)| {
                info!("importing: the file is read; saving its keys");
                dump.save(folder, now, seed).with_context(cannot_save)?;
                Ok(outcome)
            });
            if saved.is_err()
                && let Err(error) = Dump::give_up(folder, seed)
            {
                warn!("cannot remove what the import has written to {folder_path:?}: {error}");
            }
            (saved?, None)
        }
        None => {
            let (outcome, dump) = accept(Dump::read(source, config, now.unix_ms()))?;
            warn!(
                "because of --appendonly no, no change is kept: each start imports {path:?} anew"
            );
            (outcome, Some(dump))
        }
    };
    let took_ms = started.elapsed().as_millis();
    info!("imported {path:?} in {took_ms} ms: {outcome}");
    Ok(kept)
}

/// Fails if keys would be left out that the settings do not allow to be.
pub fn check_support(summary: &DumpSummary, config: &Config) -> anyhow::Result<()> {
    let unsupported = &summary.unsupported;
    if unsupported.total() > 0 && !config.rdb_skip_unsupported {
        let examples = &summary.unsupported_keys;
        bail!(
            "it has keys that ringtide cannot hold ({unsupported}), such as {}. To leave them out, \
             start with --rdb-skip-unsupported yes",
            examples[..examples.len().min(EXAMPLES)].join(", ")
        );
    }
    Ok(())
}

pub fn report_losses(summary: &DumpSummary, source: &str) {
    if summary.unsupported.total() > 0 {
        let keys = &summary.unsupported;
        warn!("skipping the keys of {source} that ringtide cannot hold ({keys})");
        for key in &summary.unsupported_keys {
            warn!("skipping the key {key}");
        }
        if let unnamed @ 1.. = keys.total() - summary.unsupported_keys.len() as u64 {
            warn!("skipping {unnamed} more keys");
        }
    }
    if summary.extras.total() > 0 {
        let extras = &summary.extras;
        warn!("skipping the parts of {source} that are not keys ({extras})");
    }
    if !summary.has_checksum {
        warn!(
            "{source} has no checksum (rdbchecksum no, or an old format), so damage to it may go unnoticed"
        );
    }
    if summary.is_base_of_log {
        warn!("{source} is the base of an append-only log, so it lacks any later writes");
    }
}

fn describe(summary: &DumpSummary, now: Time) -> String {
    let (taken, expired) = (&summary.taken, summary.expired);
    let mut text = format!(
        "{} keys ({taken}), and {expired} had expired",
        taken.total()
    );
    if let Some(written_at_s) = summary.written_at_s {
        let age = Duration::from_secs((now.unix_ms() / 1000).saturating_sub(written_at_s));
        text += &format!(
            "; the file was written {} ago",
            humantime::format_duration(age)
        );
    }
    text
}
