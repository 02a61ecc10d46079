//! Replies that hold a list's items, however many and however long.

use std::ops::Range;

use ringtide_resp::{Protocol, Writer};

use crate::client::StreamedReply;
use crate::disk::blob::Blob;
use crate::lazy_free::LazyFree;
use crate::value::list::{End, List, ListEffect};

const SLICE_BYTES: usize = 64 * 1024;
/// A longer item is written in slices too.
const LONG_ITEM_BYTES: usize = 128 * 1024;

/// Writes `item`, which is at `index`. Returns its rest, if it is long.
#[inline]
pub fn write_item(reply: &mut Writer, list: &List, index: usize, item: &[u8]) -> Option<LongItem> {
    if item.len() <= LONG_ITEM_BYTES {
        reply.bulk(item);
        return None;
    }
    let (chunk, rest) = list
        .shared_item(index)
        .expect("a long item is sealed alone");
    let out = reply.buffer();
    out.push(b'$');
    out.extend_from_slice(itoa::Buffer::new().format(item.len()).as_bytes());
    out.extend_from_slice(b"\r\n");
    Some(LongItem { chunk, rest })
}

/// The same for the item at one end of a list.
#[inline]
pub fn write_end(reply: &mut Writer, list: &List, end: End) -> Option<LongItem> {
    let index = if end == End::Left { 0 } else { list.len() - 1 };
    write_item(
        reply,
        list,
        index,
        list.peek(end).expect("the list is not empty"),
    )
}

/// The bytes of an item that are still to be written.
pub struct LongItem {
    chunk: Blob,
    rest: Range<usize>,
}

impl StreamedReply for LongItem {
    fn write_some(&mut self, out: &mut Vec<u8>) -> bool {
        let cut = self.rest.end.min(self.rest.start + LONG_ITEM_BYTES);
        out.extend_from_slice(&self.chunk[self.rest.start..cut]);
        self.rest.start = cut;
        if self.rest.is_empty() {
            out.extend_from_slice(b"\r\n");
        }
        self.rest.is_empty()
    }
}

/// Writes an array of the items in `range`, starting at its end `from`. Returns what did not fit
/// in one slice. From the right, the range must reach the right end of the list.
pub fn write_items(
    reply: &mut Writer,
    list: &List,
    range: Range<usize>,
    from: End,
) -> Option<Unsent> {
    reply.array(range.len());
    let written = match from {
        End::Left => write_slice(reply, list.items_from(range.start).take(range.len())),
        End::Right => write_slice(reply, list.items(from).take(range.len())),
    };
    (written < range.len()).then(|| {
        let mut unsent = Unsent {
            items: list.clone(),
            begun: None,
            from,
            protocol: reply.protocol(),
        };
        unsent.skip(End::Left, range.start);
        unsent.skip(End::Right, list.len() - range.end);
        unsent.skip(from, written);
        unsent
    })
}

/// Returns how many items it wrote. It stops before a long one.
fn write_slice<'a>(reply: &mut Writer, items: impl Iterator<Item = &'a [u8]>) -> usize {
    let limit = reply.buffer().len() + SLICE_BYTES;
    let mut written = 0;
    for item in items.take_while(|item| item.len() <= LONG_ITEM_BYTES) {
        reply.bulk(item);
        written += 1;
        if reply.buffer().len() >= limit {
            break;
        }
    }
    written
}

/// A snapshot of the items that are still to be written. It is freed as they go.
pub struct Unsent {
    items: List,
    /// The item that the last slice ended in.
    begun: Option<LongItem>,
    from: End,
    protocol: Protocol,
}

impl Unsent {
    /// What this drops is shared with the list or no more than a slice, so it needs no lazy freeing.
    fn skip(&mut self, end: End, count: usize) {
        let effect = ListEffect::Pop { end, count };
        self.items.apply(&effect, &mut LazyFree::default());
    }
}

impl StreamedReply for Unsent {
    fn write_some(&mut self, out: &mut Vec<u8>) -> bool {
        if self.begun.is_none() {
            let reply = &mut Writer::new(out, self.protocol);
            let written = write_slice(reply, self.items.items(self.from));
            if written == 0 {
                self.begun = write_end(reply, &self.items, self.from);
            }
            self.skip(self.from, written.max(1));
        }
        self.begun.take_if(|item| item.write_some(out));
        self.items.len() == 0 && self.begun.is_none()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_reply_comes_in_slices_and_shows_the_list_as_it_was() {
        let owned: Vec<_> = (0..30_000).map(|number| number.to_string()).collect();
        let items: Vec<_> = owned.iter().map(String::as_bytes).collect();
        for (from, range) in [(End::Left, 700..29_000), (End::Right, 700..30_000)] {
            let (mut list, end) = (List::default(), End::Right);
            list.apply(
                &ListEffect::Push { end, items: &items },
                &mut LazyFree::default(),
            );
            let (mut out, mut expected) = (Vec::new(), Vec::new());
            let reply = &mut Writer::new(&mut out, Protocol::default());
            let mut unsent = write_items(reply, &list, range.clone(), from).unwrap();
            list.apply(
                &ListEffect::Pop { end, count: 20_000 },
                &mut LazyFree::default(),
            );
            assert!((1..).find(|_| unsent.write_some(&mut out)).unwrap() > 2);

            let mut shown = items[range].to_vec();
            if from == End::Right {
                shown.reverse();
            }
            Writer::new(&mut expected, Protocol::default()).command(&shown);
            assert!(out == expected);
        }
    }
}
