//! Writes one value a slice at a time, in a form that Redis 8.8 loads.
//!
//! Nothing is compressed, and collections are written member by member: Redis packs the small ones
//! as it loads them. The byte of the type is apart from the body, since a file has a name between.

mod listpack;
mod node;
mod stream;

#[cfg(test)]
pub(super) use listpack::Listpack;

use super::encoding::code;
use crate::disk::cold::{Age, BlockCache, BlockPin, Catalog, Fault};
use crate::value::members::{Entry, Run};
use crate::value::sorted_set::score;
use crate::value::stream::entries::Thaw;
use crate::value::{Type, Value};

/// A slice ends with the item that takes it to this size.
const SLICE_BYTES: usize = 64 << 10;

/// Whether the next slice can be written.
pub enum Source {
    Ready,
    /// For a read from disk.
    Waiting,
    /// Nothing more can be written.
    Failed(Fault),
}

/// The same value and time always give the same bytes.
pub struct Writer {
    value: Value,
    /// Idempotency records that had expired by then are left out.
    now_ms: u64,
    /// How many bytes or members are written, once the count of them is.
    written: Option<usize>,
    stream: stream::Cursor,
    pin: Option<BlockPin>,
    /// Where a stream's next node comes from.
    thaw: Thaw,
}

impl Writer {
    pub fn new(value: Value, now_ms: u64) -> Self {
        Self {
            value,
            now_ms,
            written: None,
            stream: stream::Cursor::default(),
            pin: None,
            thaw: Thaw::Warm,
        }
    }

    /// Goes back to the start of the body.
    pub fn rewind(&mut self) {
        (self.written, self.stream) = Default::default();
    }

    pub fn type_code(&self) -> u8 {
        match &self.value {
            Value::String(_) => code::STRING,
            Value::List(_) => code::LIST,
            Value::Set(_) => code::SET,
            Value::SortedSet(_) => code::SORTED_SET,
            Value::Hash(hash) if hash.expiries().is_some() => code::EXPIRING_HASH,
            Value::Hash(_) => code::HASH,
            Value::Stream(_) => code::STREAM,
        }
    }

    /// Whether [`Self::prepare`] has to come before each slice.
    pub fn reads_disk(&self) -> bool {
        matches!(&self.value, Value::Stream(stream) if stream.entries().has_cold_blocks())
    }

    pub fn prepare(&mut self, block_cache: &mut BlockCache) -> Source {
        if let (Value::Stream(stream), Some(after)) = (&self.value, self.stream.next_node()) {
            self.thaw = (stream.entries()).thaw_after(after, &mut self.pin, block_cache);
        }
        match &self.thaw {
            Thaw::Warm | Thaw::Loaded(_) => Source::Ready,
            Thaw::Waiting => Source::Waiting,
            Thaw::Failed(fault) => Source::Failed(fault.clone()),
        }
    }

    /// Lets go of blocks that can be read back.
    pub fn shed(&mut self, catalog: &Catalog, budget_bytes: &mut u64) {
        if let Value::Stream(stream) = &mut self.value {
            stream.cool(catalog, Age::ANY, budget_bytes);
        }
    }

    /// Appends the next slice of the body. Returns whether that was the last.
    pub fn write_some(&mut self, out: &mut Vec<u8>) -> bool {
        let slice = &mut Slice {
            end: out.len() + SLICE_BYTES,
            out,
        };
        let written = &mut self.written;
        match &self.value {
            Value::String(text) => {
                let written = slice.begin(written, text.len());
                let rest = &text[*written..];
                let piece = &rest[..rest.len().min(SLICE_BYTES)];
                slice.bytes(piece);
                *written += piece.len();
                *written == text.len()
            }
            Value::List(list) => {
                let written = slice.begin(written, list.len());
                slice.each(written, list.items_from(*written), Slice::string) == list.len()
            }
            Value::Set(set) => slice.members(written, set.run(), |slice, member| {
                slice.string(member.name)
            }),
            Value::SortedSet(set) => slice.members(written, set.run(), |slice, member| {
                slice.string(member.name);
                slice.bytes(&score(member.tail).to_le_bytes());
            }),
            Value::Hash(hash) => {
                let first_ms = Type::next_expiry_ms(hash);
                if let (None, Some(first_ms)) = (&written, first_ms) {
                    slice.time_ms(Some(first_ms));
                }
                slice.members(written, hash.run(), |slice, field| {
                    if let Some(first_ms) = first_ms {
                        let at_ms = hash.expires_at_ms(field.name);
                        slice.length(at_ms.map_or(0, |at_ms| at_ms - first_ms + 1));
                    }
                    slice.string(field.name);
                    slice.string(field.tail);
                })
            }
            Value::Stream(stream) => {
                let thaw = std::mem::replace(&mut self.thaw, Thaw::Warm);
                self.stream.write_some(stream, thaw, self.now_ms, slice)
            }
        }
    }
}

/// Where one slice goes. [`super::input`] describes the forms.
struct Slice<'a> {
    out: &'a mut Vec<u8>,
    end: usize,
}

impl Slice<'_> {
    fn has_room(&self) -> bool {
        self.out.len() < self.end
    }

    fn bytes(&mut self, bytes: &[u8]) {
        self.out.extend_from_slice(bytes);
    }

    fn length(&mut self, length: u64) {
        if length < 1 << 6 {
            self.out.push(length as u8);
        } else if length < 1 << 14 {
            self.bytes(&(0x4000 | length as u16).to_be_bytes());
        } else if let Ok(length) = u32::try_from(length) {
            self.out.push(0x80);
            self.bytes(&length.to_be_bytes());
        } else {
            self.out.push(0x81);
            self.bytes(&length.to_be_bytes());
        }
    }

    fn string(&mut self, bytes: &[u8]) {
        self.length(bytes.len() as u64);
        self.bytes(bytes);
    }

    fn time_ms(&mut self, time_ms: Option<u64>) {
        self.bytes(&time_ms.unwrap_or(u64::MAX).to_le_bytes());
    }

    /// Writes the count, unless an earlier slice has.
    fn begin<'w>(&mut self, written: &'w mut Option<usize>, count: usize) -> &'w mut usize {
        written.get_or_insert_with(|| {
            self.length(count as u64);
            0
        })
    }

    /// Writes at least one of the items, and returns the new count of those written.
    fn each<T>(
        &mut self,
        written: &mut usize,
        items: impl Iterator<Item = T>,
        write: impl Fn(&mut Self, T),
    ) -> usize {
        for item in items {
            write(self, item);
            *written += 1;
            if !self.has_room() {
                break;
            }
        }
        *written
    }

    fn members<'r>(
        &mut self,
        written: &mut Option<usize>,
        run: Run<'r>,
        write: impl Fn(&mut Self, Entry<'r>),
    ) -> bool {
        let written = self.begin(written, run.len());
        self.each(written, run.slice(*written..run.len()).iter(), write) == run.len()
    }
}
