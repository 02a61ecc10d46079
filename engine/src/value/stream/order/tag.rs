//! What an order knows of an entry's value.

use xxhash_rust::xxh3::xxh3_64;

use super::pages::Key;
use crate::value::stream::StreamId;
use crate::value::stream::entries::Entries;

/// A hash of a value. Two values with the same one would share an order, and lose nothing else.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tag(pub TagBytes);

/// As effects hold a tag.
pub type TagBytes = [u8; 8];

impl Key for Tag {
    fn bits(self) -> u64 {
        u64::from_le_bytes(self.0)
    }
}

impl Tag {
    /// Of an entry that lacks the field.
    pub const NONE: Self = Self([0; 8]);

    /// `fields` alternates names and values. The first with the name counts.
    #[inline]
    pub fn of<'a>(mut fields: impl Iterator<Item = &'a [u8]>, field: &[u8]) -> Self {
        while let (Some(name), Some(value)) = (fields.next(), fields.next()) {
            if name == field {
                return Self::of_value(value);
            }
        }
        Self::NONE
    }

    /// Finds the tags of entries, fastest in ascending order. None may be cold.
    pub fn reader<'a>(entries: &'a Entries, field: &'a [u8]) -> impl FnMut(StreamId) -> Self {
        let mut values = entries.values(field);
        move |id| values.of(id).map_or(Self::NONE, Self::of_value)
    }

    #[inline]
    fn of_value(value: &[u8]) -> Self {
        Self(xxh3_64(value).max(1).to_le_bytes())
    }
}

/// Entries with their tags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tagged<'a> {
    pub ids: &'a [StreamId],
    /// As many.
    pub tags: &'a [TagBytes],
}

impl Tagged<'_> {
    pub(super) fn iter(self) -> impl Iterator<Item = (StreamId, Tag)> {
        (self.ids.iter().zip(self.tags)).map(|(id, tag)| (*id, Tag(*tag)))
    }
}
