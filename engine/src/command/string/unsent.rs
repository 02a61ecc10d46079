//! Strings that are too long to be copied into a reply at once.

use std::collections::VecDeque;
use std::ops::Range;

use ringtide_resp::{Protocol, Writer};

use crate::client::StreamedReply;
use crate::command::Context;
use crate::value::string::Text;

pub const SLICE_BYTES: usize = 128 * 1024;

/// A snapshot of a string, and the part of it that is wanted.
pub type Excerpt = (Text, Range<usize>);

/// Snapshots of the values that a reply still owes. `None` is a null.
pub struct Unsent {
    values: VecDeque<Option<Excerpt>>,
    /// How much of the first value has been written.
    written: usize,
    protocol: Protocol,
}

impl Unsent {
    /// Ends a reply with these values: at once if they are short, and else in slices.
    pub fn reply_with(context: &mut Context, values: Vec<Option<Text>>) {
        let excerpts = values.into_iter().map(|value| {
            let range = 0..value.as_ref()?.len();
            Some((value?, range))
        });
        let mut unsent = Self::new(excerpts, context.reply.protocol());
        if !unsent.write_some(context.reply.buffer()) {
            context.continue_with(unsent);
        }
    }

    pub fn new(values: impl IntoIterator<Item = Option<Excerpt>>, protocol: Protocol) -> Self {
        Self {
            values: values.into_iter().collect(),
            written: 0,
            protocol,
        }
    }
}

impl StreamedReply for Unsent {
    fn write_some(&mut self, out: &mut Vec<u8>) -> bool {
        let limit = out.len() + SLICE_BYTES;
        while let Some(value) = self.values.front().filter(|_| out.len() < limit) {
            if let Some((text, range)) = value {
                let value = &text[range.clone()];
                if self.written == 0 {
                    let mut digits = itoa::Buffer::new();
                    out.push(b'$');
                    out.extend_from_slice(digits.format(value.len()).as_bytes());
                    out.extend_from_slice(b"\r\n");
                }
                let end = value.len().min(self.written + SLICE_BYTES);
                out.extend_from_slice(&value[self.written..end]);
                self.written = end;
                if end < value.len() {
                    return false;
                }
                out.extend_from_slice(b"\r\n");
            } else {
                Writer::new(out, self.protocol).null_bulk();
            }
            self.values.pop_front();
            self.written = 0;
        }
        self.values.is_empty()
    }
}
