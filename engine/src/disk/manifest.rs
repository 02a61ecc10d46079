//! The one file that says which others make up the data.

use std::collections::BTreeMap;

use super::frame::{FRAME_HEADER_LEN, FolderId, FrameHeader, Salt, file_header};
use super::op::{DiskOp, FileName};
use super::op_queue::OpQueue;
use super::wire::{Input, Malformed, put_bytes, put_number};
use crate::base::{Position, Progress, ShardId};
use crate::routing::{Router, Run};

/// Stands after the segments, in place of the number of another one.
const PROGRESS: u32 = 0;
/// With a second copy, a repair can do without the first.
pub const COPIES: u64 = 2;
/// Far beyond any real segment, and low enough that the lengths of all of them can be added up.
const MAX_SEGMENT_BYTES: u64 = 1 << 40;
/// Stands before the slot table, where format 1 has its first segment. No segment has this number.
const SLOT_TABLE: u8 = 0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SegmentUse {
    /// The bytes that belong to a checkpoint. A failed one may have left more.
    pub len: u64,
    /// The bytes that snapshots refer to, once for each reference.
    pub live: u64,
}

fn read_progress(input: &mut Input) -> Result<Progress, Malformed> {
    let (index, clock_ms, metadata) = (input.number()?, input.number()?, input.bytes()?.into());
    let position = Position { index, metadata };
    Ok(Progress { position, clock_ms })
}

impl SegmentUse {
    /// The most that the live blobs take in memory, where the copies of a value share them.
    pub fn distinct_bytes(self) -> u64 {
        self.live.min(self.len)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Manifest {
    pub id: FolderId,
    /// Of every shard's snapshot.
    pub generation: u64,
    pub saved_at_ms: u64,
    /// For each shard, the generation of the log in which its replay starts.
    pub logs: Vec<u64>,
    /// For each shard, the last batch that a clean stop left committed and synced, or 0.
    pub synced: Vec<u64>,
    /// Which shard's files hold a key. It means nothing while there are no shards.
    pub router: Router,
    pub segments: BTreeMap<u32, SegmentUse>,
    /// Only in a replicated group, whose log then stands in for those of the shards.
    pub progress: Option<Progress>,
}

impl Manifest {
    /// It has no shards.
    pub fn empty(id: FolderId) -> Self {
        Self {
            id,
            generation: 0,
            saved_at_ms: 0,
            logs: Vec::new(),
            synced: Vec::new(),
            router: Router::new(1),
            segments: BTreeMap::new(),
            progress: None,
        }
    }

    pub fn shards(&self) -> impl Iterator<Item = ShardId> + use<> {
        (0..self.logs.len() as u16).map(ShardId)
    }

    /// Tells this checkpoint from all others, those of a copy of the folder too.
    pub fn checkpoint_id(&self) -> String {
        format!(
            "{:016x}-{}-{}",
            self.id.0, self.generation, self.saved_at_ms
        )
    }

    pub fn snapshot(&self, shard: ShardId) -> FileName {
        let generation = self.generation;
        FileName::Snapshot { generation, shard }
    }

    pub fn needs(&self, file: FileName) -> bool {
        match file {
            FileName::Manifest => true,
            FileName::NextManifest => false,
            FileName::Log { generation, shard } => {
                let first = self.logs.get(shard.index());
                self.progress.is_none() && first.is_some_and(|&first| first <= generation)
            }
            FileName::Snapshot { generation, shard } => {
                generation == self.generation && shard.index() < self.logs.len()
            }
            FileName::Segment(number) => self.segments.contains_key(&number),
        }
    }

    /// Makes this the folder's manifest. The contents of the files that it names must be synced.
    pub fn commit(&self, ops: &mut OpQueue) {
        let file = FileName::NextManifest;
        ops.push(DiskOp::Create(file));
        ops.write(file, 0, self.to_file());
        ops.sync_and_close(file);
        ops.push(DiskOp::SyncFolder);
        ops.push(DiskOp::SwitchManifest);
        ops.push(DiskOp::SyncFolder);
    }

    /// It cannot depend on the folder's ID, which it holds.
    pub fn salt() -> Salt {
        Salt::new(FolderId(0), FileName::Manifest)
    }

    pub fn to_file(&self) -> Vec<u8> {
        let mut out = file_header(self.id);
        for number in 0..COPIES {
            let start = FrameHeader::reserve(&mut out);
            self.write(&mut out);
            let header = FrameHeader {
                number,
                len: (out.len() - start - FRAME_HEADER_LEN) as u64,
                ..FrameHeader::default()
            };
            header.write(Self::salt(), start as u64, &mut out[start..]);
        }
        out
    }

    fn write(&self, out: &mut Vec<u8>) {
        let mut put = |number| put_number(out, number);
        put(self.id.0);
        put(self.generation);
        put(self.saved_at_ms);
        put(self.logs.len() as u64);
        for shard in self.shards() {
            put(self.logs[shard.index()]);
            put(self.synced[shard.index()]);
        }
        if !self.logs.is_empty() {
            let runs = self.router.runs();
            put(SLOT_TABLE.into());
            put(runs.len() as u64);
            for run in runs {
                put(run.shard.0.into());
                put(run.len as u64);
            }
        }
        for (&number, segment) in &self.segments {
            put(number.into());
            put(segment.len);
            put(segment.live);
        }
        if let Some(Progress { position, clock_ms }) = &self.progress {
            put(PROGRESS.into());
            put(position.index);
            put(*clock_ms);
            put_bytes(out, &position.metadata);
        }
    }

    pub fn read(mut input: Input) -> Result<Self, Malformed> {
        let mut manifest = Self::empty(FolderId(input.number()?));
        manifest.generation = input.number()?;
        manifest.saved_at_ms = input.number()?;
        let shard_count: usize = input.narrow()?;
        if shard_count > ShardId::LIMIT {
            return Err(Malformed("there are too many shards"));
        }
        for _ in 0..shard_count {
            manifest.logs.push(input.number()?);
            manifest.synced.push(input.number()?);
        }
        if shard_count > 0 {
            manifest.router = read_slot_table(&mut input, shard_count)?;
        }
        while !input.is_empty() {
            let number = input.narrow()?;
            if number == PROGRESS {
                manifest.progress = Some(read_progress(&mut input)?);
                continue;
            }
            let (len, live) = (input.number()?, input.number()?);
            if len > MAX_SEGMENT_BYTES {
                return Err(Malformed("a segment is too long"));
            }
            manifest.segments.insert(number, SegmentUse { len, live });
        }
        Ok(manifest)
    }
}

fn read_slot_table(input: &mut Input, shard_count: usize) -> Result<Router, Malformed> {
    let Some(rest) = input.0.strip_prefix(&[SLOT_TABLE]) else {
        return Ok(Router::of_ranges(shard_count));
    };
    *input = Input(rest);
    let mut runs = Vec::new();
    for _ in 0..input.number()? {
        let (shard, len) = (ShardId(input.narrow()?), input.narrow()?);
        runs.push(Run { shard, len });
    }
    Router::of_runs(shard_count, &runs).ok_or(Malformed("the slot table does not fit the shards"))
}
