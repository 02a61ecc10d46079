//! The errors of the commands on sorted sets. The texts are those of Redis.

use crate::command::Error;

pub const XX_WITH_NX: Error =
    Error::fixed("ERR XX and NX options at the same time are not compatible");
pub const GT_LT_NX: Error =
    Error::fixed("ERR GT, LT, and/or NX options at the same time are not compatible");
pub const INCR_OF_SEVERAL: Error =
    Error::fixed("ERR INCR option supports a single increment-element pair");
pub const NAN: Error = Error::fixed("ERR resulting score is not a number (NaN)");
pub const BAD_SCORE_BOUND: Error = Error::fixed("ERR min or max is not a float");
pub const BAD_NAME_BOUND: Error = Error::fixed("ERR min or max not valid string range item");
pub const BAD_WEIGHT: Error = Error::fixed("ERR weight value is not a float");
pub const LIMIT_BY_RANK: Error = Error::fixed(
    "ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX",
);
pub const SCORES_BY_NAME: Error =
    Error::fixed("ERR syntax error, WITHSCORES not supported in combination with BYLEX");

pub fn no_input(command: &[u8]) -> Error {
    let command = command.to_ascii_lowercase();
    Error::join(&[
        b"ERR at least 1 input key is needed for '",
        &command,
        b"' command",
    ])
}
