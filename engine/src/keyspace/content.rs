//! What a key starts as.

use super::Db;
use crate::value::{Kind, Value};

/// What a key starts as, when it is made or replaced.
pub enum Content<'a> {
    String(&'a [u8]),
    /// Not for a string. Unless it is a stream, the command adds to it at once.
    Empty(Kind),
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
