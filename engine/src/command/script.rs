//! `EVAL` and its kin, which the frontend runs, and `SCRIPT`.

use super::help::HELP;
use super::parse::{integer, is};
use super::spec::{Categories, Flags, Handler, KeySpec, Place, Spec, flags};
use super::{Error, Session};
use crate::script::Sha;

/// Which of the four commands it is.
#[derive(Clone, Copy)]
pub struct Eval {
    pub is_by_digest: bool,
    pub is_read_only: bool,
}

const fn eval(name: &'static str, is_by_digest: bool, is_read_only: bool) -> Spec {
    const WRITTEN: &[KeySpec] = &[KeySpec(
        Place::CountedAt(2),
        flags!(Access: RW | ACCESS | UPDATE),
    )];
    const READ: &[KeySpec] = &[KeySpec(Place::CountedAt(2), flags!(Access: RO | ACCESS))];
    let flags = flags!(Flags: NOSCRIPT | STALE | SKIP_MONITOR | NO_MANDATORY_KEYS);
    let form = Eval {
        is_by_digest,
        is_read_only,
    };
    let spec = Spec::new(name, -3, Handler::Script(form)).categories(Categories::SCRIPTING);
    match is_read_only {
        true => spec.flags(flags.union(Flags::READONLY)).keys(READ),
        false => spec.flags(flags.union(Flags::MAY_PUBLISH)).keys(WRITTEN),
    }
}

pub const COMMANDS: &[Spec] = &[
    eval("eval", false, false).doc(
        "script numkeys [key ...] [arg ...]",
        "Runs a Lua script atomically.",
    ),
    eval("evalsha", true, false).doc(
        "sha1 numkeys [key ...] [arg ...]",
        "Runs a script that the server has cached.",
    ),
    eval("eval_ro", false, true).doc(
        "script numkeys [key ...] [arg ...]",
        "Runs a Lua script that may only read.",
    ),
    eval("evalsha_ro", true, true).doc(
        "sha1 numkeys [key ...] [arg ...]",
        "Runs a cached script that may only read.",
    ),
    Spec::container("script", SCRIPT).doc("", "Manages scripts."),
];

const SCRIPT: &[Spec] = &[
    Spec::session("load", 3, load)
        .flags(flags!(Flags: NOSCRIPT | STALE))
        .categories(Categories::SCRIPTING)
        .doc("script", "Caches a script, and gives its digest."),
    Spec::session("exists", -3, exists)
        .flags(Flags::NOSCRIPT)
        .categories(Categories::SCRIPTING)
        .doc("sha1 [sha1 ...]", "Tells which scripts are cached."),
    Spec::session("flush", -2, flush)
        .flags(Flags::NOSCRIPT)
        .categories(Categories::SCRIPTING)
        .doc("[ASYNC | SYNC]", "Empties the cache of scripts."),
    Spec::session("kill", 2, kill)
        .flags(flags!(Flags: NOSCRIPT | ALLOW_BUSY))
        .categories(Categories::SCRIPTING)
        .doc("", "Ends a script that runs long and has not written."),
    Spec::session("debug", 3, debug)
        .flags(Flags::NOSCRIPT)
        .categories(Categories::SCRIPTING)
        .doc("NO", "Confirms that no debugger is attached."),
    HELP.categories(Categories::SCRIPTING),
];

/// How many of the arguments after the count are keys.
#[inline]
pub fn key_count(args: &[&[u8]]) -> Result<usize, Error> {
    match usize::try_from(integer(args[2])?) {
        Ok(count) if count <= args.len() - 3 => Ok(count),
        Ok(_) => Err(Error::fixed(
            "ERR Number of keys can't be greater than number of args",
        )),
        Err(_) => Err(Error::fixed("ERR Number of keys can't be negative")),
    }
}

fn load(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    let sha = session
        .interpreters
        .load(args[2], &session.server.scripts)?;
    session.reply.bulk(sha.to_string());
    Ok(())
}

fn exists(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    session.reply.array(args.len() - 2);
    for digits in &args[2..] {
        let script = Sha::parse(digits).and_then(|sha| session.server.scripts.get(sha));
        session.reply.integer(script.is_some().into());
    }
    Ok(())
}

fn flush(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    match args[2..] {
        [] => {}
        [mode] if is(mode, "SYNC") || is(mode, "ASYNC") => {}
        _ => {
            return Err(Error::fixed(
                "ERR SCRIPT FLUSH only support SYNC|ASYNC option",
            ));
        }
    }
    session.server.scripts.flush();
    session.interpreters.sweep();
    session.reply.ok();
    Ok(())
}

fn kill(session: &mut Session, _: &[&[u8]]) -> Result<(), Error> {
    session.server.watchdog.kill()?;
    session.reply.ok();
    Ok(())
}

fn debug(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    if is(args[2], "YES") || is(args[2], "SYNC") {
        return Err(Error::fixed("ERR ringtide has no debugger for scripts"));
    }
    if !is(args[2], "NO") {
        return Err(Error::fixed("ERR Use SCRIPT DEBUG YES/SYNC/NO"));
    }
    session.reply.ok();
    Ok(())
}
