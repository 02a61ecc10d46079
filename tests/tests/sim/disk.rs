//! A folder that knows what has been synced. A power cut keeps any part of the rest.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use fastrand::Rng;
use ringtide_engine::{DiskOp, FileName, Folder, LateReader};

use crate::inode::{Change, Inode, survival_tenths};

/// Stands in for a core's number while the server starts.
const RECOVERY: usize = usize::MAX;
/// More than this many open files for each user is a leak.
const OPEN_LIMIT: usize = 12;

#[derive(Clone, Copy)]
enum Entry {
    Link(FileName, usize),
    Unlink(FileName),
    Switch(usize),
}

impl Entry {
    fn apply(self, names: &mut BTreeMap<FileName, usize>) {
        match self {
            Self::Link(name, inode) => names.insert(name, inode),
            Self::Unlink(name) => names.remove(&name),
            Self::Switch(inode) => {
                names.remove(&FileName::NextManifest);
                names.insert(FileName::Manifest, inode)
            }
        };
    }
}

#[derive(Clone, Default)]
pub struct Disk {
    is_flipped: bool,
    inodes: BTreeMap<usize, Inode>,
    names: BTreeMap<FileName, usize>,
    durable_names: BTreeMap<FileName, usize>,
    unsynced_entries: Vec<(u64, Entry)>,
    /// By the core that has opened them.
    open: BTreeMap<(usize, FileName), usize>,
    version: u64,
}

impl Disk {
    /// Rises with every change.
    pub fn version(&self) -> u64 {
        self.version
    }

    pub fn files(&self) -> impl Iterator<Item = (FileName, &[u8])> {
        self.names
            .iter()
            .map(|(&name, inode)| (name, &self.inodes[inode].cached[..]))
    }

    pub fn read(&self, file: FileName, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let inode = &self.inodes[self.names.get(&file).ok_or(ErrorKind::NotFound)?];
        let bytes = inode
            .cached
            .get(offset as usize..offset as usize + buffer.len());
        buffer.copy_from_slice(bytes.ok_or(ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    fn opened(&self, core: usize, file: FileName) -> usize {
        let inode = self.open.get(&(core, file));
        *inode.unwrap_or_else(|| panic!("core {core} uses {file}, which it has not opened"))
    }

    fn inode(&mut self, number: usize) -> &mut Inode {
        self.inodes.entry(number).or_default()
    }

    fn change(&mut self, core: usize, file: FileName, change: Change) {
        self.version += 1;
        let version = self.version;
        self.inode(self.opened(core, file)).change(version, change);
    }

    fn change_entry(&mut self, entry: Entry) {
        self.version += 1;
        entry.apply(&mut self.names);
        self.unsynced_entries.push((self.version, entry));
    }

    fn open(&mut self, core: usize, file: FileName) -> io::Result<()> {
        let inode = *self.names.get(&file).ok_or(ErrorKind::NotFound)?;
        self.open.insert((core, file), inode);
        let open_count = self.open.keys().filter(|key| key.0 == core).count();
        assert!(
            core == RECOVERY || open_count <= OPEN_LIMIT,
            "core {core} leaks open files"
        );
        Ok(())
    }

    pub fn takes_room(&self, core: usize, op: &DiskOp) -> bool {
        let len = |file| self.inodes[&self.opened(core, file)].cached.len() as u64;
        match *op {
            DiskOp::Create(_) => true,
            DiskOp::Write {
                file,
                offset,
                ref bytes,
                ..
            } => offset + bytes.len() as u64 > len(file),
            DiskOp::Reserve {
                file,
                offset,
                len: more,
                ..
            } => offset + more > len(file),
            _ => false,
        }
    }

    /// A sync covers the changes up to the version `asked_at`.
    pub fn perform(&mut self, core: usize, op: &DiskOp, asked_at: u64) -> io::Result<()> {
        match *op {
            DiskOp::Create(file) => {
                if !self.names.contains_key(&file) {
                    self.change_entry(Entry::Link(file, self.version as usize));
                }
                self.open(core, file)?;
                self.change(core, file, Change::Resize(0));
            }
            DiskOp::Open(file) => self.open(core, file)?,
            DiskOp::Close(file) => drop(self.open.remove(&(core, file))),
            DiskOp::Write {
                file,
                offset,
                ref bytes,
                syncs,
            } => {
                let (offset, bytes) = (offset as usize, bytes.clone());
                self.change(
                    core,
                    file,
                    Change::Write {
                        offset,
                        bytes,
                        is_synced: syncs,
                    },
                );
            }
            DiskOp::Reserve {
                file, offset, len, ..
            } => {
                self.change(core, file, Change::Grow((offset + len) as usize));
            }
            DiskOp::Truncate(file, len) => self.change(core, file, Change::Resize(len as usize)),
            DiskOp::Sync(file) => {
                self.inode(self.opened(core, file)).sync(asked_at);
            }
            DiskOp::SyncFolder => {
                let covered = self
                    .unsynced_entries
                    .extract_if(.., |entry| entry.0 <= asked_at);
                covered.for_each(|(_, entry)| entry.apply(&mut self.durable_names));
            }
            DiskOp::SwitchManifest => {
                let next = *self
                    .names
                    .get(&FileName::NextManifest)
                    .ok_or(ErrorKind::NotFound)?;
                self.change_entry(Entry::Switch(next));
            }
            DiskOp::Remove(file) => self.change_entry(Entry::Unlink(file)),
        }
        Ok(())
    }

    /// What a call that fails or is cut short may still do: write the start of its bytes.
    pub fn perform_partly(&mut self, core: usize, op: &DiskOp, random: &mut Rng) {
        if let DiskOp::Write {
            file,
            offset,
            ref bytes,
            ..
        } = *op
        {
            let (offset, bytes) = (
                offset as usize,
                bytes[..random.usize(..=bytes.len())].to_vec(),
            );
            self.change(
                core,
                file,
                Change::Write {
                    offset,
                    bytes,
                    is_synced: false,
                },
            );
        }
    }

    /// What Linux does when a sync fails: the writes stay in its cache, and no later sync has them.
    pub fn fail_sync(&mut self, core: usize, op: &DiskOp) {
        let file = match *op {
            DiskOp::Sync(file) => file,
            DiskOp::Write {
                file, syncs: true, ..
            } => file,
            _ => return,
        };
        let inode = self.inode(self.opened(core, file));
        let is_lost =
            |change: &Change| matches!(change, Change::Write { is_synced, .. } if !is_synced);
        inode.unsynced.retain(|(_, change)| !is_lost(change));
    }

    pub fn close_all(&mut self) {
        self.open.clear();
    }

    /// Keeps each unsynced directory entry, change of length and piece of a write, or not, without
    /// regard to their order.
    pub fn cut_power(&mut self, random: &mut Rng) {
        let tenths = survival_tenths(random);
        for (_, entry) in self.unsynced_entries.drain(..) {
            if random.u8(..10) < tenths {
                entry.apply(&mut self.durable_names);
            }
        }
        self.names = self.durable_names.clone();
        self.inodes
            .retain(|number, _| self.names.values().any(|inode| inode == number));
        for inode in self.inodes.values_mut() {
            inode.cut_power(random);
        }
    }

    /// A folder with these files, all synced.
    pub fn holding(files: impl IntoIterator<Item = (FileName, Vec<u8>)>) -> Self {
        let mut disk = Self::default();
        for (name, bytes) in files {
            disk.change_entry(Entry::Link(name, disk.version as usize));
            let inode = disk.inode(disk.names[&name]);
            (inode.durable, inode.cached) = (bytes.clone(), bytes);
        }
        disk.unsynced_entries.clear();
        disk.durable_names = disk.names.clone();
        disk
    }

    pub fn flip(&mut self, file: FileName, offset: usize, bit: u8) {
        self.inode(self.names[&file]).flip(offset, bit);
        self.is_flipped = true;
    }
}

/// The disk while a server starts. The start is killed when it has used up its steps.
pub struct Startup {
    disk: Mutex<Disk>,
    steps_left: AtomicU64,
}

/// The segments as they were at the start, so that each block stays unread until it is needed.
struct Segments(BTreeMap<FileName, Vec<u8>>);

impl LateReader for Segments {
    fn read(&self, file: FileName, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        buffer.copy_from_slice(&self.0[&file][offset as usize..][..buffer.len()]);
        Ok(())
    }

    fn fail(&self, fault: &str) -> ! {
        panic!("{fault}")
    }
}

impl Startup {
    pub fn new(disk: Disk, steps: u64) -> Self {
        Self {
            disk: Mutex::new(disk),
            steps_left: AtomicU64::new(steps),
        }
    }

    pub fn is_killed(&self) -> bool {
        self.steps_left.load(Ordering::Relaxed) == 0
    }

    pub fn take_disk(&self) -> Disk {
        let mut disk = std::mem::take(&mut *self.disk.lock().unwrap());
        disk.close_all();
        disk
    }
}

impl Folder for Startup {
    fn list(&self) -> io::Result<Vec<(FileName, u64)>> {
        let disk = self.disk.lock().unwrap();
        Ok(disk
            .files()
            .map(|(name, bytes)| (name, bytes.len() as u64))
            .collect())
    }

    fn read(&self, file: FileName, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.disk.lock().unwrap().read(file, offset, buffer)
    }

    fn perform(&self, op: &DiskOp) -> io::Result<()> {
        if self.is_killed() {
            return Err(io::Error::other("the process is killed"));
        }
        self.steps_left.fetch_sub(1, Ordering::Relaxed);
        self.disk.lock().unwrap().perform(RECOVERY, op, u64::MAX)
    }

    fn late_reader(&self, _: u64) -> Option<Box<dyn LateReader>> {
        let disk = self.disk.lock().unwrap();
        let segments = disk
            .files()
            .filter(|it| matches!(it.0, FileName::Segment(_)));
        let copies = segments.map(|(name, bytes)| (name, bytes.to_vec()));
        // A test of damage wants the start itself to find it.
        (!disk.is_flipped).then(|| Box::new(Segments(copies.collect())) as _)
    }
}
