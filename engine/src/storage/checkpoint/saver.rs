//! Writes one shard's snapshot, a slice at a time.
//!
//! A frame holds whole keys, or a part of one. So a repair can go on after a damaged frame. An
//! empty frame ends the file.

use std::sync::Arc;
use std::{io, mem};

use super::plan::{Footprint, Plan, Report};
use super::segments::Segments;
use crate::disk::cold::BlockCache;
use crate::disk::frame::{FRAME_HEADER_LEN, FrameHeader, Salt, file_header};
use crate::disk::op_queue::OpQueue;
use crate::disk::{DiskError, DiskOp, DiskRequest, FileName, Lane};
use crate::driver::ShardId;
use crate::keyspace::journal::KeyHeader;
use crate::keyspace::{Shard, Step};
use crate::storage::codec::ValueWriter;

/// In a frame's `extra`: it starts in the middle of a value.
pub const CONTINUES_VALUE: u32 = 1;
/// In a frame's `extra`: it holds the server's rules, and no keys.
pub const HOLDS_RULES: u32 = 2;
/// In a frame's `extra`: it holds the bookmark, and no keys.
pub const HOLDS_BOOKMARK: u32 = 3;
const FRAME_BYTES: usize = 32 << 10;
/// A write is copied once more while requests wait, so it grows only if the turn's budget asks for it.
const LEAST_WRITE_BYTES: usize = 256 << 10;
const GREATEST_WRITE_BYTES: usize = 512 << 10;
/// With this many operations waiting for the disk, no more are made.
const MAX_QUEUED_OPS: usize = 4;
/// What a step costs apart from its bytes, in bytes.
const STEP_COST: usize = 256;
const BLOCKING_READ_COST: usize = 32 << 10;
/// Each byte that the log takes meanwhile is owed this often, so that a checkpoint outruns any load.
const PACE: usize = 2;
/// While it keeps that pace, it leaves the CPU and the disk to clients for this many times as long as
/// each write took.
const REST_FACTOR: u64 = 2;
const LONGEST_REST_NS: u64 = 2_000_000;

pub struct Saver {
    file: FileName,
    salt: Salt,
    segments: Segments,
    value: Option<ValueWriter>,
    /// Where `unwritten` goes.
    offset: u64,
    unwritten: Vec<u8>,
    /// The open frame, and where in `unwritten` it starts.
    frame: FrameHeader,
    frame_start: usize,
    is_at_end: bool,
    /// What has yet to be saved to keep pace with the log.
    owed_bytes: usize,
    /// When the last operation began, and when the next may.
    started_ns: u64,
    rests_until_ns: u64,
    rewritable_bytes: u64,
    error: Option<DiskError>,
}

impl Saver {
    pub fn new(plan: Arc<Plan>, shard: ShardId, growing: Option<u32>) -> Self {
        let (id, generation) = (plan.id, plan.generation);
        let file = FileName::Snapshot { generation, shard };
        let mut segments = Segments::new(plan, growing);
        segments.ops.push(DiskOp::Create(file));
        let mut unwritten = file_header(id);
        Self {
            file,
            salt: Salt::new(id, file),
            segments,
            value: None,
            offset: 0,
            frame: FrameHeader::default(),
            frame_start: FrameHeader::reserve(&mut unwritten),
            unwritten,
            is_at_end: false,
            owed_bytes: 0,
            started_ns: 0,
            rests_until_ns: 0,
            rewritable_bytes: 0,
            error: None,
        }
    }

    pub fn ops(&mut self) -> &mut OpQueue {
        &mut self.segments.ops
    }

    pub(in crate::storage) fn poll(&mut self, now_ns: u64) -> Option<DiskRequest> {
        if self.owed_bytes < GREATEST_WRITE_BYTES && now_ns < self.rests_until_ns {
            return None;
        }
        self.end_rest();
        let request = self.segments.ops.poll(Lane::Snapshot)?;
        self.started_ns = now_ns;
        Some(request)
    }

    pub fn end_rest(&mut self) {
        self.rests_until_ns = 0;
    }

    /// When its rest ends.
    pub fn deadline_ns(&self) -> Option<u64> {
        Some(self.rests_until_ns).filter(|&ns| ns > 0)
    }

    /// Notes that an operation is over.
    pub fn rest_after(&mut self, op: &DiskOp, now_ns: u64) {
        if matches!(op, DiskOp::Write { bytes, .. } if bytes.len() >= LEAST_WRITE_BYTES / 2) {
            let rest_ns = REST_FACTOR * now_ns.saturating_sub(self.started_ns);
            self.rests_until_ns = now_ns + rest_ns.min(LONGEST_REST_NS);
        }
    }

    pub fn block_cache(&mut self) -> &mut BlockCache {
        &mut self.segments.block_cache
    }

    /// What it has written so far.
    pub fn saved_bytes(&self) -> u64 {
        self.offset + self.segments.stored_bytes as u64
    }

    /// Whether [`Self::save_some`] has anything to do.
    pub fn can_save(&self) -> bool {
        let awaited = self.segments.awaited.as_ref();
        !self.is_at_end
            && self.segments.ops.len() < MAX_QUEUED_OPS
            && awaited.is_none_or(|pin| pin.outcome().is_some())
    }

    /// Whether the log is more than `lead_bytes` ahead of its pace, so that writers have to wait.
    pub fn is_behind(&self, lead_bytes: u64) -> bool {
        !self.is_at_end && self.error.is_none() && (self.owed_bytes / PACE) as u64 > lead_bytes
    }

    /// Saves a slice, and more for the `logged_bytes` since the last call. The shard must have been
    /// cut. After an error this only lets go of what the cut holds.
    pub fn save_some(&mut self, shard: &mut Shard, slice_bytes: usize, logged_bytes: usize) {
        self.frame.synced = shard.cut.batch();
        if let Some(rules) = shard.cut.rules.take() {
            rules.write(&mut self.unwritten);
            self.frame.extra = HOLDS_RULES;
            self.close_frame();
            (self.frame_start, self.frame.extra) = (FrameHeader::reserve(&mut self.unwritten), 0);
        }
        if let Some(bookmark) = shard.cut.bookmark.take() {
            bookmark.write(&mut self.unwritten);
            self.frame.extra = HOLDS_BOOKMARK;
            self.close_frame();
            (self.frame_start, self.frame.extra) = (FrameHeader::reserve(&mut self.unwritten), 0);
        }
        self.owed_bytes += PACE * logged_bytes;
        let due_bytes = self.owed_bytes.min(MAX_QUEUED_OPS * GREATEST_WRITE_BYTES);
        let budget_bytes = slice_bytes + due_bytes;
        self.segments.write_bytes = budget_bytes.clamp(LEAST_WRITE_BYTES, GREATEST_WRITE_BYTES);
        let mut spent = 0;
        while spent < budget_bytes && self.can_save() {
            spent += STEP_COST;
            match self.value.take() {
                Some(value) if self.error.is_some() => {
                    value.into_value().discard(&mut shard.lazy_free)
                }
                Some(value) => spent += self.write_value(value, shard),
                None => self.start_key(shard),
            }
        }
        self.owed_bytes = self.owed_bytes.saturating_sub(spent);
    }

    fn start_key(&mut self, shard: &mut Shard) {
        match shard.step_through_cut() {
            Step::Key(_, record, _) if self.error.is_some() => {
                record.value.discard(&mut shard.lazy_free)
            }
            Step::Key(db, record, expires_at_ms) => {
                let key_header = KeyHeader {
                    db,
                    name: &record.name,
                    expires_at_ms,
                };
                key_header.write(&mut self.unwritten);
                self.value = Some(ValueWriter::new(record.value));
            }
            Step::Vacant => {}
            Step::End => self.finish(),
        }
    }

    /// Returns what that cost, in bytes.
    fn write_value(&mut self, mut value: ValueWriter, shard: &mut Shard) -> usize {
        let made = |saver: &Self| saver.unwritten.len() + saver.segments.stored_bytes;
        let before = made(self);
        if value.write_some(&mut self.unwritten, &mut self.segments) {
            let (value, placed_bytes) = (
                value.into_value(),
                mem::take(&mut self.segments.placed_bytes),
            );
            self.rewritable_bytes += value.rewritable_bytes(placed_bytes);
            value.discard(&mut shard.lazy_free);
        } else {
            self.value = Some(value);
        }
        let reads = mem::take(&mut self.segments.blocking_reads);
        let spent = made(self) - before + reads * BLOCKING_READ_COST;
        if let Some(fault) = self.segments.fault.take() {
            self.fail(DiskError::reading(
                "a block that has to move",
                io::Error::other(&*fault),
            ));
            return spent;
        }
        let ends_long_value = self.frame.extra == CONTINUES_VALUE && self.value.is_none();
        if self.frame_len() >= FRAME_BYTES || (ends_long_value && self.frame_len() > 0) {
            self.close_frame();
            if self.unwritten.len() >= self.segments.write_bytes {
                let ops = &mut self.segments.ops;
                ops.write_blocks(self.file, &mut self.offset, &mut self.unwritten);
            }
            self.frame_start = FrameHeader::reserve(&mut self.unwritten);
        }
        if self.frame_len() == 0 {
            self.frame.extra = self.value.as_ref().map_or(0, |_| CONTINUES_VALUE);
        }
        spent
    }

    fn frame_len(&self) -> usize {
        self.unwritten.len() - self.frame_start - FRAME_HEADER_LEN
    }

    fn close_frame(&mut self) {
        self.frame.len = self.frame_len() as u64;
        let offset = self.offset + self.frame_start as u64;
        let frame = &mut self.unwritten[self.frame_start..];
        self.frame.write(self.salt, offset, frame);
        self.frame.number += 1;
    }

    fn finish(&mut self) {
        self.is_at_end = true;
        if self.error.is_some() {
            return;
        }
        if self.frame_len() > 0 {
            self.close_frame();
            self.frame_start = FrameHeader::reserve(&mut self.unwritten);
        }
        self.frame.extra = 0;
        self.close_frame();
        let (offset, bytes) = (self.offset, mem::take(&mut self.unwritten));
        self.offset += bytes.len() as u64;
        self.segments.ops.write(self.file, offset, bytes);
        self.segments.close();
        self.segments.ops.sync_and_close(self.file);
    }

    /// Fails only if the server must stop.
    pub fn complete(&mut self, op: &DiskOp, outcome: io::Result<()>) -> Result<(), DiskError> {
        match self.segments.ops.complete(op, outcome) {
            Err(error) if error.is_fatal() => return Err(error),
            Err(error) => self.fail(error),
            Ok(()) => {}
        }
        Ok(())
    }

    fn fail(&mut self, error: DiskError) {
        self.error = Some(error);
        self.segments.abandon();
        self.segments.ops.push(DiskOp::Close(self.file));
    }

    pub fn is_done(&self) -> bool {
        self.is_at_end && self.segments.ops.is_done() && !self.segments.block_cache.is_reading()
    }

    pub fn into_report(self, log_generation: u64) -> Result<Report, DiskError> {
        let report = Report {
            log_generation,
            footprint: Footprint {
                snapshot_bytes: self.offset,
                rewritable_bytes: self.rewritable_bytes,
            },
            segments: self.segments.used,
            growing: self.segments.growing,
            moves: self.segments.moves,
        };
        self.error.map_or(Ok(report), Err)
    }
}
