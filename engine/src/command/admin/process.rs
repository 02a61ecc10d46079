//! The server as a process: its clock and its end.

use crate::client::{Awaited, Stage};
use crate::command::parse::is;
use crate::command::{Error, Session};
use crate::group::GroupChange;

const NOTHING_TO_ABORT: Error = Error::fixed("ERR No shutdown in progress.");
const CANNOT_SHUT_DOWN: Error = Error::fixed("ERR Errors trying to SHUTDOWN. Check logs.");

pub fn time(session: &mut Session, _: &[&[u8]]) -> Result<(), Error> {
    let now_us = session.now.unix_us;
    session.reply.array(2);
    session.reply.bulk((now_us / 1_000_000).to_string());
    session.reply.bulk((now_us % 1_000_000).to_string());
    Ok(())
}

/// A leader hands over first, unless `NOW` is given. That is too brief to abort.
pub fn shutdown(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    const OPTIONS: [&str; 5] = ["SAVE", "NOSAVE", "NOW", "FORCE", "ABORT"];
    let is_option = |arg: &&[u8]| OPTIONS.iter().any(|option| is(arg, option));
    let [save, no_save, now, force, abort] =
        OPTIONS.map(|option| args[1..].iter().any(|arg| is(arg, option)));
    let is_contradictory = (save && no_save) || (abort && (save || no_save || now || force));
    if is_contradictory || !args[1..].iter().all(is_option) {
        return Err(Error::SYNTAX);
    }
    if abort {
        return Err(NOTHING_TO_ABORT);
    }
    if save && !force && session.server.storage.is_none() {
        tracing::warn!("refusing SHUTDOWN SAVE: the data is in memory only, and cannot be saved");
        return Err(CANNOT_SHUT_DOWN);
    }
    tracing::info!(
        id = session.client.serial,
        "received SHUTDOWN, shutting down"
    );
    // The only answer is the end of the connection.
    session.client.stage = Stage::Draining;
    match &session.server.group {
        Some(view) if !now && view.status().is_leading() => {
            let handover = view.request(GroupChange::Failover(None));
            session.client.awaited = Some(Box::new(Awaited::Shutdown(handover)));
        }
        _ => session.server.request_shutdown(),
    }
    Ok(())
}
