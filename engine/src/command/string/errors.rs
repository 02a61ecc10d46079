//! The errors of the commands on strings. The texts are those of Redis.

use crate::command::Error;

pub const TOO_LONG: Error =
    Error::fixed("ERR string exceeds maximum allowed size (proto-max-bulk-len)");
pub const BAD_OFFSET: Error = Error::fixed("ERR offset is out of range");
pub const BAD_KEY_COUNT: Error = Error::fixed("ERR invalid numkeys value");
pub const TOO_FEW_PAIRS: Error = Error::fixed("ERR wrong number of key-value pairs");
pub const BAD_DIGEST: Error = Error::fixed("ERR must be exactly 16 hexadecimal characters");
pub const BAD_CONDITION: Error =
    Error::fixed("ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE");
pub const CONDITION_ON_OTHER_TYPE: Error =
    Error::fixed("ERR Key should be of string type if conditions are specified");

pub const OVERFLOW: Error = Error::fixed("ERR increment or decrement would overflow");
pub const DECREMENT_OVERFLOW: Error = Error::fixed("ERR decrement would overflow");
pub const NOT_A_FLOAT: Error = Error::fixed("ERR value is not a valid float");
pub const NOT_FINITE: Error = Error::fixed("ERR increment would produce NaN or Infinity");

pub const INFINITE_STEP: Error = Error::fixed("ERR BYFLOAT increment cannot be Infinity");
pub const INFINITE_VALUE: Error = Error::fixed("ERR value cannot be Infinity");
pub const CROSSED_BOUNDS: Error = Error::fixed("ERR LBOUND can't be greater than UBOUND");
pub const ENX_WITHOUT_EXPIRY: Error = Error::fixed("ERR ENX flag requires an expiration");
pub const APPLIED_OVERFLOW: Error = Error::fixed("ERR applied increment would overflow");
pub const APPLIED_INFINITE: Error = Error::fixed("ERR applied increment would be Infinity");

pub fn not_an_integer(subject: &str) -> Error {
    Error::new(format!("ERR {subject} is not an integer or out of range"))
}

pub fn not_a_float(subject: &str) -> Error {
    Error::new(format!("ERR {subject} is not a valid float"))
}
