//! `XPENDING`, and the lists of pending entries that `XINFO` shares.

use std::sync::Arc;

use ringtide_resp::{Protocol, Writer};

use super::ids;
use super::reply::{Gaps, SLICE_LEN};
use super::target::GroupTarget;
use crate::client::StreamedReply;
use crate::command::parse::{integer, is};
use crate::command::{Context, Error};
use crate::value::stream::{ConsumerId, Delivery, Group, StreamId, Stretch};

/// The columns between a row's ID and its count of deliveries.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Columns {
    OwnerAndIdle,
    OwnerAndTime,
    Time,
}

/// Which pending entries to list, and how.
#[derive(Clone, Copy)]
pub struct Listing {
    pub columns: Columns,
    pub owner: Option<ConsumerId>,
    pub first: StreamId,
    pub last: StreamId,
    pub idle_ms: u64,
    pub now_ms: u64,
    pub limit: usize,
}

impl Listing {
    /// The first `limit` entries.
    pub fn new(columns: Columns, limit: usize, now_ms: u64) -> Self {
        let (first, last) = (StreamId::MIN, StreamId::MAX);
        Self {
            columns,
            owner: None,
            first,
            last,
            idle_ms: 0,
            now_ms,
            limit,
        }
    }

    /// Writes an array of rows. `snapshot` is called only if they are too many to write at once.
    pub fn write(
        mut self,
        reply: &mut Writer,
        gaps: &mut Gaps,
        group: &Group,
        snapshot: impl FnOnce() -> Arc<Group>,
    ) {
        if group
            .pending
            .oldest_first()
            .next()
            .is_none_or(|oldest| !self.admits(&oldest))
        {
            return reply.array(0);
        }
        self.limit = self.rows(group).count();
        reply.array(self.limit);
        if self.limit <= SLICE_LEN {
            self.write_slice(reply, group);
        } else {
            let protocol = reply.protocol();
            gaps.leave(
                reply,
                StreamedListing {
                    group: snapshot(),
                    listing: self,
                    protocol,
                },
            );
        }
    }

    fn admits(&self, stretch: &Stretch) -> bool {
        stretch.delivery.idle_at_ms(self.idle_ms) <= self.now_ms
    }

    fn rows(self, group: &Group) -> impl Iterator<Item = (StreamId, Delivery)> {
        group
            .pending
            .by_id(self.owner, self.first)
            .take_while(move |stretch| stretch.ids.first().is_none_or(|id| *id <= self.last))
            .filter(move |stretch| self.admits(stretch))
            .flat_map(Stretch::entries)
            .take_while(move |(id, _)| *id <= self.last)
            .take(self.limit)
    }

    /// Writes the next rows, and moves on past them.
    fn write_slice(&mut self, reply: &mut Writer, group: &Group) {
        for (id, delivery) in self.rows(group).take(SLICE_LEN) {
            reply.array(if self.columns == Columns::Time { 3 } else { 4 });
            id.write(reply);
            if self.columns != Columns::Time {
                reply.bulk(
                    delivery
                        .owner
                        .map_or(&[][..], |id| &group.consumers.get(id).name),
                );
            }
            match (self.columns, delivery.owner) {
                (Columns::OwnerAndIdle, None) => reply.integer(-1),
                (Columns::OwnerAndIdle, _) => {
                    reply.unsigned(self.now_ms.saturating_sub(delivery.time_ms))
                }
                _ => reply.unsigned(delivery.time_ms),
            }
            reply.unsigned(delivery.count);
            self.first = id.next().unwrap_or(id);
            self.limit -= 1;
        }
    }
}

struct StreamedListing {
    group: Arc<Group>,
    listing: Listing,
    protocol: Protocol,
}

impl StreamedReply for StreamedListing {
    fn write_some(&mut self, out: &mut Vec<u8>) -> bool {
        self.listing
            .write_slice(&mut Writer::new(out, self.protocol), &self.group);
        self.listing.limit == 0
    }
}

pub fn xpending(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let Context { keys, reply, .. } = context;
    let request = (args.len() > 3)
        .then(|| parse(&args[3..], keys.now_ms))
        .transpose()?;
    let group = GroupTarget::require(keys, args[1], args[2])?.group(keys);
    let Some((listing, consumer)) = request else {
        write_summary(reply, group);
        return Ok(());
    };
    let owner = consumer.and_then(|name| group.consumers.find(name));
    if consumer.is_some() && owner.is_none() {
        reply.array(0);
        return Ok(());
    }
    let mut gaps = Gaps::default();
    Listing { owner, ..listing }.write(reply, &mut gaps, group, || Arc::new(group.clone()));
    gaps.finish(context);
    Ok(())
}

/// Returns the listing and the consumer's name. Like Redis, it passes over up to two more words.
fn parse<'a>(args: &[&'a [u8]], now_ms: u64) -> Result<(Listing, Option<&'a [u8]>), Error> {
    let (idle_ms, args) = match args {
        _ if !(3..=6).contains(&args.len()) => return Err(Error::SYNTAX),
        [word, idle, rest @ ..] if is(word, "IDLE") => (integer(idle)?.max(0) as u64, rest),
        _ => (0, args),
    };
    let [first, last, limit, rest @ ..] = args else {
        return Err(Error::SYNTAX);
    };
    let listing = Listing::new(
        Columns::OwnerAndIdle,
        integer(limit)?.max(0) as usize,
        now_ms,
    );
    let (first, last) = (ids::range_start(first)?, ids::range_end(last)?);
    Ok((
        Listing {
            first,
            last,
            idle_ms,
            ..listing
        },
        rest.first().copied(),
    ))
}

fn write_summary(reply: &mut Writer, group: &Group) {
    reply.array(4);
    reply.unsigned(group.pending.len());
    let Some((first, last)) = group.pending.bounds() else {
        reply.null_bulk();
        reply.null_bulk();
        return reply.null_array();
    };
    first.write(reply);
    last.write(reply);
    let holders = || {
        let consumers = group.consumers.iter();
        let held = consumers.map(|(id, consumer)| (consumer, group.pending.len_of(Some(id))));
        held.filter(|(_, held)| *held > 0)
    };
    reply.array(holders().count());
    for (consumer, held) in holders() {
        reply.array(2);
        reply.bulk(&consumer.name);
        reply.bulk(itoa::Buffer::new().format(held));
    }
}
