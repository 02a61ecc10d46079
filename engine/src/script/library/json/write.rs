//! Lua values as JSON.

use std::io::{self, Write};

use serde::Serializer as _;
use serde_json::Serializer;
use serde_json::ser::Formatter;

use super::{ARRAY_MARK, InvalidNumbers, Settings};
use crate::script::library::{Raise, check_length};
use crate::script::number;
use crate::script::stack::{Slot, Stack, Value};

/// Writes part of a string, without quotes, and with the two escapes that only cjson uses.
struct Fragment;

impl Formatter for Fragment {
    fn begin_string<W: ?Sized + Write>(&mut self, _: &mut W) -> io::Result<()> {
        Ok(())
    }

    fn end_string<W: ?Sized + Write>(&mut self, _: &mut W) -> io::Result<()> {
        Ok(())
    }

    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        let (text, mut start) = (text.as_bytes(), 0);
        for index in memchr::memchr2_iter(b'/', 0x7f, text) {
            out.write_all(&text[start..index])?;
            out.write_all(if text[index] == b'/' {
                b"\\/"
            } else {
                b"\\u007f"
            })?;
            start = index + 1;
        }
        out.write_all(&text[start..])
    }
}

pub struct Encoder<'a> {
    pub settings: Settings,
    pub memory_limit: usize,
    pub out: &'a mut Vec<u8>,
}

fn unsupported(value: Value, reason: &str) -> Raise {
    format!("Cannot serialise {}: {reason}", value.type_name()).into()
}

impl Encoder<'_> {
    pub fn value(&mut self, stack: &mut Stack, slot: Slot, depth: usize) -> Result<(), Raise> {
        match stack.get(slot) {
            Value::String(bytes) => self.string(bytes),
            Value::Number(number) => self.number(number)?,
            Value::Boolean(true) => self.out.extend_from_slice(b"true"),
            Value::Boolean(false) => self.out.extend_from_slice(b"false"),
            Value::Nil | Value::Null => self.out.extend_from_slice(b"null"),
            Value::Table => self.table(stack, slot, depth + 1)?,
            other => return Err(unsupported(other, "type not supported")),
        }
        check_length(self.out, self.memory_limit)
    }

    fn string(&mut self, bytes: &[u8]) {
        self.out.push(b'"');
        for chunk in bytes.utf8_chunks() {
            let mut serializer = Serializer::with_formatter(&mut *self.out, Fragment);
            let written = serializer.serialize_str(chunk.valid());
            written.expect("a vector takes all");
            self.out.extend_from_slice(chunk.invalid());
        }
        self.out.push(b'"');
    }

    fn number(&mut self, number: f64) -> Result<(), Raise> {
        match self.settings.encodes_invalid {
            _ if number.is_finite() => {
                number::write_general(number, self.settings.digits, self.out)
            }
            InvalidNumbers::Written => number::write_argument(number, self.out),
            InvalidNumbers::Null => self.out.extend_from_slice(b"null"),
            InvalidNumbers::Refused => {
                return Err(unsupported(Value::Number(number), "must not be NaN or Inf"));
            }
        }
        Ok(())
    }

    fn table(&mut self, stack: &mut Stack, table: Slot, depth: usize) -> Result<(), Raise> {
        if depth > self.settings.encode_depth || stack.reserve().is_err() {
            return Err(format!("Cannot serialise, excessive nesting ({depth})").into());
        }
        if let Some(len) = self.array_len(stack, table)? {
            self.out.push(b'[');
            for index in 1..=len {
                self.out.extend((index > 1).then_some(b','));
                let item = stack.push_item(table, index);
                self.value(stack, item, depth)?;
                stack.pop(1);
            }
            self.out.push(b']');
            return Ok(());
        }
        self.out.push(b'{');
        let start = self.out.len();
        stack.each_pair(table, |stack, key| {
            self.out.extend((self.out.len() > start).then_some(b','));
            match stack.get(key) {
                Value::String(bytes) => self.string(bytes),
                Value::Number(number) => {
                    self.out.push(b'"');
                    self.number(number)?;
                    self.out.push(b'"');
                }
                other => return Err(unsupported(other, "table key must be a number or string")),
            }
            self.out.push(b':');
            self.value(stack, key + 1, depth)
        })?;
        self.out.push(b'}');
        Ok(())
    }

    /// `None` if the table is to be an object.
    fn array_len(&self, stack: &mut Stack, table: Slot) -> Result<Option<usize>, Raise> {
        let (mut len, mut count) = (0, 0_usize);
        let all_indices = stack.each_pair(table, |stack, key| match stack.get(key) {
            Value::Number(index) if index >= 1.0 && index.fract() == 0.0 => {
                (len, count) = (len.max(index as usize), count + 1);
                Ok(())
            }
            _ => Err(()),
        });
        if all_indices.is_err() || (len == 0 && !is_marked_array(stack, table)) {
            return Ok(None);
        }
        let Settings {
            sparse_ratio,
            sparse_safe_len,
            ..
        } = self.settings;
        if sparse_ratio == 0 || len <= sparse_safe_len.max(count * sparse_ratio) {
            Ok(Some(len))
        } else if self.settings.converts_sparse {
            Ok(None)
        } else {
            Err(unsupported(Value::Table, "excessively sparse array"))
        }
    }
}

fn is_marked_array(stack: &mut Stack, table: Slot) -> bool {
    stack.push_metatable(table).is_some_and(|metatable| {
        let mark = stack.push_field(metatable, ARRAY_MARK);
        let is_marked = matches!(stack.get(mark), Value::Boolean(true));
        stack.pop(2);
        is_marked
    })
}
