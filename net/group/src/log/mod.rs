//! The Raft log: a host's identity, its vote and its entries, in files that are only appended to.
//!
//! - A record counts in memory at once, and reaches the disk in the same order.
//! - The newest entries are cached, and an entry leaves the cache only once it is on the disk.
//! - A file is removed only after the record that purges its entries has been synced.

mod format;
mod index;
mod recovery;
mod storage;
mod writer;

use std::cell::{Cell, Ref, RefCell};
use std::collections::VecDeque;
use std::future::pending;
use std::io;
use std::io::ErrorKind::{
    FileTooLarge, InvalidData, NotFound, QuotaExceeded, StorageFull, UnexpectedEof,
};
use std::mem;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use openraft::EntryPayload;
use openraft::storage::IOFlushed;
use tracing::{error, warn};

pub use self::format::Record;
use self::format::{FIRST_FRAME, FOLDER, Place, path_of};
pub use self::index::Index;
use self::index::Slot;
pub use self::recovery::forget;
pub use self::recovery::{DAMAGED_FOLDER, has_joined};
use self::recovery::{Failure, Recovered};
use self::writer::{Run, Writer};
use crate::platform::Disk;
use crate::runtime::{self, Signal};
use crate::settings::Limits;
use crate::types::{Entry, Identity, LogId, Types, weight_of};

const FULL_DISK_PAUSE: Duration = Duration::from_millis(100);
const REMOVAL_PAUSE: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Log(Rc<Shared>);

struct Shared {
    limits: Limits,
    state: RefCell<State>,
    queued: Signal,
    synced: Signal,
    is_damaged: Cell<bool>,
    /// When the write began that is under way.
    writing_since: Cell<Option<Duration>>,
}

struct State {
    index: Index,
    /// The last entries of the index.
    cache: VecDeque<Entry>,
    /// Where the next record goes.
    end: Place,
    /// Where the records end that are on the disk.
    synced: Place,
    /// The files before this one hold nothing that the records on the disk still count.
    needed_file: u32,
    unwritten: Vec<Run>,
    callbacks: Vec<IOFlushed<Types>>,
    proposal_count: u64,
}

impl Log {
    /// Reads the log. One that is damaged, or that `objection` speaks against, is put aside.
    ///
    /// Nothing is written unless the returned future runs. It ends only if the disk fails.
    pub async fn open(
        limits: Limits,
        objection: impl FnOnce(&Index) -> Option<String>,
    ) -> io::Result<(Self, impl Future<Output = io::Error>)> {
        let found = match runtime::on_disk(recovery::recover).await {
            Ok(recovered) => objection(&recovered.index).map_or(Ok(recovered), Err),
            Err(Failure::Damage(damage)) => Err(damage),
            Err(Failure::Io(error)) => return Err(error),
        };
        let Recovered {
            index,
            first_file,
            end,
            writer,
        } = match found {
            Ok(recovered) => recovered,
            Err(reason) => {
                error!(
                    "{reason}; moving the log to {DAMAGED_FOLDER}, and joining the group as a new host"
                );
                runtime::on_disk(recovery::give_up).await?
            }
        };
        let state = State {
            index,
            cache: VecDeque::new(),
            end,
            synced: end,
            needed_file: first_file,
            unwritten: Vec::new(),
            callbacks: Vec::new(),
            proposal_count: 0,
        };
        let log = Self(Rc::new(Shared {
            limits,
            state: RefCell::new(state),
            queued: Signal::default(),
            synced: Signal::default(),
            is_damaged: Cell::new(false),
            writing_since: Cell::new(None),
        }));
        runtime::spawn(log.clone().keep_removing(first_file));
        Ok((log.clone(), log.keep_writing(writer)))
    }

    pub fn index(&self) -> Ref<'_, Index> {
        Ref::map(self.0.state.borrow(), |state| &state.index)
    }

    /// Only once one has been stored.
    pub fn identity(&self) -> Ref<'_, Identity> {
        Ref::map(self.index(), |it| {
            it.identity.as_ref().expect("it is stored first")
        })
    }

    fn push(&self, record: Record) {
        let mut state = self.0.state.borrow_mut();
        // Only whole files are removed, so a purge ends one that holds anything which it makes needless.
        let is_freeing = |last: &LogId| {
            let slot = state.index.slot(last.index);
            slot.is_some_and(|it| it.place.file == state.end.file)
        };
        if state.end.offset >= FIRST_FRAME + self.0.limits.file_bytes
            || matches!(&record, Record::Purge(last) if is_freeing(last))
        {
            state.end = Place {
                file: state.end.file + 1,
                offset: FIRST_FRAME,
            };
            let summary = state.index.summary();
            summary.into_iter().for_each(|record| state.push(record));
        }
        state.push(record);
        self.0.queued.notify();
    }

    /// Returns once the record, and every record before it, is on the disk.
    pub async fn store(&self, record: Record) {
        self.push(record);
        let end = self.0.state.borrow().end;
        let is_synced = || !self.0.state.borrow().synced.is_before(end);
        self.0.synced.until(is_synced).await;
    }

    /// How many proposals have been appended since the log was opened.
    pub fn proposal_count(&self) -> u64 {
        self.0.state.borrow().proposal_count
    }

    pub async fn wait_for_proposal_after(&self, count: u64) {
        self.0.queued.until(|| self.proposal_count() > count).await;
    }

    /// How long the write has taken that is under way.
    pub fn stall(&self) -> Duration {
        let since = self.0.writing_since.get();
        since.map_or(Duration::ZERO, |since| runtime::now() - since)
    }

    /// Ready once a read has met damage, which opening the log again deals with.
    pub async fn damage(&self) {
        self.0.synced.until(|| self.0.is_damaged.get()).await;
    }

    /// Waits while the disk is too far behind for the cache to hold what it lacks.
    ///
    /// Whoever hands openraft entries calls this first. To wait inside openraft would stop its heartbeats.
    pub async fn wait_for_room(&self) {
        let has_room = || self.0.state.borrow().cache_weight() <= self.0.limits.cache_bytes;
        self.0.synced.until(has_room).await;
    }

    async fn keep_writing(self, mut writer: Writer) -> io::Error {
        loop {
            let has_work = || {
                let state = self.0.state.borrow();
                !state.unwritten.is_empty() || !state.callbacks.is_empty()
            };
            self.0.queued.until(has_work).await;
            let (runs, callbacks, end, needed_file) = self.0.state.borrow_mut().take_batch();
            self.0.writing_since.set(Some(runtime::now()));
            for run in runs {
                writer = match write_patiently(writer, run).await {
                    Ok(writer) => writer,
                    Err(error) => return error,
                };
            }
            self.0.writing_since.set(None);
            {
                let mut state = self.0.state.borrow_mut();
                (state.synced, state.needed_file) = (end, needed_file);
                state.trim_cache(self.0.limits.cache_bytes / 2);
            }
            callbacks.into_iter().for_each(|it| it.io_completed(Ok(())));
            self.0.synced.notify();
        }
    }

    /// Files go strictly in their order, since a start takes a gap between them for damage.
    async fn keep_removing(self, first_file: u32) {
        for file in first_file.. {
            let is_needless = || file < self.0.state.borrow().needed_file;
            self.0.synced.until(is_needless).await;
            let remove = move |disk: &dyn Disk| {
                disk.remove(&path_of(file))?;
                disk.sync_folder(FOLDER)
            };
            while let Err(error) = runtime::on_disk(remove).await {
                warn!(
                    "cannot remove {}, and will try again: {error}",
                    path_of(file)
                );
                runtime::sleep(REMOVAL_PAUSE).await;
            }
        }
    }

    /// The first entries of a range, up to a limit on their size. Empty if the first is not there.
    pub async fn read(&self, range: Range<u64>) -> io::Result<Vec<Entry>> {
        let slots = {
            let state = self.0.state.borrow();
            let indexes = state.first_of(range.clone(), self.0.limits.batch_bytes);
            let cache_start = state.cache_start();
            if indexes.is_empty() || indexes.start >= cache_start {
                let cached = |index| state.cache[(index - cache_start) as usize].clone();
                return Ok(indexes.map(cached).collect());
            }
            let slot = |index| *state.index.slot(index).expect("the range is in the log");
            let file = slot(indexes.start).place.file;
            let slots = (indexes.start..indexes.end.min(cache_start)).map(slot);
            slots
                .take_while(|it| it.place.file == file)
                .collect::<Vec<_>>()
        };
        match runtime::on_disk(move |disk| read_slots(disk, &slots)).await {
            Err(_) if self.index().slot(range.start).is_none() => Ok(Vec::new()),
            Err(error) if matches!(error.kind(), InvalidData | UnexpectedEof | NotFound) => {
                error!("cannot read {FOLDER}: {error}");
                self.0.is_damaged.set(true);
                self.0.synced.notify();
                pending().await
            }
            outcome => outcome,
        }
    }
}

impl Place {
    fn is_before(self, other: Self) -> bool {
        (self.file, self.offset) < (other.file, other.offset)
    }
}

impl State {
    fn push(&mut self, record: Record) {
        let (place, frame_len) = (self.end, record.frame_len());
        let kept = |from: u64| from.saturating_sub(self.cache_start()) as usize;
        match &record {
            Record::Entry(entry) => {
                self.proposal_count += u64::from(matches!(entry.payload, EntryPayload::Normal(_)));
                self.cache.push_back(entry.clone());
            }
            Record::Truncate(from) => self.cache.truncate(kept(*from)),
            Record::Purge(last) => {
                let count = kept(last.index + 1).min(self.cache.len());
                self.cache.drain(..count);
            }
            Record::Identity(_) | Record::Vote(_) => {}
        }
        let noted = self.index.note(&record, place, frame_len);
        noted.expect("openraft leaves no gap between entries");
        self.end.offset += frame_len;
        match self.unwritten.last_mut() {
            Some(run) if run.start.file == place.file => run.records.push(record),
            _ => self.unwritten.push(Run {
                start: place,
                records: vec![record],
            }),
        }
    }

    /// Also says where the batch ends, and which file is the first that is needed after it.
    fn take_batch(&mut self) -> (Vec<Run>, Vec<IOFlushed<Types>>, Place, u32) {
        let first = self.index.slot(self.index.start());
        let needed_file = first.map_or(self.end.file, |slot| slot.place.file);
        let runs = mem::take(&mut self.unwritten);
        (runs, mem::take(&mut self.callbacks), self.end, needed_file)
    }

    fn cache_start(&self) -> u64 {
        self.index.end() - self.cache.len() as u64
    }

    fn cache_weight(&self) -> u64 {
        self.index.weight_from(self.cache_start())
    }

    fn trim_cache(&mut self, limit_bytes: u64) {
        let mut weight = self.cache_weight();
        while weight > limit_bytes
            && let Some(slot) = self.index.slot(self.cache_start())
            && slot.place.is_before(self.synced)
            && let Some(entry) = self.cache.pop_front()
        {
            weight -= weight_of(&entry);
        }
    }

    /// As much of the range as weighs `limit_bytes`, and at least one entry.
    fn first_of(&self, range: Range<u64>, limit_bytes: u64) -> Range<u64> {
        if self.index.slot(range.start).is_none() {
            return 0..0;
        }
        let (whole, end) = (self.index.weight_from(range.start), self.index.end());
        let is_beyond = |index: &u64| whole - self.index.weight_from(index + 1) > limit_bytes;
        let cut = (range.start + 1..range.end.min(end)).find(is_beyond);
        range.start..cut.unwrap_or(range.end.min(end))
    }
}

/// A full disk holds this host back until there is room. The others go on without it.
async fn write_patiently(mut writer: Writer, run: Run) -> io::Result<Writer> {
    let run = Arc::new(run);
    let mut has_warned = false;
    loop {
        let run = run.clone();
        let outcome;
        (outcome, writer) = runtime::on_disk(move |disk| (writer.write(disk, &run), writer)).await;
        match outcome {
            Ok(()) => return Ok(writer),
            Err(error) if matches!(error.kind(), StorageFull | QuotaExceeded | FileTooLarge) => {
                if !mem::replace(&mut has_warned, true) {
                    warn!("cannot write to {FOLDER}, and will keep trying: {error}");
                }
                runtime::sleep(FULL_DISK_PAUSE).await;
            }
            Err(error) => return Err(error),
        }
    }
}

/// The slots lie in one file, in order.
fn read_slots(disk: &dyn Disk, slots: &[Slot]) -> io::Result<Vec<Entry>> {
    let (start, last) = (slots[0].place, slots[slots.len() - 1]);
    let path = path_of(start.file);
    let end = last.place.offset + u64::from(last.frame_len);
    let mut bytes = vec![0; (end - start.offset) as usize];
    disk.open(&path)?.read(start.offset, &mut bytes)?;
    let entry_at = |&Slot { place, .. }| match Record::read_frame(
        place,
        &bytes[(place.offset - start.offset) as usize..],
    ) {
        Some((Record::Entry(entry), _)) => Ok(entry),
        _ => Err(io::Error::new(
            InvalidData,
            format!("{path} is damaged at byte {}", place.offset),
        )),
    };
    slots.iter().map(entry_at).collect()
}
