//! `ringtide check`: verifies a data folder, and salvages a damaged one.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail};
use ringtide_engine::Findings;
use ringtide_group::{Folder, has_joined};
use rustix::fs::{CWD, RenameFlags, renameat_with};

use super::folder::sync_parent;
use super::{DataFolder, FOLDER_NAME};
use crate::host::{self, Machine};

pub struct Request {
    /// A server's `--dir`, or a data folder itself.
    pub dir: PathBuf,
    pub repairs: bool,
}

pub fn run(request: &Request) -> anyhow::Result<()> {
    let path = find_folder(&request.dir)?;
    let folder = DataFolder::open(&path)?;
    let findings =
        Findings::of(&folder).map_err(|error| anyhow!("cannot check {path:?}: {error}"))?;
    let is_in_group = is_of_group(&path)?;
    if is_in_group {
        println!(
            "this is a group's host: only its last checkpoint is checked, and not the log of later writes"
        );
    }
    for cut in &findings.cuts {
        println!("a start cuts off {cut}");
    }
    for damage in &findings.damage {
        println!("{damage}");
    }
    let key_count = findings.key_count();
    if findings.damage.is_empty() {
        println!("{path:?} is sound, and holds {key_count} keys");
    } else if is_in_group {
        bail!(
            "{path:?} is damaged, and a repair would part it from its group; start the host, and the leader refills it"
        );
    } else if request.repairs {
        let originals = repair(&path, &folder, findings)?;
        println!("what is named above is lost; {path:?} now holds the rest, in {key_count} keys");
        println!("the original files are in {originals:?}");
    } else {
        bail!(
            "{path:?} is damaged; --repair would give up what is named above, and keep {key_count} keys"
        );
    }
    Ok(())
}

/// Whether a group's log, beside the folder, holds its later writes.
pub(super) fn is_of_group(path: &Path) -> std::io::Result<bool> {
    let host_dir = path.parent().unwrap_or(path).to_owned();
    Ok(path.ends_with(FOLDER_NAME) && has_joined(&Folder::new(host_dir))?)
}

pub(super) fn find_folder(dir: &Path) -> anyhow::Result<PathBuf> {
    let dir = fs::canonicalize(dir).with_context(|| format!("cannot open {dir:?}"))?;
    if dir.join(FOLDER_NAME).is_dir() {
        Ok(fs::canonicalize(dir.join(FOLDER_NAME))?)
    } else if dir.ends_with(FOLDER_NAME) || dir.join("manifest").exists() {
        Ok(dir)
    } else {
        bail!("{dir:?} is no data folder, and has no {FOLDER_NAME} in it")
    }
}

/// Gives a new folder the owner and mode of the old, since root may be repairing for a service.
pub(super) fn hand_over(new: &Path, old: &Path) -> std::io::Result<()> {
    let old = fs::metadata(old)?;
    if fs::metadata(new)?.uid() != old.uid() {
        let give = |path: &Path| chown(path, Some(old.uid()), Some(old.gid()));
        fs::read_dir(new)?.try_for_each(|entry| give(&entry?.path()))?;
        give(new)?;
    }
    fs::set_permissions(new, old.permissions())
}

/// Builds a new folder beside the old, and swaps their names in one step. Returns the old one.
fn repair(path: &Path, original: &DataFolder, findings: Findings) -> anyhow::Result<PathBuf> {
    let mut names = (1..).map(|number| path.with_added_extension(format!("damaged-{number}")));
    let aside = names
        .find(|name| !name.exists())
        .expect("some number is unused");
    let folder = DataFolder::create(&aside)?;
    let seed = u64::from_le_bytes(*host::random_seed()?.first_chunk().expect("a seed is long"));
    let salvaged = findings.salvage(original, &folder, Machine::new().now(), seed);
    let swapped = salvaged.map_err(anyhow::Error::from).and_then(|()| {
        hand_over(&aside, path).context("cannot keep its owner")?;
        Ok(renameat_with(
            CWD,
            &aside,
            CWD,
            path,
            RenameFlags::EXCHANGE,
        )?)
    });
    if let Err(error) = swapped {
        fs::remove_dir_all(&aside).with_context(|| format!("cannot remove {aside:?}"))?;
        return Err(error.context(format!("cannot repair {path:?}, which is unchanged")));
    }
    sync_parent(path).with_context(|| format!("cannot sync the folder that holds {path:?}"))?;
    Ok(aside)
}
