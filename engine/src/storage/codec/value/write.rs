//! Writes a value a slice at a time.

use super::tag;
use super::write_stream::StreamCursor;
use crate::disk::blob::Blob;
use crate::disk::bulk::{Place, Sink};
use crate::disk::cold::ColdBlob;
use crate::disk::wire::put_bytes;
use crate::keyspace::Value;
use crate::value::list::{End, List};

/// A slice ends with the part that takes it to this size, counting what went to the sink.
const SLICE_BYTES: usize = 32 << 10;

/// Where one slice goes.
pub(super) struct Slice<'a> {
    pub out: &'a mut Vec<u8>,
    sink: &'a mut dyn Sink,
    start: usize,
    stored_bytes: usize,
    waits_for_disk: bool,
}

impl Slice<'_> {
    pub fn has_room(&self) -> bool {
        self.out.len() - self.start + self.stored_bytes < SLICE_BYTES && !self.waits_for_disk
    }

    /// Stores the blob first if it has no place.
    pub fn place(&mut self, blob: &Blob) -> Place {
        self.sink.keep(blob.home()).unwrap_or_else(|| {
            self.stored_bytes += blob.len();
            self.sink.store(blob.home(), blob)
        })
    }

    /// `None` ends the slice, and the next has to ask again.
    pub fn place_cold<'p>(
        &mut self,
        blob: &ColdBlob,
        mut following: impl Iterator<Item = &'p ColdBlob>,
    ) -> Option<Place> {
        let place = self.sink.place_cold(blob, &mut following);
        self.waits_for_disk = place.is_none();
        if place.is_some_and(|place| place != blob.place()) {
            self.stored_bytes += blob.stored_bytes() as usize;
        }
        place
    }
}

pub struct ValueWriter {
    value: Value,
    text_offset: usize,
    /// Among a list's sealed chunks, once its start is written.
    list_cursor: Option<u128>,
    stream_cursor: StreamCursor,
}

impl ValueWriter {
    pub fn new(value: Value) -> Self {
        Self {
            value,
            text_offset: 0,
            list_cursor: None,
            stream_cursor: StreamCursor::default(),
        }
    }

    /// Appends a slice of whole parts. Returns whether it was the last.
    pub fn write_some(&mut self, out: &mut Vec<u8>, sink: &mut dyn Sink) -> bool {
        let slice = &mut Slice {
            start: out.len(),
            out,
            sink,
            stored_bytes: 0,
            waits_for_disk: false,
        };
        match &self.value {
            Value::String(text) => write_text(text, &mut self.text_offset, slice.out),
            Value::List(list) => write_list(list, &mut self.list_cursor, slice),
            Value::Stream(stream) => self.stream_cursor.write_some(stream, slice),
        }
    }

    pub fn into_value(self) -> Value {
        self.value
    }
}

fn write_text(text: &[u8], offset: &mut usize, out: &mut Vec<u8>) -> bool {
    let end = text.len().min(*offset + SLICE_BYTES);
    let is_last = end == text.len();
    out.push(if is_last { tag::TEXT } else { tag::MORE_TEXT });
    put_bytes(out, &text[*offset..end]);
    *offset = end;
    is_last
}

fn write_list(list: &List, cursor: &mut Option<u128>, slice: &mut Slice) -> bool {
    let cursor = cursor.get_or_insert_with(|| {
        slice.out.push(tag::LIST);
        write_open_chunk(list.open_bytes(End::Left), slice.out);
        0
    });
    while slice.has_room() {
        let Some((chunk, next)) = list.sealed_at(*cursor) else {
            write_open_chunk(list.open_bytes(End::Right), slice.out);
            slice.out.push(tag::END);
            return true;
        };
        slice.out.push(tag::SEALED_CHUNK);
        slice.place(chunk).write(slice.out);
        *cursor = next;
    }
    false
}

fn write_open_chunk(bytes: &[u8], out: &mut Vec<u8>) {
    if !bytes.is_empty() {
        out.push(tag::OPEN_CHUNK);
        put_bytes(out, bytes);
    }
}
