//! `struct`: binary records that a format string describes.

use super::{Argument, Environment, Raise, check_length};
use crate::script::stack::{Stack, Value};

const MAX_INTEGER_BYTES: usize = 32;
const NATIVE_ALIGNMENT: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Signed,
    Unsigned,
    Float,
    Padding,
    /// Of length 0: as long as the string, or as the number that was read before it.
    Bytes,
    Terminated,
}

struct Field {
    kind: Kind,
    len: usize,
    /// Comes before it.
    padding: usize,
}

struct Format<'a> {
    argument: Argument<'a>,
    rest: &'a [u8],
    is_big_endian: bool,
    alignment: usize,
}

impl<'a> Format<'a> {
    fn new(argument: Argument<'a>, rest: &'a [u8]) -> Self {
        Self {
            argument,
            rest,
            is_big_endian: cfg!(target_endian = "big"),
            alignment: 1,
        }
    }

    fn count_or(&mut self, default: usize) -> Result<usize, Raise> {
        let len = self
            .rest
            .iter()
            .take_while(|it| it.is_ascii_digit())
            .count();
        let digits = self.rest.split_off(..len).expect("they were counted");
        match String::from_utf8_lossy(digits).parse::<i32>() {
            Ok(count) => Ok(count as usize),
            Err(_) if len == 0 => Ok(default),
            Err(_) => Err("integral size overflow".into()),
        }
    }

    /// The next field, if the record has `offset` bytes before it.
    fn next(&mut self, offset: usize) -> Result<Option<Field>, Raise> {
        while let Some(&letter) = self.rest.split_off_first() {
            let integer = match letter.is_ascii_lowercase() {
                true => Kind::Signed,
                false => Kind::Unsigned,
            };
            let (kind, len) = match letter {
                b'b' | b'B' => (integer, 1),
                b'h' | b'H' => (integer, 2),
                b'l' | b'L' | b'T' => (integer, 8),
                b'i' | b'I' => match self.count_or(4)? {
                    len @ ..=MAX_INTEGER_BYTES => (integer, len),
                    len => {
                        let limit = format!("limit of {MAX_INTEGER_BYTES}");
                        return Err(format!("integral size {len} is larger than {limit}").into());
                    }
                },
                b'f' => (Kind::Float, 4),
                b'd' => (Kind::Float, 8),
                b'x' => (Kind::Padding, 1),
                b'c' => (Kind::Bytes, self.count_or(1)?),
                b's' => (Kind::Terminated, 0),
                other => {
                    self.set_option(other)?;
                    continue;
                }
            };
            let alignment = match kind {
                Kind::Bytes => 1,
                _ => len.clamp(1, self.alignment),
            };
            let padding = (alignment - (offset & (alignment - 1))) & (alignment - 1);
            return Ok(Some(Field { kind, len, padding }));
        }
        Ok(None)
    }

    fn set_option(&mut self, letter: u8) -> Result<(), Raise> {
        match letter {
            b' ' => {}
            b'>' | b'<' => self.is_big_endian = letter == b'>',
            b'!' => match self.count_or(NATIVE_ALIGNMENT)? {
                alignment if alignment.is_power_of_two() => self.alignment = alignment,
                other => return Err(format!("alignment {other} is not a power of 2").into()),
            },
            _ => {
                let complaint = format!("invalid format option '{}'", char::from(letter));
                return Err(self.argument.bad(&complaint));
            }
        }
        Ok(())
    }
}

pub fn pack(stack: &mut Stack, environment: &mut Environment) -> Result<(), Raise> {
    let first = Argument::of(stack, "pack", 1);
    let text = first.bytes()?;
    let (mut format, out) = (Format::new(first, &text), &mut environment.scratch);
    let mut position = 1;
    while let Some(Field { kind, len, padding }) = format.next(out.len())? {
        let start = out.len() + padding;
        out.resize(start, 0);
        position += i32::from(kind != Kind::Padding);
        let argument = Argument {
            value: Some(stack.argument(position)),
            ..Argument::of(stack, "pack", position)
        };
        match kind {
            Kind::Padding => out.push(0),
            Kind::Bytes | Kind::Terminated => {
                let bytes = argument.bytes()?;
                let taken = bytes.get(..if len == 0 { bytes.len() } else { len });
                // Redis names the argument after the one at fault.
                let next = || Argument::of(stack, "pack", position + 1);
                out.extend_from_slice(taken.ok_or_else(|| next().bad("string too short"))?);
                out.extend((kind == Kind::Terminated).then_some(0));
            }
            Kind::Float | Kind::Signed | Kind::Unsigned => {
                let bits = match argument.number()? {
                    number if kind == Kind::Float && len == 4 => (number as f32).to_bits().into(),
                    number if kind == Kind::Float => number.to_bits(),
                    number if number < 0.0 => number as i64 as u64,
                    number => number as u64,
                };
                out.extend_from_slice(&bits.to_le_bytes());
                out.resize(start + len, 0);
                if format.is_big_endian {
                    out[start..].reverse();
                }
            }
        }
        check_length(out, environment.memory_limit)?;
    }
    stack.push(Value::String(out));
    Ok(())
}

pub fn unpack(stack: &mut Stack, _: &mut Environment) -> Result<(), Raise> {
    let [first, second, third] = [1, 2, 3].map(|position| Argument::of(stack, "unpack", position));
    let (text, data) = (first.bytes()?, second.bytes()?);
    let mut offset = match third.integer_or(1)? {
        position @ 1.. => position as usize - 1,
        _ => return Err(third.bad("offset must be 1 or greater")),
    };
    let mut format = Format::new(first, &text);
    while let Some(Field {
        kind,
        mut len,
        padding,
    }) = format.next(offset)?
    {
        stack.reserve()?;
        if kind == Kind::Bytes && len == 0 {
            let Value::Number(count) = stack.get(stack.top()) else {
                return Err("format 'c0' needs a previous size".into());
            };
            len = if count < 0.0 {
                usize::MAX
            } else {
                count as usize
            };
            stack.pop(1);
        }
        offset += padding;
        let rest = data.get(offset..).filter(|rest| len <= rest.len());
        let rest = rest.ok_or_else(|| second.bad("data string too short"))?;
        match kind {
            Kind::Padding => {}
            Kind::Bytes => stack.push(Value::String(&rest[..len])),
            Kind::Terminated => {
                len = 1 + memchr::memchr(0, rest).ok_or("unfinished string in data")?;
                stack.push(Value::String(&rest[..len - 1]));
            }
            _ => stack.push(Value::Number(read_number(kind, &rest[..len], &format))),
        }
        offset += len;
    }
    stack.push(Value::Number((offset + 1) as f64));
    Ok(())
}

fn read_number(kind: Kind, bytes: &[u8], format: &Format) -> f64 {
    let append = |bits: u64, &byte| bits << 8 | u64::from(byte);
    let bits = match format.is_big_endian {
        true => bytes.iter().fold(0, append),
        false => bytes.iter().rev().fold(0, append),
    };
    let unused = 64 - 8 * bytes.len().clamp(1, 8);
    match kind {
        Kind::Float if bytes.len() == 4 => f32::from_bits(bits as u32).into(),
        Kind::Float => f64::from_bits(bits),
        Kind::Signed => ((bits << unused) as i64 >> unused) as f64,
        _ => bits as f64,
    }
}

pub fn size(stack: &mut Stack, _: &mut Environment) -> Result<(), Raise> {
    let first = Argument::of(stack, "size", 1);
    let text = first.bytes()?;
    let (mut format, mut size) = (Format::new(first, &text), 0);
    while let Some(Field { kind, len, padding }) = format.next(size)? {
        match kind {
            Kind::Terminated => return Err(first.bad("option 's' has no fixed size")),
            Kind::Bytes if len == 0 => return Err(first.bad("option 'c0' has no fixed size")),
            _ => size += padding + len,
        }
    }
    stack.push(Value::Number(size as f64));
    Ok(())
}
