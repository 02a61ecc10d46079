//! The snapshot of one value, written and read a slice at a time.

use crate::disk::bulk::{Sink, Source};
use crate::disk::wire::{Input, Malformed};
use crate::value::codec::Slice;
use crate::value::{Loading, Saving, Value};

pub struct ValueWriter(Saving);

impl ValueWriter {
    pub fn new(value: Value) -> Self {
        Self(Saving::new(value))
    }

    /// Appends a slice of whole parts. Returns whether it was the last.
    pub fn write_some(&mut self, out: &mut Vec<u8>, sink: &mut dyn Sink) -> bool {
        self.0.write_parts(&mut Slice::new(out, sink))
    }

    pub fn into_value(self) -> Value {
        self.0.into_value()
    }
}

#[derive(Default)]
pub struct ValueReader(Option<Loading>);

impl ValueReader {
    /// Reads until the value ends, or else the input does. After a value or an error, the reader
    /// is as new.
    pub fn read_some(
        &mut self,
        input: &mut Input,
        source: &mut dyn Source,
    ) -> Result<Option<Value>, Malformed> {
        while !input.is_empty() {
            let tag = input.byte()?;
            let mut loading = self.0.take().map_or_else(|| Loading::new(tag), Ok)?;
            if let Some(value) = loading.read_part(tag, input, source)? {
                return Ok(Some(value));
            }
            self.0 = Some(loading);
        }
        Ok(None)
    }
}
