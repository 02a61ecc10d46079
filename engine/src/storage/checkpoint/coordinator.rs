//! The first core's part in a checkpoint: when to start, and the one commit that ends it.
//!
//! | phase | what happens |
//! | --- | --- |
//! | `Preparing` | every shard moves on to a new log file |
//! | `Saving` | every shard is cut at one stamp, and writes and syncs its snapshot |
//! | `Replicating` | in a group, the entry at which the shards were cut has yet to commit |
//! | `Committing` | the new manifest takes the place of the old |
//! | `Sweeping` | the files that the manifest does not name are removed, except for segments in use |
//! | `Tidying` | every shard removes its old log, so that no file goes after `SAVE` has answered |

use std::io;
use std::sync::Arc;

use tracing::{debug, warn};

use super::plan::{Plan, Report};
use crate::disk::cold::Segment;
use crate::disk::manifest::Manifest;
use crate::disk::op_queue::OpQueue;
use crate::disk::{DiskError, DiskOp, FileName};
use crate::driver::{ShardId, Time};
use crate::replication::{Checkpoint, ToGroup};
use crate::storage::message::{COORDINATOR, Outbox, StorageMessage};
use crate::storage::status::Status;

/// Any change is saved in the end, so that what was deleted leaves the disk: after this long, or
/// after `IDLE_FACTOR` times what the last checkpoint took.
const LEAST_INTERVAL_NS: u64 = 10_000_000_000;
const GREATEST_INTERVAL_NS: u64 = 600_000_000_000;
const IDLE_FACTOR: u64 = 100;
const RETRY_NS: u64 = 5_000_000_000;
const RETIRED_INTERVAL_NS: u64 = 100_000_000;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Preparing,
    Saving,
    Replicating,
    Committing,
    Sweeping,
    Tidying,
}

struct Run {
    plan: Arc<Plan>,
    phase: Phase,
    /// How many shards have yet to end the phase.
    awaited: usize,
    reports: Vec<Report>,
    /// The manifest being committed.
    next: Option<Manifest>,
    error: Option<DiskError>,
    first_segment: u32,
    started_ns: u64,
}

pub struct Coordinator {
    manifest: Manifest,
    status: Arc<Status>,
    /// The last that was tried.
    generation: u64,
    next_segment: u32,
    growing: Vec<u32>,
    pub ops: OpQueue,
    run: Option<Run>,
    is_requested: bool,
    /// When the next automatic checkpoint starts.
    due_ns: Option<u64>,
    interval_ns: u64,
    /// No automatic checkpoint starts before this.
    resting_until_ns: u64,
    /// Segments that the manifest no longer names, and that a snapshot may yet read from.
    retired: Vec<Arc<Segment>>,
    next_removal_ns: u64,
}

impl Coordinator {
    /// `generation` and `next_segment` lie beyond every file of the folder.
    pub fn new(
        manifest: Manifest,
        status: Arc<Status>,
        generation: u64,
        next_segment: u32,
    ) -> Self {
        Self {
            manifest,
            status,
            generation,
            next_segment,
            growing: Vec::new(),
            ops: OpQueue::default(),
            run: None,
            is_requested: false,
            due_ns: None,
            interval_ns: LEAST_INTERVAL_NS,
            resting_until_ns: 0,
            retired: Vec::new(),
            next_removal_ns: 0,
        }
    }

    pub fn deadline_ns(&self, is_automatic: bool) -> Option<u64> {
        let removal_ns = (!self.retired.is_empty()).then_some(self.next_removal_ns);
        let first_ns = self.start_ns().into_iter().chain(removal_ns).min();
        first_ns.filter(|_| is_automatic && self.is_idle())
    }

    fn start_ns(&self) -> Option<u64> {
        Some(self.due_ns?.max(self.resting_until_ns))
    }

    fn is_idle(&self) -> bool {
        self.run.is_none() && self.ops.is_done()
    }

    /// A checkpoint that has just begun may serve the request already.
    pub fn request(&mut self) {
        self.is_requested = self.status.has_request();
    }

    pub fn handle_long_log(&mut self, now: Time) {
        self.schedule(now.monotonic_ns);
    }

    /// Memory is short of what was written since the checkpoint `generation`.
    pub fn handle_unsaved(&mut self, generation: u64, now: Time) {
        let is_saving = self
            .run
            .as_ref()
            .is_some_and(|run| run.plan.generation > generation);
        if generation == self.manifest.generation && !is_saving {
            self.schedule(now.monotonic_ns);
        }
    }

    pub fn handle_change(&mut self, now: Time) {
        self.schedule(now.monotonic_ns + self.interval_ns);
    }

    fn schedule(&mut self, at_ns: u64) {
        self.due_ns = Some(self.due_ns.map_or(at_ns, |due_ns| due_ns.min(at_ns)));
    }

    pub fn tend(&mut self, now: Time, is_automatic: bool, outbox: &mut Outbox) {
        let now_ns = now.monotonic_ns;
        self.commit(now);
        if !self.retired.is_empty()
            && is_automatic
            && self.is_idle()
            && self.next_removal_ns <= now_ns
        {
            self.next_removal_ns = now_ns + RETIRED_INTERVAL_NS;
            self.remove_retired();
        }
        let is_due = is_automatic && self.start_ns().is_some_and(|due_ns| due_ns <= now_ns);
        if !(is_due || self.is_requested) || !self.is_idle() {
            return;
        }
        (self.is_requested, self.due_ns) = (false, None);
        self.generation += 1;
        self.growing
            .extend(self.status.cold.catalog().failed_segments());
        let plan = Plan::new(
            &self.movable(),
            self.generation,
            self.next_segment,
            &self.growing,
        );
        let (plan, shard_count) = (Arc::new(plan), self.manifest.logs.len());
        outbox.broadcast(|| StorageMessage::Prepare(plan.clone()));
        self.status.begin_checkpoint(now);
        self.run = Some(Run {
            plan,
            phase: Phase::Preparing,
            awaited: shard_count,
            reports: vec![Report::default(); shard_count],
            next: None,
            error: None,
            first_segment: self.next_segment,
            started_ns: now.monotonic_ns,
        });
    }

    /// The manifest, in which a segment that cannot be read counts as full, so that it stays.
    fn movable(&self) -> Manifest {
        let mut manifest = self.manifest.clone();
        for number in self.status.cold.catalog().failed_segments() {
            manifest
                .segments
                .entry(number)
                .and_modify(|used| used.live = used.len);
        }
        manifest
    }

    pub fn handle_prepared(&mut self, outbox: &mut Outbox) {
        let run = self.run.as_mut().expect("a checkpoint is running");
        run.awaited -= 1;
        if run.awaited == 0 {
            (run.phase, run.awaited) = (Phase::Saving, run.reports.len());
            outbox.send(COORDINATOR, StorageMessage::Cut);
        }
    }

    pub fn handle_saved(&mut self, shard: ShardId, report: Result<Report, DiskError>, now: Time) {
        let run = self.run.as_mut().expect("a checkpoint is running");
        match report {
            Ok(report) => run.reports[shard.index()] = report,
            Err(error) => run.error = Some(error),
        }
        run.awaited -= 1;
        if run.awaited > 0 {
            return;
        }
        self.next_segment = run.plan.next_segment();
        if run.error.is_some() {
            return self.sweep();
        }
        run.phase = Phase::Replicating;
        self.commit(now);
    }

    /// Writes the manifest, unless the snapshots hold writes that the group may yet drop.
    fn commit(&mut self, now: Time) {
        let Some(run) = (self.run.as_mut()).filter(|run| run.phase == Phase::Replicating) else {
            return;
        };
        let member = self.status.member.as_ref();
        let progress = member.and_then(|it| it.committed_cut(run.plan.generation));
        if member.is_some() && progress.is_none() {
            return;
        }
        let mut next = run.plan.manifest(&run.reports, now.unix_ms());
        next.progress = progress;
        next.commit(&mut self.ops);
        (run.phase, run.next) = (Phase::Committing, Some(next));
    }

    /// Fails only if the server must stop.
    pub fn complete(
        &mut self,
        op: &DiskOp,
        outcome: io::Result<()>,
        outbox: &mut Outbox,
    ) -> Result<(), DiskError> {
        let outcome = self.ops.complete(op, outcome);
        let Some(run) = &mut self.run else {
            return outcome;
        };
        match outcome {
            Err(error) if error.is_fatal() => return Err(error),
            Err(error) => run.error = Some(error),
            Ok(()) => {}
        }
        match run.phase {
            _ if !self.ops.is_done() => {}
            Phase::Sweeping => {
                (run.phase, run.awaited) = (Phase::Tidying, run.reports.len());
                let is_committed = run.error.is_none();
                outbox.broadcast(|| StorageMessage::Finished { is_committed });
            }
            _ => self.sweep(),
        }
        Ok(())
    }

    /// Removes the files of whichever checkpoint has lost. Each shard removes its own old log.
    fn sweep(&mut self) {
        let run = self.run.as_mut().expect("a checkpoint is running");
        run.phase = Phase::Sweeping;
        let (generation, segments): (u64, Vec<u32>) = match run.next.take() {
            Some(next) if run.error.is_none() => {
                let lens = run.reports.iter().map(|it| it.footprint.snapshot_bytes);
                if let Some((member, it)) =
                    (self.status.member.as_ref()).zip(Checkpoint::of(&next, lens))
                {
                    member.send(ToGroup::Checkpointed(it));
                }
                let moves = run.reports.iter_mut().flat_map(|it| it.moves.drain(..));
                self.retired.extend(self.status.cold.commit(&next, moves));
                (
                    std::mem::replace(&mut self.manifest, next).generation,
                    Vec::new(),
                )
            }
            _ => {
                self.ops.remove(FileName::NextManifest);
                let made = run.first_segment..self.next_segment;
                (run.plan.generation, made.collect())
            }
        };
        let snapshot = |shard| FileName::Snapshot { generation, shard };
        let snapshots = self.manifest.shards().map(snapshot);
        for file in snapshots.chain(segments.into_iter().map(FileName::Segment)) {
            if !self.manifest.needs(file) {
                self.ops.push(DiskOp::Remove(file));
            }
        }
        self.remove_retired();
    }

    fn remove_retired(&mut self) {
        for segment in self.retired.extract_if(.., |it| Arc::strong_count(it) == 1) {
            self.ops.push(DiskOp::Remove(segment.file()));
        }
    }

    pub fn handle_tidied(&mut self, now: Time, outbox: &mut Outbox) {
        let run = self.run.as_mut().expect("a checkpoint is running");
        run.awaited -= 1;
        if run.awaited == 0 {
            self.finish(now, outbox);
        }
    }

    fn finish(&mut self, now: Time, outbox: &mut Outbox) {
        let run = self.run.take().expect("a checkpoint is running");
        let took_ns = now.monotonic_ns - run.started_ns;
        self.growing.clear();
        if let Some(error) = &run.error {
            warn!("a checkpoint failed: {error}");
            self.resting_until_ns = now.monotonic_ns + RETRY_NS;
            self.schedule(now.monotonic_ns);
        } else {
            debug!(
                "checkpoint {} took {} ms",
                self.generation,
                took_ns / 1_000_000
            );
            self.interval_ns =
                (took_ns * IDLE_FACTOR).clamp(LEAST_INTERVAL_NS, GREATEST_INTERVAL_NS);
            self.growing
                .extend(run.reports.iter().filter_map(|report| report.growing));
            if Plan::would_compact(&self.movable()) {
                self.schedule(now.monotonic_ns);
            }
        }
        let snapshot_bytes = run
            .reports
            .iter()
            .map(|it| it.footprint.snapshot_bytes)
            .sum();
        let outcome = run.error.map_or(Ok((&self.manifest, snapshot_bytes)), Err);
        self.status.end_checkpoint(outcome, took_ns);
        outbox.broadcast(|| StorageMessage::Reported);
    }
}
