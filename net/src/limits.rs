//! The process's limits on descriptors and locked memory.

use std::io::{self, ErrorKind};
use std::sync::Mutex;

use anyhow::Context;
use ringtide_engine::Config;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tracing::warn;

/// A core's ring and mailbox, and its executor's three rings and notifier.
const DESCRIPTORS_PER_CORE: u64 = 6;
/// A core's log, the files of its checkpoint, and its reads of segments.
const FILES_PER_CORE: u64 = 10;
/// Standard streams, listeners and the like.
const OTHER_DESCRIPTORS: u64 = 32;

/// Below this glommio refuses to start, with an error that carries no code.
const MIN_MEMLOCK_BYTES: u64 = 512 * 1024;
const MEMLOCK_STEPS: u64 = 256;

/// Makes an executor under the lowest limit on locked memory that lets it.
///
/// Where it can, glommio locks 192 KiB of buffers that it also works without. That would leave the
/// rings of no more than some 30 cores room in the usual 8 MiB.
pub fn with_least_memlock<T>(make: impl Fn() -> io::Result<T>) -> io::Result<T> {
    static LEAST_BYTES: Mutex<u64> = Mutex::new(MIN_MEMLOCK_BYTES);
    let mut least_bytes = LEAST_BYTES.lock().expect("a panic aborts the process");
    let limit = getrlimit(Resource::Memlock);
    let most_bytes = match limit.current {
        None => return make(),
        Some(..MIN_MEMLOCK_BYTES) => return Err(io::Error::from_raw_os_error(libc::ENOMEM)),
        Some(bytes) => bytes,
    };
    loop {
        let current = Some(most_bytes.min(*least_bytes));
        setrlimit(Resource::Memlock, Rlimit { current, ..limit })?;
        let outcome = make();
        setrlimit(Resource::Memlock, limit)?;
        match outcome {
            Err(error) if error.kind() == ErrorKind::OutOfMemory && *least_bytes < most_bytes => {
                *least_bytes += most_bytes / MEMLOCK_STEPS;
            }
            outcome => return outcome,
        }
    }
}

/// Raises the soft limits to the hard ones.
pub fn raise() -> anyhow::Result<()> {
    for resource in [Resource::Nofile, Resource::Memlock] {
        let mut limit = getrlimit(resource);
        limit.current = limit.maximum;
        setrlimit(resource, limit)
            .with_context(|| format!("cannot raise the {resource:?} limit"))?;
    }
    Ok(())
}

/// The lowest descriptor that no client may keep. The kernel hands out the lowest free one, so
/// those from here on are left for the data's files.
pub fn first_reserved_descriptor(threads: usize) -> u64 {
    let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    limit - (FILES_PER_CORE * threads as u64).min(limit / 4)
}

pub fn warn_if_below_maxclients(config: &Config) {
    let own = OTHER_DESCRIPTORS + (DESCRIPTORS_PER_CORE + FILES_PER_CORE) * config.threads as u64;
    let needed = own + config.maxclients;
    if let Some(limit) = getrlimit(Resource::Nofile).current
        && limit < needed
    {
        warn!(
            "the limit of {limit} open files is too low for maxclients {}; \
             raise it to {needed} (ulimit -n, or LimitNOFILE= under systemd)",
            config.maxclients
        );
    }
}
