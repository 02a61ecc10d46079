//! `REPLICAOF`, and what a server that follows a Redis says of its role.

use super::ADMINISTERING;
use crate::client::Awaited;
use crate::command::parse::is;
use crate::command::spec::{Flags, Spec};
use crate::command::{Error, Session};
use crate::following::{FollowStatus, LinkState};
use crate::group::Address;

const SYNTAX: &str = "<host port | NO ONE>";
const FLAGS: Flags = ADMINISTERING.union(Flags::NO_MULTI);

pub const REPLICAOF: Spec = Spec::session("replicaof", 3, replicaof).flags(FLAGS).doc(
    SYNTAX,
    "Follows a Redis or Valkey server, or takes over from it.",
);

pub const SLAVEOF: Spec = Spec::session("slaveof", 3, replicaof)
    .flags(FLAGS)
    .doc(SYNTAX, "The same as REPLICAOF.");

/// The Redis that this server follows. In a group, only the leader follows it.
pub fn followed<'a>(session: &Session<'a>) -> Option<(&'a Address, FollowStatus)> {
    let master = session.config.replicaof.as_ref();
    let master = master.filter(|_| session.is_leading())?;
    Some((master, session.server.following.status().clone()))
}

fn replicaof(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    let master = match is(args[1], "NO") && is(args[2], "ONE") {
        true => None,
        false => Some(address(args[1], args[2])?),
    };
    if !session.is_leading() {
        return Err(Error::fixed(
            "ERR only the leader of a group takes REPLICAOF",
        ));
    }
    match (followed(session), &master) {
        (None, None) => session.reply.ok(),
        (Some((old, status)), Some(new)) if old == new && status.state != LinkState::Stopped => {
            (session.reply).simple("OK Already connected to specified master")
        }
        _ => {
            let outcome = session.server.following.request(master);
            let outcome = outcome.map_err(|why| Error::new(format!("ERR {why}")))?;
            session.client.awaited = Some(Box::new(Awaited::Change(outcome)));
        }
    }
    Ok(())
}

fn address(host: &[u8], port: &[u8]) -> Result<Address, Error> {
    let port = str::from_utf8(port).ok().and_then(|it| it.parse().ok());
    let port = (port.filter(|&it| it > 0)).ok_or(Error::fixed("ERR Invalid master port"))?;
    let host = Address::host(&String::from_utf8_lossy(host));
    let host = host.map_err(|why| Error::new(format!("ERR {why}")))?;
    Ok(Address { host, port })
}

/// The reply to `ROLE`.
pub fn write_role(session: &mut Session, master: &Address, status: &FollowStatus) {
    let out = &mut session.reply;
    out.array(5);
    out.bulk("slave");
    out.bulk(&master.host);
    out.unsigned(master.port.into());
    out.bulk(match status.state {
        LinkState::Connecting => "connect",
        LinkState::Receiving | LinkState::Loading => "sync",
        LinkState::Streaming => "connected",
        LinkState::Stopped => "none",
    });
    out.unsigned(status.committed_offset);
}
