//! Replies as Lua values, and Lua values as replies.

use ringtide_resp::{Protocol, Token, Writer, token};

use super::number;
use super::stack::{Slot, Stack, StackFull, Value};

/// How deep the tables of a script's result may nest.
const MAX_DEPTH: usize = 1000;
/// Marks an error that `INFO errorstats` has counted. Redis gives it this name.
const COUNTED: &str = "ignore_error_stats_update";

/// Pushes the first of some whole replies, and takes it off them.
pub fn push_reply(stack: &mut Stack, replies: &mut &[u8]) -> Result<(), StackFull> {
    let (first, len) = token(replies).ok().flatten().expect("a reply is whole");
    *replies = &replies[len..];
    match first {
        Token::Bulk(bytes) => stack.push(Value::String(bytes)),
        Token::Integer(integer) => stack.push(Value::Number(integer as f64)),
        Token::NullBulk | Token::NullArray => stack.push(Value::Boolean(false)),
        Token::Null => stack.push(Value::Nil),
        Token::Boolean(flag) => stack.push(Value::Boolean(flag)),
        Token::Array(len) => {
            stack.reserve()?;
            let table = stack.push_table(len, 0);
            for index in 1..=len {
                push_reply(stack, replies)?;
                stack.set_item(table, index);
            }
        }
        Token::Simple(text) => push_tagged(stack, "ok", Value::String(text)),
        Token::Double(number) => push_tagged(stack, "double", Value::Number(number)),
        Token::BigNumber(digits) => {
            push_tagged(stack, "big_number", Value::String(digits.as_bytes()));
        }
        Token::Error(text) | Token::BulkError(text) => {
            push_tagged(stack, "err", Value::String(text));
            stack.set_field(stack.top(), COUNTED, Value::Boolean(true));
        }
        Token::Verbatim { format, text } => {
            push_nested(stack, "verbatim_string", |stack, table| {
                stack.set_field(table, "format", Value::String(&format));
                stack.set_field(table, "string", Value::String(text));
                Ok(())
            })?
        }
        Token::Map(len) => push_nested(stack, "map", |stack, table| {
            for _ in 0..len {
                push_reply(stack, replies)?;
                push_reply(stack, replies)?;
                stack.set_pair(table);
            }
            Ok(())
        })?,
        Token::Set(len) => push_nested(stack, "set", |stack, table| {
            for _ in 0..len {
                push_reply(stack, replies)?;
                stack.push(Value::Boolean(true));
                stack.set_pair(table);
            }
            Ok(())
        })?,
        other => panic!("no command that a script may call replies with {other:?}"),
    }
    Ok(())
}

/// Pushes `{tag = value}`.
pub fn push_tagged(stack: &mut Stack, tag: &str, value: Value) {
    let table = stack.push_table(0, 1);
    stack.set_field(table, tag, value);
}

/// Pushes `{tag = {…}}`.
fn push_nested(
    stack: &mut Stack,
    tag: &str,
    fill: impl FnOnce(&mut Stack, Slot) -> Result<(), StackFull>,
) -> Result<(), StackFull> {
    stack.reserve()?;
    let outer = stack.push_table(0, 1);
    stack.push(Value::String(tag.as_bytes()));
    let inner = stack.push_table(0, 0);
    fill(stack, inner)?;
    stack.set_pair(outer);
    Ok(())
}

/// Whether the value is an error that a command has counted.
pub fn is_counted_error(stack: &mut Stack, slot: Slot) -> bool {
    let Value::Table = stack.get(slot) else {
        return false;
    };
    let mark = stack.push_field(slot, COUNTED);
    let is_counted = matches!(stack.get(mark), Value::Boolean(true));
    stack.pop(1);
    is_counted
}

/// Tables can share their parts, so a small value can have a reply of any length.
pub struct TooLong;

pub struct ResultWriter<'a, 'w> {
    pub reply: &'a mut Writer<'w>,
    /// What the script has chosen with `redis.setresp`.
    pub script_protocol: Protocol,
    /// The length that the reply's buffer may reach.
    pub end: usize,
}

impl ResultWriter<'_, '_> {
    pub fn write(&mut self, stack: &mut Stack, slot: Slot, depth: usize) -> Result<(), TooLong> {
        match stack.get(slot) {
            Value::String(bytes) => self.reply.bulk(bytes),
            Value::Number(number) => self.reply.integer(number::truncate(number)),
            Value::Boolean(flag) if self.script_protocol == Protocol::Resp3 => {
                self.reply.boolean(flag);
            }
            Value::Boolean(true) => self.reply.integer(1),
            Value::Table => {
                let top = stack.top();
                if depth == MAX_DEPTH || stack.reserve().is_err() {
                    self.reply.error("ERR reached lua stack limit");
                } else {
                    self.write_table(stack, slot, depth + 1)?;
                }
                stack.pop(stack.top() - top);
            }
            _ => self.reply.null_bulk(),
        }
        match self.reply.buffer().len() > self.end {
            true => Err(TooLong),
            false => Ok(()),
        }
    }

    fn write_table(&mut self, stack: &mut Stack, table: Slot, depth: usize) -> Result<(), TooLong> {
        for tag in [
            "err",
            "ok",
            "double",
            "big_number",
            "verbatim_string",
            "map",
            "set",
        ] {
            let slot = stack.push_field(table, tag);
            match (tag, stack.get(slot)) {
                ("err", Value::String(text)) => self.reply.error(up_to_zero(text)),
                ("ok", Value::String(text)) => self.write_line(b'+', up_to_zero(text)),
                ("double", Value::Number(number)) => self.reply.double(number),
                ("big_number", Value::String(digits)) => match self.reply.protocol() {
                    Protocol::Resp2 => self.reply.bulk(one_line(digits).collect::<Vec<_>>()),
                    Protocol::Resp3 => self.write_line(b'(', digits),
                },
                ("verbatim_string", Value::Table) => {
                    let format = stack.push_field(slot, "format");
                    let text = stack.push_field(slot, "string");
                    let (Value::String(format), Value::String(text)) =
                        (stack.get(format), stack.get(text))
                    else {
                        stack.pop(3);
                        continue;
                    };
                    self.reply.verbatim(&String::from_utf8_lossy(format), text);
                }
                ("map" | "set", Value::Table) => {
                    let mut len = 0;
                    stack.each_pair(slot, |_, _| {
                        len += 1;
                        Ok(())
                    })?;
                    match tag {
                        "map" => self.reply.map(len),
                        _ => self.reply.set(len),
                    }
                    stack.each_pair(slot, |stack, key| {
                        let last = key + Slot::from(tag == "map");
                        (key..=last).try_for_each(|slot| self.write(stack, slot, depth))
                    })?;
                }
                _ => {
                    stack.pop(1);
                    continue;
                }
            }
            return Ok(());
        }
        let (mark, mut len) = (self.reply.begin(), 0);
        loop {
            let item = stack.push_item(table, len + 1);
            if let Value::Nil = stack.get(item) {
                self.reply.end_array(mark, len);
                return Ok(());
            }
            self.write(stack, item, depth)?;
            stack.pop(1);
            len += 1;
        }
    }

    fn write_line(&mut self, tag: u8, text: &[u8]) {
        let line = [tag].into_iter().chain(one_line(text)).chain(*b"\r\n");
        self.reply.buffer().extend(line);
    }
}

fn one_line(text: &[u8]) -> impl Iterator<Item = u8> {
    let unbroken = |&byte| {
        if byte == b'\r' || byte == b'\n' {
            b' '
        } else {
            byte
        }
    };
    text.iter().map(unbroken)
}

fn up_to_zero(text: &[u8]) -> &[u8] {
    &text[..memchr::memchr(0, text).unwrap_or(text.len())]
}
