//! `INFO persistence`. A checkpoint is both what Redis calls a save and what it calls a rewrite.

use super::Text;
use crate::command::Session;

pub fn write(text: &mut Text, session: &Session) {
    let status = session.server.storage.as_ref();
    let checkpoints = status
        .map(|status| status.checkpoints().clone())
        .unwrap_or_default();
    let verdict = |has_failed| if has_failed { "err" } else { "ok" };
    let seconds = |ns: Option<u64>| ns.map_or(-1, |ns| (ns / 1_000_000_000) as i64);
    let elapsed_ns = |since_ns| session.now.monotonic_ns.saturating_sub(since_ns);
    let running = seconds(checkpoints.running_since_ns.map(elapsed_ns));
    let in_progress = u8::from(checkpoints.is_in_progress());
    let last_status = verdict(checkpoints.last_error.is_some());
    let is_full = status.is_some_and(|status| status.is_disk_full());
    text.field("loading", 0);
    text.field("async_loading", 0);
    text.field("rdb_bgsave_in_progress", in_progress);
    text.field("rdb_last_save_time", session.server.saved_at_ms() / 1000);
    text.field("rdb_last_bgsave_status", last_status);
    text.field(
        "rdb_last_bgsave_time_sec",
        seconds(checkpoints.last_took_ns),
    );
    text.field("rdb_current_bgsave_time_sec", running);
    text.field("rdb_saves", checkpoints.count);
    text.field("aof_enabled", u8::from(status.is_some()));
    text.field("aof_rewrite_in_progress", in_progress);
    text.field(
        "aof_rewrite_scheduled",
        u8::from(checkpoints.is_scheduled()),
    );
    text.field(
        "aof_last_rewrite_time_sec",
        seconds(checkpoints.last_took_ns),
    );
    text.field("aof_current_rewrite_time_sec", running);
    text.field("aof_last_bgrewrite_status", last_status);
    text.field("aof_rewrites", checkpoints.count);
    text.field("aof_last_write_status", verdict(is_full));
    if let Some(status) = status {
        let base_bytes = checkpoints.snapshot_bytes + checkpoints.segment_bytes;
        text.field("aof_current_size", base_bytes + status.log_bytes());
        text.field("aof_base_size", base_bytes);
        text.field("checkpoint_id", &checkpoints.last_id);
        for (name, figure) in status.cold.figures() {
            text.field(name, figure);
        }
    }
}
