//! `INCREX`: a counter with bounds and a time to live, in one step.

use std::fmt::Display;

use ringtide_resp::{Protocol, Writer};

use super::counter::{store, text_or_zero};
use super::lifetime::Lifetime;
use super::{LongDouble, errors};
use crate::command::key::{clear_expiry, delete, expire_at};
use crate::command::parse::{canonical_integer, is};
use crate::command::{Context, Error};

/// What differs between counting in integers and in floats.
trait Number: Copy + PartialOrd + Display {
    const ZERO: Self;
    const EVENT: &str;

    fn limits() -> (Self, Self);
    /// An error names `subject`.
    fn read(text: &[u8], subject: &str) -> Result<Self, Error>;
    fn read_stored(text: &[u8]) -> Result<Self, Error>;
    /// `None` beyond the limits.
    fn plus(self, step: Self) -> Option<Self>;
    fn step_from(self, old: Self) -> Result<Self, Error>;
    fn write(self, reply: &mut Writer);
}

impl Number for i64 {
    const ZERO: Self = 0;
    const EVENT: &str = "incrby";

    fn limits() -> (Self, Self) {
        (Self::MIN, Self::MAX)
    }

    fn read(text: &[u8], subject: &str) -> Result<Self, Error> {
        canonical_integer(text).ok_or_else(|| errors::not_an_integer(subject))
    }

    fn read_stored(text: &[u8]) -> Result<Self, Error> {
        Self::read(text, "value")
    }

    fn plus(self, step: Self) -> Option<Self> {
        self.checked_add(step)
    }

    fn step_from(self, old: Self) -> Result<Self, Error> {
        self.checked_sub(old).ok_or(errors::APPLIED_OVERFLOW)
    }

    fn write(self, reply: &mut Writer) {
        reply.integer(self);
    }
}

impl Number for LongDouble {
    const ZERO: Self = Self::ZERO;
    const EVENT: &str = "incrbyfloat";

    fn limits() -> (Self, Self) {
        (-Self::largest(), Self::largest())
    }

    fn read(text: &[u8], subject: &str) -> Result<Self, Error> {
        Self::parse(text).ok_or_else(|| errors::not_a_float(subject))
    }

    fn read_stored(text: &[u8]) -> Result<Self, Error> {
        finite(Self::read(text, "value")?).ok_or(errors::INFINITE_VALUE)
    }

    fn plus(self, step: Self) -> Option<Self> {
        finite(self + step)
    }

    fn step_from(self, old: Self) -> Result<Self, Error> {
        finite(self - old).ok_or(errors::APPLIED_INFINITE)
    }

    /// The writer's own doubles have 64 bits, and would show other digits.
    fn write(self, reply: &mut Writer) {
        match reply.protocol() {
            Protocol::Resp2 => reply.bulk(self.to_string()),
            Protocol::Resp3 => reply.buffer().extend(format!(",{self}\r\n").bytes()),
        }
    }
}

fn finite(number: LongDouble) -> Option<LongDouble> {
    number.is_finite().then_some(number)
}

#[derive(Clone, Copy)]
enum Step {
    Integer(i64),
    Float(LongDouble),
}

#[derive(Default)]
struct Options<'a> {
    step: Option<Step>,
    lower: Option<&'a [u8]>,
    upper: Option<&'a [u8]>,
    saturates: bool,
    lifetime: Lifetime<'a>,
    keeps_existing_expiry: bool,
}

impl<'a> Options<'a> {
    /// No option may be given twice.
    fn parse(words: &[&'a [u8]]) -> Result<Self, Error> {
        let mut options = Self::default();
        let mut words = words.iter();
        while let Some(word) = words.next() {
            let mut operand = || words.next().copied().ok_or(Error::SYNTAX);
            if is(word, "BYINT") && options.step.is_none() {
                options.step = Some(Step::Integer(i64::read(operand()?, "Increment")?));
            } else if is(word, "BYFLOAT") && options.step.is_none() {
                let step = finite(LongDouble::read(operand()?, "Increment")?);
                options.step = Some(Step::Float(step.ok_or(errors::INFINITE_STEP)?));
            } else if is(word, "LBOUND") && options.lower.is_none() {
                options.lower = Some(operand()?);
            } else if is(word, "UBOUND") && options.upper.is_none() {
                options.upper = Some(operand()?);
            } else if is(word, "SATURATE") && !options.saturates {
                options.saturates = true;
            } else if is(word, "ENX") && !options.keeps_existing_expiry {
                options.keeps_existing_expiry = true;
            } else if options.lifetime == Lifetime::Unstated {
                options.lifetime = options.lifetime.and_option(word, &mut words, "PERSIST")?;
            } else {
                return Err(Error::SYNTAX);
            }
            if options.keeps_existing_expiry && options.lifetime == Lifetime::Keyword {
                return Err(Error::SYNTAX);
            }
        }
        Ok(options)
    }

    fn bounds<N: Number>(&self) -> Result<(N, N), Error> {
        let (least, most) = N::limits();
        let lower = self
            .lower
            .map_or(Ok(least), |text| N::read(text, "LBOUND"))?;
        let upper = self
            .upper
            .map_or(Ok(most), |text| N::read(text, "UBOUND"))?;
        if lower > upper {
            return Err(errors::CROSSED_BOUNDS);
        }
        Ok((lower, upper))
    }

    /// The new value, unless it is out of bounds and may not saturate.
    fn advance<N: Number>(&self, old: N, step: N, (lower, upper): (N, N)) -> Option<N> {
        let bound = match old.plus(step) {
            Some(sum) if sum > upper => upper,
            Some(sum) if sum < lower => lower,
            Some(sum) => return Some(sum),
            None if step > N::ZERO => upper,
            None => lower,
        };
        self.saturates.then_some(bound)
    }
}

pub fn increx(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let options = Options::parse(&args[2..])?;
    match options.step.unwrap_or(Step::Integer(1)) {
        Step::Integer(step) => count(context, args, &options, step),
        Step::Float(step) => count(context, args, &options, step),
    }
}

fn count<N: Number>(
    Context { keys, reply, .. }: &mut Context,
    args: &[&[u8]],
    options: &Options,
    step: N,
) -> Result<(), Error> {
    let name = args[1];
    let bounds = options.bounds()?;
    let expires_at_ms = options.lifetime.expires_at_ms(keys.now_ms, args[0])?;
    if options.keeps_existing_expiry && expires_at_ms.is_none() {
        return Err(errors::ENX_WITHOUT_EXPIRY);
    }
    let key = keys.find(name);
    let old = N::read_stored(text_or_zero(keys, key)?)?;
    let new = options.advance(old, step, bounds);
    reply.array(2);
    new.unwrap_or(old).write(reply);
    new.unwrap_or(old).step_from(old)?.write(reply);
    let Some(new) = new else {
        return Ok(());
    };

    let has_expiry = key.is_some_and(|key| keys.expires_at_ms(key).is_some());
    let expires_at_ms = expires_at_ms.filter(|_| !(options.keeps_existing_expiry && has_expiry));
    if expires_at_ms.is_some_and(|at_ms| at_ms <= keys.now_ms) {
        if let Some(key) = key {
            delete(keys, key, name);
        }
        return Ok(());
    }
    let key = store(keys, key, name, &new.to_string(), N::EVENT);
    if let Some(at_ms) = expires_at_ms {
        expire_at(keys, key, name, at_ms);
    } else if options.lifetime == Lifetime::Keyword {
        clear_expiry(keys, key, name);
    }
    Ok(())
}
