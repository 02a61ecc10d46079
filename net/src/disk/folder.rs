//! A locked folder, and the engine's operations on it as blocking calls.

use std::collections::HashMap;
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread;

use anyhow::{Context, bail};
use ringtide_engine::{DiskOp, FileName, Folder, LateReader};
use rustix::fs::{CWD, FallocateFlags, RenameFlags, fallocate, renameat_with};

use super::late;
use crate::uring::FILE_MODE;
use crate::{host, predecessor};

pub struct DataFolder {
    path: PathBuf,
    /// Holds the lock. No ring ever has it, since a ring outlives a killed process.
    lock: File,
    open: Mutex<HashMap<FileName, Arc<File>>>,
}

impl DataFolder {
    /// Makes the folder if there is none.
    pub fn create(path: &Path) -> anyhow::Result<Self> {
        let made = DirBuilder::new().recursive(true).mode(0o700).create(path);
        made.and_then(|()| sync_parent(path)).with_context(|| {
            format!("cannot make {path:?}; choose another --dir, or use --appendonly no")
        })?;
        Self::open(path)
    }

    pub fn open(path: &Path) -> anyhow::Result<Self> {
        Self::open_stopped(path, "stop it, or choose another --dir")
    }

    /// `advice` is for the user, in case a server is running on it.
    pub fn open_stopped(path: &Path, advice: &str) -> anyhow::Result<Self> {
        let folder = Self::open_unlocked(path)?;
        match predecessor::outwait(ErrorKind::WouldBlock, || Ok(folder.lock.try_lock()?)) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                bail!("{path:?} is locked by another ringtide; {advice}")
            }
            outcome => outcome.with_context(|| format!("cannot lock {path:?}"))?,
        }
        Ok(folder)
    }

    /// Only for reading what a running server does not change.
    pub fn open_unlocked(path: &Path) -> anyhow::Result<Self> {
        Ok(Self {
            path: path.to_owned(),
            lock: File::open(path).with_context(|| format!("cannot open {path:?}"))?,
            open: Mutex::default(),
        })
    }

    /// The folder once more, without its lock, for a core.
    pub fn reopen(&self) -> io::Result<File> {
        File::open(&self.path)
    }

    /// Atomically gives each of two folders the other's path, and then makes `self` the one at its old path.
    pub fn trade_places(&mut self, other: &mut Self) -> io::Result<()> {
        renameat_with(CWD, &self.path, CWD, &other.path, RenameFlags::EXCHANGE)?;
        std::mem::swap(&mut self.lock, &mut other.lock);
        sync_parent(&self.path)
    }

    fn path_of(&self, file: FileName) -> PathBuf {
        self.path.join(file.to_string())
    }

    fn open_file(&self, file: FileName, is_new: bool) -> io::Result<()> {
        let mut options = OpenOptions::new();
        options
            .write(true)
            .create(is_new)
            .truncate(is_new)
            .mode(FILE_MODE);
        let opened = Arc::new(options.open(self.path_of(file))?);
        self.open
            .lock()
            .expect("a panic stops the process")
            .insert(file, opened);
        Ok(())
    }

    fn file(&self, file: &FileName) -> Arc<File> {
        self.open.lock().expect("a panic stops the process")[file].clone()
    }
}

pub(super) fn read_at(
    folder: &Path,
    file: FileName,
    offset: u64,
    buffer: &mut [u8],
) -> io::Result<()> {
    File::open(folder.join(file.to_string()))?.read_exact_at(buffer, offset)
}

pub fn sync_parent(path: &Path) -> io::Result<()> {
    File::open(path.join(".."))?.sync_all()
}

impl Folder for DataFolder {
    fn list(&self) -> io::Result<Vec<(FileName, u64)>> {
        let mut files = Vec::new();
        for entry in fs::read_dir(&self.path)? {
            let entry = entry?;
            if let Some(file) = entry.file_name().to_str().and_then(FileName::parse) {
                files.push((file, fs::metadata(entry.path())?.len()));
            }
        }
        Ok(files)
    }

    fn read(&self, file: FileName, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        read_at(&self.path, file, offset, buffer)
    }

    fn perform(&self, op: &DiskOp) -> io::Result<()> {
        match op {
            DiskOp::Create(file) => self.open_file(*file, true),
            DiskOp::Open(file) => self.open_file(*file, false),
            DiskOp::Close(file) => {
                self.open
                    .lock()
                    .expect("a panic stops the process")
                    .remove(file);
                Ok(())
            }
            DiskOp::Write {
                file,
                offset,
                bytes,
                syncs,
            } => {
                self.file(file).write_all_at(bytes, *offset)?;
                if *syncs {
                    self.file(file).sync_data()
                } else {
                    Ok(())
                }
            }
            DiskOp::Reserve {
                file, offset, len, ..
            } => Ok(fallocate(
                self.file(file),
                FallocateFlags::empty(),
                *offset,
                *len,
            )?),
            DiskOp::Truncate(file, len) => self.file(file).set_len(*len),
            DiskOp::Sync(file) => self.file(file).sync_data(),
            DiskOp::SyncFolder => self.lock.sync_all(),
            DiskOp::SwitchManifest => fs::rename(
                self.path_of(FileName::NextManifest),
                self.path_of(FileName::Manifest),
            ),
            DiskOp::Remove(file) => match fs::remove_file(self.path_of(*file)) {
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
                outcome => outcome,
            },
        }
    }

    fn late_reader(&self, segment_bytes: u64) -> Option<Box<dyn LateReader>> {
        (segment_bytes >= late::LEAST_BYTES)
            .then(|| Box::new(late::Segments(self.path.clone())) as _)
    }

    fn run_all(&self, jobs: Vec<Box<dyn FnOnce() + Send + '_>>) {
        let helpers = host::available_cpus().min(jobs.len()).saturating_sub(1);
        let jobs = Mutex::new(jobs);
        let next = || jobs.lock().expect("a panic stops the process").pop();
        let work = || std::iter::from_fn(next).for_each(|job| job());
        thread::scope(|scope| {
            // If a thread cannot start, the others do its share.
            (0..helpers).for_each(|_| drop(thread::Builder::new().spawn_scoped(scope, work)));
            work();
        });
    }
}
