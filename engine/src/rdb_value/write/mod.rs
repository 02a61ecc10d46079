//! Writes one value a slice at a time, in a form that Redis or Valkey loads.
//!
//! Nothing is compressed, and collections are written member by member: Redis packs the small ones
//! as it loads them. The byte of the type is apart from the body, since a file has a name between.

mod listpack;
mod losses;
mod node;
mod slice;
mod stream;
mod target;

#[cfg(test)]
pub(super) use listpack::{Listpack, Sizes};

pub use slice::{Checksum, Slice};
pub use target::Target;

use self::slice::SLICE_BYTES;
use super::encoding::code;
use super::members::Expiries;
use super::stream::Layout;
use crate::disk::cold::{Age, BlockCache, BlockPin, Catalog, Fault};
use crate::value::hash::Hash;
use crate::value::sorted_set::score;
use crate::value::stream::entries::Thaw;
use crate::value::{Type, Value};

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
    target: Target,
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
    pub fn new(value: Value, target: Target, now_ms: u64) -> Self {
        Self {
            value,
            target,
            now_ms,
            written: None,
            stream: stream::Cursor::default(),
            pin: None,
            thaw: Thaw::Warm,
        }
    }

    pub fn into_value(self) -> Value {
        self.value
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
            Value::Hash(hash) => match hash.expiries().map(|_| self.target.expiries) {
                Some(Expiries::AfterEarliest) => code::EXPIRING_HASH,
                Some(Expiries::Trailing) => code::EXPIRING_HASH_OF_VALKEY,
                _ => code::HASH,
            },
            Value::Stream(_) => match self.target.layout {
                Layout::Groups => unreachable!("no target is that old"),
                Layout::Counters => code::STREAM_WITH_COUNTERS,
                Layout::ActiveTimes => code::STREAM_WITH_ACTIVE_TIMES,
                Layout::Idempotency => code::STREAM_WITH_IDEMPOTENCY,
                Layout::Releases => code::STREAM,
            },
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
        self.write_to(&mut Slice::new(out))
    }

    /// The same, to a slice that may have been begun.
    pub fn write_to(&mut self, slice: &mut Slice) -> bool {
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
                write_hash(hash, self.target.expiries, self.now_ms, written, slice)
            }
            Value::Stream(stream) => {
                let thaw = std::mem::replace(&mut self.thaw, Thaw::Warm);
                (self.stream).write_some(stream, thaw, (self.target, self.now_ms), slice)
            }
        }
    }
}

/// Returns whether the hash has ended.
fn write_hash(
    hash: &Hash,
    expiries: Expiries,
    now_ms: u64,
    written: &mut Option<usize>,
    slice: &mut Slice,
) -> bool {
    let first_ms = Type::next_expiry_ms(hash);
    let expiries = first_ms.map_or(Expiries::None, |_| expiries);
    let first_ms = first_ms.filter(|_| expiries == Expiries::AfterEarliest);
    // Without its time, a field that has expired would come back.
    let omits_expired = expiries == Expiries::None && hash.has_expired(now_ms);
    if written.is_none() && first_ms.is_some() {
        slice.time_ms(first_ms);
    }
    if omits_expired {
        slice.begin(written, hash.len() - hash.expired_len(now_ms));
    }
    slice.members(written, hash.run(), |slice, field| {
        if omits_expired && hash.is_expired(field.name, now_ms) {
            return;
        }
        if let Some(first_ms) = first_ms {
            let at_ms = hash.expires_at_ms(field.name);
            slice.length(at_ms.map_or(0, |at_ms| at_ms - first_ms + 1));
        }
        slice.string(field.name);
        slice.string(field.tail);
        if expiries == Expiries::Trailing {
            slice.time_ms(hash.expires_at_ms(field.name));
        }
    })
}
