//! The disk requests of running cores: late, out of order, and sometimes failed.

use std::io::{self, ErrorKind};
use std::ops::Range;

use ringtide_engine::{DiskOp, DiskRequest};

use super::cores::Completion;
use super::{Event, World};

pub struct Request {
    core: usize,
    request: DiskRequest,
    /// A sync covers only what had happened when it was asked for.
    asked_at: u64,
    outcome: Option<io::Result<()>>,
}

#[derive(Clone, Debug, Default)]
pub struct Faults {
    /// While the disk has no room, on the monotonic clock.
    pub full_ns: Range<u64>,
    /// As on a copy-on-write file system.
    pub ignores_reserves: bool,
    /// The step of the disk that gives an I/O error.
    pub broken_step: Option<u64>,
    /// Whether memory may go beyond `maxmemory`, and not just up to it.
    pub may_exceed_memory: bool,
    /// No request of a core is carried out before this.
    pub stuck_until_ns: u64,
    /// Whether any call has failed.
    pub has_struck: bool,
}

impl World {
    pub(super) fn submit(&mut self, core: usize, request: DiskRequest) {
        self.trace(format_args!("core {core} asks to {}", request.op));
        let is_sync = matches!(
            request.op,
            DiskOp::Sync(_) | DiskOp::SyncFolder | DiskOp::Write { syncs: true, .. }
        );
        self.schedule(
            Event::Perform(self.requests.len()),
            if is_sync { 150_000 } else { 30_000 },
        );
        let asked_at = self.disk.version();
        self.requests.push(Some(Request {
            core,
            request,
            asked_at,
            outcome: None,
        }));
    }

    fn fault(&self, core: usize, op: &DiskOp) -> Option<io::Error> {
        let faults = &self.faults;
        if faults.broken_step == Some(self.disk_steps) && !matches!(op, DiskOp::Close(_)) {
            return Some(io::Error::other("input/output error"));
        }
        let needs_room = || {
            self.disk.takes_room(core, op)
                || (faults.ignores_reserves && matches!(op, DiskOp::Write { .. }))
        };
        (faults.full_ns.contains(&self.now_ns) && needs_room())
            .then(|| ErrorKind::StorageFull.into())
    }

    pub(super) fn perform(&mut self, number: usize) {
        if self.now_ns < self.faults.stuck_until_ns {
            return self.postpone(Event::Perform(number), self.faults.stuck_until_ns);
        }
        let mut running = self.requests[number].take().expect("it was submitted");
        let (core, op) = (running.core, &running.request.op);
        let outcome = match self.fault(core, op) {
            Some(error) => {
                self.faults.has_struck = true;
                self.disk.perform_partly(core, op, &mut self.random);
                if error.kind() != ErrorKind::StorageFull {
                    self.disk.fail_sync(core, op);
                }
                Err(error)
            }
            None => self.disk.perform(core, op, running.asked_at),
        };
        self.trace(format_args!(
            "disk step {}, {op}: {outcome:?}",
            self.disk_steps
        ));
        self.disk_steps += 1;
        running.outcome = Some(outcome);
        self.requests[number] = Some(running);
        self.schedule(Event::Complete(number), 5000);
    }

    pub(super) fn complete(&mut self, number: usize) {
        let done = self.requests[number].take().expect("it was performed");
        let outcome = done.outcome.expect("it was performed");
        self.post(done.core, Completion::Disk(done.request, outcome));
    }

    /// What the kernel had begun when the process ended is done in whole, in part or not at all.
    pub(super) fn abandon_requests(&mut self) {
        for running in self.requests.drain(..).flatten() {
            let (core, op) = (running.core, &running.request.op);
            match self.random.u8(..3) {
                _ if running.outcome.is_some() => {}
                0 => drop(self.disk.perform(core, op, running.asked_at)),
                1 => self.disk.perform_partly(core, op, &mut self.random),
                _ => {}
            }
        }
        self.disk.close_all();
    }
}
