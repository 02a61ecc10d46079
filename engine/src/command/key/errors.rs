//! The errors of the commands on keys of any type. The texts are those of Redis.

use crate::command::Error;

pub const INVALID_CURSOR: Error = Error::fixed("ERR invalid cursor");
pub const SAME_KEY: Error = Error::fixed("ERR source and destination objects are the same");
pub const NOT_32_BITS: Error =
    Error::fixed("ERR value is out of range, value must between -2147483648 and 2147483647");
pub const NX_WITH_OTHERS: Error =
    Error::fixed("ERR NX and XX, GT or LT options at the same time are not compatible");
pub const GT_WITH_LT: Error =
    Error::fixed("ERR GT and LT options at the same time are not compatible");
pub const INVALID_FIRST_DB: Error = Error::fixed("ERR invalid first DB index");
pub const INVALID_SECOND_DB: Error = Error::fixed("ERR invalid second DB index");
pub const NO_FREQUENCY: Error = Error::fixed(
    "ERR An LFU maxmemory policy is not selected, access frequency not tracked. Please note that \
     when switching between policies at runtime LRU and LFU data will take some time to adjust.",
);

pub fn unsupported_option(word: &[u8]) -> Error {
    Error::join(&[b"ERR Unsupported option ", word])
}

pub fn invalid_expiry(command: &[u8]) -> Error {
    let command = command.to_ascii_lowercase();
    Error::join(&[b"ERR invalid expire time in '", &command, b"' command"])
}
