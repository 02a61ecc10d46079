//! Encoded runs of entries, shared by the subscribers that stand at the same position.

use ringtide_resp::{Protocol, Writer};

use crate::client::{Excerpt, OpenPage, Output};
use crate::keyspace::{FeedId, StreamSnapshot};
use crate::value::stream::StreamId;
use crate::value::stream::entries::Entries;

/// A message ends with the entry that takes it to this size.
const SLICE_BYTES: usize = 64 * 1024;
const SLICES_KEPT: usize = 4;
/// A longer one has a huge entry, and is not copied for each subscriber.
const COPIED_BYTES: usize = 4 * SLICE_BYTES;

#[derive(Default)]
pub struct Slice {
    /// The feed, the version of the snapshot, and the ID that the entries follow.
    source: Option<(FeedId, u64, StreamId)>,
    /// The elements of an `xmessage`, which are the same in both protocols.
    elements: Vec<u8>,
    /// Where they are instead, if they are huge.
    page: OpenPage,
    /// Keeps that page until the subscribers of this turn have it.
    shared: Option<Excerpt>,
    pub last: StreamId,
}

impl Slice {
    #[inline]
    pub fn write_to(&self, output: &mut Output) {
        match &self.shared {
            Some(excerpt) => output.push_shared(excerpt),
            None => output.push_lane().extend_from_slice(&self.elements),
        }
    }

    /// Whether it still has its elements.
    #[inline]
    fn revive(&mut self) -> bool {
        if self.elements.is_empty() {
            self.shared = self.page.whole();
        }
        !self.elements.is_empty() || self.shared.is_some()
    }
}

#[derive(Default)]
pub struct Slices {
    kept: [Slice; SLICES_KEPT],
    newest: usize,
}

impl Slices {
    /// The entries that follow `after`, or `None` if none can be read. `entries` are those of
    /// the snapshot, or the block of them that has been read back.
    #[inline]
    pub fn after(
        &mut self,
        (feed, name): (FeedId, &[u8]),
        (snapshot, entries): (&StreamSnapshot, &Entries),
        after: StreamId,
    ) -> Option<&Slice> {
        let source = Some((feed, snapshot.version, after));
        let mut kept = self.kept.iter_mut();
        if let Some(index) = kept.position(|slice| slice.source == source && slice.revive()) {
            return Some(&self.kept[index]);
        }
        self.newest = (self.newest + 1) % SLICES_KEPT;
        let slice = &mut self.kept[self.newest];
        (slice.source, slice.shared) = (None, None);
        slice.elements.clear();
        let mut out = Writer::new(&mut slice.elements, Protocol::Resp2);
        out.bulk("xmessage");
        out.bulk(name);
        let start = out.begin();
        let (count, last) = entries.write_after(after, SLICE_BYTES, out.buffer())?;
        out.end_array(start, count);
        if slice.elements.len() > COPIED_BYTES {
            slice.shared = Some(slice.page.append(&std::mem::take(&mut slice.elements)));
        }
        (slice.source, slice.last) = (source, last);
        Some(slice)
    }

    /// Leaves huge entries to the subscribers that have yet to read them.
    pub fn shrink(&mut self) {
        for slice in &mut self.kept {
            slice.shared = None;
        }
    }
}
