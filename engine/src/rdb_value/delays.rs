//! A stream's delayed entries in the payload of `DUMP`.
//!
//! The RDB format has no place for them, so they follow the value, where Redis does not look: the
//! marker, the next serial number, and each entry's name and tail as
//! [they are stored](crate::value::stream::delays), both as bytes.

use crate::disk::wire::{Input, Malformed, put_bytes, put_number};
use crate::value::Value;
use crate::value::members::Entry;
use crate::value::stream::delays::Delays;

const MARKER: &[u8] = b"ringtide-delays";
/// A slice ends with the entry that takes it to this size.
const SLICE_BYTES: usize = 64 << 10;

/// Writes them a slice at a time.
pub struct Trailer {
    delays: Delays,
    /// How many entries are written, once the marker is.
    written: Option<usize>,
}

impl Trailer {
    /// `None` if the value has no delayed entries.
    pub fn of(value: &Value) -> Option<Self> {
        let Value::Stream(stream) = value else {
            return None;
        };
        Some(Self {
            delays: stream.delays().filter(|it| it.len() > 0)?.clone(),
            written: None,
        })
    }

    pub fn has_begun(&self) -> bool {
        self.written.is_some()
    }

    pub fn rewind(&mut self) {
        self.written = None;
    }

    /// Returns whether that was the last slice.
    pub fn write_some(&mut self, out: &mut Vec<u8>) -> bool {
        let (end, len) = (out.len() + SLICE_BYTES, self.delays.len());
        let written = self.written.get_or_insert_with(|| {
            out.extend_from_slice(MARKER);
            put_number(out, self.delays.next_serial());
            0
        });
        for entry in self.delays.run().slice(*written..len).iter() {
            put_bytes(out, entry.name);
            put_bytes(out, entry.tail);
            *written += 1;
            if out.len() >= end {
                break;
            }
        }
        *written == len
    }
}

/// `rest` is what a payload has after its value.
pub(super) fn read(rest: &[u8], value: &mut Value) -> Result<(), Malformed> {
    let (Value::Stream(stream), Some(rest)) = (value, rest.strip_prefix(MARKER)) else {
        return Ok(());
    };
    let input = &mut Input(rest);
    let mut delays = Delays::starting_at(input.number()?);
    while !input.is_empty() {
        let (name, tail) = (input.bytes()?, input.bytes()?);
        delays.restore(Entry { name, tail })?;
    }
    stream.restore_delays(delays);
    Ok(())
}
