//! Asking for a checkpoint, and for room in one.

use super::parse::is;
use super::spec::{Categories, Spec, flags};
use super::{Error, Order, Session};
use crate::keyspace::Claim;
use crate::server::Shared;

pub const COMMANDS: &[Spec] = &[
    Spec::session("bgrewriteaof", 1, bgrewriteaof)
        .flags(flags!(Flags: ADMIN | NOSCRIPT | NO_ASYNC_LOADING))
        .doc(
            "",
            "Starts a checkpoint, after which the log is short again.",
        ),
    Spec::session("bgsave", -1, bgsave)
        .flags(flags!(Flags: ADMIN | NOSCRIPT | NO_ASYNC_LOADING))
        .doc("[SCHEDULE]", "Starts a checkpoint."),
    Spec::session("lastsave", 1, lastsave)
        .flags(flags!(Flags: LOADING | STALE | FAST))
        .categories(Categories::DANGEROUS)
        .doc("", "Returns the Unix time of the last checkpoint."),
    Spec::session("save", 1, save)
        .flags(flags!(Flags: ADMIN | NOSCRIPT | NO_ASYNC_LOADING | NO_MULTI | AWAITS_CHECKPOINT))
        .doc("", "Makes a checkpoint. Only the caller waits for it."),
];

pub const DISK_FULL: Error = Error::fixed(
    "MISCONF Errors writing to the log: No space left on device. \
     Commands that add data are refused until there is room, which pops, trims and DEL can make.",
);
const NO_ROOM_FOR_VALUE: Error =
    Error::fixed("MISCONF No space left on device for a checkpoint with a value of this size.");
pub const READ_ONLY: Error = Error::fixed("READONLY You can't write against a read only replica.");
const NO_LOG: Error =
    Error::fixed("ERR there is nothing to save to: the server was started with --appendonly no");

pub fn save_failure(why: &str) -> Error {
    Error::new(format!("ERR the checkpoint failed: {why}"))
}

/// One that is running already may have missed the caller's writes, so another follows it.
fn request_checkpoint(session: &mut Session) -> Result<(), Error> {
    let status = session.server.storage.as_ref().ok_or(NO_LOG)?;
    status.request_checkpoint();
    session.orders.push(Order::Checkpoint);
    Ok(())
}

/// The core answers.
fn save(session: &mut Session, _: &[&[u8]]) -> Result<(), Error> {
    request_checkpoint(session)
}

fn bgsave(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    if args.len() > 2 || args.get(1).is_some_and(|word| !is(word, "SCHEDULE")) {
        return Err(Error::SYNTAX);
    }
    request_checkpoint(session)?;
    session.reply.simple("Background saving started");
    Ok(())
}

fn bgrewriteaof(session: &mut Session, _: &[&[u8]]) -> Result<(), Error> {
    request_checkpoint(session)?;
    session
        .reply
        .simple("Background append only file rewriting started");
    Ok(())
}

fn lastsave(session: &mut Session, _: &[&[u8]]) -> Result<(), Error> {
    session
        .reply
        .integer((session.server.saved_at_ms() / 1000) as i64);
    Ok(())
}

/// To be called before a command makes `bytes` of data that its records do not hold. One checkpoint
/// has to write them, and must leave room for the next to do so again.
pub fn claim_room(shared: &Shared, bytes: usize) -> Result<Option<Claim>, Error> {
    // Less is not worth a system call.
    const LEAST_CLAIM_BYTES: usize = 4 << 10;
    if bytes >= LEAST_CLAIM_BYTES
        && let Some(status) = &shared.storage
        && let Some(free_bytes) = shared.host.free_disk_bytes()
    {
        let claim = status.claim_headroom(2 * bytes as u64, free_bytes);
        return claim.map(Some).ok_or(NO_ROOM_FOR_VALUE);
    }
    Ok(None)
}
