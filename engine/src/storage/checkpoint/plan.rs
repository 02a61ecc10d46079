//! What the shards are told of a checkpoint, and what they report.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use crate::disk::bulk::Place;
use crate::disk::cold::Move;
use crate::disk::frame::FolderId;
use crate::disk::manifest::{Manifest, SegmentUse};
use crate::routing::Router;

/// Dead bytes are left alone while they are less than this part of the live ones.
const TOLERATED_WASTE: u64 = 4;
/// A segment that no shard adds to, and is smaller than this, joins another.
const SMALL_SEGMENT_BYTES: u64 = 1 << 20;
/// One checkpoint moves no more live bytes out of mostly dead segments, so that it fits a full disk.
pub const COMPACTED_BYTES: u64 = 32 << 20;

struct Kept {
    len: u64,
    /// Whether this checkpoint adds to it. Then no failed one has since its last commit.
    is_extended: AtomicBool,
}

pub struct Plan {
    pub id: FolderId,
    pub generation: u64,
    router: Router,
    /// The segments whose blobs stay where they are. All others are written anew.
    kept: BTreeMap<u32, Kept>,
    /// No blob had a place in this segment, or a later one, before this checkpoint.
    first_segment: u32,
    next_segment: AtomicU32,
}

impl Plan {
    /// `growing` are the segments that shards will add to.
    pub fn new(manifest: &Manifest, generation: u64, next_segment: u32, growing: &[u32]) -> Self {
        let compacted = compacted(manifest);
        let stays = |&(number, segment): &(&u32, &SegmentUse)| {
            let is_small = segment.len < SMALL_SEGMENT_BYTES && !growing.contains(number);
            !(is_small || compacted.contains(number))
        };
        let kept = manifest.segments.iter().filter(stays);
        let keep = |(&number, &SegmentUse { len, .. })| {
            let is_extended = AtomicBool::new(false);
            (number, Kept { len, is_extended })
        };
        Self {
            id: manifest.id,
            generation,
            router: manifest.router.clone(),
            kept: kept.map(keep).collect(),
            first_segment: next_segment,
            next_segment: AtomicU32::new(next_segment),
        }
    }

    /// For a blank folder, which has no more than the segments of `manifest`.
    pub fn first(manifest: &Manifest) -> Self {
        let last_segment = manifest.segments.keys().next_back();
        Self::new(manifest, 1, last_segment.map_or(1, |it| it + 1), &[])
    }

    /// Whether another checkpoint would free much of the disk.
    pub fn would_compact(manifest: &Manifest) -> bool {
        let is_worth_it =
            |segment: &SegmentUse| segment.len >= SMALL_SEGMENT_BYTES && is_mostly_dead(segment);
        is_wasteful(manifest) && manifest.segments.values().any(is_worth_it)
    }

    pub fn kept_len(&self, segment: u32) -> Option<u64> {
        self.kept.get(&segment).map(|kept| kept.len)
    }

    /// To be called before a blob is given a place in the segment.
    pub fn extend(&self, segment: u32) {
        if let Some(kept) = self.kept.get(&segment) {
            kept.is_extended.store(true, Ordering::Release);
        }
    }

    /// Whether some shard writes a blob to this place, as part of this checkpoint.
    pub fn writes(&self, place: Place) -> bool {
        match self.kept.get(&place.segment) {
            Some(kept) => !self.keeps(place) && kept.is_extended.load(Ordering::Acquire),
            None => (self.first_segment..self.next_segment()).contains(&place.segment),
        }
    }

    /// A place beyond the length is from a checkpoint that failed, or another shard's part of this.
    pub fn keeps(&self, place: Place) -> bool {
        self.kept_len(place.segment) > Some(place.offset.into())
    }

    pub fn new_segment(&self) -> u32 {
        self.next_segment.fetch_add(1, Ordering::Relaxed)
    }

    /// The first number that no segment has had.
    pub fn next_segment(&self) -> u32 {
        self.next_segment.load(Ordering::Relaxed)
    }

    /// The manifest that follows once every shard, in order, has reported.
    pub fn manifest(&self, reports: &[Report], saved_at_ms: u64) -> Manifest {
        let mut segments = BTreeMap::<u32, SegmentUse>::new();
        for (&number, used) in reports.iter().flat_map(|report| &report.segments) {
            let segment = segments.entry(number).or_default();
            segment.len = segment.len.max(used.len);
            segment.live += used.live;
        }
        Manifest {
            id: self.id,
            generation: self.generation,
            saved_at_ms,
            logs: reports.iter().map(|report| report.log_generation).collect(),
            synced: vec![0; reports.len()],
            router: self.router.clone(),
            segments,
            progress: None,
        }
    }
}

fn is_mostly_dead(segment: &SegmentUse) -> bool {
    segment.live < segment.len / 2
}

/// The emptiest first, and at least one if any is worth it.
fn compacted(manifest: &Manifest) -> BTreeSet<u32> {
    if !is_wasteful(manifest) {
        return BTreeSet::new();
    }
    let mostly_dead = manifest
        .segments
        .iter()
        .filter(|(_, segment)| is_mostly_dead(segment));
    let mut candidates: Vec<_> = mostly_dead
        .map(|(&number, segment)| (segment.live, number))
        .collect();
    candidates.sort_unstable();
    let mut moved_bytes = 0u64;
    let fits = |&(index, (live, _)): &(usize, (u64, u32))| {
        moved_bytes = moved_bytes.saturating_add(live);
        index == 0 || moved_bytes <= COMPACTED_BYTES
    };
    let chosen = candidates.into_iter().enumerate().take_while(fits);
    chosen.map(|(_, (_, number))| number).collect()
}

fn is_wasteful(manifest: &Manifest) -> bool {
    let (mut live, mut dead) = (0u64, 0u64);
    for segment in manifest.segments.values() {
        live = live.saturating_add(segment.live.min(segment.len));
        dead = dead.saturating_add(segment.len.saturating_sub(segment.live));
    }
    dead > live / TOLERATED_WASTE
}

/// What a checkpoint holds of a shard, and the next may have to write again whatever the log's length.
#[derive(Clone, Copy, Debug, Default)]
pub struct Footprint {
    pub snapshot_bytes: u64,
    /// The blobs in segments that a short record can change.
    pub rewritable_bytes: u64,
}

/// One shard's finished snapshot.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// Of the log in which the cut lies.
    pub log_generation: u64,
    pub footprint: Footprint,
    /// The segments that it refers to.
    pub segments: BTreeMap<u32, SegmentUse>,
    /// The one that it would add to next time.
    pub growing: Option<u32>,
    pub moves: Vec<Move>,
}
