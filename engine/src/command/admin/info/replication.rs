//! The section of `INFO` on replication. Its offsets count entries of the group's log.

use super::{Text, following};
use crate::command::Session;
use crate::command::admin::following::followed;
use crate::command::admin::group::connected_replicas;
use crate::group::GroupStatus;
use crate::replication::Stance;

pub fn write(text: &mut Text, session: &Session) {
    let Some((master, status)) = followed(session) else {
        return write_own_role(text, session);
    };
    // Clients find the leader of a group by its role, also while it follows.
    match session.server.group {
        Some(_) => write_own_role(text, session),
        None => following::write_as_replica(text, master, &status),
    }
    following::write(text, master, &status);
}

fn write_own_role(text: &mut Text, session: &Session) {
    let group = session.group();
    match &group {
        Some(status) if !session.is_leading() => write_replica(text, status),
        Some(status) => write_leader(text, status),
        None => write_leader(text, &GroupStatus::default()),
    }
    let state = match session.server.member().map(|it| it.stance()) {
        Some(Stance::Paused) => "failover-in-progress",
        _ => "no-failover",
    };
    text.field("master_failover_state", state);
    let Some(status) = group else {
        return text.field("master_repl_offset", 0);
    };
    text.field("master_replid", format_args!("{:040x}", status.group_id));
    text.field("master_repl_offset", status.commit_index);
    text.field("group_role", status.role.name());
    text.field("group_term", status.term);
    text.field("group_has_majority", u8::from(status.trouble().is_none()));
    text.field("group_members", status.members.len());
    text.field("group_voters", status.voter_count());
    text.field("group_elections", status.elections);
}

fn write_leader(text: &mut Text, status: &GroupStatus) {
    text.field("role", "master");
    text.field("connected_slaves", connected_replicas(status).count());
    for (index, (replica, address)) in connected_replicas(status).enumerate() {
        let (host, port, offset) = (&address.host, address.port, replica.matched_index);
        let state = replica.catch_up.map_or("online", |_| "send_bulk");
        // Redis's lag is the whole seconds since the replica was heard from.
        text.field(
            format_args!("slave{index}"),
            format_args!("ip={host},port={port},state={state},offset={offset},lag=0"),
        );
    }
}

fn write_replica(text: &mut Text, status: &GroupStatus) {
    let leader = status.followed();
    let catch_up = status.member(status.id).and_then(|own| own.catch_up);
    text.field("role", "slave");
    text.field("master_host", leader.map_or("?", |it| &it.host));
    text.field("master_port", leader.map_or(0, |it| it.port));
    text.field("master_link_status", leader.map_or("down", |_| "up"));
    text.field("master_sync_in_progress", u8::from(catch_up.is_some()));
    if let Some(catch_up) = catch_up {
        text.field("master_sync_total_bytes", catch_up.total_bytes);
        text.field("master_sync_read_bytes", catch_up.done_bytes);
    }
    text.field("slave_repl_offset", status.applied_index);
    text.field("slave_read_only", 1);
    text.field("connected_slaves", 0);
}
