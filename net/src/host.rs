//! What the engine may ask of the machine: clocks, randomness and the process's usage.

use std::fs::File;
use std::io::{self, Read, Write};
use std::num::NonZero;
use std::os::fd::BorrowedFd;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, fchown};
use std::path::Path;
use std::time::SystemTime;
use std::{fs, mem, process, thread};

use anyhow::Context;
use ringtide_engine::{FileName, Host, ProcessUsage, Time};
use rustix::process::{Resource, getrlimit};
use rustix::rand::{GetRandomFlags, getrandom};
use socket2::SockRef;
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};
use tracing::warn;

use crate::allocator;
use crate::clock::Clock;
use crate::disk::FOLDER_NAME;

/// A file that is read whole must be smaller than this.
const SMALL_FILE_BYTES: u64 = 64 << 20;

pub struct Machine {
    clock: Clock,
}

impl Machine {
    pub fn new() -> Self {
        Self {
            clock: Clock::new(),
        }
    }

    pub fn now(&self) -> Time {
        Time {
            unix_us: self.unix_us(),
            monotonic_ns: self.monotonic_ns(),
        }
    }
}

impl Host for Machine {
    fn monotonic_ns(&self) -> u64 {
        self.clock.monotonic_ns()
    }

    fn unix_us(&self) -> u64 {
        let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        since_epoch.as_secs() * 1_000_000 + u64::from(since_epoch.subsec_micros())
    }

    fn has_hung_up(&self, descriptor: i32) -> bool {
        let mut watched = libc::pollfd {
            fd: descriptor,
            events: libc::POLLRDHUP,
            revents: 0,
        };
        // SAFETY: the pointer is to one `pollfd`. A closed descriptor reports `POLLNVAL`.
        unsafe { libc::poll(&raw mut watched, 1, 0) > 0 }
    }

    fn limit_unsent(&self, descriptor: i32, bytes: u32) {
        // SAFETY: the core that asks has the connection, and closes it only between turns.
        let socket = unsafe { BorrowedFd::borrow_raw(descriptor) };
        if let Err(error) = SockRef::from(&socket).set_tcp_notsent_lowat(bytes) {
            warn!("cannot limit what waits in a subscriber's socket: {error}");
        }
    }

    fn allocated_bytes(&self) -> u64 {
        allocator::allocated_bytes()
    }

    fn free_disk_bytes(&self) -> Option<u64> {
        free_bytes(rustix::fs::statvfs(FOLDER_NAME).ok()?)
    }

    fn read_segment(&self, file: FileName, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        File::open(Path::new(FOLDER_NAME).join(file.to_string()))?.read_exact_at(bytes, offset)
    }

    fn fill_random(&self, mut bytes: &mut [u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            let filled = getrandom(&mut *bytes, GetRandomFlags::empty())?;
            bytes = &mut bytes[filled..];
        }
        Ok(())
    }

    fn read_file(&self, path: &Path) -> io::Result<Vec<u8>> {
        read_small_file(path)
    }

    fn replace_file(&self, path: &Path, contents: &[u8]) -> io::Result<()> {
        replace_file(path, contents, None)
    }

    fn usage(&self) -> ProcessUsage {
        // SAFETY: `rusage` holds only integers, and the call writes nothing but it.
        let usage = unsafe {
            let mut usage: libc::rusage = mem::zeroed();
            libc::getrusage(libc::RUSAGE_SELF, &raw mut usage);
            usage
        };
        let micros = |time: libc::timeval| time.tv_sec as u64 * 1_000_000 + time.tv_usec as u64;
        let resident_bytes = resident_bytes().unwrap_or(0);
        ProcessUsage {
            process_id: process::id(),
            peak_allocated_bytes: allocator::peak_allocated_bytes(),
            startup_allocated_bytes: allocator::startup_bytes(),
            resident_bytes,
            peak_resident_bytes: resident_bytes.max(usage.ru_maxrss as u64 * 1024),
            system_memory_bytes: system_memory_bytes(),
            user_cpu_us: micros(usage.ru_utime),
            system_cpu_us: micros(usage.ru_stime),
        }
    }

    fn operating_system(&self) -> String {
        let name = rustix::system::uname();
        [name.sysname(), name.release(), name.machine()]
            .map(|part| part.to_string_lossy())
            .join(" ")
    }
}

pub fn read_small_file(path: &Path) -> io::Result<Vec<u8>> {
    let (mut file, mut contents) = (File::open(path)?.take(SMALL_FILE_BYTES), Vec::new());
    file.read_to_end(&mut contents)?;
    match file.limit() {
        0 => Err(io::ErrorKind::FileTooLarge.into()),
        _ => Ok(contents),
    }
}

/// After a failure or a crash, the file has its old contents or the new. It gets the mode of `model`
/// and, as far as this process may give them, its group and owner. Without one it is private.
pub fn replace_file(path: &Path, contents: &[u8], model: Option<&fs::Metadata>) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let directory = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
    let mut draft = tempfile::NamedTempFile::new_in(directory)?;
    if let Some(model) = model {
        let has_group = fchown(draft.as_file(), None, Some(model.gid())).is_ok();
        // Only root can give a file away.
        let _ = fchown(draft.as_file(), Some(model.uid()), None);
        let mode = model.mode() & if has_group { 0o777 } else { 0o707 };
        draft
            .as_file()
            .set_permissions(fs::Permissions::from_mode(mode))?;
    }
    draft.write_all(contents)?;
    draft.as_file().sync_all()?;
    draft.persist(&path)?;
    File::open(directory)?.sync_all()
}

/// As `df` has it, unless the file system does not say.
pub fn free_bytes(figures: rustix::fs::StatVfs) -> Option<u64> {
    (figures.f_blocks > 0).then(|| figures.f_bavail.saturating_mul(figures.f_frsize))
}

fn resident_bytes() -> Option<u64> {
    let sizes = fs::read_to_string("/proc/self/statm").ok()?;
    let pages: u64 = sizes.split(' ').nth(1)?.parse().ok()?;
    Some(pages * rustix::param::page_size() as u64)
}

/// How many threads can run at once, given the process's affinity and its cgroup's quota.
pub fn available_cpus() -> usize {
    thread::available_parallelism().map_or(1, NonZero::get)
}

/// The least of the machine's memory, the limits of the process's cgroups, and `ulimit -m`.
pub fn available_memory_bytes() -> u64 {
    let limits = [cgroup_memory_bytes(), getrlimit(Resource::Rss).current];
    let limits = limits.into_iter().flatten();
    limits.fold(system_memory_bytes(), u64::min)
}

fn system_memory_bytes() -> u64 {
    let system = rustix::system::sysinfo();
    system.totalram * u64::from(system.mem_unit)
}

fn cgroup_memory_bytes() -> Option<u64> {
    let (mut system, own) = (System::new().ok()?, Pid::from_u32(process::id()));
    let nothing = ProcessRefreshKind::nothing();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, nothing);
    Some(system.process(own)?.cgroup_limits()?.total_memory)
}

pub fn random_seed() -> anyhow::Result<[u8; 20]> {
    let mut seed = [0; 20];
    getrandom(&mut seed, GetRandomFlags::empty()).context("cannot get random bytes")?;
    Ok(seed)
}
