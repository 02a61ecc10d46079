//! The fields of `INFO`. Those that Redis has keep its names and its order.

use super::Text;
use crate::command::admin::server_mode;
use crate::command::{Order, Session, TABLE};
use crate::pubsub::index::TopicKind;
use crate::server::REDIS_VERSION;
use crate::stats::{CoreReport, ShardReport, Stats};

type Report<'a> = (&'a CoreReport, &'a ShardReport);

fn sum(session: &Session, figure: impl Fn(&Report) -> u64) -> u64 {
    session.reports.iter().map(figure).sum()
}

/// A reset in this transaction has yet to reach the other cores, and the shards.
fn is_being_reset(session: &Session) -> bool {
    let is_reset = |order| matches!(order, &Order::ResetStats);
    session.orders.iter().any(is_reset)
}

pub fn total_stats(session: &Session) -> Stats {
    let mut total = Stats::new(TABLE.all().len());
    let is_reset = is_being_reset(session);
    for (index, (core, _)) in session.reports.iter().enumerate() {
        if !is_reset || index == session.core.index() {
            total.add(&core.stats);
        }
    }
    total
}

pub fn server(text: &mut Text, session: &Session) {
    let (server, now) = (session.server, session.now);
    let uptime_ns = now.monotonic_ns.saturating_sub(server.started.monotonic_ns);
    let uptime_seconds = uptime_ns / 1_000_000_000;
    let run_id = server.run_id.map(|byte| format!("{byte:02x}")).concat();
    text.field("redis_version", REDIS_VERSION);
    text.field("ringtide_version", env!("CARGO_PKG_VERSION"));
    text.field("redis_mode", server_mode(session.config));
    text.field("os", server.host.operating_system());
    text.field("arch_bits", usize::BITS);
    text.field("multiplexing_api", "io_uring");
    text.field("process_id", server.host.usage().process_id);
    text.field("run_id", run_id);
    text.field("tcp_port", session.config.port);
    text.field("server_time_usec", now.unix_us);
    text.field("uptime_in_seconds", uptime_seconds);
    text.field("uptime_in_days", uptime_seconds / 86_400);
    let file = session
        .config
        .file
        .as_ref()
        .map(|it| it.path().to_string_lossy());
    text.field("config_file", file.unwrap_or_default().escape_debug());
}

pub fn clients(text: &mut Text, session: &Session) {
    let count = |figure: fn(&CoreReport) -> u64| sum(session, |(core, _)| figure(core));
    text.field("connected_clients", count(|core| core.counts.connected));
    text.field("maxclients", session.config.maxclients);
    let largest = |size: fn(&CoreReport) -> usize| {
        let sizes = session.reports.iter().map(|(core, _)| size(core));
        sizes.max().unwrap_or(0)
    };
    let input_bytes = largest(|core| core.counts.largest_input_bytes);
    text.field("client_recent_max_input_buffer", input_bytes);
    let output_bytes = largest(|core| core.counts.largest_output_bytes);
    text.field("client_recent_max_output_buffer", output_bytes);
    text.field("blocked_clients", count(|core| core.counts.blocked));
    text.field("pubsub_clients", count(|core| core.counts.subscribed));
    text.field("watching_clients", count(|core| core.counts.watching));
    let timed = count(|core| core.counts.blocked_with_timeout);
    text.field("clients_in_timeout_table", timed);
    let keys = |figure: fn(&ShardReport) -> u64| sum(session, |(_, shard)| figure(shard));
    text.field("total_watched_keys", keys(|shard| shard.watched_keys));
    text.field("total_blocking_keys", keys(|shard| shard.blocking_keys));
    text.field(
        "total_blocking_keys_on_nokey",
        keys(|shard| shard.needed_keys),
    );
}

pub fn memory(text: &mut Text, session: &Session) {
    let (used, usage) = (
        session.server.host.allocated_bytes(),
        session.server.host.usage(),
    );
    let ratio = usage.resident_bytes as f64 / used.max(1) as f64;
    text.size("used_memory", used);
    text.size("used_memory_rss", usage.resident_bytes);
    text.size("used_memory_peak", usage.peak_allocated_bytes.max(used));
    text.size("used_memory_rss_peak", usage.peak_resident_bytes);
    text.size("total_system_memory", usage.system_memory_bytes);
    let scripts = session.server.scripts.counts();
    text.size("used_memory_lua", scripts.interpreter_bytes as u64);
    text.field("used_memory_scripts_eval", scripts.bytes);
    text.field("number_of_cached_scripts", scripts.scripts);
    text.size("used_memory_scripts", scripts.bytes as u64);
    text.size("maxmemory", session.config.maxmemory);
    text.field("maxmemory_policy", "noeviction");
    text.field("mem_fragmentation_ratio", format_args!("{ratio:.2}"));
    text.field(
        "mem_fragmentation_bytes",
        usage.resident_bytes as i64 - used as i64,
    );
    text.field(
        "mem_clients_normal",
        sum(session, |(core, _)| core.counts.memory_bytes),
    );
    text.field("mem_allocator", "mimalloc");
}

pub fn stats(text: &mut Text, session: &Session) {
    let (total, index) = (total_stats(session), &session.server.index);
    let count = |figure: fn(&ShardReport) -> u64| match is_being_reset(session) {
        true => 0,
        false => sum(session, |(_, shard)| figure(shard)),
    };
    text.field("total_connections_received", total.connections);
    text.field("total_commands_processed", total.calls());
    text.field(
        "instantaneous_ops_per_sec",
        total.call_rate.per_second.round(),
    );
    text.field("total_net_input_bytes", total.received_bytes);
    text.field("total_net_output_bytes", total.sent_bytes);
    for (way, rate) in [("input", total.receive_rate), ("output", total.send_rate)] {
        text.field(
            format_args!("instantaneous_{way}_kbps"),
            format_args!("{:.2}", rate.per_second / 1024.0),
        );
    }
    text.field("rejected_connections", total.rejected_connections);
    text.field("expired_subkeys", count(|shard| shard.expired_fields));
    text.field("expired_keys", count(|shard| shard.expired_keys));
    text.field("evicted_keys", 0);
    text.field("evicted_clients", total.evicted_clients);
    text.field("evicted_scripts", session.server.scripts.counts().evicted);
    text.field("keyspace_hits", count(|shard| shard.hits));
    text.field("keyspace_misses", count(|shard| shard.misses));
    text.field("pubsub_channels", index.name_count(TopicKind::Channel));
    text.field("pubsub_patterns", index.name_count(TopicKind::Pattern));
    text.field("pubsubshard_channels", index.name_count(TopicKind::Sharded));
    text.field("total_error_replies", total.errors.values().sum::<u64>());
    text.field(
        "client_query_buffer_limit_disconnections",
        total.query_limit_disconnections,
    );
    text.field(
        "client_output_buffer_limit_disconnections",
        total.output_limit_disconnections,
    );
    let policies = total.policies;
    text.field("stream_redeliveries", policies.redeliveries);
    text.field("stream_dead_letters", policies.dead_letters);
    text.field("stream_dead_letter_faults", policies.dead_letter_faults);
    text.field("stream_discards", policies.discards);
    text.field("stream_vanished_pending", policies.vanished_pending);
    text.field("stream_retention_removals", policies.retention_removals);
    text.field("stream_delayed_appends", policies.delayed_appends);
    let denials = session.server.denials().counts;
    for (kind, count) in ["auth", "cmd", "key", "channel"].iter().zip(denials) {
        text.field(format!("acl_access_denied_{kind}"), count);
    }
}

pub fn cpu(text: &mut Text, session: &Session) {
    let usage = session.server.host.usage();
    let seconds = |us: u64| format!("{}.{:06}", us / 1_000_000, us % 1_000_000);
    text.field("used_cpu_sys", seconds(usage.system_cpu_us));
    text.field("used_cpu_user", seconds(usage.user_cpu_us));
}

/// A command counts on the core that ran it, which for one on a key is the key's.
pub fn cores(text: &mut Text, session: &Session) {
    text.field("threads", session.reports.len());
    for (index, (core, shard)) in session.reports.iter().enumerate() {
        let keys: u64 = shard.databases.iter().map(|(_, it)| it.keys).sum();
        text.field(
            format_args!("core{index}"),
            format_args!(
                "clients={},connections={},commands={},keys={keys},net_input_bytes={},net_output_bytes={},moved_in={}",
                core.counts.connected,
                core.stats.connections,
                core.stats.calls(),
                core.stats.received_bytes,
                core.stats.sent_bytes,
                core.stats.moved_connections,
            ),
        );
    }
}

pub fn command_stats(text: &mut Text, session: &Session) {
    for (command, stats) in TABLE.all().iter().zip(total_stats(session).commands) {
        if stats.calls + stats.rejected + stats.failed == 0 {
            continue;
        }
        text.field(
            format_args!("cmdstat_{}", command.full_name),
            format_args!(
                "calls={},usec={},usec_per_call={:.2},rejected_calls={},failed_calls={}",
                stats.calls,
                stats.times.sum_ns / 1000,
                stats.times.sum_ns as f64 / 1000.0 / stats.calls.max(1) as f64,
                stats.rejected,
                stats.failed,
            ),
        );
    }
}

pub fn error_stats(text: &mut Text, session: &Session) {
    for (code, count) in total_stats(session).errors {
        text.field(
            format_args!("errorstat_{}", code.escape_ascii()),
            format_args!("count={count}"),
        );
    }
}

pub fn latency_stats(text: &mut Text, session: &Session) {
    let (config, percents) = (session.config, &session.config.latency_percentiles);
    for (command, stats) in TABLE.all().iter().zip(total_stats(session).commands) {
        if stats.times.count() == 0 || !config.latency_tracking || percents.is_empty() {
            continue;
        }
        let show = |&percent: &f64| {
            let took_us = stats.times.percentile_ns(percent) as f64 / 1000.0;
            format!("p{percent}={took_us:.3}")
        };
        text.field(
            format_args!("latency_percentiles_usec_{}", command.full_name),
            Vec::from_iter(percents.iter().map(show)).join(","),
        );
    }
}

pub fn keyspace(text: &mut Text, session: &Session) {
    for (db, sum) in ShardReport::join_databases(session.reports.iter().map(|(_, shard)| *shard)) {
        let (keys, expiring, hashes) = (sum.keys, sum.expiring_keys, sum.expiring_hashes);
        let mean_expiry_ms = (sum.expiry_sum_ms / u128::from(expiring.max(1))) as u64;
        let ttl_ms = mean_expiry_ms.saturating_sub(session.now.unix_ms());
        text.field(
            format_args!("db{}", db.index()),
            format_args!("keys={keys},expires={expiring},avg_ttl={ttl_ms},subexpiry={hashes}"),
        );
    }
}
