//! Encoded runs of entries, shared by the subscribers that stand at the same position.

use ringtide_resp::{Protocol, Writer};

use crate::keyspace::{FeedId, StreamSnapshot};
use crate::value::stream::StreamId;
use crate::value::stream::entries::Entries;

/// A message ends with the entry that takes it to this size.
const SLICE_BYTES: usize = 64 * 1024;
const SLICES_KEPT: usize = 4;

#[derive(Default)]
pub struct Slice {
    /// The feed, the version of the snapshot, and the ID that the entries follow.
    source: Option<(FeedId, u64, StreamId)>,
    /// The elements of an `xmessage`, which are the same in both protocols.
    pub elements: Vec<u8>,
    pub last: StreamId,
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
        if let Some(index) = self.kept.iter().position(|slice| slice.source == source) {
            return Some(&self.kept[index]);
        }
        self.newest = (self.newest + 1) % SLICES_KEPT;
        let slice = &mut self.kept[self.newest];
        slice.source = None;
        slice.elements.clear();
        let mut out = Writer::new(&mut slice.elements, Protocol::Resp2);
        out.bulk("xmessage");
        out.bulk(name);
        let start = out.begin();
        let (count, last) = entries.write_after(after, SLICE_BYTES, out.buffer())?;
        out.end_array(start, count);
        (slice.source, slice.last) = (source, last);
        Some(slice)
    }

    /// Lets go of the room that huge entries took.
    pub fn shrink(&mut self) {
        for slice in &mut self.kept {
            if slice.elements.capacity() > 4 * SLICE_BYTES {
                *slice = Slice::default();
            }
        }
    }
}
