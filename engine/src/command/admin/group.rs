//! The commands by which operators see and change a replicated group.

use ringtide_resp::Writer;

use super::{ADMINISTERING, following};
use crate::client::Awaited;
use crate::command::help::HELP;
use crate::command::parse::is;
use crate::command::spec::{Flags, Spec};
use crate::command::{Error, Session};
use crate::group::{Address, GroupChange, GroupStatus, Member};

const NO_GROUP: Error =
    Error::fixed("ERR this server is in no group: it was started without peers");
const NO_OPTIONS: Error = Error::fixed(
    "ERR FAILOVER takes no TIMEOUT or FORCE: a handover loses no write, and gives up by itself",
);
const CHANGING: Flags = ADMINISTERING.union(Flags::NO_MULTI);

pub const FAILOVER: Spec = Spec::session("failover", -1, failover).flags(CHANGING).doc(
    "[TO host port]",
    "Hands leadership to a replica, and answers once that leads.",
);

pub const MEMBERS: Spec = Spec::container(
    "members",
    &[
        Spec::session("list", 2, list)
            .flags(ADMINISTERING)
            .doc("", "Describes the group and its hosts. Not in Redis."),
        Spec::session("add", 3, add).flags(CHANGING).doc(
            "address",
            "Takes a running host in. It gets a vote once it has caught up. Not in Redis.",
        ),
        Spec::session("refound", 2, refound).flags(CHANGING).doc(
            "",
            "Founds a new group on this host's data, once a majority is lost for good. Not in Redis.",
        ),
        Spec::session("remove", 3, remove)
            .flags(CHANGING)
            .doc("address", "Takes a host out of the group. Not in Redis."),
        Spec::session("replace", 4, replace).flags(CHANGING).doc(
            "old new",
            "Gives one host's vote to another, once that has caught up. Not in Redis.",
        ),
        HELP,
    ],
)
.doc("", "Describes and changes the hosts of a group.");

pub fn role(session: &mut Session, _: &[&[u8]]) -> Result<(), Error> {
    let (group, is_leading) = (session.group(), session.is_leading());
    if let (None, Some((master, status))) = (&group, following::followed(session)) {
        following::write_role(session, master, &status);
        return Ok(());
    }
    let out = &mut session.reply;
    match group {
        Some(status) if !is_leading => {
            let leader = status.followed();
            out.array(5);
            out.bulk("slave");
            out.bulk(leader.map_or("?", |it| &it.host));
            out.unsigned(leader.map_or(0, |it| it.port.into()));
            out.bulk(match status.member(status.id) {
                _ if leader.is_none() => "connect",
                Some(own) if own.catch_up.is_some() => "sync",
                _ => "connected",
            });
            out.unsigned(status.applied_index);
        }
        _ => {
            let status = group.unwrap_or_default();
            let replicas = Vec::from_iter(connected_replicas(&status));
            out.array(3);
            out.bulk("master");
            out.unsigned(status.commit_index);
            out.array(replicas.len());
            for (replica, address) in replicas {
                out.array(3);
                out.bulk(&address.host);
                out.bulk(address.port.to_string());
                out.bulk(replica.matched_index.to_string());
            }
        }
    }
    Ok(())
}

/// The replicas that the leader hears from, and where clients reach them.
pub fn connected_replicas(status: &GroupStatus) -> impl Iterator<Item = (&Member, &Address)> {
    let healthy = status.replicas().filter(|it| it.is_healthy);
    healthy.filter_map(|it| Some((it, it.client.as_ref()?)))
}

fn failover(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    let target = match args[1..] {
        [] => None,
        [word] if is(word, "ABORT") => return Err(Error::fixed("ERR No failover in progress.")),
        [word, host, port] if is(word, "TO") => Some((host, port)),
        _ if args.iter().any(|it| is(it, "TIMEOUT") || is(it, "FORCE")) => return Err(NO_OPTIONS),
        _ => return Err(Error::SYNTAX),
    };
    let status = session.group();
    let status = status.ok_or(Error::fixed("ERR FAILOVER requires connected replicas."))?;
    if !status.is_leading() {
        return Err(Error::new(match status.serving_leader() {
            Some((_, leader)) => format!("ERR only the leader can do that, and it is at {leader}"),
            None => format!("ERR {}", status.trouble().unwrap_or("there is no leader")),
        }));
    }
    let find = |(host, port): (&[u8], &[u8])| {
        let is_named = |it: &Address| is(host, &it.host) && port == it.port.to_string().as_bytes();
        let mut replicas = status.replicas();
        let found = replicas.find(|it| it.client.iter().chain([&it.peer]).any(is_named));
        let stranger = Error::fixed("ERR FAILOVER target HOST and PORT is not a replica.");
        found.map(|it| it.peer.clone()).ok_or(stranger)
    };
    request(
        session,
        GroupChange::Failover(target.map(find).transpose()?),
    )
}

fn add(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    request(session, GroupChange::Add(address(args[2])?))
}

fn refound(session: &mut Session, _: &[&[u8]]) -> Result<(), Error> {
    request(session, GroupChange::Refound)
}

fn remove(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    request(session, GroupChange::Remove(address(args[2])?))
}

fn replace(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    let (old, new) = (address(args[2])?, address(args[3])?);
    request(session, GroupChange::Replace { old, new })
}

fn address(arg: &[u8]) -> Result<Address, Error> {
    let parsed = String::from_utf8_lossy(arg).parse();
    parsed.map_err(|why| Error::new(format!("ERR {why}")))
}

fn request(session: &mut Session, change: GroupChange) -> Result<(), Error> {
    let view = session.server.group.as_ref().ok_or(NO_GROUP)?;
    if change != GroupChange::Refound
        && let Some(why) = view.status().trouble()
    {
        return Err(Error::new(format!("ERR {why}")));
    }
    session.client.awaited = Some(Box::new(Awaited::Change(view.request(change))));
    Ok(())
}

fn list(session: &mut Session, _: &[&[u8]]) -> Result<(), Error> {
    let status = session.group().ok_or(NO_GROUP)?;
    write_status(&mut session.reply, &status);
    Ok(())
}

pub fn write_status(out: &mut Writer, status: &GroupStatus) {
    out.map(7);
    write_text(out, "role", Some(status.role.name()));
    write_text(out, "trouble", status.trouble());
    write_count(out, "term", Some(status.term));
    write_count(out, "elections", Some(status.elections));
    write_count(out, "commit-index", Some(status.commit_index));
    write_count(out, "applied-index", Some(status.applied_index));
    out.bulk("members");
    out.array(status.members.len());
    for member in &status.members {
        let role = match member.is_voter {
            _ if status.has_majority && status.leader == Some(member.id) => "leader",
            true => "follower",
            false => "learner",
        };
        out.map(8);
        write_text(out, "id", Some(member.id));
        write_text(out, "peer", Some(&member.peer));
        write_text(out, "client", member.client.as_ref());
        write_text(out, "role", Some(role));
        write_count(out, "up", Some(member.is_healthy.into()));
        write_count(out, "lag", status.lag_of(member));
        let catch_up = member.catch_up;
        write_count(out, "catch-up-done", catch_up.map(|it| it.done_bytes));
        write_count(out, "catch-up-size", catch_up.map(|it| it.total_bytes));
    }
}

fn write_text(out: &mut Writer, name: &str, text: Option<impl ToString>) {
    out.bulk(name);
    match text {
        Some(text) => out.bulk(text.to_string()),
        None => out.null_bulk(),
    }
}

fn write_count(out: &mut Writer, name: &str, count: Option<u64>) {
    out.bulk(name);
    match count {
        Some(count) => out.unsigned(count),
        None => out.null_bulk(),
    }
}
