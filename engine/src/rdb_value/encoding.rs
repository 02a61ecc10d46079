//! The types of values, by the byte that starts their record.

use std::borrow::Cow;

use super::fault::Fault;
use super::input::Input;
use super::members::{self, Expiries, Scores};
use super::packed::Packing;
use super::stream::{self, Layout, PassedEntries};
use super::{Settings, foreign, list};
use crate::value::Value;

/// That of Redis 8.8.
pub const NEWEST_FORMAT: u16 = 14;
/// That of Valkey 9.0 and 9.1. Earlier releases write formats of Redis.
pub const VALKEY_FORMAT: u16 = 80;
/// In the dialect of Redis, it may come before the byte of a type.
pub const KEY_METADATA: u8 = 0xF3;

/// The types that are written as well as read.
pub(super) mod code {
    pub const STRING: u8 = 0;
    pub const LIST: u8 = 1;
    pub const SET: u8 = 2;
    pub const HASH: u8 = 4;
    pub const SORTED_SET: u8 = 5;
    pub const STREAM_WITH_COUNTERS: u8 = 19;
    pub const STREAM_WITH_ACTIVE_TIMES: u8 = 21;
    pub const EXPIRING_HASH_OF_VALKEY: u8 = 22;
    pub const EXPIRING_HASH: u8 = 24;
    pub const STREAM_WITH_IDEMPOTENCY: u8 = 26;
    pub const STREAM: u8 = 27;
}

/// The two number their types alike up to 21.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Redis,
    Valkey,
}

#[derive(Clone, Copy)]
pub enum Encoding {
    String,
    List,
    PackedList,
    Ziplists,
    Listpacks,
    Set,
    PackedSet(Packing),
    SortedSet(Scores),
    PackedSortedSet(Packing),
    Hash(Expiries),
    PackedHash(Packing, Expiries),
    Stream(Layout),
    Array,
    Module,
}

pub enum Found {
    /// It may be empty, as no key can be.
    Value(Value),
    /// With the name that `TYPE` gives it.
    Foreign(Cow<'static, str>),
}

impl Encoding {
    pub fn of(code: u8, dialect: Dialect) -> Option<Self> {
        use Dialect::{Redis, Valkey};
        use Packing::{Intset, Listpack, Ziplist, Zipmap};
        Some(match (code, dialect) {
            (code::STRING, _) => Self::String,
            (code::LIST, _) => Self::List,
            (code::SET, _) => Self::Set,
            (3, _) => Self::SortedSet(Scores::Text),
            (code::HASH, _) => Self::Hash(Expiries::None),
            (code::SORTED_SET, _) => Self::SortedSet(Scores::Binary),
            (7, _) => Self::Module,
            (9, _) => Self::PackedHash(Zipmap, Expiries::None),
            (10, _) => Self::PackedList,
            (11, _) => Self::PackedSet(Intset),
            (12, _) => Self::PackedSortedSet(Ziplist),
            (13, _) => Self::PackedHash(Ziplist, Expiries::None),
            (14, _) => Self::Ziplists,
            (15, _) => Self::Stream(Layout::Groups),
            (16, _) => Self::PackedHash(Listpack, Expiries::None),
            (17, _) => Self::PackedSortedSet(Listpack),
            (18, _) => Self::Listpacks,
            (code::STREAM_WITH_COUNTERS, _) => Self::Stream(Layout::Counters),
            (20, _) => Self::PackedSet(Listpack),
            (code::STREAM_WITH_ACTIVE_TIMES, _) => Self::Stream(Layout::ActiveTimes),
            (code::EXPIRING_HASH_OF_VALKEY, Valkey) => Self::Hash(Expiries::Trailing),
            (22, Redis) => Self::Hash(Expiries::Absolute),
            (23, Redis) => Self::PackedHash(Listpack, Expiries::Absolute),
            (code::EXPIRING_HASH, Redis) => Self::Hash(Expiries::AfterEarliest),
            (25, Redis) => Self::PackedHash(Listpack, Expiries::AfterEarliest),
            (code::STREAM_WITH_IDEMPOTENCY, Redis) => Self::Stream(Layout::Idempotency),
            (code::STREAM, Redis) => Self::Stream(Layout::Releases),
            (28, Redis) => Self::Array,
            _ => return None,
        })
    }

    /// Like [`Self::read`], but it may pass over the entries of a long stream.
    pub fn read_or_pass(
        self,
        input: &mut Input,
        settings: &Settings,
    ) -> Result<(Found, Option<PassedEntries>), Fault> {
        let Self::Stream(layout) = self else {
            return Ok((self.read(input, settings)?, None));
        };
        let (stream, passed) = stream::read_or_pass(input, layout, settings)?;
        Ok((Found::Value(Value::Stream(stream.into())), passed))
    }

    pub fn read(self, input: &mut Input, settings: &Settings) -> Result<Found, Fault> {
        let &Settings {
            hash,
            set,
            sorted_set,
            ..
        } = settings;
        Ok(Found::Value(match self {
            Self::String => Value::String(input.string()?.into()),
            Self::List => Value::List(list::read_items(input)?.into()),
            Self::PackedList => Value::List(list::read_ziplists(input, 1)?.into()),
            Self::Ziplists => {
                let count = input.length()?;
                Value::List(list::read_ziplists(input, count)?.into())
            }
            Self::Listpacks => Value::List(list::read_listpacks(input)?.into()),
            Self::Set => Value::Set(members::read_set(input, set)?),
            Self::PackedSet(packing) => Value::Set(members::unpack_set(input, packing, set)?),
            Self::SortedSet(scores) => {
                Value::SortedSet(members::read_sorted_set(input, scores, sorted_set)?)
            }
            Self::PackedSortedSet(packing) => {
                Value::SortedSet(members::unpack_sorted_set(input, packing, sorted_set)?)
            }
            Self::Hash(expiries) => Value::Hash(members::read_hash(input, expiries, hash)?),
            Self::PackedHash(packing, expiries) => {
                Value::Hash(members::unpack_hash(input, packing, expiries, hash)?)
            }
            Self::Stream(layout) => Value::Stream(stream::read(input, layout, settings)?.into()),
            Self::Array => {
                return foreign::pass_array(input).map(|()| Found::Foreign("array".into()));
            }
            Self::Module => return Ok(Found::Foreign(foreign::pass_module(input)?.into())),
        }))
    }
}
