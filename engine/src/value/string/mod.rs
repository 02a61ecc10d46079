//! Strings, and their stored forms.
//!
//! | tag | record | body |
//! | --- | --- | --- |
//! | 0x07 | `EXTEND_STRING` | bytes |
//!
//! ```text
//! string = MORE_TEXT* TEXT
//! ```
//!
//! | tag | part | body |
//! | --- | --- | --- |
//! | 0x10 | `TEXT` | bytes, which end the string |
//! | 0x11 | `MORE_TEXT` | bytes, with more to come |

use std::mem;
use std::ops::Range;
use std::sync::Arc;

use super::Type;
use super::codec::{SLICE_BYTES, Slice, UNKNOWN_PART, UNKNOWN_RECORD};
use crate::disk::bulk::Source;
use crate::disk::wire::{Input, Malformed, put_bytes};
use crate::lazy_free::LazyFree;

const EXTEND_STRING: u8 = 0x07;

const TEXT: u8 = 0x10;
const MORE_TEXT: u8 = 0x11;

pub type Text = Arc<Vec<u8>>;

pub enum StringEffect<'a> {
    /// Adds to the end.
    Append(&'a [u8]),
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
        2 * size_of::<usize>() + size_of::<Vec<u8>>() + self.capacity()
    }

    fn discard(self, _: &mut LazyFree) {}

    fn apply(&mut self, effect: &StringEffect, _: &mut LazyFree) {
        match *effect {
            StringEffect::Append(more) => Arc::make_mut(self).extend_from_slice(more),
        }
    }

    fn check(&self, _: &StringEffect) -> Result<(), Malformed> {
        Ok(())
    }

    fn write_record(effect: &StringEffect, out: &mut Vec<u8>) -> u8 {
        match *effect {
            StringEffect::Append(more) => {
                put_bytes(out, more);
                EXTEND_STRING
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
            TEXT if text.is_empty() => return Ok(Some(Arc::new(input.bytes()?.to_vec()))),
            TEXT | MORE_TEXT => text.extend_from_slice(input.bytes()?),
            _ => return Err(UNKNOWN_PART),
        }
        Ok((tag == TEXT).then(|| {
            text.shrink_to_fit();
            Arc::new(mem::take(text))
        }))
    }
}
