//! The lengths, strings and times that values and files are made of, and their checksum.

use crc::{Digest, Table};

use crate::rdb_value::input::CHECKSUM;
use crate::value::members::{Entry, Run};

/// A slice ends with the item that takes it to this size.
pub const SLICE_BYTES: usize = 64 << 10;

#[derive(Clone)]
pub struct Checksum(Digest<'static, u64, Table<16>>);

impl Checksum {
    pub fn new() -> Self {
        Self(CHECKSUM.digest())
    }

    pub fn cover(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.0.clone().finalize().to_le_bytes());
    }
}

/// Where one slice goes. `rdb_value/input.rs` describes the forms.
pub struct Slice<'a> {
    out: &'a mut Vec<u8>,
    end: usize,
}

impl<'a> Slice<'a> {
    pub fn new(out: &'a mut Vec<u8>) -> Self {
        Self {
            end: out.len() + SLICE_BYTES,
            out,
        }
    }

    pub fn has_room(&self) -> bool {
        self.out.len() < self.end
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        self.out.extend_from_slice(bytes);
    }

    pub fn length(&mut self, length: u64) {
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

    pub fn string(&mut self, bytes: &[u8]) {
        self.length(bytes.len() as u64);
        self.bytes(bytes);
    }

    pub fn time_ms(&mut self, time_ms: Option<u64>) {
        self.bytes(&time_ms.unwrap_or(u64::MAX).to_le_bytes());
    }

    /// Writes the count, unless an earlier slice has.
    pub(super) fn begin<'w>(
        &mut self,
        written: &'w mut Option<usize>,
        count: usize,
    ) -> &'w mut usize {
        written.get_or_insert_with(|| {
            self.length(count as u64);
            0
        })
    }

    /// Writes at least one of the items, and returns the new count of those written.
    pub(super) fn each<T>(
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

    pub(super) fn members<'r>(
        &mut self,
        written: &mut Option<usize>,
        run: Run<'r>,
        write: impl Fn(&mut Self, Entry<'r>),
    ) -> bool {
        let written = self.begin(written, run.len());
        self.each(written, run.slice(*written..run.len()).iter(), write) == run.len()
    }
}
