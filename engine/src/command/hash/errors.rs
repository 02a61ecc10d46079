//! The errors of the commands on hashes. The texts are those of Redis.

use crate::command::Error;

pub const NOT_AN_INTEGER: Error = Error::fixed("ERR hash value is not an integer");
pub const NOT_A_FLOAT: Error = Error::fixed("ERR hash value is not a float");
pub const INFINITE_STEP: Error = Error::fixed("ERR value is NaN or Infinity");
pub const NEGATIVE_TIME: Error = Error::fixed("ERR invalid expire time, must be >= 0");
pub const NO_TIME: Error = Error::fixed("ERR missing expire time");
pub const MISPLACED_FIELDS: Error =
    Error::fixed("ERR Mandatory argument FIELDS is missing or not at the right position");
pub const NO_FIELDS: Error = Error::fixed("ERR missing FIELDS argument");
pub const FIELDS_TWICE: Error = Error::fixed("ERR FIELDS keyword specified multiple times");
pub const FIELDS_CUT_SHORT: Error =
    Error::fixed("ERR FIELDS requires at least numfields and one field argument");
pub const COUNT_NOT_POSITIVE: Error =
    Error::fixed("ERR Number of fields must be a positive integer");
pub const COUNT_NOT_ABOVE_ZERO: Error =
    Error::fixed("ERR Parameter `numFields` should be greater than 0");
pub const INVALID_COUNT: Error = Error::fixed("ERR invalid number of fields");
pub const COUNT_MISMATCH: Error =
    Error::fixed("ERR The `numfields` parameter must match the number of arguments");
pub const TOO_FEW_FIELDS: Error = Error::fixed("ERR wrong number of arguments");
pub const TWO_CONDITIONS: Error = Error::fixed("ERR Multiple condition flags specified");
pub const FXX_WITH_FNX: Error =
    Error::fixed("ERR Only one of FXX or FNX arguments can be specified");

pub fn unknown_argument(word: &[u8]) -> Error {
    Error::join(&[b"ERR unknown argument: ", word])
}

pub fn two_lifetimes(keyword: &str) -> Error {
    Error::new(format!(
        "ERR Only one of EX, PX, EXAT, PXAT or {keyword} arguments can be specified"
    ))
}
