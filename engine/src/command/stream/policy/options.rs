//! What the options of the stream commands that Redis lacks have in common.

use ringtide_resp::Writer;

use crate::command::Error;
use crate::command::parse::canonical_integer;
use crate::config::parse_bytes;

/// Takes the value of the option `name`, which may come once.
pub fn take<T>(slot: &mut Option<T>, name: &str, value: T) -> Result<(), Error> {
    match slot.replace(value) {
        Some(_) => Err(Error::new(format!("ERR {name} is given twice"))),
        None => Ok(()),
    }
}

pub fn take_number(
    slot: &mut Option<u64>,
    name: &str,
    text: &[u8],
    least: i64,
) -> Result<(), Error> {
    match canonical_integer(text).filter(|number| *number >= least) {
        Some(number) => take(slot, name, number.unsigned_abs()),
        None => Err(Error::new(format!(
            "ERR {name} must be an integer from {least} to {}",
            i64::MAX
        ))),
    }
}

/// The number may have a unit, as in a setting.
pub fn take_bytes(slot: &mut Option<u64>, name: &str, text: &[u8]) -> Result<(), Error> {
    let text = str::from_utf8(text).ok();
    let bytes = text.filter(|it| it.starts_with(|first: char| first.is_ascii_digit()));
    match bytes
        .and_then(parse_bytes)
        .filter(|&it| i64::try_from(it).is_ok())
    {
        Some(bytes) => take(slot, name, bytes),
        None => Err(Error::new(format!(
            "ERR {name} must be a number of bytes from 0 to {}, or have a unit such as kb, mb or gb",
            i64::MAX
        ))),
    }
}

/// One pair of a policy that is read back.
pub fn write_number(reply: &mut Writer, name: &str, number: Option<u64>) {
    reply.bulk(name);
    match number {
        Some(number) => reply.unsigned(number),
        None => reply.null_bulk(),
    }
}
