//! The folders that consensus keeps on one host. A power cut keeps any part of what is not synced.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::sync::{Arc, Mutex, MutexGuard};

use fastrand::Rng;
use ringtide_engine::FileName;
use ringtide_group::{File, Space};

use crate::disk::Disk;
use crate::inode::{Change, Inode, survival_tenths};

const ROOT: usize = 0;
const DATA: &str = "ringtide-data/";
const INCOMING: &str = "group/incoming";

/// A folder, and a name in it.
type Place = (usize, String);

/// A change of names that a power cut keeps whole or not at all.
struct Move {
    from: Option<Place>,
    to: Option<(Place, usize)>,
}

impl Move {
    fn apply(&self, names: &mut BTreeMap<Place, usize>) {
        if let Some(from) = &self.from {
            names.remove(from);
        }
        names.extend(self.to.clone());
    }
}

#[derive(Default)]
pub struct Tree {
    names: BTreeMap<Place, usize>,
    durable_names: BTreeMap<Place, usize>,
    unsynced: Vec<Move>,
    /// A node that is not here is a folder.
    inodes: BTreeMap<usize, Inode>,
    last_node: usize,
    /// The data folder, whenever no cores have it.
    pub data: Disk,
    /// Whether anything has ever been done to it that a disk should not do.
    pub is_damaged: bool,
    /// After so many more changes, all fail.
    pub steps_left: Option<u64>,
}

impl Tree {
    fn find(&self, path: &str) -> io::Result<usize> {
        let mut names = path.split('/').filter(|name| !["", "."].contains(name));
        let node = names.try_fold(ROOT, |it, name| self.names.get(&(it, name.into())).copied());
        node.ok_or(ErrorKind::NotFound.into())
    }

    fn place(&self, path: &str) -> io::Result<Place> {
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        Ok((self.find(folder)?, name.to_owned()))
    }

    fn children(&self, path: &str) -> impl Iterator<Item = (&str, usize)> {
        let folder = self.find(path).ok();
        let inside = self.names.iter().filter(move |it| Some(it.0.0) == folder);
        inside.map(|(place, &node)| (place.1.as_str(), node))
    }

    fn step(&mut self) -> io::Result<()> {
        if let Some(left) = &mut self.steps_left {
            *left = (left.checked_sub(1)).ok_or(io::Error::other("input/output error"))?;
        }
        Ok(())
    }

    fn record(&mut self, from: Option<Place>, to: Option<(Place, usize)>) {
        let change = Move { from, to };
        change.apply(&mut self.names);
        self.unsynced.push(change);
    }

    fn add(&mut self, place: Place) -> usize {
        self.last_node += 1;
        self.record(None, Some((place, self.last_node)));
        self.last_node
    }

    fn sync_folder(&mut self, folder: usize) {
        let covered = self.unsynced.extract_if(.., |it| {
            let mut places = it.from.iter().chain(it.to.iter().map(|to| &to.0));
            places.any(|place| place.0 == folder)
        });
        covered.for_each(|change| change.apply(&mut self.durable_names));
    }

    /// Moves the checkpoint that has been received out of the group's folder.
    pub fn take_incoming(&mut self) -> Disk {
        let (place, folder) = self
            .place(INCOMING)
            .and_then(|it| Ok((it, self.find(INCOMING)?)))
            .expect("a checkpoint has come");
        let files = self.children(INCOMING).filter_map(|(name, node)| {
            let (inode, file) = (&self.inodes[&node], FileName::parse(name)?);
            let is_named = self.durable_names.get(&(folder, name.to_owned())) == Some(&node);
            let is_synced = is_named && inode.durable == inode.cached;
            assert!(is_synced, "{name} is to be installed, and is not synced");
            Some((file, inode.cached.clone()))
        });
        let disk = Disk::holding(files);
        self.record(Some(place.clone()), None);
        self.sync_folder(place.0);
        disk
    }

    pub fn cut_power(&mut self, random: &mut Rng) {
        let tenths = survival_tenths(random);
        for change in self.unsynced.drain(..) {
            if random.u8(..10) < tenths {
                change.apply(&mut self.durable_names);
            }
        }
        self.names = self.durable_names.clone();
        (self.inodes).retain(|node, _| self.names.values().any(|it| it == node));
        (self.inodes.values_mut()).for_each(|inode| inode.cut_power(random));
        self.data.cut_power(random);
    }

    /// Flips a bit in the log, cuts one of its files short, or removes one. Says which.
    pub fn damage_log(&mut self, random: &mut Rng) -> String {
        let files = Vec::from_iter(self.children("group/log").map(|it| (it.0.to_owned(), it.1)));
        let Some((name, node)) = random.choice(files) else {
            return "nothing".to_owned();
        };
        let inode = self.inodes.get_mut(&node).expect("the log has only files");
        let Some(last) = inode.cached.iter().rposition(|&byte| byte != 0) else {
            return "nothing".to_owned();
        };
        let offset = last - (random.usize(..=last) >> random.u8(..4));
        match random.u8(..6) {
            0 => {
                let place = (self.find("group/log").expect("it has files"), name.clone());
                self.record(Some(place.clone()), None);
                self.sync_folder(place.0);
                format!("{name} is gone")
            }
            1 => {
                inode.change(0, Change::Resize(offset));
                inode.sync(0);
                format!("{name} ends at {offset} of {last}")
            }
            _ => {
                inode.flip(offset, random.u8(..8));
                format!("a flipped bit at {offset} of {last} in {name}")
            }
        }
    }
}

#[derive(Clone, Default)]
pub struct Files(Arc<Mutex<Tree>>);

impl Files {
    pub fn tree(&self) -> MutexGuard<'_, Tree> {
        self.0.lock().unwrap_or_else(|it| it.into_inner())
    }

    fn changing(&self) -> io::Result<MutexGuard<'_, Tree>> {
        let mut tree = self.tree();
        tree.step().map(|()| tree)
    }
}

impl ringtide_group::Disk for Files {
    fn space(&self) -> io::Result<Space> {
        Ok(Space {
            free_bytes: u64::MAX,
            total_bytes: u64::MAX,
        })
    }

    fn create_folder(&self, path: &str) -> io::Result<()> {
        let (mut tree, mut folder) = (self.changing()?, ROOT);
        for name in path.split('/') {
            let place = (folder, name.to_owned());
            let known = tree.names.get(&place).copied();
            let child = known.unwrap_or_else(|| tree.add(place));
            tree.sync_folder(folder);
            folder = child;
        }
        Ok(())
    }

    fn list(&self, path: &str) -> io::Result<Vec<String>> {
        Ok(self.tree().children(path).map(|it| it.0.into()).collect())
    }

    fn sync_folder(&self, path: &str) -> io::Result<()> {
        let mut tree = self.changing()?;
        tree.find(path).map(|folder| tree.sync_folder(folder))
    }

    fn open(&self, path: &str) -> io::Result<Box<dyn File>> {
        let mut tree = self.tree();
        let Some(name) = path.strip_prefix(DATA) else {
            return Ok(Box::new(Opened(self.clone(), tree.find(path)?)));
        };
        // The bytes of a checkpoint never change, so a copy reads the same.
        let found = tree.data.files().find(|file| file.0.to_string() == name);
        let inode = Inode {
            cached: found.ok_or(ErrorKind::NotFound)?.1.to_vec(),
            ..Inode::default()
        };
        tree.last_node += 1;
        let node = tree.last_node;
        tree.inodes.insert(node, inode);
        Ok(Box::new(Opened(self.clone(), node)))
    }

    fn create(&self, path: &str) -> io::Result<Box<dyn File>> {
        let mut tree = self.changing()?;
        let place = tree.place(path)?;
        let node = tree.find(path).unwrap_or_else(|_| tree.add(place));
        tree.inodes.entry(node).or_default();
        Ok(Box::new(Opened(self.clone(), node)))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let mut tree = self.changing()?;
        if tree.children(to).next().is_some() {
            return Err(ErrorKind::DirectoryNotEmpty.into());
        }
        let (from, to) = (tree.place(from)?, (tree.place(to)?, tree.find(from)?));
        tree.record(Some(from), Some(to));
        Ok(())
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        let mut tree = self.changing()?;
        if tree.find(path).is_ok() {
            let place = tree.place(path)?;
            tree.record(Some(place), None);
        }
        Ok(())
    }
}

struct Opened(Files, usize);

impl Opened {
    fn change(&self, act: impl FnOnce(&mut Inode)) -> io::Result<()> {
        act((self.0.changing()?.inodes.get_mut(&self.1)).expect("it is open"));
        Ok(())
    }
}

impl File for Opened {
    fn size(&self) -> io::Result<u64> {
        Ok(self.0.tree().inodes[&self.1].cached.len() as u64)
    }

    fn read(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let (tree, offset) = (self.0.tree(), offset as usize);
        let bytes = (tree.inodes[&self.1].cached).get(offset..offset + buffer.len());
        buffer.copy_from_slice(bytes.ok_or(ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let write = Change::Write {
            offset: offset as usize,
            bytes: bytes.to_vec(),
            is_synced: false,
        };
        self.change(|inode| inode.change(0, write))
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        self.change(|inode| inode.change(0, Change::Resize(size as usize)))
    }

    fn sync(&self) -> io::Result<()> {
        self.change(|inode| inode.sync(0))
    }
}
