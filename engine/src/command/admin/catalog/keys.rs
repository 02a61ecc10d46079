//! `COMMAND GETKEYS` and `COMMAND GETKEYSANDFLAGS`.

use super::describe::write_access;
use crate::command::parse::is;
use crate::command::spec::{Access, KeySpec, Place, streams_keyword};
use crate::command::{Command, Error, Session, TABLE};

const UNKNOWN: Error = Error::fixed("ERR Invalid command specified");
const KEYLESS: Error = Error::fixed("ERR The command has no key arguments");
const BAD_ARITY: Error = Error::fixed("ERR Invalid number of arguments specified for command");
const MALFORMED: Error = Error::fixed("ERR Invalid arguments specified for command");

pub fn names(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    let keys = keys_of(session, &args[2..])?;
    session.reply.array(keys.len());
    keys.iter().for_each(|(name, _)| session.reply.bulk(name));
    Ok(())
}

pub fn names_and_access(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    let (keys, reply) = (keys_of(session, &args[2..])?, &mut session.reply);
    reply.array(keys.len());
    for (name, access) in keys {
        reply.array(2);
        reply.bulk(name);
        write_access(reply, access);
    }
    Ok(())
}

fn keys_of<'a>(session: &Session, request: &[&'a [u8]]) -> Result<Vec<(&'a [u8], Access)>, Error> {
    let request = &session.server.renames.translate(request).ok_or(UNKNOWN)?[..];
    let command = TABLE.resolve(request).map_err(|_| UNKNOWN)?;
    if command
        .spec
        .keys
        .iter()
        .all(|key| key.1.contains(Access::NOT_KEY))
    {
        return Err(KEYLESS);
    }
    if !command.spec.accepts(request.len()) {
        return Err(BAD_ARITY);
    }
    // Redis forgives a word too many after `STREAMS` here, though the command itself fails.
    let is_unbalanced = matches!(command.spec.keys, [KeySpec(Place::Streams, _)])
        && streams_keyword(request).is_some_and(|at| (request.len() - at).is_multiple_of(2));
    let request = &request[..request.len() - usize::from(is_unbalanced)];
    let settle = |(name, access)| (name, settled(access, command, request));
    let keys: Vec<_> = command.keys(request).map(settle).collect();
    if keys.is_empty() {
        Err(MALFORMED)
    } else {
        Ok(keys)
    }
}

/// What this very request does to a key, where that depends on its options.
fn settled(access: Access, command: &Command, request: &[&[u8]]) -> Access {
    let mentions = |word| request.iter().skip(3).any(|arg| is(arg, word));
    match command.spec.name {
        "set" if !mentions("GET") => Access::OW | Access::UPDATE,
        "delex" if request.len() == 2 => Access::RM | Access::DELETE,
        _ if command.is_query(request) => Access::RO | Access::ACCESS,
        _ => access - Access::VARIABLE_FLAGS,
    }
}
