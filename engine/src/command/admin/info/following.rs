//! What `INFO replication` says on a server that follows a Redis. Its offsets count bytes.

use super::Text;
use crate::following::{FollowStatus, LinkState};
use crate::group::Address;

/// The fields that a replica of Redis has.
pub fn write_as_replica(text: &mut Text, master: &Address, status: &FollowStatus) {
    let is_up = status.state == LinkState::Streaming;
    let is_syncing = matches!(status.state, LinkState::Receiving | LinkState::Loading);
    text.field("role", "slave");
    text.field("master_host", &master.host);
    text.field("master_port", master.port);
    text.field("master_link_status", if is_up { "up" } else { "down" });
    match is_up {
        true => text.field("master_last_io_seconds_ago", status.silent_s),
        false => text.field("master_last_io_seconds_ago", -1),
    }
    text.field("master_sync_in_progress", u8::from(is_syncing));
    text.field("slave_read_repl_offset", status.received_offset);
    text.field("slave_repl_offset", status.committed_offset);
    // Sentinel must not promote a server that Redis cannot follow, nor send clients to it.
    text.field("slave_priority", 0);
    text.field("slave_read_only", 1);
    text.field("replica_announced", 0);
    text.field("connected_slaves", 0);
    text.field("master_failover_state", "no-failover");
    text.field(
        "master_replid",
        format_args!("{:0>40}", status.replication_id),
    );
    text.field("master_repl_offset", status.committed_offset);
}

/// The fields that the leader of a group has too.
pub fn write(text: &mut Text, master: &Address, status: &FollowStatus) {
    text.field("follow_master", master);
    text.field("follow_state", status.state.name());
    text.field("follow_error", status.trouble.as_deref().unwrap_or(""));
    text.field("follow_offset", status.committed_offset);
    text.field("follow_lag_bytes", status.lag_bytes());
    match status.dump_size_bytes {
        Some(bytes) => text.field("follow_dump_size_bytes", bytes),
        None => text.field("follow_dump_size_bytes", -1),
    }
    text.field("follow_dump_received_bytes", status.dump_received_bytes);
    text.field("follow_dump_loaded_bytes", status.dump_loaded_bytes);
    text.field("follow_full_syncs", status.full_syncs);
    text.field("follow_partial_syncs", status.partial_syncs);
}
