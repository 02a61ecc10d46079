//! Looking through a stream for the entries that an ordered group may hand out.

use super::blocks::Blocks;
use super::target::{GroupTarget, Target};
use crate::command::Error;
use crate::driver::Host;
use crate::keyspace::Keyspace;
use crate::value::stream::entries::Entries;
use crate::value::stream::{
    GroupEffect, Order, OrderEffect, Search, StreamId, Tag, TagBytes, Tagged,
};

/// How many entries a read looks at beyond those that it asks for.
const SLICE_LEN: usize = 1 << 15;
/// One effect takes no further block once it has covered this many entries.
const EFFECT_LEN: usize = 1 << 12;

/// What a search does when a slice has found nothing.
#[derive(Clone, Copy, PartialEq)]
pub enum Effort {
    /// It stops, since its reader waits.
    Slice,
    /// It goes on, so that an empty reply is true.
    Whole,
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

/// Makes up to `count` entries ready, if the group has an order. Returns false if it has stopped
/// with none, and is not at the end. An unreadable block is an error only if none is ready.
pub fn search(
    keys: &mut Keyspace,
    host: &dyn Host,
    target: GroupTarget,
    (count, effort): (usize, Effort),
) -> Result<bool, Error> {
    let (mut blocks, mut budget) = (Blocks::new(host), count.saturating_add(SLICE_LEN));
    loop {
        let (stream, group) = target.get(keys);
        let next = |order: &Order| order.next_search(stream.entries(), count);
        let Some((order, search)) = group.order().and_then(|it| Some((it, next(it)?))) else {
            return Ok(true);
        };
        if budget == 0 && (order.has_ready() || effort == Effort::Slice) {
            return Ok(order.has_ready());
        }
        let mut found = Found::default();
        let (last, len) = match read_tags(&mut blocks, stream.entries(), order, search, &mut found)
        {
            Err(_) if order.has_ready() => return Ok(true),
            outcome => outcome?,
        };
        budget = budget.saturating_sub(len.max(1));
        let (first, found) = (search.first, found.tagged());
        let effect = match search.is_rescan {
            true => OrderEffect::Rescan { first, last, found },
            false => OrderEffect::Scan(found),
        };
        target.apply(keys, GroupEffect::Order(effect));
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
    let (mut first, mut len) = (search.first, 0);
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
        match last.next() {
            Some(next) if len < least_len && last < search.last => first = next,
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
    search(keys, host, target, (1, Effort::Slice)).ok()
}
