//! What a key starts as.

use super::Db;
use crate::rdb_value::Settings;
use crate::rdb_value::payload::Payload;
use crate::value::{Kind, Value};

/// What a key starts as, when it is made or replaced.
pub enum Content<'a> {
    String(&'a [u8]),
    /// Not for a string. Unless it is a stream, the command adds to it at once.
    Empty(Kind),
    /// What `RESTORE` has read. The log records the payload, which is as long as the request.
    Dumped {
        value: Value,
        payload: Payload<'a>,
        settings: &'a Settings,
    },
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
