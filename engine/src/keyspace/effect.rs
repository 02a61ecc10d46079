//! The changes that a key can undergo.
//!
//! An effect is a decided fact: it holds the ID that was chosen and the time that was read.
//! Applying it consults no clock and no setting, so it does the same live and in recovery.

use super::{Db, Value};
use crate::value::list::ListEffect;
use crate::value::stream::StreamEffect;

/// What a key starts as, when it is made or replaced.
pub enum Content<'a> {
    String(&'a [u8]),
    /// To be pushed to at once: no command leaves an empty list behind.
    EmptyList,
    EmptyStream,
    /// A clone of the value that another key, on any shard, holds at this moment.
    Copy {
        value: Value,
        source_db: Db,
        source_name: &'a [u8],
    },
}

impl Content<'_> {
    /// A value that recovery has read, and that no log is to record.
    pub fn restored(value: Value) -> Self {
        Self::Copy {
            value,
            source_db: Db::default(),
            source_name: &[],
        }
    }
}

/// A change to a key that exists.
pub enum Effect<'a> {
    Delete,
    /// Sets or clears the time of expiry, in Unix milliseconds.
    ExpireAt(Option<u64>),
    /// Adds to the end of a string.
    Append(&'a [u8]),
    List(ListEffect<'a>),
    Stream(StreamEffect<'a>),
}
