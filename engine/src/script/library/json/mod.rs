//! `cjson`. serde_json reads and writes its strings. The rest is a dialect with rules of its own:
//! strings of any bytes, `NaN` and hexadecimal numbers, and errors that scripts may match.

mod read;
mod write;

use super::{Argument, Environment, Raise};
use crate::script::stack::{Stack, Value};

/// Whatever the settings allow, the machine stack allows no more.
const MAX_DEPTH: usize = 1000;
/// The field of a metatable that makes an empty table an array.
const ARRAY_MARK: &str = "__is_cjson_array";

#[derive(Clone, Copy, PartialEq, Eq)]
enum InvalidNumbers {
    Refused,
    Written,
    Null,
}

/// A script holds these as a list, in this order.
#[derive(Clone, Copy)]
struct Settings {
    encode_depth: usize,
    decode_depth: usize,
    digits: usize,
    converts_sparse: bool,
    sparse_ratio: usize,
    sparse_safe_len: usize,
    encodes_invalid: InvalidNumbers,
    decodes_invalid: bool,
    marks_arrays: bool,
}

impl Settings {
    const DEFAULT: Self = Self {
        encode_depth: MAX_DEPTH,
        decode_depth: MAX_DEPTH,
        digits: 14,
        converts_sparse: false,
        sparse_ratio: 2,
        sparse_safe_len: 10,
        encodes_invalid: InvalidNumbers::Refused,
        decodes_invalid: true,
        marks_arrays: false,
    };

    /// From the first argument, which the sandbox puts before the script's own.
    fn read(stack: &mut Stack) -> Self {
        let Value::Table = stack.argument(1) else {
            return Self::DEFAULT;
        };
        let mut setting = |index| {
            let slot = stack.push_item(1, index);
            let number = match stack.get(slot) {
                Value::Number(number) => number as usize,
                Value::Boolean(flag) => flag.into(),
                _ => 2,
            };
            stack.pop(1);
            number
        };
        let choices = [
            InvalidNumbers::Refused,
            InvalidNumbers::Written,
            InvalidNumbers::Null,
        ];
        Self {
            encode_depth: setting(1).min(MAX_DEPTH),
            decode_depth: setting(2).min(MAX_DEPTH),
            digits: setting(3),
            converts_sparse: setting(4) == 1,
            sparse_ratio: setting(5),
            sparse_safe_len: setting(6),
            encodes_invalid: choices[setting(7)],
            decodes_invalid: setting(8) == 1,
            marks_arrays: setting(9) == 1,
        }
    }
}

pub fn defaults(stack: &mut Stack, environment: &mut Environment) -> Result<(), Raise> {
    environment.has_run_state = true;
    let (defaults, count) = (Settings::DEFAULT, |count| Value::Number(count as f64));
    let keeps_buffer = true;
    for value in [
        count(defaults.encode_depth),
        count(defaults.decode_depth),
        count(defaults.digits),
        Value::Boolean(defaults.converts_sparse),
        count(defaults.sparse_ratio),
        count(defaults.sparse_safe_len),
        Value::Boolean(defaults.encodes_invalid == InvalidNumbers::Written),
        Value::Boolean(defaults.decodes_invalid),
        Value::Boolean(defaults.marks_arrays),
        Value::Boolean(keeps_buffer),
    ] {
        stack.push(value);
    }
    Ok(())
}

fn sole_argument<'a>(stack: &Stack<'a>, function: &'static str) -> Result<Argument<'a>, Raise> {
    let argument = Argument {
        position: 1,
        ..Argument::of(stack, function, 2)
    };
    match stack.argument_count() {
        2 => Ok(argument),
        _ => Err(argument.bad("expected 1 argument")),
    }
}

pub fn encode(stack: &mut Stack, environment: &mut Environment) -> Result<(), Raise> {
    sole_argument(stack, "encode")?;
    let mut encoder = write::Encoder {
        settings: Settings::read(stack),
        memory_limit: environment.memory_limit,
        out: &mut environment.scratch,
    };
    encoder.value(stack, 2, 0)?;
    stack.push(Value::String(&environment.scratch));
    Ok(())
}

pub fn decode(stack: &mut Stack, _: &mut Environment) -> Result<(), Raise> {
    let text = sole_argument(stack, "decode")?.bytes()?;
    read::push_document(&text, Settings::read(stack), stack)
}
