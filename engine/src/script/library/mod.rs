//! The functions of the sandbox that are written in Rust. `sandbox.lua` gives them their names.

mod json;
mod msgpack;
mod records;

use ringtide_resp::Protocol;

use super::stack::{Slot, Stack, StackFull, Value};
use super::{Sha, dialect, number};

/// What a script's library calls can see of its run.
#[derive(Default)]
pub struct Environment {
    pub protocol: Protocol,
    pub memory_limit: usize,
    pub clock_ns: u64,
    /// Whether the script may have changed settings, which the next must not inherit.
    pub has_run_state: bool,
    pub scratch: Vec<u8>,
}

/// The message of a Lua error.
pub struct Raise(String);

impl<T: Into<String>> From<T> for Raise {
    fn from(message: T) -> Self {
        Self(message.into())
    }
}

impl From<StackFull> for Raise {
    fn from(_: StackFull) -> Self {
        "stack overflow".into()
    }
}

/// Its results are what it leaves on the stack.
type Function = fn(&mut Stack, &mut Environment) -> Result<(), Raise>;

#[derive(Clone, Copy)]
pub enum Native {
    Call,
    CheckRights,
    Function(Function),
}

pub const NATIVES: &[(&str, Native)] = &[
    ("call", Native::Call),
    ("acl_check_cmd", Native::CheckRights),
    ("setresp", Native::Function(set_protocol)),
    ("sha1hex", Native::Function(sha1hex)),
    ("log", Native::Function(log)),
    ("clock", Native::Function(clock)),
    ("adapt", Native::Function(adapt)),
    ("json_defaults", Native::Function(json::defaults)),
    ("json_encode", Native::Function(json::encode)),
    ("json_decode", Native::Function(json::decode)),
    ("msgpack_pack", Native::Function(msgpack::pack)),
    ("msgpack_unpack", Native::Function(msgpack::unpack)),
    ("msgpack_unpack_one", Native::Function(msgpack::unpack_one)),
    (
        "msgpack_unpack_limit",
        Native::Function(msgpack::unpack_limit),
    ),
    ("struct_pack", Native::Function(records::pack)),
    ("struct_unpack", Native::Function(records::unpack)),
    ("struct_size", Native::Function(records::size)),
];

/// Leaves `true` and the results, or `false` and a message. Returns how many values that is.
pub fn call(function: Function, mut stack: Stack, environment: &mut Environment) -> Slot {
    stack.push(Value::Boolean(true));
    environment.scratch.clear();
    if let Err(Raise(message)) = function(&mut stack, environment) {
        stack.pop(stack.top() - stack.argument_count());
        stack.push(Value::Boolean(false));
        stack.push(Value::String(message.as_bytes()));
    }
    if environment.scratch.capacity() > 1 << 20 {
        environment.scratch = Vec::new();
    }
    stack.top() - stack.argument_count()
}

/// One argument of a library function, which is converted as Lua does it.
#[derive(Clone, Copy)]
struct Argument<'a> {
    function: &'static str,
    position: Slot,
    value: Option<Value<'a>>,
}

impl<'a> Argument<'a> {
    fn of(stack: &Stack<'a>, function: &'static str, position: Slot) -> Self {
        Self {
            function,
            position,
            value: (position <= stack.argument_count()).then(|| stack.argument(position)),
        }
    }

    fn bad(self, complaint: &str) -> Raise {
        let (position, function) = (self.position, self.function);
        format!("bad argument #{position} to '{function}' ({complaint})").into()
    }

    fn mistyped(self, wanted: &str) -> Raise {
        let found = self.value.map_or("no value", Value::type_name);
        self.bad(&format!("{wanted} expected, got {found}"))
    }

    fn bytes(self) -> Result<std::borrow::Cow<'a, [u8]>, Raise> {
        match self.value {
            Some(Value::String(bytes)) => Ok(bytes.into()),
            Some(Value::Number(number)) if number.is_finite() => {
                let mut digits = Vec::new();
                number::write_general(number, 14, &mut digits);
                Ok(digits.into())
            }
            _ => Err(self.mistyped("string")),
        }
    }

    fn number(self) -> Result<f64, Raise> {
        let number = match self.value {
            Some(Value::Number(number)) => Some(number),
            Some(Value::String(text)) => str::from_utf8(text.trim_ascii())
                .ok()
                .and_then(|text| text.parse().ok()),
            _ => None,
        };
        number.ok_or_else(|| self.mistyped("number"))
    }

    fn integer_or(self, default: i64) -> Result<i64, Raise> {
        match self.value {
            None | Some(Value::Nil) => Ok(default),
            _ => Ok(self.number()? as i64),
        }
    }
}

/// Tables can share their parts, so a small value can encode to any length.
fn check_length(out: &[u8], memory_limit: usize) -> Result<(), Raise> {
    match out.len() > memory_limit.min(1 << 30) {
        true => Err("not enough memory".into()),
        false => Ok(()),
    }
}

fn set_protocol(stack: &mut Stack, environment: &mut Environment) -> Result<(), Raise> {
    environment.protocol = match stack.argument(1) {
        Value::Boolean(true) => Protocol::Resp3,
        _ => Protocol::Resp2,
    };
    Ok(())
}

fn sha1hex(stack: &mut Stack, _: &mut Environment) -> Result<(), Raise> {
    let sha = Sha::of(&Argument::of(stack, "sha1hex", 1).bytes()?);
    stack.push(Value::String(sha.to_string().as_bytes()));
    Ok(())
}

fn log(stack: &mut Stack, _: &mut Environment) -> Result<(), Raise> {
    let text = Argument::of(stack, "log", 2).bytes()?;
    let text = String::from_utf8_lossy(&text[..text.len().min(1024)]);
    match Argument::of(stack, "log", 1).integer_or(0)? {
        0 => tracing::trace!(?text, "a script says"),
        1 => tracing::debug!(?text, "a script says"),
        2 => tracing::info!(?text, "a script says"),
        _ => tracing::warn!(?text, "a script says"),
    }
    Ok(())
}

fn clock(stack: &mut Stack, environment: &mut Environment) -> Result<(), Raise> {
    stack.push(Value::Number(environment.clock_ns as f64 / 1e9));
    Ok(())
}

fn adapt(stack: &mut Stack, _: &mut Environment) -> Result<(), Raise> {
    let text = Argument::of(stack, "loadstring", 1).bytes()?;
    stack.push(Value::String(&dialect::adapt(&text, dialect::Results::All)));
    Ok(())
}
