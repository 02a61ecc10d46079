//! `cmsgpack`: Lua values as MessagePack, and back.

use rmp::{Marker, decode, encode};

use super::{Argument, Environment, Raise, check_length};
use crate::script::stack::{Slot, Stack, Value};

/// A table that is nested deeper is packed as nil, which also ends a cycle.
const MAX_PACKED_DEPTH: usize = 16;
const MAX_UNPACKED_DEPTH: usize = 1000;
const CUT_SHORT: &str = "Missing bytes in input.";

pub fn pack(stack: &mut Stack, environment: &mut Environment) -> Result<(), Raise> {
    if stack.argument_count() == 0 {
        return Err("bad argument #0 to 'pack' (MessagePack pack needs input.)".into());
    }
    for slot in 1..=stack.argument_count() {
        write(stack, slot, 0, environment)?;
    }
    stack.push(Value::String(&environment.scratch));
    Ok(())
}

fn write(stack: &mut Stack, slot: Slot, depth: usize, to: &mut Environment) -> Result<(), Raise> {
    let out = &mut to.scratch;
    let is_written = match stack.get(slot) {
        Value::String(bytes) => {
            let header = encode::write_str_len(out, bytes.len() as u32);
            out.extend_from_slice(bytes);
            header.is_ok()
        }
        Value::Number(number) if crate::script::number::truncate(number) as f64 == number => {
            encode::write_sint(out, number as i64).is_ok()
        }
        Value::Number(number) if f64::from(number as f32) == number => {
            encode::write_f32(out, number as f32).is_ok()
        }
        Value::Number(number) => encode::write_f64(out, number).is_ok(),
        Value::Boolean(flag) => encode::write_bool(out, flag).is_ok(),
        Value::Table if depth < MAX_PACKED_DEPTH => return write_table(stack, slot, depth + 1, to),
        _ => encode::write_nil(out).is_ok(),
    };
    assert!(is_written, "a vector takes all");
    check_length(out, to.memory_limit)
}

fn write_table(
    stack: &mut Stack,
    table: Slot,
    depth: usize,
    to: &mut Environment,
) -> Result<(), Raise> {
    stack.reserve()?;
    let (mut len, mut highest_index) = (0, 0);
    stack.each_pair(table, |stack, key| {
        len += 1;
        highest_index = highest_index.max(match stack.get(key) {
            Value::Number(index) if index >= 1.0 && index.fract() == 0.0 => index as u32,
            _ => u32::MAX,
        });
        Ok::<_, Raise>(())
    })?;
    if highest_index != len {
        encode::write_map_len(&mut to.scratch, len).expect("a vector takes all");
        return stack.each_pair(table, |stack, key| {
            write(stack, key, depth, to)?;
            write(stack, key + 1, depth, to)
        });
    }
    encode::write_array_len(&mut to.scratch, len).expect("a vector takes all");
    for index in 1..=len as usize {
        let item = stack.push_item(table, index);
        write(stack, item, depth, to)?;
        stack.pop(1);
    }
    check_length(&to.scratch, to.memory_limit)
}

pub fn unpack(stack: &mut Stack, _: &mut Environment) -> Result<(), Raise> {
    let bytes = Argument::of(stack, "unpack", 1).bytes()?;
    read_some(stack, &mut &bytes[..], usize::MAX)
}

pub fn unpack_one(stack: &mut Stack, _: &mut Environment) -> Result<(), Raise> {
    let offset = Argument::of(stack, "unpack_one", 2).integer_or(0)?;
    unpack_part(stack, "unpack_one", 1, offset)
}

pub fn unpack_limit(stack: &mut Stack, _: &mut Environment) -> Result<(), Raise> {
    let limit = Argument::of(stack, "unpack_limit", 2).number()? as i64;
    let offset = Argument::of(stack, "unpack_limit", 3).integer_or(0)?;
    unpack_part(stack, "unpack_limit", limit, offset)
}

/// Before the values comes the offset of the next, or -1 at the end.
fn unpack_part(
    stack: &mut Stack,
    name: &'static str,
    limit: i64,
    offset: i64,
) -> Result<(), Raise> {
    let bytes = Argument::of(stack, name, 1).bytes()?;
    let len = bytes.len();
    if limit < 0 || offset < 0 {
        let lead = "Invalid request to unpack with offset of";
        return Err(format!("{lead} {offset} and limit of {limit}.").into());
    }
    let Some(start) = bytes.get(offset as usize..) else {
        return Err(format!("Start offset {offset} greater than input length {len}.").into());
    };
    if limit == 0 && offset == 0 {
        return read_some(stack, &mut &*start, usize::MAX);
    }
    stack.push(Value::Nil);
    let (next, mut rest) = (stack.top(), start);
    read_some(stack, &mut rest, limit as usize)?;
    stack.push(Value::Number(match rest {
        [] => -1.0,
        _ => (len - rest.len()) as f64,
    }));
    stack.replace(next);
    Ok(())
}

fn read_some(stack: &mut Stack, input: &mut &[u8], limit: usize) -> Result<(), Raise> {
    for _ in 0..limit {
        if input.is_empty() {
            break;
        }
        stack.reserve()?;
        read(stack, input, 0)?;
    }
    Ok(())
}

fn read(stack: &mut Stack, input: &mut &[u8], depth: usize) -> Result<(), Raise> {
    use Marker::*;
    let value = match Marker::from_u8(*input.first().ok_or(CUT_SHORT)?) {
        Null => decode::read_nil(input).ok().map(|()| Value::Nil),
        True | False => decode::read_bool(input).ok().map(Value::Boolean),
        FixPos(_) | FixNeg(_) | U8 | U16 | U32 | U64 | I8 | I16 | I32 | I64 => {
            decode::read_int(input).ok().map(Value::Number)
        }
        F32 => decode::read_f32(input)
            .ok()
            .map(f64::from)
            .map(Value::Number),
        F64 => decode::read_f64(input).ok().map(Value::Number),
        FixStr(_) | Str8 | Str16 | Str32 => decode::read_str_len(input)
            .ok()
            .and_then(|len| input.split_off(..len as usize))
            .map(Value::String),
        _ if depth == MAX_UNPACKED_DEPTH => return Err("stack overflow".into()),
        FixArray(_) | Array16 | Array32 => {
            let len = decode::read_array_len(input).map_err(|_| CUT_SHORT)? as usize;
            stack.reserve()?;
            let table = stack.push_table(len.min(input.len()).min(256), 0);
            for index in 1..=len {
                read(stack, input, depth + 1)?;
                stack.set_item(table, index);
            }
            return Ok(());
        }
        FixMap(_) | Map16 | Map32 => {
            let len = decode::read_map_len(input).map_err(|_| CUT_SHORT)? as usize;
            stack.reserve()?;
            let table = stack.push_table(0, len.min(input.len()).min(256));
            for _ in 0..len {
                read(stack, input, depth + 1)?;
                read(stack, input, depth + 1)?;
                if !stack.set_pair(table) {
                    return Err("table index is nil".into());
                }
            }
            return Ok(());
        }
        _ => return Err("Bad data format in input.".into()),
    };
    stack.push(value.ok_or(CUT_SHORT)?);
    Ok(())
}
