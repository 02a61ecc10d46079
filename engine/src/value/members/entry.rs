//! One entry, and its packed form: the name as bytes, then the tail as bytes.

use crate::disk::wire::{Input, Malformed};
use crate::value::codec::require;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry<'a> {
    pub name: &'a [u8],
    /// A hash's value, a sorted set's score, or nothing.
    pub tail: &'a [u8],
}

impl<'a> Entry<'a> {
    #[inline]
    pub(super) fn packed_bytes(self) -> usize {
        prefixed_len(self.name) + prefixed_len(self.tail)
    }

    /// Fills `place`, which has the size that [`Self::packed_bytes`] gives.
    #[inline]
    pub(super) fn pack(self, place: &mut [u8]) {
        put(put(place, self.name), self.tail);
    }

    /// Takes an entry off the front of bytes that [`Self::pack`] has made.
    #[inline(always)]
    pub(super) fn take(bytes: &mut &'a [u8]) -> Self {
        Self {
            name: take(bytes),
            tail: take(bytes),
        }
    }

    /// The same for bytes from outside.
    pub(super) fn read(input: &mut Input<'a>) -> Result<Self, Malformed> {
        let before = input.0.len();
        let entry = Self {
            name: input.bytes()?,
            tail: input.bytes()?,
        };
        require(
            before - input.0.len() == entry.packed_bytes(),
            "a member's length is padded",
        )?;
        Ok(entry)
    }
}

#[inline]
fn prefixed_len(bytes: &[u8]) -> usize {
    match bytes.len() {
        len @ ..0x80 => len + 1,
        len => len + len.ilog2() as usize / 7 + 1,
    }
}

/// Returns the rest of `place`.
#[inline]
fn put<'p>(place: &'p mut [u8], bytes: &[u8]) -> &'p mut [u8] {
    let (mut len, mut at) = (bytes.len(), 0);
    while len >= 0x80 {
        place[at] = len as u8 | 0x80;
        (len, at) = (len >> 7, at + 1);
    }
    place[at] = len as u8;
    let (filled, rest) = place[at + 1..].split_at_mut(bytes.len());
    filled.copy_from_slice(bytes);
    rest
}

#[inline(always)]
fn take<'a>(bytes: &mut &'a [u8]) -> &'a [u8] {
    let taken;
    (taken, *bytes) = match **bytes {
        [len @ ..0x80, ref rest @ ..] => rest.split_at(len.into()),
        _ => split_long(bytes),
    };
    taken
}

#[inline(never)]
fn split_long(bytes: &[u8]) -> (&[u8], &[u8]) {
    let mut input = Input(bytes);
    (input.bytes().expect("packed entries are whole"), input.0)
}
