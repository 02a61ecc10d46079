//! A folder of the machine's file system, as a [`Disk`].

use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use crate::platform::{Disk, File, Space};

pub struct Folder(PathBuf);

impl Folder {
    pub fn new(path: PathBuf) -> Self {
        Self(path)
    }
}

fn or_nothing<T: Default>(outcome: io::Result<T>) -> io::Result<T> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(T::default()),
        outcome => outcome,
    }
}

impl Disk for Folder {
    fn create_folder(&self, path: &str) -> io::Result<()> {
        (fs::DirBuilder::new().recursive(true).mode(0o700)).create(self.0.join(path))?;
        let mut parents = Path::new(path).ancestors().skip(1);
        parents.try_for_each(|parent| fs::File::open(self.0.join(parent))?.sync_all())
    }

    fn list(&self, path: &str) -> io::Result<Vec<String>> {
        let name = |entry: fs::DirEntry| entry.file_name().to_string_lossy().into_owned();
        let entries = fs::read_dir(self.0.join(path));
        or_nothing(entries.and_then(|entries| entries.map(|it| it.map(name)).collect()))
    }

    fn sync_folder(&self, path: &str) -> io::Result<()> {
        fs::File::open(self.0.join(path))?.sync_all()
    }

    fn open(&self, path: &str) -> io::Result<Box<dyn File>> {
        Ok(Box::new(fs::File::open(self.0.join(path))?))
    }

    fn create(&self, path: &str) -> io::Result<Box<dyn File>> {
        let mut options = OpenOptions::new();
        options.read(true).write(true).create(true).mode(0o600);
        Ok(Box::new(options.open(self.0.join(path))?))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.0.join(from), self.0.join(to))
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        let path = self.0.join(path);
        or_nothing(match path.is_dir() {
            true => fs::remove_dir_all(path),
            false => fs::remove_file(path),
        })
    }

    fn space(&self) -> io::Result<Space> {
        let found = rustix::fs::statvfs(&self.0)?;
        let bytes = |blocks: u64| match found.f_blocks {
            // A file system without a limit has no size.
            0 => u64::MAX,
            _ => blocks.saturating_mul(found.f_frsize),
        };
        Ok(Space {
            free_bytes: bytes(found.f_bavail),
            total_bytes: bytes(found.f_blocks),
        })
    }
}

impl File for fs::File {
    fn size(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn read(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.read_exact_at(buffer, offset)
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.write_all_at(bytes, offset)
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        self.set_len(size)
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }
}
