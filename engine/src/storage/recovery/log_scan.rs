//! Deciding how much of each log counts, before any of it is replayed.
//!
//! | a log holds | verdict |
//! | --- | --- |
//! | batches in sequence, then zeros | all of them count |
//! | a bad batch, and nothing says that it was synced | a torn tail: cut there |
//! | a bad batch, and a frame, a sync record or the manifest says that it was synced | damage |
//! | less than the head that it was made with | damage |
//! | a transaction whose part another log lacks | cut before it, and look at the others again |

use std::collections::VecDeque;

use super::files::{Files, Found, Frame, Frames};
use super::problem::StorageError;
use crate::disk::frame::{FILE_HEADER_LEN, FolderId, Salt, read_format};
use crate::disk::manifest::Manifest;
use crate::disk::wire::Input;
use crate::disk::{DiskError, FileName};
use crate::driver::ShardId;
use crate::keyspace::journal::Mark;
use crate::storage::log::head::{FIRST_FORMAT_WITH_SYNC_RECORD, HEAD_LEN, read_sync_record};

/// A place in a log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spot {
    pub generation: u64,
    pub offset: u64,
}

/// The start of one of a log's files.
#[derive(Clone, Copy)]
pub struct Head {
    pub has_sync_record: bool,
    /// What the sync record says, or 0.
    pub synced: u64,
}

impl Head {
    fn read(files: &Files, id: FolderId, file: FileName) -> Result<Self, DiskError> {
        let mut window = files.window(file);
        let format = read_format(window.get(0, FILE_HEADER_LEN)?);
        let bytes = window.get(FILE_HEADER_LEN, HEAD_LEN - FILE_HEADER_LEN)?;
        let synced = read_sync_record(Salt::new(id, file), bytes);
        Ok(Self {
            has_sync_record: format >= Some(FIRST_FORMAT_WITH_SYNC_RECORD) || synced.is_some(),
            synced: synced.unwrap_or(0),
        })
    }

    /// Where the batches start.
    pub fn end(self) -> u64 {
        match self.has_sync_record {
            true => HEAD_LEN,
            false => FILE_HEADER_LEN,
        }
    }
}

pub struct LogScan {
    shard: ShardId,
    /// Of the log's files, in order.
    pub generations: Vec<u64>,
    pub heads: Vec<Head>,
    /// The last batch that the snapshot holds.
    pub saved: u64,
    /// The last batch that counts, and where the log goes on after it.
    pub last: u64,
    pub end: Spot,
    pub replayed_bytes: u64,
    /// Why something after `end` is dropped.
    pub cut: Option<&'static str>,
    /// Whether none of the log is left, which only a salvage gets past.
    is_gone: bool,
    /// Whether synced batches after the last mark are lost, with any marks that they had.
    may_lack_marks: bool,
    /// With the batch that each ends, and where that starts.
    marks: Vec<(u64, Spot, Mark)>,
    /// The batches that nothing calls synced, and where each starts.
    unclaimed: VecDeque<(u64, Spot)>,
}

/// What a scan has found beyond the last batch in sequence.
#[derive(Default)]
struct Beyond {
    first_bad: Option<Spot>,
    /// The greatest claim of any frame.
    synced: u64,
}

impl LogScan {
    pub fn take(
        files: &Files,
        manifest: &Manifest,
        shard: ShardId,
        saved: u64,
    ) -> Result<Self, StorageError> {
        let generation = manifest.logs[shard.index()];
        let later = files.lens.keys().filter_map(|&file| match file {
            FileName::Log {
                generation: later,
                shard: of,
            } if of == shard && later > generation => Some(later),
            _ => None,
        });
        let generations: Vec<u64> = [generation].into_iter().chain(later).collect();
        let head =
            |&generation| Head::read(files, manifest.id, FileName::Log { generation, shard });
        let heads: Vec<Head> = generations.iter().map(head).collect::<Result<_, _>>()?;
        let offset = heads[0].end();
        let mut log_scan = Self {
            shard,
            generations,
            heads,
            saved,
            last: saved,
            end: Spot { generation, offset },
            replayed_bytes: 0,
            cut: None,
            is_gone: false,
            may_lack_marks: false,
            marks: Vec::new(),
            unclaimed: VecDeque::new(),
        };
        let file = log_scan.file(generation);
        let mut is_headless = files.owner(file)? != Ok(manifest.id);
        if !is_headless && files.lens[&file] < offset {
            is_headless = true;
            let what = "the log was cut back to its header, and has lost any batches that it held";
            files.verdicts.report(file, FILE_HEADER_LEN, what)?;
        }
        let claimed = log_scan.scan(files, manifest, 0)?;
        let synced = claimed.max(manifest.synced[shard.index()]);
        if synced > log_scan.last {
            log_scan.forget();
            log_scan.scan(files, manifest, synced)?;
        }
        log_scan.unclaimed.retain(|&(batch, _)| batch > synced);
        log_scan.is_gone = is_headless && log_scan.replayed_bytes == 0;
        Ok(log_scan)
    }

    fn forget(&mut self) {
        (self.last, self.replayed_bytes) = (self.saved, 0);
        (self.end.generation, self.end.offset) = (self.generations[0], self.heads[0].end());
        self.marks.clear();
        self.unclaimed.clear();
    }

    /// Where the batches start that count, and may be in the kernel's cache alone.
    pub fn first_unclaimed(&self) -> Option<Spot> {
        let &(batch, start) = self.unclaimed.front()?;
        (batch <= self.last).then_some(start)
    }

    /// Of the last round that has left a mark in what counts of this log, or 0.
    pub fn last_stamp(&self) -> u64 {
        match self.marks.last() {
            Some(&(.., Mark::Round { stamp, .. })) => stamp,
            _ => 0,
        }
    }

    /// The last batch and the last stamp. What damage has taken from one log takes nothing of the
    /// others along.
    fn reach(&self) -> (u64, u64) {
        match self.is_gone {
            true => (u64::MAX, u64::MAX),
            false if self.may_lack_marks => (self.last, u64::MAX),
            false => (self.last, self.last_stamp()),
        }
    }

    pub fn file(&self, generation: u64) -> FileName {
        let shard = self.shard;
        FileName::Log { generation, shard }
    }

    /// Batches through `known_synced` that are missing are damage. Returns the greatest claim.
    fn scan(
        &mut self,
        files: &Files,
        manifest: &Manifest,
        known_synced: u64,
    ) -> Result<u64, StorageError> {
        let mut beyond = Beyond::default();
        for (index, generation) in self.generations.clone().into_iter().enumerate() {
            let file = self.file(generation);
            let mut frames = files.frames(file, Salt::new(manifest.id, file));
            frames.offset = self.heads[index].end();
            beyond.synced = beyond.synced.max(self.heads[index].synced);
            let mut has_frames = false;
            while let Some(found) = frames.next()? {
                if let Found::Intact(frame) | Found::Broken(frame) = found {
                    has_frames = true;
                    beyond.synced = beyond.synced.max(frame.header.synced);
                }
                let offset = match found {
                    Found::Intact(frame) => {
                        let before = frame
                            .header
                            .number
                            .saturating_sub((frame.header.len > 0).into());
                        self.lose_through(before.min(known_synced), files, &mut beyond)?;
                        if before <= self.last {
                            self.accept(frame, generation, &mut frames, files, manifest)?;
                            beyond.first_bad = None;
                            continue;
                        }
                        frame.offset
                    }
                    Found::Broken(Frame { offset, .. }) | Found::Junk(offset) => offset,
                };
                beyond.first_bad.get_or_insert(Spot { generation, offset });
            }
            // A later file was perhaps being made when the server stopped. Then it has no frames.
            let is_foreign = files.owner(file)?.is_ok_and(|owner| owner != manifest.id);
            if known_synced == 0 && (index == 0 || has_frames || is_foreign) {
                files.check_header(file, manifest.id)?;
            }
        }
        self.lose_through(known_synced, files, &mut beyond)?;
        self.cut = beyond.first_bad.map(|_| "a torn tail");
        Ok(beyond.synced)
    }

    fn lose_through(
        &mut self,
        batch: u64,
        files: &Files,
        beyond: &mut Beyond,
    ) -> Result<(), StorageError> {
        if batch > self.last {
            let here = beyond
                .first_bad
                .take()
                .filter(|bad| bad.generation != self.end.generation);
            let Spot { generation, offset } = here.unwrap_or(self.end);
            let what = match self.last + 1 {
                first if first == batch => format!("batch {batch} was synced, and is not intact"),
                first => format!("batches {first} to {batch} were synced, and are not intact"),
            };
            files.verdicts.report(self.file(generation), offset, what)?;
            (self.last, self.may_lack_marks) = (batch, true);
        }
        Ok(())
    }

    /// Takes the next batch, or a frame that needs no replay.
    fn accept(
        &mut self,
        frame: Frame,
        generation: u64,
        frames: &mut Frames,
        files: &Files,
        manifest: &Manifest,
    ) -> Result<(), StorageError> {
        let (Frame { offset, header }, is_new) = (frame, frame.header.number > self.last);
        self.end = Spot {
            generation,
            offset: frame.end(),
        };
        if is_new {
            self.last = header.number;
            self.replayed_bytes += frame.end() - offset;
            let start = Spot { generation, offset };
            self.unclaimed.push_back((header.number, start));
        }
        let is_claimed = |(batch, _): &mut (u64, Spot)| *batch <= header.synced;
        while self.unclaimed.pop_front_if(is_claimed).is_some() {}
        if is_new && header.extra > 0 {
            let body = frames.body(frame)?;
            let trailer = &body[body.len().saturating_sub(header.extra as usize)..];
            match Mark::read(Input(trailer), manifest.logs.len()) {
                Ok(mark) => {
                    self.may_lack_marks = false;
                    let start = Spot { generation, offset };
                    self.marks.push((header.number, start, mark))
                }
                Err(malformed) => {
                    files
                        .verdicts
                        .report(self.file(generation), offset, malformed)?
                }
            }
        }
        Ok(())
    }
}

/// Cuts the logs to the longest prefixes in which every mark has all its counterparts. Shards run
/// rounds in the order of their stamps, so a log with a later mark has every earlier one.
pub fn cut_unfinished(scans: &mut [LogScan]) {
    let mut reaches: Vec<_> = scans.iter().map(LogScan::reach).collect();
    // Every pass but the last drops a mark.
    let mut has_cut = true;
    while std::mem::take(&mut has_cut) {
        for (index, scan) in scans.iter_mut().enumerate() {
            let reach = |shard: ShardId| reaches[shard.index()];
            let is_unfinished = |(.., mark): &(u64, Spot, Mark)| match mark {
                Mark::Round { stamp, members } => {
                    members.into_iter().any(|it| reach(it).1 < *stamp)
                }
                Mark::Batches(parts) => parts.iter().any(|&(it, batch)| reach(it).0 < batch),
            };
            if let Some(first) = scan.marks.iter().position(is_unfinished) {
                let (batch, start, _) = scan.marks[first];
                scan.marks.truncate(first);
                (scan.last, scan.end, scan.may_lack_marks) = (batch - 1, start, false);
                scan.cut = Some("a transaction that another shard did not finish");
                (reaches[index], has_cut) = (scan.reach(), true);
            }
        }
    }
}
