//! Order by the value of a field within a group.
//!
//! Reads *scan* the stream ahead of what they hand out. A scanned entry is *listed* until it is
//! finished, and stands in the *line* of its value. It is *held* while it is pending, and *waits*
//! before that. Only the head of a line may be handed out, and a head that waits is *ready*.
//!
//! A line takes a limited number of entries. For those beyond, it keeps only the span of their IDs,
//! its *overflow*. When the listed ones are used up, a *rescan* of that span finds the next, for
//! all lines that need it at once.
//!
//! Effects bring the tags of their entries along, since a block may be on disk when they are applied.
//!
//! An order that is *lifted* holds nothing back and scans no more. It lasts only until the group has
//! had the entries that wait behind its position.

mod change;
mod line;
mod pages;
mod search;
mod stored;
mod tag;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use change::OrderEffect;
pub use line::Overflow;
pub use search::Search;
pub use stored::OrderHead;
pub use tag::{Tag, TagBytes, Tagged};

use super::StreamId;
use super::entries::Entries;
use super::memo::Memo;
use super::pending::ChunkMap;
use crate::lazy_free::{Garbage, LazyFree};
use line::{Front, Line, Overflows};
use pages::PagedMap;

/// A removal reads at most so many entries, to keep the count of those in overflows exact.
const MAX_RECOUNTED: usize = 1 << 16;
const MAX_REMEMBERED: usize = 1 << 14;
const FREED_AT_ONCE: usize = 1024;

#[derive(Clone, Copy, Debug)]
struct Listed {
    tag: Tag,
    is_held: bool,
}

#[derive(Clone, Debug)]
pub struct Order {
    /// `None` if it was made only to hand out redriven entries.
    field: Option<Arc<[u8]>>,
    is_lifted: bool,
    /// From how many entries on a line overflows. Not zero.
    line_len: usize,
    /// At or above the group's last delivered ID.
    scanned: StreamId,
    listed: PagedMap<StreamId, Listed>,
    lines: PagedMap<Tag, Line>,
    ready: ChunkMap<()>,
    overflows: Arc<Overflows>,
    held_len: usize,
    ready_len: usize,
    /// How many entries the overflows stand for, or more if `is_overcounted`.
    overflow_len: u64,
    is_overcounted: bool,
    /// Cold entries among the overflows that have just been finished, so that retention can tell.
    finished: Memo<BTreeSet<StreamId>>,
}

impl Order {
    fn new(field: Option<Arc<[u8]>>, line_len: usize, scanned: StreamId) -> Self {
        Self {
            is_lifted: field.is_none(),
            field,
            line_len,
            scanned,
            listed: PagedMap::default(),
            lines: PagedMap::default(),
            ready: ChunkMap::default(),
            overflows: Arc::default(),
            held_len: 0,
            ready_len: 0,
            overflow_len: 0,
            is_overcounted: false,
            finished: Memo::default(),
        }
    }

    /// What its tags come from, even if it is lifted.
    pub fn field(&self) -> Option<&[u8]> {
        self.field.as_deref()
    }

    pub fn is_lifted(&self) -> bool {
        self.is_lifted
    }

    /// Whether a pending entry is the earliest unfinished one of its value.
    pub(super) fn is_first(&self, id: StreamId) -> bool {
        let line = self.listed.get(id).and_then(|it| self.lines.get(it.tag));
        line.is_none_or(|line| line.at(0) == Some(id) && id <= self.scanned)
    }

    /// Whether an earlier entry with the value of a pending one is pending too.
    pub(super) fn is_behind_held(&self, id: StreamId) -> bool {
        let line = self.listed.get(id).and_then(|it| self.lines.get(it.tag));
        let ids = line.into_iter().flat_map(|line| &line.ids);
        ids.take_while(|it| **it < id).any(|it| !self.waits(*it))
    }

    /// An entry below this ID waits only behind one that is held.
    pub(super) fn first_free(&self) -> Option<StreamId> {
        let ready = self.ready_ids().next();
        ready.into_iter().chain(self.first_overflow()).min()
    }

    /// No entry below this ID waits. It takes a step for each that is listed.
    pub(super) fn first_waiting(&self) -> Option<StreamId> {
        let waiting = self.listed.iter().filter(|(_, it)| !it.is_held);
        waiting
            .map(|(id, _)| *id)
            .chain(self.first_overflow())
            .min()
    }

    /// Whether an entry that was scanned is listed or in an overflow. A cold one may seem to be.
    pub(super) fn needs(&self, entries: &Entries, id: StreamId) -> bool {
        self.listed.get(id).is_some() || self.overflows_at(entries, id) != Some(false)
    }

    /// How many entries have yet to be handed out, and whether they may be fewer.
    pub(super) fn unread(&self, entries: &Entries) -> (u64, bool) {
        let waiting = (self.listed.len() - self.held_len) as u64 + self.overflow_len;
        (
            waiting + count_after(entries, self.scanned),
            self.is_overcounted,
        )
    }

    pub(super) fn memory_bytes(&self) -> usize {
        const LISTED_BYTES: usize = 2 * size_of::<(StreamId, Listed)>() + size_of::<StreamId>();
        const OVERFLOW_BYTES: usize = size_of::<Overflow>() + 2 * size_of::<(StreamId, Tag)>();
        size_of::<Self>()
            + self.field().map_or(0, <[u8]>::len)
            + self.listed.len() * LISTED_BYTES
            + self.lines.len() * 2 * size_of::<(Tag, Line)>()
            + self.ready_len * size_of::<u128>()
            + self.overflows.all.len() * OVERFLOW_BYTES
    }

    pub(super) fn discard(self, lazy_free: &mut LazyFree) {
        if self.listed.len() > FREED_AT_ONCE {
            lazy_free.defer(self);
        }
    }

    fn ready_ids(&self) -> impl Iterator<Item = StreamId> {
        (self.ready.iter_from(0)).map(|(key, ())| StreamId::from_u128(key))
    }

    fn first_overflow(&self) -> Option<StreamId> {
        self.overflows.all.first().map(|(id, _)| *id)
    }

    /// `None` if only the disk could tell.
    fn overflows_at(&self, entries: &Entries, id: StreamId) -> Option<bool> {
        if self.first_overflow().is_none_or(|first| id < first) || id > self.scanned {
            return Some(false);
        }
        if entries.has_cold_blocks() && entries.is_cold(id) {
            return self.finished.lock().contains(&id).then_some(false);
        }
        let line = self.lines.get(Tag::reader(entries, self.field()?)(id));
        Some(line.is_some_and(|line| line.overflows_at(id)))
    }

    /// Adds an entry that is not listed.
    #[inline]
    fn list(&mut self, id: StreamId, listed: Listed) {
        if !self.listed.get_or_insert(id, || listed).1 {
            return;
        }
        self.held_len += usize::from(listed.is_held);
        match listed.tag {
            Tag::NONE => self.set_ready(id),
            tag => self.change_line(tag, |line| line.insert(id)),
        }
    }

    /// Adds an entry that a scan has come to.
    #[inline]
    fn enqueue(&mut self, id: StreamId, tag: Tag) {
        let is_held = false;
        if tag == Tag::NONE {
            return self.list(id, Listed { tag, is_held });
        }
        let (line, _) = self.lines.get_or_insert(tag, Line::default);
        if line.overflow.is_none()
            && line.ids.len() < self.line_len
            && self.listed.get_or_insert(id, || Listed { tag, is_held }).1
        {
            // Only entries that are held can be above it, so no other stops being ready.
            line.insert(id);
            if line.ids[0] == id {
                self.set_ready(id);
            }
            return;
        }
        if self.listed.get(id).is_some() {
            // The group was set back, and has met a pending entry that no overflow counts.
            self.is_overcounted |= !self.overflows.all.is_empty();
            return self.change_line(tag, |_| {});
        }
        self.overflow_len += 1;
        self.change_line(tag, |line| {
            let (first, last) = (id, id);
            let new = || Box::new(Overflow { first, last });
            line.overflow.get_or_insert_with(new).last = id;
        });
    }

    /// Removes an entry if it is held, or if it waits, as `is_held` says.
    #[inline]
    fn unlist(&mut self, id: StreamId, is_held: bool) {
        let is_meant = |it: &mut Listed| it.is_held == is_held;
        let Some(Listed { tag, .. }) = self.listed.remove_if(id, is_meant) else {
            return;
        };
        match is_held {
            true => self.held_len -= 1,
            false => self.unset_ready(id),
        }
        if tag != Tag::NONE {
            self.leave_line(tag, id);
        }
    }

    /// Most lines have no overflow, and then only the next entry needs a look.
    #[inline]
    fn leave_line(&mut self, tag: Tag, id: StreamId) {
        let (mut is_plain, mut next) = (false, None);
        self.lines.remove_if(tag, |line| {
            is_plain = line.overflow.is_none() && line.ids.front() == Some(&id);
            if is_plain {
                line.remove(id);
                next = line.ids.front().copied();
            }
            is_plain && next.is_none()
        });
        match next {
            _ if !is_plain => self.change_line(tag, |line| line.remove(id)),
            Some(next) if self.waits(next) => self.set_ready(next),
            _ => {}
        }
    }

    /// An entry that waits has become pending.
    #[inline]
    fn hold(&mut self, id: StreamId) {
        match self.listed.get_mut(id) {
            Some(it) if it.tag == Tag::NONE => self.unlist(id, false),
            Some(it) if !it.is_held => {
                (it.is_held, self.held_len) = (true, self.held_len + 1);
                self.unset_ready(id);
            }
            _ => {}
        }
    }

    /// Comes after entries were finished.
    fn remember(&mut self, entries: &Entries, ids: &[StreamId]) {
        let Some(first) = self.first_overflow().filter(|_| entries.has_cold_blocks()) else {
            return self.finished.get_mut().clear();
        };
        let finished = self.finished.get_mut();
        finished.extend(ids.iter().filter(|id| **id >= first));
        while finished.len() > MAX_REMEMBERED {
            finished.pop_first();
        }
    }

    #[inline]
    fn change_line(&mut self, tag: Tag, change: impl FnOnce(&mut Line)) {
        let (line, _) = self.lines.get_or_insert(tag, Line::default);
        let before = line.front();
        change(line);
        let after = line.front();
        self.refile(tag, before, after);
    }

    /// Brings the indexes up to date with a line.
    #[inline]
    fn refile(&mut self, tag: Tag, before: Front, after: Front) {
        if after.head.is_none() && after.overflow.is_none() {
            self.lines.remove_if(tag, |_| true);
        }
        if before.head != after.head {
            if let Some(id) = before.head.filter(|id| self.waits(*id)) {
                self.unset_ready(id);
            }
            if let Some(id) = after.head.filter(|id| self.waits(*id)) {
                self.set_ready(id);
            }
        }
        if !before.is_filed_as(after) {
            Arc::make_mut(&mut self.overflows).refile(tag, before, after);
            if self.overflows.all.is_empty() {
                (self.overflow_len, self.is_overcounted) = (0, false);
            }
        }
    }

    #[inline]
    fn waits(&self, id: StreamId) -> bool {
        self.listed.get(id).is_some_and(|it| !it.is_held)
    }

    #[inline]
    fn set_ready(&mut self, id: StreamId) {
        self.ready.insert(id.to_u128(), ());
        self.ready_len += 1;
    }

    #[inline]
    fn unset_ready(&mut self, id: StreamId) {
        self.ready_len -= usize::from(self.ready.remove(id.to_u128()).is_some());
    }
}

impl Garbage for Order {
    fn free_some(&mut self) -> bool {
        !(self.listed.free_page() | self.lines.free_page() | self.ready.free_chunk())
    }
}

pub(super) fn count_after(entries: &Entries, id: StreamId) -> u64 {
    let count = |first| entries.count_range(first, StreamId::MAX, u64::MAX);
    id.next().map_or(0, count)
}
