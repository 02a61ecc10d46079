//! Reading entries by range and by ID.

use super::Entries;
use super::block::{Scan, View};
use super::codec::Entry;
use super::long::LongEntry;
use super::render::Renderer;
use crate::value::stream::id::StreamId;

/// A count goes block by block this far, and then asks the tree's sums.
const BLOCKS_TO_WALK: usize = 4;
/// So many entries of a packed block repay the preparation that writes each of them faster.
const MANY_ROWS: u64 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}

/// How far a write of entries has come.
#[derive(Default)]
pub struct Written {
    pub count: u64,
    /// The ID that was written last.
    pub latest: Option<StreamId>,
    /// What that entry has yet to write.
    pub rest: Option<LongEntry>,
}

impl Entries {
    /// The number of entries from `first` to `last`, or `limit` if that is less.
    pub fn count_range(&self, first: StreamId, last: StreamId, limit: u64) -> u64 {
        let mut count = 0;
        for (walked, block) in self.blocks_from(first).enumerate() {
            if walked == BLOCKS_TO_WALK {
                count += self.live_through(last) - self.live_before(block);
                break;
            }
            count += block.count(first, last);
            if count >= limit || block.outline.last() >= last {
                break;
            }
        }
        count.min(limit)
    }

    /// The IDs from `first` to `last`, ascending.
    pub fn ids(&self, first: StreamId, last: StreamId) -> impl Iterator<Item = StreamId> {
        self.blocks_from(first)
            .flat_map(move |block| block.scan_from(first))
            .map(|entry| entry.id)
            .take_while(move |id| *id <= last)
    }

    /// Appends up to `limit` of the entries from `first` to `last`, each as the RESP array
    /// `[id, [name, value, …]]`, and no further one once `out` is as long as `end`. `Backward`
    /// starts at `last`.
    #[inline]
    pub fn write_slice(
        &self,
        bounds: (StreamId, StreamId),
        direction: Direction,
        (limit, end): (u64, usize),
        out: &mut Vec<u8>,
    ) -> Written {
        let mut latest = None;
        let on_entry = |id| latest = Some(id);
        let (count, rest) = self.write(bounds, direction, (limit, end), out, on_entry);
        Written {
            count,
            latest,
            rest,
        }
    }

    /// The same without an end. Returns how many entries there were.
    #[cfg(any(test, feature = "fuzzing"))]
    pub fn write_range(
        &self,
        first: StreamId,
        last: StreamId,
        direction: Direction,
        limit: u64,
        out: &mut Vec<u8>,
        on_entry: impl FnMut(StreamId),
    ) -> u64 {
        let room = (limit, usize::MAX);
        self.write((first, last), direction, room, out, on_entry).0
    }

    fn write(
        &self,
        (first, last): (StreamId, StreamId),
        direction: Direction,
        (limit, end): (u64, usize),
        out: &mut Vec<u8>,
        on_entry: impl FnMut(StreamId),
    ) -> (u64, Option<LongEntry>) {
        if limit == 0 || first > last {
            return (0, None);
        }
        let mut output = Output {
            entries: self,
            renderer: Renderer::new(),
            out,
            room: limit,
            end,
            rest: None,
            on_entry,
        };
        match direction {
            Direction::Forward => self.write_forward(first, last, &mut output),
            Direction::Backward => self.write_backward(first, last, &mut output),
        }
        (limit - output.room, output.rest)
    }

    fn write_forward<'a>(
        &'a self,
        first: StreamId,
        last: StreamId,
        output: &mut Output<'a, '_, impl FnMut(StreamId)>,
    ) {
        for block in self.blocks_from(first) {
            output.renderer.enter(block);
            let mut scan = block.scan_from(first);
            if output
                .room
                .min((block.outline.count() - scan.at.index).into())
                >= MANY_ROWS
                && let Some(rows) = output.renderer.rows()
            {
                let goes_on = |id, len| {
                    (output.on_entry)(id);
                    output.room -= 1;
                    output.room > 0 && len < output.end
                };
                match rows.write(scan, last, output.out, goes_on) {
                    true => continue,
                    false => return,
                }
            }
            while let Some(entry) = scan.peek() {
                let live = !scan.outline.is_deleted(scan.at.index);
                if live && (entry.id.to_u128() > last.to_u128() || !output.write(block, &entry)) {
                    return;
                }
                scan.pass(&entry);
            }
        }
    }

    fn write_backward<'a>(
        &'a self,
        first: StreamId,
        last: StreamId,
        output: &mut Output<'a, '_, impl FnMut(StreamId)>,
    ) {
        let mut entries = Vec::new();
        let mut upto = Some(last);
        while let Some(last) = upto.filter(|last| *last >= first)
            && let Some(block) = self.block_back_from(last)
        {
            let from = first.max(step_back_to(block, last));
            output.renderer.enter(block);
            entries.reserve(block.outline.live() as usize);
            entries.extend(block.scan_from(from).take_while(|entry| entry.id <= last));
            while let Some(entry) = entries.pop() {
                if !output.write(block, &entry) {
                    return;
                }
            }
            upto = from.previous();
        }
    }

    /// For many reads by ID, which are cheapest in ascending order.
    pub fn reader(&self) -> Reader<'_> {
        Reader {
            entries: self,
            scan: None,
            renderer: Renderer::new(),
        }
    }

    /// An entry's names and values, alternating.
    #[cfg(any(test, feature = "fuzzing"))]
    pub fn fields(&self, id: StreamId) -> Option<Vec<Vec<u8>>> {
        use ringtide_resp::{Token, token};

        let mut resp = Vec::new();
        self.reader().write_entry(id, &mut resp).then_some(())?;
        let mut rest = resp.as_slice();
        let tokens = std::iter::from_fn(|| {
            let (token, len) = token(rest).ok()??;
            rest = &rest[len..];
            Some(token)
        });
        let bulks = tokens.filter_map(|token| match token {
            Token::Bulk(bytes) => Some(bytes.to_vec()),
            _ => None,
        });
        Some(bulks.skip(1).collect())
    }
}

/// Where the entries of a range go.
struct Output<'a, 'out, F> {
    entries: &'a Entries,
    renderer: Renderer<'a>,
    out: &'out mut Vec<u8>,
    room: u64,
    end: usize,
    rest: Option<LongEntry>,
    on_entry: F,
}

impl<F: FnMut(StreamId)> Output<'_, '_, F> {
    /// Returns whether to go on.
    #[inline(always)]
    fn write(&mut self, block: View, entry: &Entry) -> bool {
        if let Some(rest) = self.entries.begin_long((block, entry), self.end, self.out) {
            (self.on_entry)(entry.id);
            (self.room, self.rest) = (self.room - 1, Some(rest));
            return false;
        }
        if !self.renderer.write(entry, self.out) {
            return false;
        }
        (self.on_entry)(entry.id);
        self.room -= 1;
        self.room > 0 && self.out.len() < self.end
    }
}

/// Where one step of a backward walk from `last` starts. The newest entry is a step of its own,
/// since it is often all that is wanted and needs no scan.
fn step_back_to(block: View, last: StreamId) -> StreamId {
    match block.newest {
        Some(_) if last >= block.outline.last() => block.outline.last(),
        _ => block.outline.base(),
    }
}

/// Finds entries by ID, going on from the previous one where it can.
pub struct Reader<'a> {
    entries: &'a Entries,
    scan: Option<Scan<'a>>,
    renderer: Renderer<'a>,
}

impl<'a> Reader<'a> {
    pub fn contains(&mut self, id: StreamId) -> bool {
        self.find(id).is_some()
    }

    /// Appends the entry as `[id, [name, value, …]]`, if it is there.
    pub fn write_entry(&mut self, id: StreamId, out: &mut Vec<u8>) -> bool {
        let entry = self.find(id);
        entry.is_some_and(|entry| self.renderer.write(&entry, out))
    }

    /// As [`Self::write_entry`], in an array with `extra` more elements (at most 7), which the
    /// caller writes next. An entry that would take `out` beyond `end` may only be begun.
    pub fn write_entry_with(
        &mut self,
        id: StreamId,
        extra: u8,
        end: usize,
        out: &mut Vec<u8>,
    ) -> Written {
        assert!(extra <= 7, "the array's length must keep to one digit");
        let length_at = out.len() + 1;
        let (Some(entry), Some(scan)) = (self.find(id), &self.scan) else {
            return Written::default();
        };
        let block = View {
            outline: scan.outline,
            bytes: scan.bytes,
            newest: None,
            cold: None,
        };
        let rest = self.entries.begin_long((block, &entry), end, out);
        if rest.is_none() && !self.renderer.write(&entry, out) {
            return Written::default();
        }
        out[length_at] += extra;
        Written {
            count: 1,
            latest: Some(id),
            rest,
        }
    }

    /// An entry, with the bytes of its block and how many entries those hold.
    #[inline]
    pub(super) fn find_warm(&mut self, id: StreamId) -> Option<(&'a [u8], u32, Entry)> {
        let entry = self.find(id)?;
        assert!(!self.renderer.is_cold, "a cold block is thawed first");
        let scan = self.scan.as_ref()?;
        Some((scan.bytes, scan.outline.count(), entry))
    }

    fn find(&mut self, id: StreamId) -> Option<Entry> {
        let ahead = |scan: &Scan| scan.at.previous < id && id <= scan.outline.last();
        if !self.scan.as_ref().is_some_and(ahead) {
            let block = self.entries.block_from(id)?;
            self.renderer.enter(block);
            self.scan = Some(block.scan_from(id));
        }
        self.scan.as_mut()?.seek(id).filter(|entry| entry.id == id)
    }
}
