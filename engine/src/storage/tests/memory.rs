//! A folder in memory, which knows what has been synced.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::{Mutex, MutexGuard};

use crate::disk::{DiskOp, FileName, Folder};

#[derive(Clone, Default)]
pub struct MemoryFile {
    pub bytes: Vec<u8>,
    synced: Vec<u8>,
    /// The offsets that a failed sync has left in the cache alone, until they are written again.
    forgotten: BTreeSet<usize>,
}

#[derive(Clone, Default)]
pub struct Contents {
    pub files: BTreeMap<FileName, MemoryFile>,
    /// No file can grow.
    pub is_full: bool,
    /// How much all files together may hold.
    pub capacity: Option<u64>,
    pub fails_syncs: bool,
    /// A read that includes this byte fails with this code.
    pub unreadable: Option<(FileName, u64, i32)>,
    pub segment_bytes_written: usize,
}

#[derive(Default)]
pub struct Memory(Mutex<Contents>);

impl Memory {
    pub fn contents(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().unwrap()
    }

    pub fn after_kill(&self) -> Self {
        Self(Mutex::new(self.contents().clone()))
    }

    pub fn after_power_cut(&self) -> Self {
        let copy = self.after_kill();
        for file in copy.contents().files.values_mut() {
            file.bytes = file.synced.clone();
        }
        copy
    }

    pub fn change(&self, file: FileName, change: impl FnOnce(&mut Vec<u8>)) {
        change(&mut self.contents().files.get_mut(&file).unwrap().bytes);
    }

    pub fn total_bytes(&self) -> u64 {
        self.list().unwrap().iter().map(|(_, len)| len).sum()
    }
}

fn overwrite(bytes: &mut Vec<u8>, offset: u64, new: &[u8]) {
    let range = offset as usize..offset as usize + new.len();
    bytes.extend_from_slice(&vec![0; range.end.saturating_sub(bytes.len())]);
    bytes[range].copy_from_slice(new);
}

impl Contents {
    fn demand(&self, bytes: u64) -> io::Result<()> {
        let used: usize = self.files.values().map(|file| file.bytes.len()).sum();
        match self.capacity {
            Some(capacity) if bytes > 0 && used as u64 + bytes > capacity => {
                Err(io::ErrorKind::StorageFull.into())
            }
            _ => Ok(()),
        }
    }

    fn with_room(&mut self, file: &FileName, end: u64) -> io::Result<&mut MemoryFile> {
        self.demand(end.saturating_sub(self.files[file].bytes.len() as u64))?;
        let file = self.files.get_mut(file).unwrap();
        if self.is_full && end > file.bytes.len() as u64 {
            return Err(io::ErrorKind::StorageFull.into());
        }
        overwrite(&mut file.bytes, end, &[]);
        Ok(file)
    }
}

impl Folder for Memory {
    fn list(&self) -> io::Result<Vec<(FileName, u64)>> {
        let files = &self.contents().files;
        Ok(files
            .iter()
            .map(|(&name, file)| (name, file.bytes.len() as u64))
            .collect())
    }

    fn read(&self, file: FileName, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let contents = self.contents();
        if let Some((bad_file, at, code)) = contents.unreadable
            && bad_file == file
            && (offset..offset + buffer.len() as u64).contains(&at)
        {
            return Err(io::Error::from_raw_os_error(code));
        }
        let bytes = &contents.files[&file].bytes;
        buffer.copy_from_slice(&bytes[offset as usize..][..buffer.len()]);
        Ok(())
    }

    fn perform(&self, op: &DiskOp) -> io::Result<()> {
        let mut contents = self.contents();
        match op {
            DiskOp::Sync(file) if contents.fails_syncs => {
                let file = contents.with_room(file, 0)?;
                file.synced.resize(file.bytes.len(), 0);
                let differs = |&at: &usize| file.bytes[at] != file.synced[at];
                file.forgotten = (0..file.bytes.len()).filter(differs).collect();
                return Err(io::Error::other("bad sector"));
            }
            DiskOp::Create(file) => drop(contents.files.insert(*file, MemoryFile::default())),
            DiskOp::Open(file) => assert!(contents.files.contains_key(file)),
            DiskOp::Close(_) | DiskOp::SyncFolder => {}
            DiskOp::Write {
                file,
                offset,
                bytes,
                syncs,
            } => {
                if matches!(file, FileName::Segment(_)) {
                    contents.segment_bytes_written += bytes.len();
                }
                let file = contents.with_room(file, offset + bytes.len() as u64)?;
                overwrite(&mut file.bytes, *offset, bytes);
                let written = *offset as usize..*offset as usize + bytes.len();
                file.forgotten.retain(|at| !written.contains(at));
                if *syncs {
                    overwrite(&mut file.synced, *offset, bytes);
                }
            }
            DiskOp::Reserve {
                file,
                offset,
                len,
                headroom,
            } => {
                contents.demand(len + headroom)?;
                contents.with_room(file, offset + len)?;
            }
            DiskOp::Truncate(file, len) => contents
                .with_room(file, *len)?
                .bytes
                .truncate(*len as usize),
            DiskOp::Sync(file) => {
                let file = contents.with_room(file, 0)?;
                let before = std::mem::replace(&mut file.synced, file.bytes.clone());
                for &at in file.forgotten.range(..before.len().min(file.synced.len())) {
                    file.synced[at] = before[at];
                }
            }
            DiskOp::SwitchManifest => {
                let next = contents.files.remove(&FileName::NextManifest).unwrap();
                contents.files.insert(FileName::Manifest, next);
            }
            DiskOp::Remove(file) => drop(contents.files.remove(file)),
        }
        Ok(())
    }
}
