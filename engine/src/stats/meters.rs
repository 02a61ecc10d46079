//! What a core measures of itself all the time: how busy it is, and how long its disk takes.

use super::Histogram;
use crate::disk::{DiskOp, DiskRequest, Lane};

/// A turn that works lasts until the next begins, or until the core goes to sleep.
#[derive(Default)]
pub struct LoadMeter {
    pub busy_ns: u64,
    turn_began_ns: u64,
    is_busy: bool,
}

impl LoadMeter {
    #[inline]
    pub fn begin_turn(&mut self, now_ns: u64) {
        self.rest(|| now_ns);
        self.turn_began_ns = now_ns;
    }

    #[inline]
    pub fn end_turn(&mut self, has_worked: bool) {
        self.is_busy = has_worked;
    }

    #[inline]
    pub fn rest(&mut self, now_ns: impl FnOnce() -> u64) {
        if std::mem::take(&mut self.is_busy) {
            self.busy_ns += now_ns().saturating_sub(self.turn_began_ns);
        }
    }
}

/// A lane has one request at a time.
#[derive(Clone, Copy, Default)]
pub struct DiskMeter {
    /// Of the log. A write that also syncs counts as a sync.
    pub writes: Histogram,
    pub syncs: Histogram,
    /// To any file.
    pub written_bytes: u64,
    write_began_ns: u64,
    sync_began_ns: u64,
}

impl DiskMeter {
    pub fn start(&mut self, request: &DiskRequest, now_ns: u64) {
        match request.lane {
            Lane::Append => self.write_began_ns = now_ns,
            Lane::Sync => self.sync_began_ns = now_ns,
            _ => {}
        }
    }

    /// For a request that has succeeded. Of one that is for the log, returns Redis's name for such
    /// an event, and how long it took.
    pub fn stop(&mut self, request: &DiskRequest, now_ns: u64) -> Option<(&'static str, u64)> {
        if let DiskOp::Write { bytes, .. } = &request.op {
            self.written_bytes += bytes.len() as u64;
        }
        let (event, times, began_ns) = match (request.lane, &request.op) {
            (Lane::Append, DiskOp::Write { syncs: true, .. }) => {
                ("aof-fsync-always", &mut self.syncs, self.write_began_ns)
            }
            (Lane::Append, _) => ("aof-write", &mut self.writes, self.write_began_ns),
            (Lane::Sync, DiskOp::Sync(_)) => ("aof-fsync", &mut self.syncs, self.sync_began_ns),
            _ => return None,
        };
        let took_ns = now_ns.saturating_sub(began_ns);
        times.record(took_ns, 1);
        Some((event, took_ns))
    }
}
