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

pub const BUSY_KEY: Error = Error::fixed("BUSYKEY Target key name already exists.");
pub const INVALID_TTL: Error = Error::fixed("ERR Invalid TTL value, must be >= 0");
pub const INVALID_IDLE_TIME: Error = Error::fixed("ERR Invalid IDLETIME value, must be >= 0");
pub const INVALID_FREQUENCY: Error =
    Error::fixed("ERR Invalid FREQ value, must be >= 0 and <= 255");
pub const BAD_FOOTER: Error = Error::fixed("ERR DUMP payload version or checksum are wrong");
pub const BAD_PAYLOAD: Error = Error::fixed("ERR Bad data format");

pub const NOT_A_WEIGHT: Error =
    Error::fixed("ERR One or more scores can't be converted into double");
pub const LONG_SORT: Error =
    Error::fixed("ERR the values that GET gathers are longer than transaction-reply-limit");

pub fn foreign_payload(kind: &str) -> Error {
    Error::new(format!(
        "ERR Bad data format: this server has no type {kind}"
    ))
}

pub fn large_payload(setting: &str) -> Error {
    Error::new(format!("ERR the payload unpacks to more than {setting}"))
}

pub fn unsupported_option(word: &[u8]) -> Error {
    Error::join(&[b"ERR Unsupported option ", word])
}

pub fn invalid_expiry(command: &[u8]) -> Error {
    let command = command.to_ascii_lowercase();
    Error::join(&[b"ERR invalid expire time in '", &command, b"' command"])
}
