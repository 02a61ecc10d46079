//! A walk over the parts of a stream that can stop after any of them.

use std::iter;

use super::fields::{write_ids, write_retry};
use super::order::LineCursor;
use super::part_tag as tag;
use crate::disk::wire::{put_bytes, put_number};
use crate::value::codec::{END, Field, Slice};
use crate::value::stream::entries::Body;
use crate::value::stream::{ConsumerId, Group, Idempotency, RetryCounts, Stream, StreamId};

/// What is written next, if there is any of it.
#[derive(Clone, Copy, Default)]
enum Step {
    #[default]
    Start,
    SealedBlock {
        from: StreamId,
    },
    OpenBlock,
    Delays {
        written: Option<usize>,
    },
    Producer {
        index: usize,
    },
    Message {
        producer: usize,
        index: usize,
    },
    Group,
    Consumer,
    Pending {
        cursor: u128,
    },
    Order,
    End,
}

#[derive(Default)]
pub struct StreamCursor {
    step: Step,
    /// The last group that was begun.
    group: Option<Box<[u8]>>,
    /// Its consumers that are written, ascending.
    consumers: Vec<ConsumerId>,
    /// From when its order is begun.
    lines: Option<Box<LineCursor>>,
}

impl StreamCursor {
    /// Returns whether the stream has ended.
    pub fn write_some(&mut self, stream: &Stream, slice: &mut Slice) -> bool {
        while slice.has_room() {
            let out = &mut *slice.out;
            self.step = match self.step {
                Step::Start => write_start(stream, out),
                Step::SealedBlock { from } => write_sealed_block(stream, from, slice),
                Step::OpenBlock => write_open_block(stream, out),
                Step::Delays { written } => write_delays(stream, written, slice),
                Step::Producer { index } => write_producer(stream.idempotency(), index, out),
                Step::Message { producer, index } => {
                    write_message(stream.idempotency(), producer, index, out)
                }
                Step::Group => self.write_group(stream, out),
                Step::Consumer => self.write_consumer(self.group_in(stream), out),
                Step::Pending { cursor } => self.write_pending(self.group_in(stream), cursor, out),
                Step::Order => self.write_order(self.group_in(stream), out),
                Step::End => {
                    out.push(END);
                    return true;
                }
            };
        }
        false
    }

    fn group_in<'a>(&self, stream: &'a Stream) -> &'a Group {
        let name = self.group.as_ref().expect("a group was begun");
        stream.group(name).expect("a snapshot does not change")
    }

    fn write_group(&mut self, stream: &Stream, out: &mut Vec<u8>) -> Step {
        let Some((name, group)) = stream.group_after(self.group.as_deref()) else {
            return Step::End;
        };
        out.push(tag::GROUP);
        put_bytes(out, name);
        group.position.put(out);
        if group.retry().is_some() {
            out.push(tag::RETRY);
            write_retry(out, group.retry());
        }
        if group.retry_counts() != RetryCounts::default() {
            out.push(tag::COUNTS);
            group.retry_counts().put(out);
        }
        self.group = Some(name.into());
        self.consumers.clear();
        Step::Consumer
    }

    fn write_consumer(&mut self, group: &Group, out: &mut Vec<u8>) -> Step {
        let Some((id, consumer)) = group.consumers.after(self.consumers.last().copied()) else {
            return Step::Pending { cursor: 0 };
        };
        out.push(tag::CONSUMER);
        put_bytes(out, &consumer.name);
        put_number(out, consumer.seen_ms);
        consumer.active_ms.put(out);
        self.consumers.push(id);
        Step::Consumer
    }

    fn write_order(&mut self, group: &Group, out: &mut Vec<u8>) -> Step {
        let Some(order) = group.order() else {
            return Step::Group;
        };
        let Some(lines) = &mut self.lines else {
            self.lines = Some(Box::new(LineCursor::begin(order, out)));
            return Step::Order;
        };
        if !lines.write_some(order, out) {
            return Step::Order;
        }
        self.lines = None;
        Step::Group
    }

    fn write_pending(&self, group: &Group, cursor: u128, out: &mut Vec<u8>) -> Step {
        let Some((stretch, cursor)) = group.pending.oldest_at(cursor) else {
            return Step::Order;
        };
        let number_of = |owner| {
            self.consumers
                .binary_search(&owner)
                .expect("an owner exists")
                + 1
        };
        out.push(tag::PENDING);
        put_number(out, stretch.delivery.owner.map_or(0, number_of) as u64);
        put_number(out, stretch.delivery.time_ms);
        put_number(out, stretch.delivery.count);
        write_ids(out, stretch.ids);
        Step::Pending { cursor }
    }
}

fn write_start(stream: &Stream, out: &mut Vec<u8>) -> Step {
    let (added, duplicates) = stream.idempotency().totals();
    out.push(tag::STREAM);
    stream.counters().put(out);
    stream.idempotency().limits().put(out);
    put_number(out, added);
    put_number(out, duplicates);
    if stream.last_trimmed() != StreamId::MIN {
        out.push(tag::TRIMMED);
        stream.last_trimmed().put(out);
    } else if let Some(id) = stream.first_added()
        && Some(id) != stream.implied_first_added()
    {
        // After a trim, an ID below the first is a gap anyway.
        out.push(tag::FIRST_ADDED);
        id.put(out);
    }
    if stream.retention().is_some() {
        out.push(tag::RETENTION);
        stream.retention().put(out);
    }
    Step::SealedBlock {
        from: StreamId::MIN,
    }
}

fn write_sealed_block(stream: &Stream, from: StreamId, slice: &mut Slice) -> Step {
    let Some(block) = stream.entries().sealed_from(from).next() else {
        return Step::OpenBlock;
    };
    let place = match &block.body {
        Body::Warm(blob) => Some(slice.place(blob)),
        Body::Late(unread) => Some(slice.place_unread(unread)),
        Body::Cold(blob) => {
            let following =
                iter::once(stream).flat_map(|it| it.entries().sealed_from(from).skip(1));
            slice.place_cold(blob, following.map_while(|block| block.body.cold()))
        }
    };
    let Some(place) = place else {
        return Step::SealedBlock { from };
    };
    slice.out.push(tag::SEALED_BLOCK);
    block.outline.encode(slice.out);
    place.write(slice.out);
    let next = block.outline.base().next();
    next.map_or(Step::OpenBlock, |from| Step::SealedBlock { from })
}

fn write_open_block(stream: &Stream, out: &mut Vec<u8>) -> Step {
    if let Some((outline, bytes)) = stream.entries().tail() {
        out.push(tag::OPEN_BLOCK);
        outline.encode(out);
        put_bytes(out, bytes);
    }
    Step::Delays { written: None }
}

/// `written` counts entries, once the part before them is written.
fn write_delays(stream: &Stream, written: Option<usize>, slice: &mut Slice) -> Step {
    if let Some(delays) = stream.delays() {
        let mut written = written.unwrap_or_else(|| {
            slice.out.push(tag::DELAYS);
            put_number(slice.out, delays.next_serial());
            0
        });
        if !delays.write_leaves(tag::DELAY_LEAF, &mut written, slice) {
            let written = Some(written);
            return Step::Delays { written };
        }
    }
    Step::Producer { index: 0 }
}

fn write_producer(idempotency: &Idempotency, producer: usize, out: &mut Vec<u8>) -> Step {
    let Some((name, check_ms)) = idempotency.producer_at(producer) else {
        return Step::Group;
    };
    out.push(tag::PRODUCER);
    put_bytes(out, name);
    put_number(out, check_ms);
    Step::Message { producer, index: 0 }
}

fn write_message(
    idempotency: &Idempotency,
    producer: usize,
    index: usize,
    out: &mut Vec<u8>,
) -> Step {
    let (name, _) = idempotency.producer_at(producer).expect("it was begun");
    let Some(remembered) = idempotency.message_at(name, index) else {
        return Step::Producer {
            index: producer + 1,
        };
    };
    out.push(tag::MESSAGE);
    put_bytes(out, remembered.message);
    remembered.id.put(out);
    put_number(out, remembered.expires_ms);
    Step::Message {
        producer,
        index: index + 1,
    }
}
