//! The types of values, by the byte that starts their record.

use std::borrow::Cow;

use super::error::Fault;
use super::foreign::{self, Part};
use super::input::Input;
use super::list;
use super::stream::{self, Layout};
use crate::config::Config;
use crate::keyspace::Value;

/// The two number their types alike up to 21.
#[derive(Clone, Copy)]
pub enum Dialect {
    Redis,
    Valkey,
}

#[derive(Clone, Copy)]
pub enum Encoding {
    String,
    Ziplists,
    Listpacks,
    Stream(Layout),
    /// The name of a foreign type, and its parts.
    Packed(&'static str, &'static [Part]),
    /// The name of a foreign type, what comes before the count of members, and each one's parts.
    Counted(&'static str, &'static [Part], &'static [Part]),
    Array,
    Module,
}

pub enum Found {
    Value(Value),
    /// With the name that `TYPE` gives it.
    Foreign(Cow<'static, str>),
}

impl Encoding {
    pub fn of(code: u8, dialect: Dialect) -> Option<Self> {
        use Dialect::{Redis, Valkey};
        use Part::{EightBytes, Length, String};
        Some(match (code, dialect) {
            (0, _) => Self::String,
            (2, _) => Self::Counted("set", &[], &[String]),
            (4, _) => Self::Counted("hash", &[], &[String, String]),
            (5, _) => Self::Counted("zset", &[], &[String, EightBytes]),
            (7, _) => Self::Module,
            (11 | 20, _) => Self::Packed("set", &[String]),
            (12 | 17, _) => Self::Packed("zset", &[String]),
            (13 | 16, _) => Self::Packed("hash", &[String]),
            (14, _) => Self::Ziplists,
            (15, _) => Self::Stream(Layout::Groups),
            (18, _) => Self::Listpacks,
            (19, _) => Self::Stream(Layout::Counters),
            (21, _) => Self::Stream(Layout::ActiveTimes),
            (22, Valkey) => Self::Counted("hash", &[], &[String, String, EightBytes]),
            (24, Redis) => Self::Counted("hash", &[EightBytes], &[Length, String, String]),
            (25, Redis) => Self::Packed("hash", &[EightBytes, String]),
            (26, Redis) => Self::Stream(Layout::Idempotency),
            (27, Redis) => Self::Stream(Layout::Releases),
            (28, Redis) => Self::Array,
            _ => return None,
        })
    }

    pub fn read(self, input: &mut Input, config: &Config) -> Result<Found, Fault> {
        let foreign = |name: &'static str| Found::Foreign(name.into());
        let value = match self {
            Self::String => Value::String(input.string()?.into()),
            Self::Ziplists => Value::List(list::read_ziplists(input)?.into()),
            Self::Listpacks => Value::List(list::read_listpacks(input)?.into()),
            Self::Stream(layout) => Value::Stream(stream::read(input, layout, config)?.into()),
            Self::Packed(name, parts) => {
                return foreign::pass(input, parts).map(|()| foreign(name));
            }
            Self::Counted(name, head, each) => {
                return foreign::pass_counted(input, head, each).map(|()| foreign(name));
            }
            Self::Array => return foreign::pass_array(input).map(|()| foreign("array")),
            Self::Module => return Ok(Found::Foreign(foreign::pass_module(input)?.into())),
        };
        Ok(Found::Value(value))
    }
}
