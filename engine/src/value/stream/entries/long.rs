//! Writing an entry that has a block to itself a part at a time, from that block's own bytes.

use std::ops::Range;

use ringtide_resp::{Protocol, Writer};

use super::Entries;
use super::block::View;
use super::codec::{Codes, Entry, SPELLED_OUT};
use crate::disk::blob::Blob;

/// An entry whose block is no longer than this is always written whole.
const SHORT_BYTES: usize = 16 << 10;

/// The names and values that an entry has yet to write.
pub struct LongEntry {
    block: Blob,
    /// The codes of the texts that have not begun.
    codes: Range<usize>,
    /// The rest of the one that has.
    text: Option<Range<usize>>,
    /// What follows the entry's fields.
    pub suffix: Vec<u8>,
}

impl Entries {
    /// If the entry would take `out` beyond `end`, and can be written in parts, writes it as far as
    /// its first name and returns the rest.
    #[inline]
    pub(super) fn begin_long(
        &self,
        (block, entry): (View, &Entry),
        end: usize,
        out: &mut Vec<u8>,
    ) -> Option<LongEntry> {
        let is_long = block.bytes.len() > SHORT_BYTES && out.len() + block.bytes.len() > end;
        if !is_long || block.outline.count() > 1 {
            return None;
        }
        let sealed = self.sealed.get(block.outline.base().to_u128())?;
        LongEntry::begin(sealed.body.warm()?, entry, out)
    }
}

impl LongEntry {
    #[cold]
    fn begin(block: &Blob, entry: &Entry, out: &mut Vec<u8>) -> Option<Self> {
        let (SPELLED_OUT, mut codes) = entry.open(block)? else {
            return None;
        };
        let text_count = usize::try_from(codes.varint()?).ok()?.checked_mul(2)?;
        let rest = Self {
            block: block.clone(),
            codes: codes.at..codes.block.len(),
            text: None,
            suffix: Vec::new(),
        };
        let mut writer = Writer::new(out, Protocol::Resp2);
        writer.array(2);
        entry.id.write(&mut writer);
        writer.array(text_count);
        Some(rest)
    }

    /// Writes on until `out` is about as long as `end`. Returns whether the entry is complete.
    pub fn write_some(&mut self, end: usize, out: &mut Vec<u8>) -> bool {
        while out.len() < end {
            let text = match self.text.take() {
                Some(text) => text,
                None if self.codes.is_empty() => {
                    out.extend_from_slice(&self.suffix);
                    return true;
                }
                None => self.begin_text(out),
            };
            let cut = text.end.min(text.start + end.saturating_sub(out.len()));
            out.extend_from_slice(&self.block[text.start..cut]);
            match cut < text.end {
                true => self.text = Some(cut..text.end),
                false => out.extend_from_slice(b"\r\n"),
            }
        }
        false
    }

    fn begin_text(&mut self, out: &mut Vec<u8>) -> Range<usize> {
        let mut codes = Codes {
            block: &self.block[..self.codes.end],
            at: self.codes.start,
        };
        let text = codes
            .literal()
            .expect("a block is checked when it is loaded");
        self.codes.start = codes.at;
        out.push(b'$');
        out.extend_from_slice(itoa::Buffer::new().format(text.len()).as_bytes());
        out.extend_from_slice(b"\r\n");
        text
    }
}
