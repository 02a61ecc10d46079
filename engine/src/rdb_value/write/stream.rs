//! Writes a stream. `losses.rs` lists what each layout has no place for.

use super::{Slice, Target, node};
use crate::rdb_value::stream::Layout;
use crate::value::stream::entries::{Direction, Entries, Thaw};
use crate::value::stream::{ConsumerId, Delivery, Group, Idempotency, Stream, StreamId};

/// What is to be written next.
#[derive(Default)]
pub enum Cursor {
    #[default]
    Start,
    /// The block that follows this ID.
    Node(StreamId),
    /// The group that follows this one.
    Group(Option<Box<[u8]>>),
    InGroup(Box<[u8]>, Part),
    /// The producer with this index.
    Producer(usize),
    End,
}

/// What is to be written next of one group.
#[derive(Clone, Copy)]
pub enum Part {
    /// The pending entries from this ID on.
    Pending(StreamId),
    /// The consumer that follows this one.
    Consumer(Option<ConsumerId>),
    Held(ConsumerId, StreamId),
    /// From this cursor among the entries by age.
    Released(u128),
}

impl Cursor {
    /// The ID that the next block follows, unless all are written.
    pub fn next_node(&self) -> Option<StreamId> {
        match *self {
            Self::Start => Some(StreamId::MIN),
            Self::Node(after) => Some(after),
            _ => None,
        }
    }

    /// `thaw` is for [`Self::next_node`]. Returns whether the stream has ended.
    pub(super) fn write_some(
        &mut self,
        stream: &Stream,
        thaw: Thaw,
        (Target { layout, sizes, .. }, now_ms): (Target, u64),
        slice: &mut Slice,
    ) -> bool {
        let mut thawed = match thaw {
            Thaw::Warm => None,
            Thaw::Loaded(block) => Some(block),
            Thaw::Waiting | Thaw::Failed(_) => panic!("a slice is written only when it is ready"),
        };
        while slice.has_room() {
            *self = match std::mem::take(self) {
                Self::Start => {
                    slice.length(stream.entries().block_count() as u64);
                    Self::Node(StreamId::MIN)
                }
                Self::Node(after) => match block_after(stream.entries(), after) {
                    Some((first, _)) if thawed.is_none() && stream.entries().is_cold(first) => {
                        *self = Self::Node(after);
                        return false;
                    }
                    Some((first, last)) => {
                        let thawed = thawed.take();
                        node::write(
                            slice,
                            thawed.as_ref().unwrap_or(stream.entries()),
                            first,
                            sizes,
                        );
                        Self::Node(last)
                    }
                    None => {
                        write_counters(slice, stream);
                        Self::Group(None)
                    }
                },
                Self::Group(after) => match stream.group_after(after.as_deref()) {
                    Some((name, group)) => {
                        slice.string(name);
                        // An order has no place either, so what it has passed over must lie ahead.
                        write_id(slice, group.delivered_through());
                        let read = group
                            .position
                            .entries_read
                            .filter(|_| group.order().is_none());
                        slice.length(read.unwrap_or(u64::MAX));
                        slice.length(group.pending.len());
                        Self::InGroup(name.into(), Part::Pending(StreamId::MIN))
                    }
                    None if layout < Layout::Idempotency => Self::End,
                    None => {
                        write_idempotency_head(slice, stream.idempotency());
                        Self::Producer(0)
                    }
                },
                Self::InGroup(name, part) => {
                    let group = stream.group(&name).expect("the group was found");
                    match part.write(slice, group, (layout, now_ms)) {
                        Some(next) => Self::InGroup(name, next),
                        None => Self::Group(Some(name)),
                    }
                }
                Self::Producer(index) => write_producer(slice, stream.idempotency(), index, now_ms),
                Self::End => {
                    *self = Self::End;
                    return true;
                }
            };
        }
        matches!(self, Self::End)
    }
}

fn block_after(entries: &Entries, id: StreamId) -> Option<(StreamId, StreamId)> {
    entries.block_bounds(id.next()?, Direction::Forward)
}

fn write_counters(slice: &mut Slice, stream: &Stream) {
    let (entries, counters) = (stream.entries(), stream.counters());
    slice.length(entries.len());
    write_id(slice, counters.last_id);
    write_id(slice, entries.first_id().unwrap_or(StreamId::MIN));
    write_id(slice, counters.max_deleted_id);
    slice.length(counters.entries_added);
    slice.length(stream.groups().len() as u64);
}

/// Where every pending entry needs a consumer, a new one holds those that were released. They look
/// idle since 1970, so any claim takes them.
pub fn holder_of_released(group: &Group, layout: Layout) -> Option<String> {
    if layout >= Layout::Releases || group.pending.len_of(None) == 0 {
        return None;
    }
    let numbered = (2u64..).map(|number| format!("released-{number}"));
    let mut names = std::iter::once("released".to_owned()).chain(numbered);
    names.find(|name| group.consumers.find(name.as_bytes()).is_none())
}

impl Part {
    /// Returns what comes next, unless the group has ended.
    fn write(
        self,
        slice: &mut Slice,
        group: &Group,
        (layout, now_ms): (Layout, u64),
    ) -> Option<Self> {
        let write_consumer = |slice: &mut Slice, name: &[u8], seen_ms, active_ms| {
            slice.string(name);
            slice.time_ms(Some(seen_ms));
            if layout >= Layout::ActiveTimes {
                slice.time_ms(active_ms);
            }
        };
        Some(match self {
            Self::Pending(first) => {
                let write = |slice: &mut Slice, delivery: Delivery| {
                    slice.time_ms(Some(delivery.time_ms));
                    slice.length(delivery.count);
                };
                let next = write_pending(slice, group, (None, first), write);
                next.map(Self::Pending).unwrap_or_else(|| {
                    let holder = holder_of_released(group, layout);
                    slice.length(group.consumers.len() as u64 + u64::from(holder.is_some()));
                    Self::Consumer(None)
                })
            }
            Self::Consumer(after) => match group.consumers.after(after) {
                Some((owner, consumer)) => {
                    write_consumer(slice, &consumer.name, consumer.seen_ms, consumer.active_ms);
                    slice.length(group.pending.len_of(Some(owner)));
                    Self::Held(owner, StreamId::MIN)
                }
                None => {
                    if layout < Layout::Releases {
                        let name = holder_of_released(group, layout)?;
                        write_consumer(slice, name.as_bytes(), now_ms, None);
                    }
                    slice.length(group.pending.len_of(None));
                    Self::Released(0)
                }
            },
            Self::Held(owner, first) => {
                let next = write_pending(slice, group, (Some(owner), first), |_, _| {});
                next.map_or(Self::Consumer(Some(owner)), |next| Self::Held(owner, next))
            }
            Self::Released(cursor) => {
                let (stretch, next) = group.pending.oldest_at(cursor)?;
                stretch.delivery.owner.is_none().then_some(())?;
                stretch.ids.iter().for_each(|id| write_raw_id(slice, *id));
                Self::Released(next)
            }
        })
    }
}

/// Writes IDs from `first` on, each followed by `more`. Returns the first that found no room.
fn write_pending(
    slice: &mut Slice,
    group: &Group,
    (owner, first): (Option<ConsumerId>, StreamId),
    more: impl Fn(&mut Slice, Delivery),
) -> Option<StreamId> {
    for (id, delivery) in group
        .pending
        .by_id(owner, first)
        .flat_map(|it| it.entries())
    {
        if !slice.has_room() {
            return Some(id);
        }
        write_raw_id(slice, id);
        more(slice, delivery);
    }
    None
}

fn write_idempotency_head(slice: &mut Slice, idempotency: &Idempotency) {
    slice.length(idempotency.limits().duration_s.into());
    slice.length(idempotency.limits().max_messages.into());
    slice.length(
        (0..)
            .map_while(|index| idempotency.producer_at(index))
            .count() as u64,
    );
}

fn write_producer(
    slice: &mut Slice,
    idempotency: &Idempotency,
    index: usize,
    now_ms: u64,
) -> Cursor {
    let Some((name, _)) = idempotency.producer_at(index) else {
        let (added, duplicates) = idempotency.totals();
        slice.length(added);
        slice.length(duplicates);
        return Cursor::End;
    };
    let all = (0..).map_while(|index| idempotency.message_at(name, index));
    let messages: Vec<_> = all.filter(|it| it.expires_ms > now_ms).collect();
    slice.string(name);
    slice.length(messages.len() as u64);
    for remembered in messages {
        slice.string(remembered.message);
        write_id(slice, remembered.id);
    }
    Cursor::Producer(index + 1)
}

fn write_id(slice: &mut Slice, id: StreamId) {
    slice.length(id.ms);
    slice.length(id.seq);
}

fn write_raw_id(slice: &mut Slice, id: StreamId) {
    slice.bytes(&id.to_u128().to_be_bytes());
}
