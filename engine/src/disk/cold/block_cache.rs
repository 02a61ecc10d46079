//! One core's reads of cold blobs, and a small cache of what they brought.
//!
//! What is read back never joins its stream again, so no reader can push anything out of memory.

use std::collections::VecDeque;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use ahash::AHashMap;

use super::blob::{ColdBlob, Spot};
use super::catalog::{Catalog, Segment};
use super::tier::Tier;
use crate::disk::blob::Blob;
use crate::disk::bulk::{CHECKSUM_LEN, checked_blob};
use crate::disk::{FileName, Folder};

const LEAST_CAPACITY_BYTES: u64 = 128 << 10;
const GREATEST_CAPACITY_BYTES: u64 = 16 << 20;
/// The caches of all cores take this part of `maxmemory`.
const SHARE_OF_MEMORY: u64 = 16;
const GREATEST_WINDOW_BYTES: u64 = 256 << 10;
/// It takes this many bytes that were borrowed to make up for one that was read in vain.
const WASTE_WEIGHT: u64 = 16;
/// What a blob in the block cache costs beside its bytes.
const OVERHEAD_BYTES: u64 = 192;
/// Reading ahead looks at this many blobs at most.
const MAX_LOOKS: usize = 1024;
const MAX_RUNNING_READS: usize = 4;
/// With this many reads queued, only what a reader waits for is added.
const MAX_QUEUED_READS: usize = 64;

/// Why a blob cannot be had. It names the file and the offset.
pub type Fault = Arc<str>;

/// A segment's number, and an offset in it.
type Key = (u32, u32);

#[derive(Debug)]
struct Slot {
    key: Key,
    len: u64,
    outcome: OnceLock<Result<Blob, Fault>>,
    /// Whoever borrows this is close to the end of what has been read ahead.
    reads_on: AtomicBool,
    was_borrowed: AtomicBool,
}

/// A blob that has been asked for. It comes to whoever holds this, however busy the block cache is.
#[derive(Clone, Debug)]
pub struct BlockPin(Arc<Slot>);

impl BlockPin {
    /// `None` while it is being read.
    pub fn outcome(&self) -> Option<&Result<Blob, Fault>> {
        self.0.outcome.get()
    }

    pub fn is_of(&self, blob: &ColdBlob) -> bool {
        self.0.key == key_of(blob)
    }

    fn end(&self) -> u64 {
        u64::from(self.0.key.1) + CHECKSUM_LEN + self.0.len
    }
}

fn key_of(blob: &ColdBlob) -> Key {
    let place = blob.place();
    (place.segment, place.offset)
}

/// Blobs that lie one after another. There is at least one.
#[derive(Debug)]
struct Run {
    segment: Arc<Segment>,
    pins: Vec<BlockPin>,
}

impl Run {
    fn start(&self) -> u64 {
        self.pins[0].0.key.1.into()
    }

    fn end(&self) -> u64 {
        self.pins[self.pins.len() - 1].end()
    }
}

/// A read of a running core. It goes back to that core with its outcome.
#[derive(Debug)]
pub struct ReadRequest {
    /// It need not be open, and is not removed meanwhile.
    pub file: FileName,
    /// Where the bytes come from.
    pub offset: u64,
    /// The read succeeds only if it fills all of these.
    pub bytes: Vec<u8>,
    run: Run,
    pub(crate) is_for_checkpoint: bool,
}

#[derive(Default)]
pub struct BlockCache {
    tier: Option<Arc<Tier>>,
    /// One core's part of `maxmemory`.
    memory_bytes: Option<u64>,
    pins: AHashMap<Key, BlockPin>,
    /// Oldest first, each with its cost.
    order: VecDeque<(Key, u64)>,
    held_bytes: u64,
    /// Taken off the window, while readers are so many that they push out what was read for others.
    narrowing_bytes: u64,
    is_in_use: bool,
    queued: VecDeque<Run>,
    running: usize,
}

impl BlockCache {
    pub fn new(tier: Arc<Tier>) -> Self {
        Self {
            tier: Some(tier),
            ..Self::default()
        }
    }

    /// For one who passes over each blob once.
    pub fn small() -> Self {
        Self {
            memory_bytes: Some(4 * LEAST_CAPACITY_BYTES * SHARE_OF_MEMORY),
            ..Self::default()
        }
    }

    pub fn catalog(&self) -> Option<Arc<Catalog>> {
        self.tier.as_ref().map(|tier| tier.catalog())
    }

    /// `memory_bytes` is one core's part of `maxmemory`.
    pub fn fit_into(&mut self, memory_bytes: Option<u64>) {
        self.memory_bytes = memory_bytes;
    }

    fn capacity_bytes(&self) -> u64 {
        let bytes = self.memory_bytes.unwrap_or(u64::MAX) / SHARE_OF_MEMORY;
        bytes.clamp(LEAST_CAPACITY_BYTES, GREATEST_CAPACITY_BYTES)
    }

    fn widest_window_bytes(&self) -> u64 {
        (self.capacity_bytes() / 8).min(GREATEST_WINDOW_BYTES)
    }

    pub fn has(&self, blob: &ColdBlob) -> bool {
        self.pins.contains_key(&key_of(blob))
    }

    /// `following` are the blobs that the borrower is likely to want next.
    pub fn pin<'a>(
        &mut self,
        blob: &ColdBlob,
        following: impl Iterator<Item = &'a ColdBlob>,
    ) -> BlockPin {
        self.is_in_use = true;
        let mut wanted = Vec::new();
        let known = self.pins.get(&key_of(blob)).cloned();
        let pin = known.unwrap_or_else(|| self.add(blob, &mut wanted));
        if !pin.0.was_borrowed.swap(true, Ordering::Relaxed) {
            let gain_bytes = (pin.0.len + OVERHEAD_BYTES) / WASTE_WEIGHT;
            self.narrowing_bytes = self.narrowing_bytes.saturating_sub(gain_bytes);
        }
        let reads_on = pin.0.reads_on.swap(false, Ordering::Relaxed) || !wanted.is_empty();
        if reads_on && self.queued.len() < MAX_QUEUED_READS {
            self.read_ahead(following, &mut wanted);
        }
        self.enqueue(wanted);
        pin
    }

    fn read_ahead<'a>(
        &mut self,
        following: impl Iterator<Item = &'a ColdBlob>,
        wanted: &mut Vec<(Arc<Segment>, BlockPin)>,
    ) {
        let window_bytes = self
            .widest_window_bytes()
            .saturating_sub(self.narrowing_bytes);
        let (mut added_bytes, mut first) = (0, None::<BlockPin>);
        for blob in following.take(MAX_LOOKS) {
            if added_bytes >= window_bytes || blob.stored_bytes() > 4 * window_bytes {
                if let Some(first) = first {
                    first.0.reads_on.store(true, Ordering::Relaxed);
                }
                return;
            }
            if !self.has(blob) {
                added_bytes += blob.stored_bytes() + OVERHEAD_BYTES;
                first.get_or_insert(self.add(blob, wanted));
            }
        }
    }

    fn add(&mut self, blob: &ColdBlob, wanted: &mut Vec<(Arc<Segment>, BlockPin)>) -> BlockPin {
        let (Spot { segment, offset }, len) = (blob.spot(), blob.stored_bytes());
        let key = (segment.number, offset);
        self.held_bytes += len + OVERHEAD_BYTES;
        while self.held_bytes > self.capacity_bytes()
            && let Some((oldest, cost_bytes)) = self.order.pop_front()
        {
            let gone = self.pins.remove(&oldest);
            if gone.is_some_and(|pin| !pin.0.was_borrowed.load(Ordering::Relaxed)) {
                let narrowing_bytes = self.narrowing_bytes + cost_bytes;
                self.narrowing_bytes = narrowing_bytes.min(self.widest_window_bytes());
            }
            self.held_bytes -= cost_bytes;
        }
        let pin = BlockPin(Arc::new(Slot {
            key,
            len,
            outcome: OnceLock::new(),
            reads_on: AtomicBool::new(false),
            was_borrowed: AtomicBool::new(false),
        }));
        self.order.push_back((key, len + OVERHEAD_BYTES));
        self.pins.insert(key, pin.clone());
        wanted.push((segment, pin.clone()));
        pin
    }

    /// Neighbours on disk share a read.
    fn enqueue(&mut self, mut wanted: Vec<(Arc<Segment>, BlockPin)>) {
        wanted.sort_unstable_by_key(|(_, pin)| pin.0.key);
        let mut runs = Vec::<Run>::new();
        for (segment, pin) in wanted {
            let (number, offset) = pin.0.key;
            match runs.last_mut() {
                Some(run) if (run.segment.number, run.end()) == (number, offset.into()) => {
                    run.pins.push(pin);
                }
                _ => runs.push(Run {
                    segment,
                    pins: vec![pin],
                }),
            }
        }
        self.queued.extend(runs);
    }

    #[inline]
    pub fn has_read_to_start(&self) -> bool {
        !self.queued.is_empty() && self.running < MAX_RUNNING_READS
    }

    pub fn poll_read(&mut self) -> Option<ReadRequest> {
        self.has_read_to_start().then_some(())?;
        let run = self.queued.pop_front()?;
        self.running += 1;
        Some(ReadRequest {
            file: run.segment.file(),
            offset: run.start(),
            bytes: vec![0; (run.end() - run.start()) as usize],
            run,
            is_for_checkpoint: false,
        })
    }

    pub fn complete(&mut self, request: ReadRequest, outcome: io::Result<()>) {
        self.running -= 1;
        let (file, Run { segment, pins }) = (request.file, request.run);
        let figures = &segment.figures;
        figures.reads.fetch_add(1, Ordering::Relaxed);
        let read_bytes = request.bytes.len() as u64;
        figures.read_bytes.fetch_add(read_bytes, Ordering::Relaxed);
        for pin in pins {
            let offset = u64::from(pin.0.key.1);
            let range = (offset - request.offset) as usize..(pin.end() - request.offset) as usize;
            let blob = match &outcome {
                Ok(()) => checked_blob(&request.bytes[range], (file, segment.salt), offset),
                Err(cause) => Err(format!("cannot read {file} at offset {offset}: {cause}")),
            };
            if let Err(fault) = &blob {
                // The next reader tries again.
                self.pins.remove(&pin.0.key);
                figures.read_errors.fetch_add(1, Ordering::Relaxed);
                if !segment.has_failed.swap(true, Ordering::Relaxed) {
                    tracing::error!("{fault}");
                }
            }
            pin.0.outcome.get_or_init(|| blob.map_err(Fault::from));
        }
    }

    /// Carries out every read at once.
    pub fn read_all(&mut self, folder: &dyn Folder) {
        while let Some(mut request) = self.poll_read() {
            let outcome = folder.read(request.file, request.offset, &mut request.bytes);
            self.complete(request, outcome);
        }
    }

    pub fn is_reading(&self) -> bool {
        self.running > 0 || !self.queued.is_empty()
    }

    /// Lets go of everything, unless something was borrowed since the last call.
    pub fn clear_if_unused(&mut self) {
        if !std::mem::take(&mut self.is_in_use) && self.held_bytes > 0 {
            (self.pins, self.order) = Default::default();
            (self.held_bytes, self.narrowing_bytes) = (0, 0);
        }
    }
}
