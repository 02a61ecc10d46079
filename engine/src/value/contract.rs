//! What the rest of the server needs of a type of value.

use std::ops::Range;

use super::codec::Slice;
use crate::disk::bulk::Source;
use crate::disk::wire::{Input, Malformed};
use crate::lazy_free::LazyFree;

/// The key holds another type than the command works on.
#[derive(Debug)]
pub struct WrongType;

/// A clone shares the bulk of its data with the original, so it is a cheap snapshot. The default is
/// what a new key starts as.
pub trait Type: Clone + Default {
    /// The name that `TYPE` gives.
    const NAME: &str;
    /// The tag of the record that makes a key of this type.
    const PUT_TAG: u8;
    /// The tags that belong to the records of its effects.
    const RECORD_TAGS: Range<u8>;
    /// The tags that belong to the parts of its snapshot.
    const PART_TAGS: Range<u8>;
    /// Whether clients wait for a key to hold this type, with [`super::Want::Holds`].
    const IS_POPPED: bool = false;

    /// A decided fact: it holds the ID that was chosen and the time that was read. Applying it
    /// consults no clock and no setting, so it does the same live and in recovery.
    type Effect<'a>;
    /// How far a snapshot has been written.
    type Cursor: Default;
    /// As much of a snapshot as has been read.
    type Draft: Default;

    /// Whether it is empty in a way that no key may be.
    fn is_void(&self) -> bool {
        false
    }

    /// When the first of its own parts expires.
    fn next_expiry_ms(&self) -> Option<u64> {
        None
    }

    fn memory_bytes(&self) -> usize;

    /// How much of its `blob_bytes` short records can change, which a checkpoint must then write again.
    fn rewritable_bytes(&self, blob_bytes: u64) -> u64 {
        blob_bytes
    }

    /// Frees a small value at once, and leaves the bulk of a large one in the lazy-free queue.
    fn discard(self, lazy_free: &mut LazyFree);

    /// The one way in which a value changes.
    fn apply(&mut self, effect: &Self::Effect<'_>, lazy_free: &mut LazyFree);

    /// Whether `WATCH` sees the effect as a change.
    fn fails_watches(_: &Self::Effect<'_>) -> bool {
        true
    }

    /// Whether blocked clients should look at the key again.
    fn may_wake(_: &Self::Effect<'_>) -> bool {
        Self::IS_POPPED
    }

    /// What [`Self::apply`] takes for granted. A command makes sure of it; a record may lie.
    /// Whatever a command can do must pass here, or a sound log would be refused.
    fn check(&self, effect: &Self::Effect<'_>) -> Result<(), Malformed>;

    /// Appends the body of a record, and returns its tag.
    fn write_record(effect: &Self::Effect<'_>, out: &mut Vec<u8>) -> u8;

    /// Reads the body of a record, and lends the effect to `then`.
    fn read_record<R>(
        tag: u8,
        input: &mut Input,
        then: impl FnOnce(Self::Effect<'_>) -> R,
    ) -> Result<R, Malformed>;

    /// Appends whole parts while the slice has room. Returns whether the value has ended.
    fn write_parts(&self, cursor: &mut Self::Cursor, slice: &mut Slice) -> bool;

    /// Reads the body of one part. Returns the value if that was its last.
    fn read_part(
        draft: &mut Self::Draft,
        tag: u8,
        input: &mut Input,
        source: &mut dyn Source,
    ) -> Result<Option<Self>, Malformed>;
}
