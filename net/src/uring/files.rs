//! The engine's disk requests as operations of a ring.

use std::ffi::CString;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, RawFd};

use io_uring::types::{Fd, FsyncFlags};
use io_uring::{opcode, squeue};
use ringtide_engine::{DiskOp, DiskRequest, FileName};
use rustix::fs::fstatvfs;

use crate::host;

pub const FILE_MODE: u32 = 0o600;
/// The result of one write is a 32-bit count.
const MAX_WRITE_BYTES: usize = 1 << 30;

/// A request that the kernel has, with the names that it reads.
struct Running {
    request: DiskRequest,
    names: Vec<CString>,
    written: usize,
}

pub enum Progress {
    /// To be submitted, with this number in its tag. What it points to stays in [`Files`].
    Submit(usize, squeue::Entry),
    Done(DiskRequest, io::Result<()>),
}

pub struct Files {
    folder: File,
    /// A few at a time.
    open: Vec<(FileName, File)>,
    running: Vec<Option<Running>>,
}

impl Files {
    pub fn new(folder: File) -> Self {
        Self {
            folder,
            open: Vec::new(),
            running: Vec::new(),
        }
    }

    pub fn folder(&self) -> &File {
        &self.folder
    }

    pub fn is_busy(&self) -> bool {
        self.running.iter().any(Option::is_some)
    }

    pub fn is_syncing_write(&self) -> bool {
        let mut running = self.running.iter().flatten();
        running.any(|it| matches!(it.request.op, DiskOp::Write { syncs: true, .. }))
    }

    pub fn start(&mut self, request: DiskRequest) -> Progress {
        let names: &[FileName] = match &request.op {
            DiskOp::Create(file) | DiskOp::Open(file) | DiskOp::Remove(file) => &[*file],
            DiskOp::SwitchManifest => &[FileName::NextManifest, FileName::Manifest],
            _ => &[],
        };
        let name = |file: &FileName| CString::new(file.to_string()).expect("a name has no zero");
        let running = Running {
            names: names.iter().map(name).collect(),
            request,
            written: 0,
        };
        let slot = self.running.iter().position(Option::is_none);
        let slot = slot.unwrap_or_else(|| {
            self.running.push(None);
            self.running.len() - 1
        });
        self.submit(slot, running)
    }

    pub fn file(&self, name: &FileName) -> &File {
        let open = self.open.iter().find(|(open, _)| open == name);
        &open.expect("the engine opens a file before it uses it").1
    }

    /// A file system that does not say is left to refuse a reservation itself.
    fn has_room(&self, bytes: u64) -> bool {
        let free_bytes = fstatvfs(&self.folder).ok().and_then(host::free_bytes);
        free_bytes.is_none_or(|free_bytes| free_bytes >= bytes)
    }

    fn submit(&mut self, slot: usize, running: Running) -> Progress {
        let folder = Fd(self.folder.as_raw_fd());
        let descriptor = |file| Fd(self.file(file).as_raw_fd());
        let name = |index: usize| running.names[index].as_ptr();
        // An open would otherwise be tried on this thread first.
        let open = |flags| {
            let open = opcode::OpenAt::new(folder, name(0)).mode(FILE_MODE);
            let open = open.flags(flags | libc::O_WRONLY | libc::O_CLOEXEC);
            open.build().flags(squeue::Flags::ASYNC)
        };
        let entry = match &running.request.op {
            DiskOp::Create(_) => open(libc::O_CREAT | libc::O_TRUNC),
            DiskOp::Open(_) => open(0),
            DiskOp::Write {
                file,
                offset,
                bytes,
                syncs,
            } => {
                let rest = &bytes[running.written..];
                let len = rest.len().min(MAX_WRITE_BYTES) as u32;
                let write = opcode::Write::new(descriptor(file), rest.as_ptr(), len)
                    .offset(offset + running.written as u64);
                match syncs {
                    // XFS and btrfs would otherwise write on this thread, and sync there too.
                    true => (write.rw_flags(libc::RWF_DSYNC).build()).flags(squeue::Flags::ASYNC),
                    false => write.build(),
                }
            }
            DiskOp::Reserve { len, headroom, .. } if !self.has_room(len + headroom) => {
                let full = io::Error::from_raw_os_error(libc::ENOSPC);
                return Progress::Done(running.request, Err(full));
            }
            DiskOp::Reserve {
                file, offset, len, ..
            } => opcode::Fallocate::new(descriptor(file), *len)
                .offset(*offset)
                .build(),
            DiskOp::Sync(file) => opcode::Fsync::new(descriptor(file))
                .flags(FsyncFlags::DATASYNC)
                .build(),
            DiskOp::SyncFolder => opcode::Fsync::new(folder).build(),
            DiskOp::SwitchManifest => {
                opcode::RenameAt::new(folder, name(0), folder, name(1)).build()
            }
            DiskOp::Remove(_) => opcode::UnlinkAt::new(folder, name(0)).build(),
            DiskOp::Close(file) => {
                self.open.retain(|(open, _)| open != file);
                return Progress::Done(running.request, Ok(()));
            }
            // No client is served any more, and a ring cannot do this before Linux 6.9.
            DiskOp::Truncate(file, len) => {
                let outcome = self.file(file).set_len(*len);
                return Progress::Done(running.request, outcome);
            }
        };
        self.running[slot] = Some(running);
        Progress::Submit(slot, entry)
    }

    /// # Safety
    ///
    /// `result` must be that of the entry which was submitted with `slot`.
    pub unsafe fn complete(&mut self, slot: usize, result: io::Result<u32>) -> Progress {
        let mut running = self.running[slot].take().expect("the operation is running");
        let code = result.as_ref().err().and_then(io::Error::raw_os_error);
        let outcome = match (&running.request.op, result, code) {
            (_, _, Some(libc::EINTR)) => return self.submit(slot, running),
            // On such a file system, a write is the first to learn that the disk is full.
            (DiskOp::Reserve { .. }, _, Some(libc::EOPNOTSUPP)) => Ok(()),
            (DiskOp::Remove(_), _, Some(libc::ENOENT)) => Ok(()),
            (DiskOp::Create(file) | DiskOp::Open(file), Ok(descriptor), _) => {
                // SAFETY: the kernel has just made this descriptor, and nothing else owns it.
                self.open
                    .push((*file, unsafe { File::from_raw_fd(descriptor as RawFd) }));
                Ok(())
            }
            (DiskOp::Write { .. }, Ok(0), _) => Err(io::ErrorKind::WriteZero.into()),
            (DiskOp::Write { bytes, .. }, Ok(len), _)
                if running.written + (len as usize) < bytes.len() =>
            {
                running.written += len as usize;
                return self.submit(slot, running);
            }
            (_, result, _) => result.map(drop),
        };
        Progress::Done(running.request, outcome)
    }
}
