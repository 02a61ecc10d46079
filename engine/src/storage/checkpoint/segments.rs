//! Adds the blobs that have no place yet to segment files, each after its own checksum.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::plan::Plan;
use crate::disk::bulk::{CHECKSUM_LEN, Home, Place, Sink};
use crate::disk::cold::{BlockCache, BlockPin, ColdBlob, Fault, Move};
use crate::disk::frame::{Salt, file_header};
use crate::disk::manifest::SegmentUse;
use crate::disk::op_queue::OpQueue;
use crate::disk::{DiskOp, FileName};

/// No blob starts beyond this.
const SEGMENT_BYTES: u64 = 32 << 20;

struct OpenSegment {
    number: u32,
    salt: Salt,
    /// Where `unwritten` goes.
    offset: u64,
    unwritten: Vec<u8>,
}

impl OpenSegment {
    fn len(&self) -> u64 {
        self.offset + self.unwritten.len() as u64
    }
}

pub struct Segments {
    plan: Arc<Plan>,
    /// For the snapshot's own file too.
    pub ops: OpQueue,
    open: Option<OpenSegment>,
    /// The segment that this shard added to last.
    pub growing: Option<u32>,
    pub used: BTreeMap<u32, SegmentUse>,
    pub stored_bytes: usize,
    pub blocking_reads: usize,
    /// Of the blobs that were given a place since this was last taken, old and new.
    pub placed_bytes: u64,
    /// How much gathers before it is written.
    pub write_bytes: usize,
    /// Reads back the cold blobs whose segments are given up.
    pub block_cache: BlockCache,
    pub awaited: Option<BlockPin>,
    /// Why one of them cannot be read.
    pub fault: Option<Fault>,
    pub moves: Vec<Move>,
}

impl Segments {
    pub fn new(plan: Arc<Plan>, growing: Option<u32>) -> Self {
        let has_room = |&number: &u32| plan.kept_len(number).is_some_and(|len| len < SEGMENT_BYTES);
        Self {
            growing: growing.filter(has_room),
            plan,
            ops: OpQueue::default(),
            open: None,
            used: BTreeMap::new(),
            stored_bytes: 0,
            blocking_reads: 0,
            placed_bytes: 0,
            write_bytes: 0,
            block_cache: BlockCache::small(),
            awaited: None,
            fault: None,
            moves: Vec::new(),
        }
    }

    fn open(&mut self) -> OpenSegment {
        let number = *self.growing.get_or_insert_with(|| self.plan.new_segment());
        let file = FileName::Segment(number);
        let (op, offset, unwritten) = match self.plan.kept_len(number) {
            Some(len) => (DiskOp::Open(file), len, Vec::new()),
            None => (DiskOp::Create(file), 0, file_header(self.plan.id)),
        };
        self.ops.push(op);
        self.plan.extend(number);
        OpenSegment {
            number,
            salt: Salt::new(self.plan.id, file),
            offset,
            unwritten,
        }
    }

    /// Writes and syncs the rest.
    pub fn close(&mut self) {
        if let Some(open) = self.open.take() {
            let file = FileName::Segment(open.number);
            if !open.unwritten.is_empty() {
                self.ops.write(file, open.offset, open.unwritten);
            }
            self.ops.sync_and_close(file);
        }
    }

    /// Closes the file, and writes no more.
    pub fn abandon(&mut self) {
        self.awaited = None;
        if let Some(open) = self.open.take() {
            self.ops.push(DiskOp::Close(FileName::Segment(open.number)));
        }
    }

    /// A blob that the copies of a value share is written once, by the first shard to come to it.
    fn share(&mut self, place: Option<Place>) -> Option<Place> {
        let place = place.filter(|&place| self.plan.writes(place))?;
        Some(self.count(place, place.end()))
    }

    fn count(&mut self, place: Place, segment_len: u64) -> Place {
        let used = self.used.entry(place.segment).or_default();
        used.len = used.len.max(segment_len);
        used.live += CHECKSUM_LEN + place.len;
        self.placed_bytes += CHECKSUM_LEN + place.len;
        place
    }
}

impl Sink for Segments {
    fn keep(&mut self, home: &Home) -> Option<Place> {
        match home.get() {
            Some(place) if self.plan.keeps(place) => {
                Some(self.count(place, self.plan.kept_len(place.segment)?))
            }
            place => self.share(place),
        }
    }

    fn count_blocking_read(&mut self) {
        self.blocking_reads += 1;
    }

    fn place_cold(
        &mut self,
        blob: &ColdBlob,
        following: &mut dyn Iterator<Item = &ColdBlob>,
    ) -> Option<Place> {
        let (place, plan) = (blob.place(), &self.plan);
        if plan.keeps(place) {
            return Some(self.count(place, plan.kept_len(place.segment)?));
        }
        let following = following.take_while(|blob| !plan.keeps(blob.place()));
        let pin = self
            .awaited
            .take()
            .unwrap_or_else(|| self.block_cache.pin(blob, following));
        match pin.outcome() {
            Some(Ok(bytes)) => {
                let place = self.store(bytes.home(), bytes);
                self.moves.push(Move(blob.clone(), place));
                return Some(place);
            }
            Some(Err(fault)) => self.fault = Some(fault.clone()),
            None => self.awaited = Some(pin),
        }
        None
    }

    fn store(&mut self, home: &Home, bytes: &[u8]) -> Place {
        let old = home.get();
        if let Some(place) = self.share(old) {
            return place;
        }
        let mut open = self.open.take().unwrap_or_else(|| self.open());
        let place = Place {
            segment: open.number,
            offset: open.len() as u32,
            len: bytes.len() as u64,
        };
        if !home.claim(old, place) {
            // The segment may stay empty, and the manifest has to know of it all the same.
            self.used.entry(open.number).or_default().len = open.len();
            self.open = Some(open);
            return self.share(home.get()).expect("another shard writes it");
        }
        let checksum = open.salt.checksum(open.len(), bytes);
        open.unwritten.extend_from_slice(&checksum);
        open.unwritten.extend_from_slice(bytes);
        if open.unwritten.len() >= self.write_bytes {
            let file = FileName::Segment(open.number);
            self.ops
                .write_blocks(file, &mut open.offset, &mut open.unwritten);
        }
        let segment_len = open.len();
        self.open = Some(open);
        if segment_len >= SEGMENT_BYTES {
            self.close();
            self.growing = None;
        }
        self.stored_bytes += bytes.len();
        self.count(place, segment_len)
    }
}
