//! `CLIENT PAUSE` and `CLIENT UNPAUSE`.

use crate::command::parse::{canonical_integer, is};
use crate::command::{Error, Order, Session};
use crate::config::{Pause, PauseMode};

const BAD_MODE: Error = Error::fixed("ERR CLIENT PAUSE mode must be WRITE or ALL");
const BAD_TIMEOUT: Error = Error::fixed("ERR timeout is not an integer or out of range");
const NEGATIVE_TIMEOUT: Error = Error::fixed("ERR timeout is negative");
const HUGE_TIMEOUT: Error = Error::fixed("ERR timeout is out of range");

pub fn pause(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    let mode = match args[3..] {
        [] => PauseMode::All,
        [word] if is(word, "ALL") => PauseMode::All,
        [word] if is(word, "WRITE") => PauseMode::Write,
        [_] => return Err(BAD_MODE),
        _ => return Err(Error::subcommand_syntax(args)),
    };
    let timeout_ms = canonical_integer(args[2]).ok_or(BAD_TIMEOUT)?;
    let timeout_ms = u64::try_from(timeout_ms).map_err(|_| NEGATIVE_TIMEOUT)?;
    let now = session.now;
    i64::try_from(now.unix_ms() + timeout_ms).map_err(|_| HUGE_TIMEOUT)?;
    let end_ns = (now.monotonic_ns).saturating_add(timeout_ms.saturating_mul(1_000_000));
    change(session, |pause| pause.extend(Pause { mode, end_ns }, now))
}

pub fn unpause(session: &mut Session, _: &[&[u8]]) -> Result<(), Error> {
    change(session, |pause| *pause = Pause::default())
}

fn change(session: &mut Session, change: impl FnOnce(&mut Pause)) -> Result<(), Error> {
    session.server.change_config(|config| {
        change(&mut config.pause);
        Ok::<_, Error>(())
    })?;
    session.orders.push(Order::TakeUpPause);
    session.reply.ok();
    Ok(())
}
