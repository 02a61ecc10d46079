//! Looking through a stream for the entries that an ordered group may hand out.

use super::blocks::{Blocks, MAX_SLICES};
use super::target::{GroupTarget, Target};
use crate::command::Error;
use crate::driver::Host;
use crate::keyspace::Keyspace;
use crate::value::stream::entries::Entries;
use crate::value::stream::{
    GroupEffect, Order, OrderEffect, Search, StreamId, Tag, TagBytes, Tagged,
};

/// How many entries one slice looks at in vain.
const SLICE_LEN: usize = 1 << 15;
/// So many looks for each entry that is found are not in vain.
const LOOKS_PER_FIND: usize = 4;
/// One effect takes no further block once it has covered this many entries.
const EFFECT_LEN: usize = 1 << 12;

/// What a search does when a slice has found nothing.
#[derive(Clone, Copy, PartialEq)]
pub enum Effort {
    /// It stops, since its reader waits.
    Slice,
    /// It goes on for up to [`MAX_SLICES`], since its reader needs an answer now.
    Most,
}

#[derive(Default)]
pub struct Found {
    pub ids: Vec<StreamId>,
    pub tags: Vec<TagBytes>,
}

impl Found {
    pub fn push(&mut self, id: StreamId, tag: Tag) {
        self.ids.push(id);
        self.tags.push(tag.0);
    }

    pub fn tagged(&self) -> Tagged<'_> {
        Tagged {
            ids: &self.ids,
            tags: &self.tags,
        }
    }
}

/// One command's search of one group. What it has looked at stays known to later ones.
pub struct Searcher<'a> {
    blocks: Blocks<'a>,
    looked_len: usize,
    found_len: usize,
}

impl<'a> Searcher<'a> {
    pub fn new(host: &'a dyn Host) -> Self {
        Self {
            blocks: Blocks::new(host),
            looked_len: 0,
            found_len: 0,
        }
    }

    /// Makes up to `count` entries ready, if the group has an order. Returns false if it has stopped
    /// with none, and is not at the end. An unreadable block is an error only if none is ready.
    pub fn search(
        &mut self,
        keys: &mut Keyspace,
        target: GroupTarget,
        (count, effort): (usize, Effort),
    ) -> Result<bool, Error> {
        let mut ready_len = usize::MAX;
        loop {
            let (stream, group) = target.get(keys);
            let next = |order: &Order| order.next_search(stream.entries(), count);
            let Some((order, search)) = group.order().and_then(|it| Some((it, next(it)?))) else {
                return Ok(true);
            };
            self.note_found(order.ready_len().saturating_sub(ready_len));
            ready_len = order.ready_len();
            let max_slices = match effort {
                Effort::Most if !order.has_ready() => MAX_SLICES,
                _ => 1,
            };
            if self.slices() >= max_slices {
                return Ok(order.has_ready());
            }
            let (blocks, mut found) = (&mut self.blocks, Found::default());
            let (last, len) = match read_tags(blocks, stream.entries(), order, search, &mut found) {
                Err(_) if order.has_ready() => return Ok(true),
                outcome => outcome?,
            };
            self.looked_len += len.max(1);
            let (first, found) = (search.first, found.tagged());
            let effect = match search.is_rescan {
                true => OrderEffect::Rescan { first, last, found },
                false => OrderEffect::Scan(found),
            };
            target.apply(keys, GroupEffect::Order(effect));
        }
    }

    /// Lets it look further, since the reply grows too.
    pub fn note_found(&mut self, len: usize) {
        self.found_len += len;
    }

    fn slices(&self) -> usize {
        let vain_len = (self.looked_len).saturating_sub(LOOKS_PER_FIND * self.found_len);
        self.blocks.slices().max(vain_len / SLICE_LEN)
    }
}

/// Returns how far it has come, and over how many entries.
fn read_tags(
    blocks: &mut Blocks,
    entries: &Entries,
    order: &Order,
    search: Search,
    found: &mut Found,
) -> Result<(StreamId, usize), Error> {
    let field = order.field().unwrap_or_default();
    let least_len = match search.is_rescan {
        true => search.least_len,
        false => search.least_len.min(EFFECT_LEN),
    };
    let (mut first, mut len, slices) = (search.first, 0, blocks.slices());
    loop {
        let block = match (blocks.read(entries, first), first.previous()) {
            (Err(_), Some(last)) if len > 0 => return Ok((last, len)),
            (outcome, _) => outcome?,
        };
        let Some(block) = block else {
            return Ok((search.last, len));
        };
        let last = block.last.min(search.last);
        let mut tag_of = Tag::reader(&block.entries, field);
        for id in block.entries.ids(first, last) {
            let tag = tag_of(id);
            len += 1;
            if !search.is_rescan || order.wants(search.first, id, tag) {
                found.push(id, tag);
            }
        }
        let goes_on = len < least_len && last < search.last && blocks.slices() == slices;
        match last.next() {
            Some(next) if goes_on => first = next,
            _ => return Ok((last, len)),
        }
    }
}

/// One slice of the search for a reader that is blocked. Returns whether it has ended, or `None` if
/// the reader would get an error.
pub fn search_for_waiter(
    keys: &mut Keyspace,
    host: &dyn Host,
    key: &[u8],
    group: &[u8],
) -> Option<bool> {
    let target = Target::find(keys, key).ok()??.with_group(keys, group)?;
    let mut searcher = Searcher::new(host);
    searcher.search(keys, target, (1, Effort::Slice)).ok()
}
