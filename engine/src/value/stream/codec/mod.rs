//! The stored forms of a stream. [`fields`] has the forms of the fields.
//!
//! # Records
//!
//! | tag | record | body |
//! | --- | --- | --- |
//! | 0x40 | `APPEND` | `ms` in 8 bytes, lowest first; the numbers `seq`, most entries and most bytes in a block, and names and values (even, not 0); each of those as bytes |
//! | 0x41 | `TRIM` | the last id that goes |
//! | 0x42 | `TRIM_EACH` | ids |
//! | 0x43 | `DELETE_ENTRIES` | ids |
//! | 0x44 | `SET_COUNTERS` | counters |
//! | 0x45 | `LIMIT_IDEMPOTENCY` | idempotency limits |
//! | 0x46 | `REMEMBER` | the producer and the message as bytes; id; time |
//! | 0x47 | `COUNT_DUPLICATE` | |
//! | 0x48 | `CREATE_GROUP` | the group as bytes; position |
//! | 0x49 | `DESTROY_GROUP` | the group as bytes |
//! | 0x4a | `SET_RETENTION` | retention |
//! | 0x50 | `DELAY` | since format 2: the time it is due; its serial number; its name as bytes, or none for a made-up one; items, which are names and values in turn |
//! | 0x51 | `UNDELAY` | since format 2: ids, each of a time and a serial number |
//!
//! The body of a change to a group starts with the group's name as bytes. A consumer is its name as
//! bytes, and the time at which it was seen.
//!
//! | tag | record | rest of the body |
//! | --- | --- | --- |
//! | 0x80 | `SET_POSITION` | position |
//! | 0x81 | `SEE_CONSUMER` | consumer |
//! | 0x82 | `DELETE_CONSUMER` | its name as bytes |
//! | 0x83 | `DELIVER` | consumer; position |
//! | 0x84 | `REDELIVER` | consumer; ids |
//! | 0x85 | `CLAIM` | consumer; ids; the time of delivery; a change of count |
//! | 0x86 | `RELEASE` | ids; a change of count |
//! | 0x87 | `ACKNOWLEDGE` | ids |
//! | 0x88 | `SET_FORMAT_1_RETRY` | retry of format 1 |
//! | 0x89 | `SET_RETRY` | since format 2: retry |
//! | 0x8a | `COUNT` | since format 2: the retry counts that are added |
//! | 0x8b | `ORDER` | since format 2: see [`order`] |
//!
//! # Parts
//!
//! ```text
//! stream = STREAM (TRIMMED | FIRST_ADDED)? RETENTION? SEALED_BLOCK* OPEN_BLOCK?
//!          (DELAYS DELAY_LEAF*)? (PRODUCER MESSAGE*)*
//!          (GROUP (FORMAT_1_RETRY | RETRY)? COUNTS? CONSUMER* PENDING* (ORDER LINE*)?)* END
//! ```
//!
//! | tag | part | body |
//! | --- | --- | --- |
//! | 0x40 | `STREAM` | counters; idempotency limits; the counts of messages remembered and sent again |
//! | 0x41 | `SEALED_BLOCK` | an outline; the place of a block |
//! | 0x42 | `OPEN_BLOCK` | an outline; a block as bytes |
//! | 0x43 | `PRODUCER` | its name as bytes; the number of the millisecond of its next check for expiry |
//! | 0x44 | `MESSAGE` | its name as bytes; its entry's id; the number of the millisecond of its expiry |
//! | 0x45 | `RETENTION` | retention |
//! | 0x4e | `FIRST_ADDED` | since format 2, and only if entries were deleted and none was trimmed: the lowest id that an entry has had |
//! | 0x4f | `TRIMMED` | the highest id that a trim has removed |
//! | 0x50 | `DELAYS` | since format 2: the serial number of the next delayed entry |
//! | 0x51 | `DELAY_LEAF` | since format 2: the place of a leaf of delayed entries, as `delays/stored.rs` describes |
//! | 0x60 | `GROUP` | its name as bytes; position |
//! | 0x61 | `CONSUMER` | its name as bytes; the time it was seen; an option of when it was active |
//! | 0x62 | `PENDING` | the owner's number; the time of delivery; the count of deliveries; ids |
//! | 0x63 | `FORMAT_1_RETRY` | retry of format 1 |
//! | 0x64 | `RETRY` | since format 2: retry |
//! | 0x65 | `COUNTS` | since format 2: retry counts |
//! | 0x66, 0x67 | `ORDER`, `LINE` | since format 2: see [`order`] |
//!
//! `entries/outline.rs` describes an outline, and `entries/codec.rs` a block.
//!
//! Blocks and messages go from old to new, and groups by name. Pending entries go in the order in
//! which they would be claimed. A group's consumers are numbered from 1 as they come; owner 0 has
//! the released entries, whose time is 0.

mod fields;
mod fit;
mod order;
mod read_parts;
mod read_record;
mod write_parts;
mod write_record;

use std::ops::Range;

use self::fields::Ids;
pub use self::fields::{read_retry, write_retry};
use self::read_parts::StreamReader;
use self::write_parts::StreamCursor;
use super::{Stream, StreamEffect};
use crate::disk::bulk::Source;
use crate::disk::wire::{Input, Malformed};
use crate::lazy_free::LazyFree;
use crate::value::Type;
use crate::value::codec::{END, Items, Slice, UNKNOWN_PART};

mod record_tag {
    use std::ops::Range;

    pub const APPEND: u8 = 0x40;
    pub const TRIM: u8 = 0x41;
    pub const TRIM_EACH: u8 = 0x42;
    pub const DELETE_ENTRIES: u8 = 0x43;
    pub const SET_COUNTERS: u8 = 0x44;
    pub const LIMIT_IDEMPOTENCY: u8 = 0x45;
    pub const REMEMBER: u8 = 0x46;
    pub const COUNT_DUPLICATE: u8 = 0x47;
    pub const CREATE_GROUP: u8 = 0x48;
    pub const DESTROY_GROUP: u8 = 0x49;
    pub const SET_RETENTION: u8 = 0x4a;
    pub const DELAY: u8 = 0x50;
    pub const UNDELAY: u8 = 0x51;

    pub const OF_GROUPS: Range<u8> = 0x80..0xA0;
    pub const SET_POSITION: u8 = 0x80;
    pub const SEE_CONSUMER: u8 = 0x81;
    pub const DELETE_CONSUMER: u8 = 0x82;
    pub const DELIVER: u8 = 0x83;
    pub const REDELIVER: u8 = 0x84;
    pub const CLAIM: u8 = 0x85;
    pub const RELEASE: u8 = 0x86;
    pub const ACKNOWLEDGE: u8 = 0x87;
    pub const SET_FORMAT_1_RETRY: u8 = 0x88;
    pub const SET_RETRY: u8 = 0x89;
    pub const COUNT: u8 = 0x8a;
    pub const ORDER: u8 = 0x8b;
}

mod part_tag {
    pub const STREAM: u8 = 0x40;
    pub const SEALED_BLOCK: u8 = 0x41;
    pub const OPEN_BLOCK: u8 = 0x42;
    pub const PRODUCER: u8 = 0x43;
    pub const MESSAGE: u8 = 0x44;
    pub const RETENTION: u8 = 0x45;
    pub const FIRST_ADDED: u8 = 0x4e;
    pub const TRIMMED: u8 = 0x4f;
    pub const DELAYS: u8 = 0x50;
    pub const DELAY_LEAF: u8 = 0x51;

    pub const GROUP: u8 = 0x60;
    pub const CONSUMER: u8 = 0x61;
    pub const PENDING: u8 = 0x62;
    pub const FORMAT_1_RETRY: u8 = 0x63;
    pub const RETRY: u8 = 0x64;
    pub const COUNTS: u8 = 0x65;
    pub const ORDER: u8 = 0x66;
    pub const LINE: u8 = 0x67;
}

impl Type for Box<Stream> {
    const NAME: &str = "stream";
    const PUT_TAG: u8 = 0x04;
    const RECORD_TAGS: Range<u8> = 0x40..0xA0;
    const PART_TAGS: Range<u8> = 0x40..0x80;

    type Effect<'a> = StreamEffect<'a>;
    type Cursor = StreamCursor;
    type Draft = Option<Box<StreamReader>>;

    fn memory_bytes(&self) -> usize {
        Stream::memory_bytes(self)
    }

    /// A sealed block never changes.
    fn rewritable_bytes(&self, blob_bytes: u64) -> u64 {
        blob_bytes.min(self.delays().map_or(0, |delays| delays.stored_bytes()))
    }

    fn discard(self, lazy_free: &mut LazyFree) {
        Stream::discard(*self, lazy_free)
    }

    #[inline]
    fn apply(&mut self, effect: &StreamEffect, lazy_free: &mut LazyFree) {
        Stream::apply(self, effect, lazy_free)
    }

    #[inline]
    fn fails_watches(effect: &StreamEffect) -> bool {
        effect.fails_watches()
    }

    #[inline]
    fn may_wake(effect: &StreamEffect) -> bool {
        effect.may_wake()
    }

    #[inline(always)]
    fn check(&self, effect: &StreamEffect) -> Result<(), Malformed> {
        fit::check(effect, self)
    }

    #[inline(always)]
    fn write_record(effect: &StreamEffect, out: &mut Vec<u8>) -> u8 {
        write_record::write(out, effect)
    }

    #[inline(always)]
    fn read_record<R>(
        tag: u8,
        input: &mut Input,
        then: impl FnOnce(StreamEffect) -> R,
    ) -> Result<R, Malformed> {
        let (mut items, mut ids) = (Items::new(), Ids::new());
        read_record::read(tag, input, &mut items, &mut ids).map(then)
    }

    fn write_parts(&self, cursor: &mut StreamCursor, slice: &mut Slice) -> bool {
        cursor.write_some(self, slice)
    }

    fn read_part(
        draft: &mut Self::Draft,
        tag: u8,
        input: &mut Input,
        source: &mut dyn Source,
    ) -> Result<Option<Self>, Malformed> {
        match (&mut *draft, tag) {
            (None, part_tag::STREAM) => *draft = Some(Box::new(StreamReader::start(input)?)),
            (None, _) => return Err(UNKNOWN_PART),
            (Some(_), END) => return draft.take().map(|reader| reader.finish()).transpose(),
            (Some(reader), _) => reader.read_part(tag, input, source)?,
        }
        Ok(None)
    }
}
