//! One core's storage: its shard's log, and its part in checkpoints.

use std::sync::Arc;
use std::{io, mem};

use super::checkpoint::{Coordinator, Footprint, Plan, Saver};
use super::evictor::{Evictor, Pressure};
use super::log::{Appender, Watermark};
use super::message::{COORDINATOR, Outbox, StorageMessage};
use super::status::Status;
use crate::config::{Config, SyncPolicy};
use crate::disk::cold::{BlockCache, ReadRequest};
use crate::disk::{DiskError, DiskRequest, Lane};
use crate::driver::{ShardId, Time};
use crate::keyspace::{Claim, Shard};
use crate::replication::Member;

/// Where this shard is in a checkpoint.
enum Stage {
    Idle,
    Rotating(Arc<Plan>),
    Prepared(Arc<Plan>),
    /// The shard is cut, and is saved from the next time that it is here.
    Cutting(Arc<Plan>),
    Saving(Box<Saver>, LogAtCut),
    Saved(LogAtCut, Saved),
    /// The old log is being removed.
    Tidying,
}

/// How far the log had got when the shard was cut.
#[derive(Clone, Copy)]
struct LogAtCut {
    batch: u64,
    taken_bytes: u64,
    /// Whether its file began with this checkpoint.
    is_fresh: bool,
}

/// What the last checkpoint left of this shard.
#[derive(Clone, Copy, Default)]
struct Saved {
    taken_bytes: u64,
    footprint: Footprint,
    /// What it added to segments.
    stored_bytes: u64,
    growing: Option<u32>,
}

/// What the coordinator has heard of this shard since its last cut.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum News {
    None,
    Changed,
    LongLog,
}

pub struct Store {
    id: ShardId,
    status: Arc<Status>,
    /// `None` in a group, whose log is the only one.
    log: Option<Appender>,
    /// All that has been logged for the shard, with what recovery replayed.
    taken_bytes: u64,
    watermark: Watermark,
    coordinator: Option<Coordinator>,
    outbox: Outbox,
    stage: Stage,
    saved: Saved,
    /// Those of the keys that the running checkpoint saves.
    claims: Vec<Claim>,
    told: News,
    evictor: Evictor,
}

impl Store {
    pub(super) fn new(
        shard: &Shard,
        shard_count: usize,
        log: Option<Appender>,
        footprint: Footprint,
        coordinator: Option<Coordinator>,
        status: Arc<Status>,
    ) -> Self {
        Self {
            id: shard.id,
            evictor: Evictor::new(status.cold.clone()),
            status,
            taken_bytes: log.as_ref().map_or(0, |log| log.taken_bytes),
            log,
            watermark: Watermark::new(shard.id, shard.journal.position()),
            coordinator,
            outbox: Outbox::new(shard_count),
            stage: Stage::Idle,
            saved: Saved {
                footprint,
                ..Saved::default()
            },
            claims: Vec::new(),
            told: News::None,
        }
    }

    /// Takes the shard's new effects, and saves a slice of it if a checkpoint is running.
    pub fn tend_shard(&mut self, shard: &mut Shard, config: &Config, now: Time) {
        let taken_before = self.taken_bytes;
        let has_changed = self.collect(shard, config, now);
        if !matches!(self.stage, Stage::Idle) {
            let logged_bytes = (self.taken_bytes - taken_before) as usize;
            self.save_some(shard, config.checkpoint_slice_bytes, logged_bytes);
        } else if has_changed {
            self.ask_for_checkpoint(config);
        }
        shard.journal.awaits_checkpoint = matches!(&self.stage, Stage::Saving(saver, _)
            if saver.is_behind(config.auto_aof_rewrite_min_size));
        let log_bytes = self.taken_bytes - self.saved.taken_bytes;
        let claimed_bytes = self.log.as_ref().map_or(0, |log| log.space.claimed_bytes());
        let checkpoint_bytes = self.unsaved_bytes(log_bytes) + claimed_bytes;
        let room_bytes = match &self.log {
            Some(log) if log.is_full() => None,
            Some(_) => Some(shard.journal.spare_bytes()),
            None => Some(usize::MAX),
        };
        (self.status).describe_log(self.id, log_bytes, checkpoint_bytes, room_bytes);
    }

    /// Returns whether the shard has changed since its last cut.
    #[inline]
    fn collect(&mut self, shard: &mut Shard, config: &Config, now: Time) -> bool {
        let Some(log) = &mut self.log else {
            self.member().collect(shard, now.unix_ms());
            self.taken_bytes = shard.journal.logged_bytes;
            return self.taken_bytes > self.saved.taken_bytes;
        };
        self.watermark.collect(&mut shard.journal);
        log.fit_into(config.memory_per_core());
        let (policy, now_ns) = (config.appendfsync, now.monotonic_ns);
        log.collect(&mut shard.journal, policy, now_ns, &self.status);
        self.taken_bytes = log.taken_bytes;
        shard.journal.position() > shard.cut.batch()
    }

    fn member(&self) -> &Member {
        (self.status.member.as_ref()).expect("a shard without a log is in a group")
    }

    fn log_is(&self, condition: impl FnOnce(&Appender) -> bool) -> bool {
        self.log.as_ref().is_some_and(condition)
    }

    fn own_log(&mut self) -> &mut Appender {
        self.log.as_mut().expect("only a log asks for this")
    }

    /// The most that checkpoints need on disk for this shard, beyond what they have and will free.
    fn unsaved_bytes(&self, log_bytes: u64) -> u64 {
        let footprint = self.saved.footprint;
        let whole_bytes = log_bytes + footprint.snapshot_bytes + footprint.rewritable_bytes;
        // Only the blobs that were written again can leave old ones to be freed.
        let kept = |it: &Saved| (it.footprint.rewritable_bytes).saturating_sub(it.stored_bytes);
        let since = |at_cut: &LogAtCut| self.taken_bytes - at_cut.taken_bytes;
        match &self.stage {
            Stage::Saving(saver, at_cut) => {
                since(at_cut).max(whole_bytes.saturating_sub(saver.saved_bytes()))
            }
            Stage::Saved(at_cut, saved) => since(at_cut) + kept(saved),
            Stage::Tidying => log_bytes + kept(&self.saved),
            _ => whole_bytes,
        }
    }

    /// Moves a slice of the shard's saved blocks out of memory, if that is short. Returns whether
    /// there may be more to do.
    pub fn make_room(&mut self, shard: &mut Shard, pressure: Pressure) -> bool {
        if let Stage::Saving(saver, _) = &mut self.stage
            && pressure.excess_bytes() > 0
        {
            // Blocks can leave only once it is done.
            saver.end_rest();
        }
        // The lazy-free queue may never be empty for long, so writers do not wait for it.
        let awaits_lazy_free =
            !shard.lazy_free.is_empty() && pressure.used_bytes <= pressure.limit_bytes;
        let is_pinned = matches!(self.stage, Stage::Saving(..)) || awaits_lazy_free;
        let logged_bytes = self.taken_bytes;
        self.evictor
            .tend(shard, pressure, logged_bytes, is_pinned, &mut self.outbox)
    }

    fn ask_for_checkpoint(&mut self, config: &Config) {
        let share = self
            .saved
            .footprint
            .snapshot_bytes
            .saturating_mul(config.auto_aof_rewrite_percentage);
        let limit_bytes = config.auto_aof_rewrite_min_size.max(share / 100);
        let is_long = self.taken_bytes - self.saved.taken_bytes > limit_bytes;
        let (news, message) = if is_long || self.log_is(|log| log.space.is_short) {
            (News::LongLog, StorageMessage::LongLog)
        } else {
            (News::Changed, StorageMessage::Changed)
        };
        if news > self.told {
            self.told = news;
            self.outbox.send(COORDINATOR, message);
        }
    }

    fn save_some(&mut self, shard: &mut Shard, slice_bytes: usize, logged_bytes: usize) {
        if let Stage::Cutting(plan) = &self.stage {
            let saver = Saver::new(plan.clone(), self.id, self.saved.growing.take());
            let at_cut = LogAtCut {
                batch: shard.cut.batch(),
                taken_bytes: self.taken_bytes,
                is_fresh: !self.log_is(|log| log.space.current.generation != plan.generation),
            };
            (self.stage, self.told) = (Stage::Saving(Box::new(saver), at_cut), News::None);
        }
        if let Stage::Saving(saver, _) = &mut self.stage {
            saver.save_some(shard, slice_bytes, logged_bytes);
        }
    }

    /// Whether [`Self::tend_shard`] has work that no completion will announce.
    pub fn needs_shard(&self) -> bool {
        match &self.stage {
            Stage::Cutting(_) => true,
            Stage::Saving(saver, _) => saver.can_save(),
            _ => false,
        }
    }

    /// Does what needs no shard. Returns the last batch that is committed.
    pub fn advance(&mut self, config: &Config, now: Time) -> u64 {
        let stored = match &self.log {
            Some(log) => {
                let (written, synced) =
                    (log.stored(SyncPolicy::No), log.stored(SyncPolicy::Always));
                self.status.describe_progress(self.id, written, synced);
                log.stored(config.appendfsync)
            }
            None => self.member().seat(self.id.owner()).committed(),
        };
        if let Some((stamp, audience)) = self.watermark.advance(stored, &self.status.board) {
            for shard in audience {
                self.outbox.send(shard, StorageMessage::Committed(stamp));
            }
        }
        if !matches!(self.stage, Stage::Idle) {
            self.advance_stage();
        }
        if let Some(coordinator) = &mut self.coordinator {
            coordinator.tend(now, is_automatic(config), &mut self.outbox);
        }
        self.watermark.committed()
    }

    fn advance_stage(&mut self) {
        self.stage = match mem::replace(&mut self.stage, Stage::Idle) {
            Stage::Rotating(plan) if !self.log_is(|log| log.space.is_rotating()) => {
                self.outbox.send(COORDINATOR, StorageMessage::Prepared);
                Stage::Prepared(plan)
            }
            Stage::Saving(saver, at_cut) if saver.is_done() => {
                let saved_bytes = saver.saved_bytes();
                let report = saver.into_report(
                    self.log
                        .as_ref()
                        .map_or(0, |log| log.space.current.generation),
                );
                let saved = report.as_ref().map_or(self.saved, |report| Saved {
                    taken_bytes: at_cut.taken_bytes,
                    footprint: report.footprint,
                    stored_bytes: saved_bytes - report.footprint.snapshot_bytes,
                    growing: report.growing,
                });
                self.outbox
                    .send(COORDINATOR, StorageMessage::Saved(Box::new(report)));
                Stage::Saved(at_cut, saved)
            }
            Stage::Tidying if !self.log_is(Appender::is_tidying) => {
                self.outbox.send(COORDINATOR, StorageMessage::Tidied);
                Stage::Idle
            }
            stage => stage,
        };
    }

    /// The shard has reached the stamp at which the running checkpoint cuts all shards.
    pub fn cut(&mut self, shard: &mut Shard, stamp: u64) {
        let Stage::Prepared(plan) = &self.stage else {
            panic!("a cut came out of turn");
        };
        if let Some(member) = &self.status.member {
            member.cut(shard, stamp, plan.generation);
        }
        shard.cut_for(plan.generation);
        self.claims.extend(shard.claims.take());
        self.stage = Stage::Cutting(plan.clone());
    }

    /// A client on some core has asked for a checkpoint.
    pub fn handle_request(&mut self) {
        if let Some(coordinator) = &mut self.coordinator {
            coordinator.request();
        }
    }

    pub fn handle_storage_message(&mut self, from: ShardId, message: StorageMessage, now: Time) {
        match (message, &mut self.coordinator, &self.stage) {
            (StorageMessage::Committed(stamp), ..) => self.watermark.handle_committed(stamp),
            (StorageMessage::Changed, Some(coordinator), _) => coordinator.handle_change(now),
            (StorageMessage::LongLog, Some(coordinator), _) => coordinator.handle_long_log(now),
            (StorageMessage::Unsaved(generation), Some(coordinator), _) => {
                coordinator.handle_unsaved(generation, now)
            }
            (StorageMessage::Prepared, Some(coordinator), _) => {
                coordinator.handle_prepared(&mut self.outbox)
            }
            (StorageMessage::Saved(report), Some(coordinator), _) => {
                coordinator.handle_saved(from, *report, now);
            }
            (StorageMessage::Tidied, Some(coordinator), _) => {
                coordinator.handle_tidied(now, &mut self.outbox)
            }
            (StorageMessage::Prepare(plan), _, Stage::Idle) => {
                if let Some(log) = &mut self.log {
                    log.space.rotate(plan.generation);
                }
                self.stage = Stage::Rotating(plan);
            }
            (StorageMessage::Finished { is_committed }, _, &Stage::Saved(at_cut, saved)) => {
                if is_committed {
                    if let Some(log) = &mut self.log {
                        log.handle_checkpoint(at_cut.batch);
                    }
                    (self.saved, self.claims) = (saved, Vec::new());
                    // Only another checkpoint drops the part of the current file that this one holds.
                    match (
                        at_cut.is_fresh,
                        self.log.as_ref().and_then(|log| log.space.previous),
                    ) {
                        (true, _) => {}
                        (false, Some(_)) => self.outbox.send(COORDINATOR, StorageMessage::LongLog),
                        (false, None) => self.outbox.send(COORDINATOR, StorageMessage::Changed),
                    }
                }
                self.stage = Stage::Tidying;
            }
            (StorageMessage::Reported | StorageMessage::MemoryIsShort, ..) => {}
            _ => panic!("a message about storage came out of turn"),
        }
    }

    pub fn poll_storage_message(&mut self) -> Option<(ShardId, StorageMessage)> {
        self.outbox.pop()
    }

    pub fn poll_request(&mut self, config: &Config, now: Time) -> Option<DiskRequest> {
        if let Some(log) = &mut self.log
            && let Some(request) = log.poll(config.appendfsync, now.monotonic_ns)
        {
            return Some(request);
        }
        if let Stage::Saving(saver, _) = &mut self.stage
            && let Some(request) = saver.poll(now.monotonic_ns)
        {
            return Some(request);
        }
        self.coordinator.as_mut()?.ops.poll(Lane::Manifest)
    }

    pub fn poll_read(&mut self) -> Option<ReadRequest> {
        let Stage::Saving(saver, _) = &mut self.stage else {
            return None;
        };
        let mut request = saver.block_cache().poll_read()?;
        request.is_for_checkpoint = true;
        Some(request)
    }

    /// `block_cache` is the one that serves this core's clients.
    pub fn complete_read(
        &mut self,
        request: ReadRequest,
        outcome: io::Result<()>,
        block_cache: &mut BlockCache,
    ) {
        match &mut self.stage {
            _ if !request.is_for_checkpoint => block_cache.complete(request, outcome),
            Stage::Saving(saver, _) => saver.block_cache().complete(request, outcome),
            _ => panic!("a read came back to another core"),
        }
    }

    /// Fails only if the server must stop.
    pub fn complete(
        &mut self,
        DiskRequest { lane, op }: DiskRequest,
        outcome: io::Result<()>,
        now: Time,
    ) -> Result<(), DiskError> {
        match (lane, &mut self.stage, &mut self.coordinator) {
            (Lane::Append, ..) => self.own_log().complete_write(op, outcome, now.monotonic_ns),
            (Lane::Sync, ..) => self.own_log().complete_sync(&op, outcome),
            (Lane::Room, ..) => self
                .own_log()
                .space
                .complete(&op, outcome, now.monotonic_ns),
            (Lane::Snapshot, Stage::Saving(saver, _), _) => {
                saver.rest_after(&op, now.monotonic_ns);
                saver.complete(&op, outcome)
            }
            (Lane::Manifest, _, Some(coordinator)) => {
                coordinator.complete(&op, outcome, &mut self.outbox)
            }
            _ => panic!("a disk request came back to another core"),
        }
    }

    /// When to take a turn, even if nothing comes.
    pub fn deadline_ns(&self, config: &Config) -> Option<u64> {
        let coordinator = self.coordinator.as_ref();
        let checkpoint_ns = coordinator.and_then(|it| it.deadline_ns(is_automatic(config)));
        let log_ns = (self.log.as_ref()).and_then(|log| log.deadline_ns(config.appendfsync));
        let saver_ns = match &self.stage {
            Stage::Saving(saver, _) => saver.deadline_ns(),
            _ => None,
        };
        [log_ns, checkpoint_ns, saver_ns]
            .into_iter()
            .flatten()
            .min()
    }

    /// Takes a step towards a clean stop. Returns whether the log is synced to its end. A running
    /// checkpoint is left unfinished, but not while it writes the manifest: the stop writes one next.
    pub fn close(&mut self) -> bool {
        let coordinator = self.coordinator.as_ref();
        let is_closed = self.log.as_mut().is_none_or(Appender::close)
            && coordinator.is_none_or(|it| it.ops.is_done());
        if is_closed && self.log.is_some() {
            self.status.close_log(self.id, self.watermark.committed());
        }
        is_closed
    }
}

fn is_automatic(config: &Config) -> bool {
    config.auto_aof_rewrite_percentage > 0
}
