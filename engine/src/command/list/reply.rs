//! Replies that hold a run of a list's items, however long.

use std::ops::Range;

use ringtide_resp::{Protocol, Writer};

use crate::client::StreamedReply;
use crate::lazy_free::LazyFree;
use crate::value::list::{End, List, ListEffect};

const SLICE_BYTES: usize = 64 * 1024;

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
            from,
            protocol: reply.protocol(),
        };
        unsent.skip(End::Left, range.start);
        unsent.skip(End::Right, list.len() - range.end);
        unsent.skip(from, written);
        unsent
    })
}

/// Returns how many items it wrote.
fn write_slice<'a>(reply: &mut Writer, items: impl Iterator<Item = &'a [u8]>) -> usize {
    let limit = reply.buffer().len() + SLICE_BYTES;
    let mut written = 0;
    for item in items {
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
        let reply = &mut Writer::new(out, self.protocol);
        let written = write_slice(reply, self.items.items(self.from));
        self.skip(self.from, written);
        self.items.len() == 0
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
