//! Why an RDB file cannot be read.

use std::io;

/// Why an RDB file cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum DumpError {
    /// The source of the bytes failed.
    #[error(transparent)]
    Source(#[from] io::Error),
    /// The header is not that of Redis or Valkey.
    #[error("it does not start as an RDB file does")]
    NotRdb,
    /// The header, which is shown, names a format that is too new.
    #[error(
        "its format is {0}, and this version reads REDIS0001 to REDIS0014 (up to Redis 8.8) and \
         VALKEY080 (Valkey 9.0 and 9.1)"
    )]
    Format(String),
    /// The bytes are not as a server writes them.
    #[error("it is damaged{} before offset {offset}: {what}", in_key(key))]
    Damaged {
        /// How many bytes had been read.
        offset: u64,
        /// The start of the name of the key that was being read.
        key: Option<Vec<u8>>,
        /// What is wrong.
        what: &'static str,
    },
    /// A record has no length, so one of an unknown kind cannot even be passed over.
    #[error("the record at offset {offset} has the unknown type {code}, or the file is damaged")]
    UnknownRecord {
        /// Where the record starts.
        offset: u64,
        /// Its first byte.
        code: u8,
    },
}

fn in_key(key: &Option<Vec<u8>>) -> String {
    let describe = |key: &Vec<u8>| format!(" in the key \"{}\",", key.escape_ascii());
    key.as_ref().map(describe).unwrap_or_default()
}
