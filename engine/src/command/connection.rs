//! Commands about the connection itself.

use ringtide_resp::Protocol;

use super::acl::log_in;
use super::admin::server_mode;
use super::lengths::check_client_name;
use super::parse::{canonical_integer, integer, is};
use super::spec::{Categories, Flags, Spec, flags};
use super::{Error, Order, Session};
use crate::client::{Delivery, ReplyMode, Stage};
use crate::keyspace::Db;
use crate::server::REDIS_VERSION;

const BAD_VERSION: Error = Error::fixed("ERR Protocol version is not an integer or out of range");
const UNSUPPORTED_VERSION: Error = Error::fixed("NOPROTO unsupported protocol version");
const HELLO_BEFORE_AUTH: Error = Error::fixed(
    "NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client and select the RESP protocol version at the same time",
);
const BAD_NAME: Error =
    Error::fixed("ERR Client names cannot contain spaces, newlines or special characters.");

const ANY_TIME: Flags = flags!(Flags: NOSCRIPT | LOADING | STALE | FAST | NO_AUTH | ALLOW_BUSY);
const ENDING: Flags = ANY_TIME.union(flags!(Flags: UNQUEUED | WHILE_SUBSCRIBED));

pub const COMMANDS: &[Spec] = &[
    Spec::session("hello", -1, hello)
        .flags(ANY_TIME)
        .categories(Categories::CONNECTION)
        .doc(
            "[protover [AUTH username password] [SETNAME name]]",
            "Chooses RESP2 or RESP3, and describes the server.",
        ),
    Spec::session("ping", -1, ping)
        .flags(flags!(Flags: FAST | WHILE_SUBSCRIBED))
        .categories(Categories::CONNECTION)
        .doc("[message]", "Answers PONG, or the message."),
    Spec::session("echo", 2, echo)
        .flags(flags!(Flags: LOADING | STALE | FAST))
        .categories(Categories::CONNECTION)
        .doc("message", "Answers with the message."),
    Spec::session("select", 2, select)
        .flags(flags!(Flags: LOADING | STALE | FAST))
        .categories(Categories::CONNECTION)
        .doc("index", "Switches to another database."),
    Spec::session("reset", 1, reset)
        .flags(ENDING)
        .categories(Categories::CONNECTION)
        .doc("", "Makes the connection as it was when new."),
    Spec::session("quit", -1, quit)
        .flags(ENDING)
        .categories(Categories::CONNECTION)
        .doc("", "Closes the connection once its replies are out."),
];

/// A name is printable ASCII without spaces, so that `CLIENT LIST` stays parsable.
pub fn checked_name(name: &[u8]) -> Result<Vec<u8>, Error> {
    if name.iter().all(u8::is_ascii_graphic) {
        Ok(name.to_vec())
    } else {
        Err(BAD_NAME)
    }
}

fn hello(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    let protocol = match args.get(1).map(|version| canonical_integer(version)) {
        None => session.client.protocol,
        Some(Some(2)) => Protocol::Resp2,
        Some(Some(3)) => Protocol::Resp3,
        Some(Some(_)) => return Err(UNSUPPORTED_VERSION),
        Some(None) => return Err(BAD_VERSION),
    };
    let (mut user, mut name) = (None, None);
    let mut options = args.get(2..).unwrap_or_default();
    while let [option, rest @ ..] = options {
        options = match rest {
            [username, password, rest @ ..] if is(option, "AUTH") => {
                user = Some((*username, *password));
                rest
            }
            [wanted, rest @ ..] if is(option, "SETNAME") => {
                check_client_name(session.config, wanted)?;
                name = Some(checked_name(wanted)?);
                rest
            }
            _ => {
                return Err(Error::join(&[
                    b"ERR Syntax error in HELLO option '",
                    option,
                    b"'",
                ]));
            }
        };
    }
    if let Some((username, password)) = user {
        log_in(session, args[0], username, password)?;
    }
    if session.client.login.needs_password() {
        return Err(HELLO_BEFORE_AUTH);
    }
    if let Some(name) = name {
        session.client.name = name;
    }
    session.client.protocol = protocol;
    describe_server(session);
    Ok(())
}

fn describe_server(session: &mut Session) {
    let mode = server_mode(session.config);
    let role = match session.is_leading() {
        true => "master",
        false => "replica",
    };
    let (reply, protocol) = (&mut session.reply, session.client.protocol);
    reply.set_protocol(protocol);
    reply.map(7);
    ["server", "redis", "version", REDIS_VERSION, "proto"]
        .iter()
        .for_each(|word| reply.bulk(word));
    reply.integer(if protocol == Protocol::Resp3 { 3 } else { 2 });
    reply.bulk("id");
    reply.unsigned(session.client.serial);
    ["mode", mode, "role", role, "modules"]
        .iter()
        .for_each(|word| reply.bulk(word));
    reply.array(0);
}

fn ping(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    let reply = &mut session.reply;
    match args[1..] {
        [_, _, ..] => return Err(Error::arity("ping")),
        // A script's calls are in RESP2, whatever its client speaks.
        _ if session.client.is_in_subscriber_mode() && !session.hub.holds_back => {
            reply.array(2);
            reply.bulk("pong");
            reply.bulk(args.get(1).copied().unwrap_or_default());
        }
        [message] => reply.bulk(message),
        [] => reply.simple("PONG"),
    }
    Ok(())
}

fn echo(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    session.reply.bulk(args[1]);
    Ok(())
}

fn select(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    let number = i32::try_from(integer(args[1])?).map_err(|_| {
        Error::fixed("ERR value is out of range, value must between -2147483648 and 2147483647")
    })?;
    let db = Db::among(number.into(), session.config.databases);
    session.client.db = db.ok_or(Error::DB_OUT_OF_RANGE)?;
    session.reply.ok();
    Ok(())
}

fn reset(session: &mut Session, _: &[&[u8]]) -> Result<(), Error> {
    let client = &mut *session.client;
    session
        .hub
        .topics
        .unsubscribe_all(&session.server.index, &mut client.subscriptions);
    session
        .feeds
        .unsubscribe_all(session.id, &mut client.streams);
    if std::mem::take(&mut client.is_monitor) && session.hub.monitors.remove(session.id) {
        session.orders.push(Order::HideCommands(session.core));
    }
    client.choose_delivery(Delivery::All);
    (client.transaction, client.watched) = (None, None);
    (client.db, client.protocol, client.reply_mode) =
        (Db::default(), Protocol::Resp2, ReplyMode::On);
    (client.is_evictable, client.marks_use) = (true, true);
    client.name.clear();
    client.reads_replicas = false;
    client.log_in(client.login.after_reset(session.users));
    session.reply.simple("RESET");
    Ok(())
}

fn quit(session: &mut Session, _: &[&[u8]]) -> Result<(), Error> {
    session.client.stage = Stage::Draining;
    session.reply.ok();
    Ok(())
}
