//! A group as a Redis Cluster of one shard.
//!
//! Without `cluster-enabled` each of these commands fails, as an answer would switch a client's mode.

use std::fmt::Write;
use std::ops::RangeInclusive;

use ringtide_resp::Writer;

use super::ANY_TIME;
use crate::command::help::help;
use crate::command::spec::{Categories, Flags, SessionHandler, Spec};
use crate::command::{Error, Session};
use crate::config::Config;
use crate::group::{Address, GroupStatus, Member};
use crate::routing::Slot;

const DISABLED: Error = Error::fixed("ERR This instance has cluster support disabled");
/// The slots that this group serves.
const SLOTS: RangeInclusive<u16> = 0..=16_383;

const fn query(name: &'static str, handler: SessionHandler, summary: &'static str) -> Spec {
    (Spec::session(name, 2, handler).flags(ANY_TIME)).doc("", summary)
}

const fn mode(name: &'static str, handler: SessionHandler, flags: Flags) -> Spec {
    Spec::session(name, 1, handler)
        .flags(flags.union(Flags::FAST))
        .categories(Categories::CONNECTION)
}

pub const ASKING: Spec = mode("asking", asking, Flags::empty())
    .doc("", "In a cluster, answers OK: no slot is ever on the move.");
pub const READONLY: Spec = mode("readonly", read_replicas::<true>, ANY_TIME).doc(
    "",
    "In a cluster, lets a replica serve this connection's reads.",
);
pub const READWRITE: Spec =
    mode("readwrite", read_replicas::<false>, ANY_TIME).doc("", "Undoes READONLY.");

pub const SUBCOMMANDS: &[Spec] = &[
    query("info", info, "Says whether the cluster has a leader."),
    query("nodes", nodes, "Describes each host, in a line of text."),
    query("slots", slots, "Gives the hosts that serve the slots."),
    query("shards", shards, "Describes the one shard and its hosts."),
    query("myid", my_id, "Gives this host's ID."),
    query("myshardid", my_shard_id, "Gives the group's ID."),
    Spec::session("keyslot", 3, key_slot)
        .flags(ANY_TIME)
        .doc("key", "Gives a key's slot."),
    query("help", cluster_help, "Lists the subcommands."),
];

/// As `HELLO` and `INFO` name it.
pub fn server_mode(config: &Config) -> &'static str {
    match config.cluster_enabled {
        true => "cluster",
        false => "standalone",
    }
}

/// Clients split such an address at its last colon, and expect no brackets.
fn endpoint(address: &Address) -> String {
    format!("{}:{}", address.host, address.port)
}

pub fn moved(key: &[u8], to: &Address) -> Error {
    Error::new(format!("MOVED {} {}", Slot::of(key).number(), endpoint(to)))
}

pub fn cluster_down(status: &GroupStatus) -> Error {
    let why = status.trouble().unwrap_or("the group has no leader");
    Error::new(format!("CLUSTERDOWN The cluster is down: {why}"))
}

fn status(session: &Session) -> Result<GroupStatus, Error> {
    let status = session.group().filter(|_| session.config.cluster_enabled);
    status.ok_or(DISABLED)
}

/// The hosts whose addresses are known, the leader first.
fn hosts(status: &GroupStatus) -> Vec<(&Member, &Address)> {
    let members = status.members.iter();
    let mut hosts = Vec::from_iter(members.filter_map(|it| Some((it, it.client.as_ref()?))));
    hosts.sort_by_key(|(it, _)| Some(it.id) != status.leader);
    hosts
}

fn asking(session: &mut Session, _: &[&[u8]]) -> Result<(), Error> {
    status(session)?;
    session.reply.ok();
    Ok(())
}

fn read_replicas<const READS: bool>(session: &mut Session, _: &[&[u8]]) -> Result<(), Error> {
    status(session)?;
    session.client.reads_replicas = READS;
    session.reply.ok();
    Ok(())
}

fn cluster_help(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    status(session)?;
    help(session, args)
}

fn my_id(session: &mut Session, _: &[&[u8]]) -> Result<(), Error> {
    let id = status(session)?.id;
    session.reply.bulk(id.to_string());
    Ok(())
}

fn my_shard_id(session: &mut Session, _: &[&[u8]]) -> Result<(), Error> {
    let id = status(session)?.group_id;
    session.reply.bulk(format!("{id:040x}"));
    Ok(())
}

fn key_slot(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    status(session)?;
    session.reply.unsigned(Slot::of(args[2]).number().into());
    Ok(())
}

fn info(session: &mut Session, _: &[&[u8]]) -> Result<(), Error> {
    let (status, slot_count) = (status(session)?, SLOTS.len());
    let (state, served) = match status.serving_leader() {
        Some(_) => ("ok", slot_count),
        None => ("fail", 0),
    };
    let (failed, node_count, term) = (slot_count - served, status.members.len(), status.term);
    let text = format!(
        "cluster_state:{state}\r\ncluster_slots_assigned:{slot_count}\r\n\
         cluster_slots_ok:{served}\r\ncluster_slots_pfail:0\r\ncluster_slots_fail:{failed}\r\n\
         cluster_known_nodes:{node_count}\r\ncluster_size:1\r\n\
         cluster_current_epoch:{term}\r\ncluster_my_epoch:{term}\r\n"
    );
    session.reply.verbatim("txt", text);
    Ok(())
}

fn nodes(session: &mut Session, _: &[&[u8]]) -> Result<(), Error> {
    let (status, mut text) = (status(session)?, String::new());
    let leader = status.serving_leader().map(|(it, _)| it.id);
    let (now_ms, term) = (session.now.unix_ms(), status.term);
    for (member, address) in hosts(&status) {
        let (id, is_own) = (member.id, member.id == status.id);
        let (role, followed, slots) = match leader {
            Some(leader) if leader == id => {
                let slots = format!(" {}-{}", SLOTS.start(), SLOTS.end());
                ("master", "-".to_owned(), slots)
            }
            Some(leader) => ("slave", leader.to_string(), String::new()),
            None => ("slave", "-".to_owned(), String::new()),
        };
        let (failure, heard_ms, link) = match member.is_healthy || is_own {
            true => ("", now_ms, "connected"),
            false => (",fail", 0, "disconnected"),
        };
        let (myself, bus) = (if is_own { "myself," } else { "" }, member.peer.port);
        let address = endpoint(address);
        writeln!(
            text,
            "{id} {address}@{bus} {myself}{role}{failure} {followed} 0 {heard_ms} {term} {link}{slots}"
        )
        .expect("a string takes any text");
    }
    session.reply.verbatim("txt", text);
    Ok(())
}

fn write_range(out: &mut Writer) {
    out.unsigned((*SLOTS.start()).into());
    out.unsigned((*SLOTS.end()).into());
}

fn slots(session: &mut Session, _: &[&[u8]]) -> Result<(), Error> {
    let (status, out) = (status(session)?, &mut session.reply);
    let (leader, _) = (status.serving_leader()).ok_or_else(|| cluster_down(&status))?;
    let mut hosts = hosts(&status);
    hosts.retain(|(it, _)| it.id == leader.id || it.is_serving());
    out.array(1);
    out.array(2 + hosts.len());
    write_range(out);
    for (member, address) in hosts {
        out.array(4);
        out.bulk(&address.host);
        out.unsigned(address.port.into());
        out.bulk(member.id.to_string());
        out.map(0);
    }
    Ok(())
}

fn shards(session: &mut Session, _: &[&[u8]]) -> Result<(), Error> {
    let (status, out) = (status(session)?, &mut session.reply);
    let (leader, _) = (status.serving_leader()).ok_or_else(|| cluster_down(&status))?;
    let hosts = hosts(&status);
    out.array(1);
    out.map(2);
    out.bulk("slots");
    out.array(2);
    write_range(out);
    out.bulk("nodes");
    out.array(hosts.len());
    for (member, address) in hosts {
        let (role, health) = match member {
            _ if member.id == leader.id => ("master", "online"),
            _ if member.is_serving() => ("replica", "online"),
            _ if member.is_healthy => ("replica", "loading"),
            _ => ("replica", "fail"),
        };
        out.map(7);
        out.bulk("id");
        out.bulk(member.id.to_string());
        out.bulk(match session.config.announces_tls() {
            true => "tls-port",
            false => "port",
        });
        out.unsigned(address.port.into());
        let words = ["ip", &address.host, "endpoint", &address.host, "role", role];
        words.iter().for_each(|word| out.bulk(word));
        out.bulk("replication-offset");
        out.unsigned(member.matched_index);
        out.bulk("health");
        out.bulk(health);
    }
    Ok(())
}
