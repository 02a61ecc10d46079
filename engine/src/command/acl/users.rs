//! Making, describing and deleting users.

use ringtide_resp::Writer;

use super::change_users;
use crate::acl::{Selector, Users, join_selectors};
use crate::command::{Error, Session};

const BAD_NAME: Error = Error::fixed("ERR Usernames can't contain spaces or null characters");
const DEFAULT_STAYS: Error = Error::fixed("ERR The 'default' user cannot be removed");

pub fn set(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    if !Users::is_valid_name(args[2]) {
        return Err(BAD_NAME);
    }
    let rules = join_selectors(&args[3..]).map_err(|opening| {
        let lead = b"ERR Unmatched parenthesis in acl selector starting at '";
        Error::join(&[lead, opening, b"'."])
    })?;
    change_users(session, |users, channels| {
        let user = users.edit(args[2], channels);
        rules.iter().try_for_each(|rule| {
            user.apply(rule, channels).map_err(|reason| {
                let lead = b"ERR Error in ACL SETUSER modifier '";
                Error::join(&[lead, rule, format!("': {reason}").as_bytes()])
            })
        })
    })?;
    session.reply.ok();
    Ok(())
}

pub fn delete(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    let (names, mut count) = (&args[2..], 0);
    if names.contains(&Users::DEFAULT_NAME) {
        return Err(DEFAULT_STAYS);
    }
    change_users(session, |users, _| {
        count = names.iter().filter(|name| users.remove(name)).count();
        Ok(())
    })?;
    session.reply.unsigned(count as u64);
    Ok(())
}

pub fn get(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    let reply = &mut session.reply;
    let Some(user) = session.users.find(args[2]) else {
        reply.null_bulk();
        return Ok(());
    };
    let (flags, hashes, (own, further)) = (user.flags(), user.password_hashes(), user.selectors());
    reply.map(6);
    reply.bulk("flags");
    reply.set(flags.len());
    flags.iter().for_each(|flag| reply.bulk(flag));
    reply.bulk("passwords");
    reply.array(hashes.len());
    hashes.iter().for_each(|hash| reply.bulk(hash));
    write_rights(reply, own);
    reply.bulk("selectors");
    reply.array(further.len());
    for selector in further {
        reply.map(3);
        write_rights(reply, selector);
    }
    Ok(())
}

fn write_rights(reply: &mut Writer, selector: &Selector) {
    reply.bulk("commands");
    reply.bulk(selector.command_rules());
    reply.bulk("keys");
    reply.bulk(selector.key_rules());
    reply.bulk("channels");
    reply.bulk(selector.channel_rules());
}

pub fn list(session: &mut Session, _: &[&[u8]]) -> Result<(), Error> {
    let users = session.users.iter();
    session.reply.array(users.len());
    users.for_each(|user| session.reply.bulk(user.describe()));
    Ok(())
}

pub fn names(session: &mut Session, _: &[&[u8]]) -> Result<(), Error> {
    let users = session.users.iter();
    session.reply.array(users.len());
    users.for_each(|user| session.reply.bulk(&user.name));
    Ok(())
}
