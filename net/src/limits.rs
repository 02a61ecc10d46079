//! The process's limits on descriptors and locked memory.

use anyhow::Context;
use ringtide_engine::Config;
use rustix::process::{Resource, getrlimit, setrlimit};
use tracing::warn;

/// A core's ring and mailbox, and its executor's three rings and notifier.
const DESCRIPTORS_PER_CORE: u64 = 6;
/// A core's log, the files of its checkpoint, and its reads of segments.
const FILES_PER_CORE: u64 = 10;
/// Standard streams, listeners and the like.
const OTHER_DESCRIPTORS: u64 = 32;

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
