//! `CLIENT`, and those of its subcommands that concern only the connection that sends them.

use super::{ADMINISTERING, ANY_TIME, pause, roster};
use crate::client::{Delivery, ReplyMode};
use crate::command::connection::checked_name;
use crate::command::help::HELP;
use crate::command::lengths::check_client_name;
use crate::command::parse::is;
use crate::command::spec::{Categories, Flags, SessionHandler, Spec};
use crate::command::{Error, Session};

const fn own(name: &'static str, arity: i32, handler: SessionHandler) -> Spec {
    Spec::session(name, arity, handler)
        .flags(ANY_TIME.union(Flags::NOSCRIPT))
        .categories(Categories::CONNECTION)
}

const fn of_others(name: &'static str, arity: i32, handler: SessionHandler) -> Spec {
    own(name, arity, handler).flags(ADMINISTERING.union(Flags::REPORTS_CLIENTS))
}

pub const SUBCOMMANDS: &[Spec] = &[
    own("id", 2, id).doc("", "Gives the connection's number."),
    own("setname", 3, set_name).doc("name", "Names the connection."),
    own("getname", 2, get_name).doc("", "Gives the connection's name."),
    own("setinfo", 4, set_info).doc(
        "<LIB-NAME name | LIB-VER version>",
        "Says which client library is in use.",
    ),
    own("reply", 3, reply).doc(
        "<ON | OFF | SKIP>",
        "Turns replies on or off, or skips the next one.",
    ),
    own("conflate", 3, conflate).doc(
        "<ON | OFF>",
        "Lets a subscriber that falls behind skip to the newest message of each channel.",
    ),
    own("no-evict", 3, no_evict).flags(ADMINISTERING).doc(
        "<ON | OFF>",
        "Keeps the connection from being closed for maxmemory-clients.",
    ),
    own("no-touch", 3, no_touch).doc(
        "<ON | OFF>",
        "Keeps the connection's commands from resetting the idle time of keys.",
    ),
    own("pause", -3, pause::pause).flags(ADMINISTERING).doc(
        "milliseconds [WRITE | ALL]",
        "Makes the commands of all connections wait, or those that write or publish.",
    ),
    own("unpause", 2, pause::unpause).flags(ADMINISTERING).doc("", "Ends a pause."),
    own("info", 2, roster::info).doc("", "Describes the connection."),
    of_others("list", -2, roster::list).doc(
        "[TYPE type | ID id [id ...]]",
        "Describes connections, one on each line.",
    ),
    of_others("kill", -3, roster::kill).doc(
        "<address | [ID id] [TYPE type] [USER username] [ADDR address] [LADDR address] [SKIPME <YES | NO>] [MAXAGE seconds]>",
        "Closes the connections that pass every filter.",
    ),
    of_others("unblock", -3, roster::unblock).doc(
        "id [TIMEOUT | ERROR]",
        "Ends the wait of a blocked connection.",
    ),
    HELP.categories(Categories::CONNECTION),
];

fn id(session: &mut Session, _: &[&[u8]]) -> Result<(), Error> {
    session.reply.unsigned(session.client.serial);
    Ok(())
}

fn set_name(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    check_client_name(session.config, args[2])?;
    session.client.name = checked_name(args[2])?;
    session.reply.ok();
    Ok(())
}

fn get_name(session: &mut Session, _: &[&[u8]]) -> Result<(), Error> {
    match &session.client.name[..] {
        [] => session.reply.null_bulk(),
        name => session.reply.bulk(name),
    }
    Ok(())
}

fn set_info(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    let library = &mut session.client.library;
    let attribute = match args[2] {
        word if is(word, "LIB-NAME") => &mut library.name,
        word if is(word, "LIB-VER") => &mut library.version,
        word => return Err(Error::join(&[b"ERR Unrecognized option '", word, b"'"])),
    };
    check_client_name(session.config, args[3])?;
    let complaint = b" cannot contain spaces, newlines or special characters.";
    let value = checked_name(args[3]).map_err(|_| Error::join(&[b"ERR ", args[2], complaint]))?;
    *attribute = value.into();
    session.reply.ok();
    Ok(())
}

fn reply(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    let mode = &mut session.client.reply_mode;
    match args[2] {
        word if is(word, "ON") => {
            *mode = ReplyMode::On;
            session.reply.ok();
        }
        word if is(word, "OFF") => *mode = ReplyMode::Off,
        word if is(word, "SKIP") && *mode == ReplyMode::Off => {}
        word if is(word, "SKIP") => *mode = ReplyMode::SkipNext,
        _ => return Err(Error::SYNTAX),
    }
    Ok(())
}

fn conflate(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    session.client.choose_delivery(match is_on(args[2])? {
        true => Delivery::Conflated,
        false => Delivery::All,
    });
    session.reply.ok();
    Ok(())
}

fn no_evict(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    session.client.is_evictable = !is_on(args[2])?;
    session.reply.ok();
    Ok(())
}

fn no_touch(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    session.client.marks_use = !is_on(args[2])?;
    session.reply.ok();
    Ok(())
}

fn is_on(word: &[u8]) -> Result<bool, Error> {
    match word {
        _ if is(word, "ON") => Ok(true),
        _ if is(word, "OFF") => Ok(false),
        _ => Err(Error::SYNTAX),
    }
}
