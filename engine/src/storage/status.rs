//! What clients can learn of the log and the checkpoints, from any core.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use crossbeam_utils::CachePadded;

use super::checkpoint::COMPACTED_BYTES;
use super::log::Board;
use crate::base::ShardSet;
use crate::config::Config;
use crate::disk::DiskError;
use crate::disk::cold::{Catalog, Tier};
use crate::disk::manifest::Manifest;
use crate::disk::unread::Unread;
use crate::driver::{ShardId, Time};
use crate::keyspace::Claim;
use crate::replication::Member;

#[derive(Clone, Default)]
pub struct Checkpoints {
    /// Requests by clients are numbered. A checkpoint serves those made before it began.
    requested: u64,
    begun: u64,
    served: u64,
    /// When the running one began.
    pub running_since_ns: Option<u64>,
    /// Of those that succeeded since the start.
    pub count: u64,
    pub last_took_ns: Option<u64>,
    pub last_error: Option<String>,
    pub last_id: String,
    pub saved_at_ms: u64,
    pub snapshot_bytes: u64,
    pub segment_bytes: u64,
}

impl Checkpoints {
    pub fn is_in_progress(&self) -> bool {
        self.running_since_ns.is_some() || self.served < self.requested
    }

    pub fn is_scheduled(&self) -> bool {
        self.running_since_ns.is_some() && self.begun < self.requested
    }

    fn describe(&mut self, manifest: &Manifest, snapshot_bytes: u64) {
        self.last_id = manifest.checkpoint_id();
        self.saved_at_ms = manifest.saved_at_ms;
        self.snapshot_bytes = snapshot_bytes;
        self.segment_bytes = manifest.segments.values().map(|segment| segment.len).sum();
    }
}

#[derive(Default)]
struct LogFigures {
    bytes: AtomicU64,
    checkpoint_bytes: AtomicU64,
    is_full: AtomicBool,
    /// How much more the log could take without a new reservation.
    room_bytes: AtomicUsize,
    written_batch: AtomicU64,
    synced_batch: AtomicU64,
    /// The last committed batch, once the log is closed.
    closed_at: AtomicU64,
}

pub struct Status {
    pub cold: Arc<Tier>,
    pub board: Board,
    /// `None` without a group.
    pub member: Option<Arc<Member>>,
    checkpoints: Mutex<Checkpoints>,
    unread: Mutex<Option<Unread>>,
    logs: Box<[CachePadded<LogFigures>]>,
    claimed_bytes: Arc<AtomicU64>,
}

impl Status {
    pub(super) fn new(
        manifest: &Manifest,
        catalog: Catalog,
        snapshot_bytes: u64,
        member: Option<Member>,
    ) -> Self {
        let mut checkpoints = Checkpoints::default();
        checkpoints.describe(manifest, snapshot_bytes);
        Self {
            cold: Arc::new(Tier::new(catalog, manifest.logs.len())),
            board: Board::new(manifest.logs.len()),
            member: member.map(Arc::new),
            checkpoints: Mutex::new(checkpoints),
            unread: Mutex::default(),
            logs: manifest.shards().map(|_| CachePadded::default()).collect(),
            claimed_bytes: Arc::default(),
        }
    }

    /// What the start has left unread, until a thread takes that on.
    pub fn unread(&self) -> MutexGuard<'_, Option<Unread>> {
        self.unread.lock().expect("a panic stops the process")
    }

    pub fn checkpoints(&self) -> MutexGuard<'_, Checkpoints> {
        self.checkpoints.lock().expect("a panic stops the process")
    }

    /// The coordinator has to be told as well.
    pub fn request_checkpoint(&self) {
        self.checkpoints().requested += 1;
    }

    /// The number of the latest request.
    pub fn last_request(&self) -> u64 {
        self.checkpoints().requested
    }

    /// `None` until a checkpoint has served the request.
    pub fn outcome(&self, request: u64) -> Option<Result<(), String>> {
        let checkpoints = self.checkpoints();
        (checkpoints.served >= request).then(|| checkpoints.last_error.clone().map_or(Ok(()), Err))
    }

    /// How much a restart would replay.
    pub fn log_bytes(&self) -> u64 {
        let each = self
            .logs
            .iter()
            .map(|log| log.bytes.load(Ordering::Relaxed));
        each.sum()
    }

    /// The room on disk to keep for the next checkpoint, if the logs grow by `more_bytes`.
    pub(super) fn headroom_bytes(&self, more_bytes: u64) -> u64 {
        let of = |log: &CachePadded<LogFigures>| log.checkpoint_bytes.load(Ordering::Relaxed);
        let compacted_bytes = COMPACTED_BYTES.min(self.checkpoints().segment_bytes / 2);
        let claimed_bytes = self.claimed_bytes.load(Ordering::Relaxed);
        self.logs.iter().map(of).sum::<u64>() + compacted_bytes + claimed_bytes + more_bytes
    }

    /// Adds to the headroom, unless it would then exceed `free_bytes`.
    pub fn claim_headroom(&self, bytes: u64, free_bytes: u64) -> Option<Claim> {
        let claim = Claim::new(bytes, self.claimed_bytes.clone());
        (self.headroom_bytes(0) <= free_bytes).then_some(claim)
    }

    pub fn is_disk_full(&self) -> bool {
        let mut logs = self.logs.iter();
        logs.any(|log| log.is_full.load(Ordering::Relaxed))
    }

    /// Whether each of these logs has reserved room for a write, as of its core's last turn.
    #[inline]
    pub fn has_room(&self, shards: ShardSet, write_bytes: usize) -> bool {
        let room_bytes = |it: ShardId| self.logs[it.index()].room_bytes.load(Ordering::Relaxed);
        shards.into_iter().all(|it| write_bytes <= room_bytes(it))
    }

    /// Whether a checkpoint would start by itself, and is likely to succeed.
    pub fn can_save(&self, config: &Config) -> bool {
        config.auto_aof_rewrite_percentage > 0 && self.checkpoints().last_error.is_none()
    }

    pub(super) fn has_request(&self) -> bool {
        let checkpoints = self.checkpoints();
        checkpoints.begun < checkpoints.requested
    }

    /// `room_bytes` is `None` while the disk is full.
    pub(super) fn describe_log(
        &self,
        shard: ShardId,
        bytes: u64,
        checkpoint_bytes: u64,
        room_bytes: Option<usize>,
    ) {
        let log = &self.logs[shard.index()];
        log.bytes.store(bytes, Ordering::Relaxed);
        log.checkpoint_bytes
            .store(checkpoint_bytes, Ordering::Relaxed);
        log.is_full.store(room_bytes.is_none(), Ordering::Relaxed);
        (log.room_bytes).store(room_bytes.unwrap_or(0), Ordering::Relaxed);
    }

    /// To be called before the batches count as committed.
    #[inline]
    pub(super) fn describe_progress(&self, shard: ShardId, written: u64, synced: u64) {
        let log = &self.logs[shard.index()];
        log.written_batch.store(written, Ordering::Release);
        log.synced_batch.store(synced, Ordering::Release);
    }

    /// For each shard, a batch that includes all that has committed.
    pub fn written_batches(&self) -> Vec<u64> {
        let of = |log: &CachePadded<LogFigures>| log.written_batch.load(Ordering::Acquire);
        self.logs.iter().map(of).collect()
    }

    pub fn has_synced(&self, batches: &[u64]) -> bool {
        let mut logs = self.logs.iter().zip(batches);
        logs.all(|(log, &batch)| log.synced_batch.load(Ordering::Acquire) >= batch)
    }

    pub(super) fn close_log(&self, shard: ShardId, committed: u64) {
        let log = &self.logs[shard.index()];
        log.closed_at.store(committed, Ordering::Relaxed);
    }

    /// For each shard, the last committed batch. Every core must have exited.
    pub(super) fn closed_logs(&self) -> Vec<u64> {
        let of = |log: &CachePadded<LogFigures>| log.closed_at.load(Ordering::Relaxed);
        self.logs.iter().map(of).collect()
    }

    pub(super) fn begin_checkpoint(&self, now: Time) {
        let mut checkpoints = self.checkpoints();
        checkpoints.begun = checkpoints.requested;
        checkpoints.running_since_ns = Some(now.monotonic_ns);
    }

    /// A success comes with the new manifest and the length of its snapshots.
    pub(super) fn end_checkpoint(
        &self,
        outcome: Result<(&Manifest, u64), DiskError>,
        took_ns: u64,
    ) {
        let mut checkpoints = self.checkpoints();
        checkpoints.served = checkpoints.begun;
        checkpoints.running_since_ns = None;
        checkpoints.last_took_ns = Some(took_ns);
        checkpoints.last_error = outcome.as_ref().err().map(DiskError::to_string);
        if let Ok((manifest, snapshot_bytes)) = outcome {
            checkpoints.count += 1;
            checkpoints.describe(manifest, snapshot_bytes);
        }
    }
}
