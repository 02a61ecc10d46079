//! A data folder in memory, and its form as one input.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex};

use ringtide_engine::{DiskOp, FileName, Folder};

pub type Files = BTreeMap<FileName, Vec<u8>>;

/// Each file is a line of its name and its length, and then its bytes.
pub fn pack(files: &Files) -> Vec<u8> {
    let mut input = Vec::new();
    for (name, bytes) in files {
        input.extend_from_slice(format!("{name} {}\n", bytes.len()).as_bytes());
        input.extend_from_slice(bytes);
    }
    input
}

/// Stops at the first thing that is not a file.
pub fn unpack(mut input: &[u8]) -> Files {
    let next = || {
        let line = input.split_off(..=input.iter().position(|&byte| byte == b'\n')?)?;
        let (name, len) = str::from_utf8(line).ok()?.trim_end().split_once(' ')?;
        let bytes = input.split_off(..len.parse().ok()?)?;
        Some((FileName::parse(name)?, bytes.to_vec()))
    };
    std::iter::from_fn(next).collect()
}

/// It never runs out of room, so it reserves none. A clone is the same folder.
#[derive(Clone, Default)]
pub struct Memory(Arc<Mutex<Files>>);

impl Memory {
    pub fn new(files: Files) -> Self {
        Self(Arc::new(Mutex::new(files)))
    }
}

fn existing<'a>(files: &'a mut Files, name: &FileName) -> io::Result<&'a mut Vec<u8>> {
    files.get_mut(name).ok_or(io::ErrorKind::NotFound.into())
}

impl Folder for Memory {
    fn list(&self) -> io::Result<Vec<(FileName, u64)>> {
        let files = self.0.lock().unwrap();
        let lens = files.iter().map(|(&name, file)| (name, file.len() as u64));
        Ok(lens.collect())
    }

    fn read(&self, file: FileName, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let files = self.0.lock().unwrap();
        buffer.copy_from_slice(&files[&file][offset as usize..][..buffer.len()]);
        Ok(())
    }

    fn perform(&self, op: &DiskOp) -> io::Result<()> {
        let files = &mut *self.0.lock().unwrap();
        match op {
            DiskOp::Create(file) => drop(files.insert(*file, Vec::new())),
            DiskOp::Open(file) | DiskOp::Sync(file) | DiskOp::Reserve { file, .. } => {
                existing(files, file)?;
            }
            DiskOp::Close(_) | DiskOp::SyncFolder => {}
            DiskOp::Write {
                file,
                offset,
                bytes,
                ..
            } => {
                let (file, end) = (existing(files, file)?, *offset as usize + bytes.len());
                file.resize(file.len().max(end), 0);
                file[*offset as usize..end].copy_from_slice(bytes);
            }
            DiskOp::Truncate(file, len) => existing(files, file)?.resize(*len as usize, 0),
            DiskOp::SwitchManifest => {
                let next = files.remove(&FileName::NextManifest).unwrap();
                files.insert(FileName::Manifest, next);
            }
            DiskOp::Remove(file) => drop(files.remove(file)),
        }
        Ok(())
    }
}
