//! Strings, and their stored forms.
//!
//! | tag | record | body |
//! | --- | --- | --- |
//! | 0x07 | `EXTEND_STRING` | bytes |
//! | 0x08 | `OVERWRITE` | the offset; bytes |
//!
//! ```text
//! string = MORE_TEXT* TEXT
//! ```
//!
//! | tag | part | body |
//! | --- | --- | --- |
//! | 0x10 | `TEXT` | bytes, which end the string |
//! | 0x11 | `MORE_TEXT` | bytes, with more to come |

mod text;

use std::mem;
use std::ops::Range;

pub use text::Text;

use super::Type;
use super::codec::{SLICE_BYTES, Slice, UNKNOWN_PART, UNKNOWN_RECORD};
use crate::disk::bulk::Source;
use crate::disk::wire::{Input, Malformed, put_bytes, put_number};
use crate::lazy_free::LazyFree;

const EXTEND_STRING: u8 = 0x07;
const OVERWRITE: u8 = 0x08;

const TEXT: u8 = 0x10;
const MORE_TEXT: u8 = 0x11;

/// One effect adds no more zeros than this, so that a false record cannot take all memory.
pub const MAX_GAP_BYTES: usize = 1 << 20;

pub enum StringEffect<'a> {
    /// Adds to the end.
    Append(&'a [u8]),
    /// Fills any gap before the offset with zeros.
    Overwrite { offset: usize, bytes: &'a [u8] },
}

impl Type for Text {
    const NAME: &str = "string";
    const PUT_TAG: u8 = 0x02;
    const RECORD_TAGS: Range<u8> = 0x07..0x10;
    const PART_TAGS: Range<u8> = 0x10..0x20;

    type Effect<'a> = StringEffect<'a>;
    /// How much is written.
    type Cursor = usize;
    type Draft = Vec<u8>;

    fn memory_bytes(&self) -> usize {
        self.heap_bytes()
    }

    fn discard(self, _: &mut LazyFree) {}

    fn apply(&mut self, effect: &StringEffect, _: &mut LazyFree) {
        match *effect {
            StringEffect::Append(more) => self.overwrite(self.len(), more),
            StringEffect::Overwrite { offset, bytes } => self.overwrite(offset, bytes),
        }
    }

    fn check(&self, effect: &StringEffect) -> Result<(), Malformed> {
        match *effect {
            StringEffect::Overwrite { offset, .. } if offset > self.len() + MAX_GAP_BYTES => {
                Err(Malformed("a record writes far past the end of a string"))
            }
            _ => Ok(()),
        }
    }

    fn write_record(effect: &StringEffect, out: &mut Vec<u8>) -> u8 {
        match *effect {
            StringEffect::Append(more) => {
                put_bytes(out, more);
                EXTEND_STRING
            }
            StringEffect::Overwrite { offset, bytes } => {
                put_number(out, offset as u64);
                put_bytes(out, bytes);
                OVERWRITE
            }
        }
    }

    fn read_record<R>(
        tag: u8,
        input: &mut Input,
        then: impl FnOnce(StringEffect) -> R,
    ) -> Result<R, Malformed> {
        match tag {
            EXTEND_STRING => Ok(then(StringEffect::Append(input.bytes()?))),
            OVERWRITE => Ok(then(StringEffect::Overwrite {
                offset: input.narrow()?,
                bytes: input.bytes()?,
            })),
            _ => Err(UNKNOWN_RECORD),
        }
    }

    fn write_parts(&self, offset: &mut usize, slice: &mut Slice) -> bool {
        let end = self.len().min(*offset + SLICE_BYTES);
        let is_last = end == self.len();
        slice.out.push(if is_last { TEXT } else { MORE_TEXT });
        put_bytes(slice.out, &self[*offset..end]);
        *offset = end;
        is_last
    }

    fn read_part(
        text: &mut Vec<u8>,
        tag: u8,
        input: &mut Input,
        _: &mut dyn Source,
    ) -> Result<Option<Self>, Malformed> {
        match tag {
            TEXT if text.is_empty() => return Ok(Some(input.bytes()?.into())),
            TEXT | MORE_TEXT => text.extend_from_slice(input.bytes()?),
            _ => return Err(UNKNOWN_PART),
        }
        Ok((tag == TEXT).then(|| mem::take(text).into()))
    }
}
