//! `COMMAND`: the table of commands, as clients ask about it.

mod describe;
mod docs;
mod keys;
mod syntax;

use super::ANY_TIME;
use crate::acl::Category;
use crate::command::help::HELP;
use crate::command::lengths::{check_pattern, check_repeats};
use crate::command::parse::is;
use crate::command::spec::{Categories, SessionHandler, Spec};
use crate::command::{Command, Error, Session, TABLE};
use crate::glob::Glob;

const fn asking(name: &'static str, arity: i32, handler: SessionHandler) -> Spec {
    Spec::session(name, arity, handler)
        .flags(ANY_TIME)
        .categories(Categories::CONNECTION)
}

pub const COMMAND: Spec = asking("command", -1, info)
    .subcommands(SUBCOMMANDS)
    .doc("", "Describes every command.");

const SUBCOMMANDS: &[Spec] = &[
    asking("count", 2, count).doc("", "Counts the commands."),
    asking("info", -2, info).doc(
        "[name ...]",
        "Gives the arity, flags and key positions of commands.",
    ),
    asking("docs", -2, docs).doc("[name ...]", "Gives the summary and arguments of commands."),
    asking("list", -2, list).doc(
        "[FILTERBY <MODULE name | ACLCAT category | PATTERN pattern>]",
        "Lists the names of commands and subcommands.",
    ),
    asking("getkeys", -3, keys::names)
        .doc("command [argument ...]", "Picks out the keys of a request."),
    asking("getkeysandflags", -3, keys::names_and_access).doc(
        "command [argument ...]",
        "Picks out the keys of a request, and says what it does to each.",
    ),
    HELP.categories(Categories::CONNECTION),
];

/// As in Redis, a command that is renamed is described under its true name.
fn enabled(session: &Session, commands: &'static [Command]) -> Vec<&'static Command> {
    let renames = &session.server.renames;
    commands.iter().filter(|it| renames.reaches(it)).collect()
}

/// The commands that the arguments after the subcommand name, or without any, all of them.
fn named(session: &Session, args: &[&[u8]]) -> Result<Vec<Option<&'static Command>>, Error> {
    let find = |name: &&[u8]| {
        let (parent, rest) = name.split_at(memchr::memchr(b'|', name).unwrap_or(name.len()));
        let name = [session.server.renames.true_name(parent)?, rest].concat();
        TABLE.all().iter().find(|known| is(&name, &known.full_name))
    };
    let commands: Vec<_> = match args {
        [_, _, names @ ..] if !names.is_empty() => names.iter().map(find).collect(),
        _ => enabled(session, TABLE.top_level())
            .into_iter()
            .map(Some)
            .collect(),
    };
    let ids: Vec<_> = commands.iter().flatten().map(|it| it.id).collect();
    check_repeats(session.config, &ids)?;
    Ok(commands)
}

fn count(session: &mut Session, _: &[&[u8]]) -> Result<(), Error> {
    let count = enabled(session, TABLE.top_level()).len();
    session.reply.unsigned(count as u64);
    Ok(())
}

fn info(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    let commands = named(session, args)?;
    session.reply.array(commands.len());
    for command in commands {
        match command {
            Some(command) => describe::write(&mut session.reply, command),
            None => session.reply.null_bulk(),
        }
    }
    Ok(())
}

fn docs(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    let commands: Vec<_> = named(session, args)?.into_iter().flatten().collect();
    docs::write_all(&mut session.reply, commands.into_iter());
    Ok(())
}

fn list(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    let mut commands = enabled(session, TABLE.all());
    match args[2..] {
        [] => {}
        [keyword, filter, value] if is(keyword, "FILTERBY") => {
            match &filter.to_ascii_uppercase()[..] {
                b"MODULE" => commands.clear(),
                b"ACLCAT" => {
                    commands.retain(|command| Category::of(command).any(|it| is(value, it.name)))
                }
                b"PATTERN" => {
                    check_pattern(session.config, value)?;
                    let glob = Glob::ignoring_case(value);
                    commands.retain(|command| glob.matches(command.full_name.as_bytes()));
                }
                _ => return Err(Error::SYNTAX),
            }
        }
        _ => return Err(Error::SYNTAX),
    }
    session.reply.array(commands.len());
    for command in commands {
        session.reply.bulk(&command.full_name);
    }
    Ok(())
}
