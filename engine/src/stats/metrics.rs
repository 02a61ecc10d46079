//! Every metric: its name, its meaning, and where its figure comes from.
//!
//! The driver puts `ringtide_` before each name. A test keeps `docs/monitoring.md` in step.

use super::metric::{Labels, Metric, Reading, Sheet, counter, gauge, histogram, seconds};
use super::part::{FeedRow, GroupRow, QueueRow, StreamRow, furthest_behind};
use super::{CommandStats, DiskMeter, Histogram, Part, Stats, highest};
use crate::config::Config;
use crate::driver::{Host, Time};
use crate::following::{FollowStatus, Following, LinkState};
use crate::group::{GroupStatus, GroupView, Member, Role};
use crate::keyspace::Db;
use crate::pubsub::index::{Index, TopicKind};
use crate::pubsub::{LastValueCounts, LastValues};
use crate::spec::Signature;
use crate::storage::Status;

/// What the figures come from, beside the parts of the cores.
pub struct Sources<'a> {
    pub commands: &'a [Signature],
    pub config: &'a Config,
    pub host: &'a dyn Host,
    pub started: Time,
    pub index: &'a Index,
    pub last_values: &'a LastValues,
    /// `None` without a log.
    pub storage: Option<&'a Status>,
    /// `None` without a group.
    pub group: Option<&'a GroupView>,
    /// `None` on a replica of a group.
    pub following: Option<&'a Following>,
}

pub fn metrics(server: &Sources, parts: &[&Part]) -> Vec<Metric> {
    let (mut sheet, config) = (Sheet::default(), server.config);
    let mut stats = Stats::new(server.commands.len());
    parts.iter().for_each(|part| stats.add(&part.core.stats));
    groups(&mut sheet, parts, config);
    streams(&mut sheet, parts, config);
    stream_subscribers(&mut sheet, parts, config);
    lists(&mut sheet, parts, config);
    delays(&mut sheet, parts, config, &stats);
    policies(&mut sheet, &stats);
    keys(&mut sheet, parts);
    commands(&mut sheet, server, &stats);
    clients(&mut sheet, server, parts, &stats);
    last_values(&mut sheet, &server.last_values.counts());
    cores(&mut sheet, parts);
    process(&mut sheet, server, config);
    if let Some(status) = server.storage {
        log(&mut sheet, parts, status);
        checkpoints(&mut sheet, status);
        cold_blocks(&mut sheet, status);
    }
    if let Some(view) = server.group {
        replication(&mut sheet, &view.status(), view.dropped_publishes());
    }
    if let Some(view) = server.following.filter(|_| config.replicaof.is_some()) {
        following(&mut sheet, &view.status());
    }
    sheet.0
}

fn sum(parts: &[&Part], figure: impl Fn(&Part) -> u64) -> u64 {
    parts.iter().map(|part| figure(part)).sum()
}

#[rustfmt::skip]
fn groups(sheet: &mut Sheet, parts: &[&Part], config: &Config) {
    let rows = highest(parts, |part| &part.keys.groups, config.metrics_max_groups);
    let labels = |row: &GroupRow| vec![
        ("db", row.db.index().to_string()),
        ("stream", row.stream.as_str().to_owned()),
        ("group", row.name.as_str().to_owned()),
    ];
    let each = |read: fn(&GroupRow) -> Reading| rows.iter().map(move |row| (labels(row), read(row)));
    let count = sum(parts, |part| part.keys.groups.offered());
    let longest_idle_ms = parts.iter().map(|part| part.keys.longest_idle_ms).max();
    sheet.many("group_lag", "Entries that the group has yet to read. Exact after deletions too.", each(|row| gauge(row.lag)));
    sheet.many("group_pending", "Entries handed out and not acknowledged.", each(|row| gauge(row.pending)));
    sheet.many("group_oldest_pending_age_seconds", "The age of the oldest pending entry, by the time in its ID. 0 if there is none.", each(|row| seconds(row.oldest_pending_ms)));
    sheet.many("group_longest_idle_seconds", "The longest that a consumer has held an entry since its last delivery.", each(|row| seconds(row.longest_idle_ms)));
    sheet.many("group_consumers", "Consumers of the group.", each(|row| gauge(row.consumers)));
    sheet.many("group_retries_total", "Entries that the group's retry policy has handed out again.", each(|row| counter(row.retries.redeliveries)));
    sheet.many("group_dead_letters_total", "Entries of the group that became dead letters.", each(|row| counter(row.retries.dead_letters)));
    sheet.many("group_discards_total", "Entries of the group that DISCARD dropped.", each(|row| counter(row.retries.discards)));
    sheet.one("groups", "Groups of all streams.", gauge(count));
    sheet.one("groups_omitted", "Groups that have no series, because of metrics-max-groups.", gauge(count - rows.len() as u64));
    sheet.one("groups_longest_idle_seconds", "The longest that a consumer has held an entry, in any group, omitted or not.", seconds(longest_idle_ms.unwrap_or(0)));
}

#[rustfmt::skip]
fn streams(sheet: &mut Sheet, parts: &[&Part], config: &Config) {
    let rows = highest(parts, |part| &part.keys.streams, config.metrics_max_streams);
    let labels = |row: &StreamRow| vec![
        ("db", row.db.index().to_string()),
        ("stream", row.name.as_str().to_owned()),
    ];
    let each = |read: fn(&StreamRow) -> Reading| rows.iter().map(move |row| (labels(row), read(row)));
    let count = sum(parts, |part| part.keys.streams.offered());
    sheet.many("stream_length", "Entries in the stream.", each(|row| gauge(row.length)));
    sheet.many("stream_entries_added_total", "Entries ever added to the stream.", each(|row| counter(row.entries_added)));
    sheet.many("stream_memory_bytes", "Memory of the stream and its groups.", each(|row| gauge(row.memory_bytes)));
    sheet.one("streams", "Streams in all databases.", gauge(count));
    sheet.one("streams_omitted", "Streams that have no series, because of metrics-max-streams.", gauge(count - rows.len() as u64));
}

#[rustfmt::skip]
fn stream_subscribers(sheet: &mut Sheet, parts: &[&Part], config: &Config) {
    let rows = furthest_behind(parts, config.metrics_max_streams);
    let labels = |row: &FeedRow| vec![
        ("db", row.db.index().to_string()),
        ("stream", row.stream.as_str().to_owned()),
    ];
    let each = |read: fn(&FeedRow) -> Reading| rows.iter().map(move |row| (labels(row), read(row)));
    sheet.many("stream_subscribers", "Clients that follow the stream with XSUBSCRIBE.", each(|row| gauge(row.subscribers)));
    sheet.many("stream_subscriber_lag", "Entries that have yet to be sent to the subscriber that is furthest behind.", each(|row| gauge(row.lag)));
    sheet.one("stream_gaps_total", "Times that a subscriber was told of entries that it has missed.", counter(sum(parts, |part| part.gaps)));
}

fn queue_series(key: &'static str, rows: &[&QueueRow]) -> Vec<(Labels, Reading)> {
    let labels = |row: &QueueRow| {
        vec![
            ("db", row.db.index().to_string()),
            (key, row.name.as_str().to_owned()),
        ]
    };
    rows.iter()
        .map(|row| (labels(row), gauge(row.waiting)))
        .collect()
}

#[rustfmt::skip]
fn lists(sheet: &mut Sheet, parts: &[&Part], config: &Config) {
    let rows = highest(parts, |part| &part.keys.lists, config.metrics_max_lists);
    let count = sum(parts, |part| part.keys.lists.offered());
    sheet.many("list_length", "Items in the list, such as the jobs that wait in a queue. An empty list has no series.", queue_series("list", &rows));
    sheet.one("lists", "Lists in all databases.", gauge(count));
    sheet.one("lists_omitted", "Lists that have no series, because of metrics-max-lists.", gauge(count - rows.len() as u64));
    sheet.one("list_items", "Items in all lists, omitted or not.", gauge(sum(parts, |part| part.keys.list_items)));
}

#[rustfmt::skip]
fn delays(sheet: &mut Sheet, parts: &[&Part], config: &Config, stats: &Stats) {
    let rows = highest(parts, |part| &part.keys.delays, config.metrics_max_streams);
    let overdue_ms = parts.iter().map(|part| part.keys.longest_overdue_ms).max();
    sheet.many("stream_delayed", "Delayed entries that wait for the stream. A stream without any has no series.", queue_series("stream", &rows));
    sheet.one("delayed_entries", "Delayed entries that wait, in all streams.", gauge(sum(parts, |part| part.keys.delayed_entries)));
    sheet.one("delayed_overdue_seconds", "How late the earliest of them is. 0 if none is due.", seconds(overdue_ms.unwrap_or(0)));
    sheet.one("delayed_appends_total", "Delayed entries that were appended when they were due.", counter(stats.policies.delayed_appends));
}

#[rustfmt::skip]
fn policies(sheet: &mut Sheet, stats: &Stats) {
    let counts = stats.policies;
    sheet.one("retries_total", "Entries that a retry policy handed out again.", counter(counts.redeliveries));
    sheet.one("dead_letters_total", "Entries that a retry policy gave up on.", counter(counts.dead_letters));
    sheet.one("dead_letter_faults_total", "Times that the target of a dead letter could not take it.", counter(counts.dead_letter_faults));
    sheet.one("discards_total", "Entries that a retry policy with DISCARD dropped.", counter(counts.discards));
    sheet.one("vanished_pending_total", "Pending entries that had left their stream when a retry was due.", counter(counts.vanished_pending));
    sheet.one("retention_removals_total", "Entries that a retention policy removed.", counter(counts.retention_removals));
}

#[rustfmt::skip]
fn keys(sheet: &mut Sheet, parts: &[&Part]) {
    let mut databases = super::ShardReport::join_databases(parts.iter().map(|part| &part.shard));
    databases.entry(Db::default()).or_default();
    let by_db = databases.iter().map(|(db, it)| (vec![("db", db.index().to_string())], gauge(it.keys)));
    sheet.many("keys", "Keys of any type.", by_db);
    sheet.one("expired_keys_total", "Keys removed because their time was up.", counter(sum(parts, |part| part.shard.expired_keys)));
}

#[rustfmt::skip]
fn commands(sheet: &mut Sheet, server: &Sources, stats: &Stats) {
    let each = |read: fn(&CommandStats) -> Reading| {
        let all = server.commands.iter().zip(&stats.commands);
        let used = all.filter(|(_, stats)| stats.calls + stats.rejected + stats.failed > 0);
        used.map(move |(command, stats)| (vec![("command", command.full_name.to_string())], read(stats)))
    };
    let errors = stats.errors.iter().map(|(code, count)| (vec![("code", code.escape_ascii().to_string())], counter(*count)));
    sheet.many("commands_total", "Commands run.", each(|stats| counter(stats.calls)));
    sheet.many("commands_failed_total", "Commands that were refused, or ended in an error.", each(|stats| counter(stats.rejected + stats.failed)));
    sheet.many("command_duration_seconds", "Time that a command ran, without waits for other cores, the disk or a blocked read.", each(|stats| histogram(&stats.times)));
    sheet.many("errors_total", "Error replies, by their first word.", errors);
}

#[rustfmt::skip]
fn clients(sheet: &mut Sheet, server: &Sources, parts: &[&Part], stats: &Stats) {
    let kinds = [("channel", TopicKind::Channel), ("pattern", TopicKind::Pattern), ("shard", TopicKind::Sharded)];
    let topics = kinds.map(|(name, kind)| (vec![("kind", name.to_owned())], gauge(server.index.name_count(kind))));
    sheet.one("clients", "Open connections.", gauge(sum(parts, |part| part.core.counts.connected)));
    sheet.one("clients_limit", "The setting maxclients.", gauge(server.config.maxclients));
    sheet.one("blocked_clients", "Clients in a blocking command.", gauge(sum(parts, |part| part.core.counts.blocked)));
    sheet.one("subscribers", "Clients with a subscription.", gauge(sum(parts, |part| part.core.counts.subscribed)));
    sheet.many("subscribed_topics", "Channels and patterns that have a subscriber.", topics);
    sheet.one("dropped_subscribers_total", "Subscribers closed for reading too slowly.", counter(stats.dropped_subscribers));
    sheet.one("skipped_messages_total", "Messages that conflation replaced by newer ones, for each subscriber.", counter(sum(parts, |part| part.skipped_messages)));
    sheet.one("evicted_clients_total", "Clients closed for maxmemory-clients.", counter(stats.evicted_clients));
    sheet.one("connections_total", "Connections accepted.", counter(stats.connections));
    sheet.one("rejected_connections_total", "Connections turned away by maxclients or protected mode.", counter(stats.rejected_connections));
    sheet.one("network_received_bytes_total", "Bytes from clients.", counter(stats.received_bytes));
    sheet.one("network_sent_bytes_total", "Bytes to clients.", counter(stats.sent_bytes));
}

#[rustfmt::skip]
fn last_values(sheet: &mut Sheet, counts: &LastValueCounts) {
    sheet.one("last_values", "Channels whose last message is kept.", gauge(counts.len));
    sheet.one("last_values_bytes", "Memory of those messages.", gauge(counts.bytes));
    sheet.one("last_values_evicted_total", "Last values that were dropped, because of last-values-max-bytes.", counter(counts.evicted));
}

#[rustfmt::skip]
fn cores(sheet: &mut Sheet, parts: &[&Part]) {
    let each = |read: fn(&Part) -> Reading| {
        parts.iter().enumerate().map(move |(core, part)| (vec![("core", core.to_string())], read(part)))
    };
    sheet.many("core_busy_seconds_total", "Time at work. Its rate is the core's load: spinning and sleeping do not count.", each(|part| Reading::Counter(part.busy_ns as f64 / 1e9)));
    sheet.many("core_commands_total", "Commands run. One on a key runs on the key's core.", each(|part| counter(part.core.stats.calls())));
    sheet.many("core_clients", "Open connections.", each(|part| gauge(part.core.counts.connected)));
    sheet.many("core_ring_depth", "The most batches found in a ring from another core, in the last two seconds at most. A ring holds 64.", each(|part| gauge(part.rings.depth)));
    sheet.many("core_ring_overflow", "Batches that wait for room in a full ring to another core.", each(|part| gauge(part.rings.overflow)));
}

#[rustfmt::skip]
fn process(sheet: &mut Sheet, server: &Sources, config: &Config) {
    let usage = server.host.usage();
    let version = vec![("version", env!("CARGO_PKG_VERSION").to_owned())];
    sheet.many("build_info", "Always 1.", [(version, gauge(true))]);
    sheet.one("start_time_seconds", "When the server started, in Unix time.", seconds(server.started.unix_ms()));
    sheet.one("cpu_seconds_total", "CPU time of the process, spinning included.", Reading::Counter((usage.user_cpu_us + usage.system_cpu_us) as f64 / 1e6));
    sheet.one("memory_used_bytes", "Memory asked of the allocator. This is what maxmemory limits.", gauge(server.host.allocated_bytes()));
    sheet.one("memory_resident_bytes", "Memory that the kernel counts.", gauge(usage.resident_bytes));
    sheet.one("memory_limit_bytes", "The setting maxmemory, or the limit that follows from the machine.", gauge(config.memory_limit()));
}

#[rustfmt::skip]
fn log(sheet: &mut Sheet, parts: &[&Part], status: &Status) {
    let meters = || parts.iter().filter_map(|part| part.disk.as_ref());
    let total = |times: fn(&DiskMeter) -> &Histogram| {
        let mut total = Histogram::default();
        meters().for_each(|meter| total.add(times(meter)));
        histogram(&total)
    };
    sheet.one("log_write_duration_seconds", "Time of a write to the log.", total(|meter| &meter.writes));
    sheet.one("log_sync_duration_seconds", "Time of a sync of the log, or of a write that also syncs.", total(|meter| &meter.syncs));
    sheet.one("log_bytes", "How much of the log a restart would replay.", gauge(status.log_bytes()));
    sheet.one("disk_written_bytes_total", "Bytes written to logs and checkpoints.", counter(meters().map(|meter| meter.written_bytes).sum()));
    sheet.one("disk_full", "1 while writes are refused for lack of room.", gauge(status.is_disk_full()));
}

#[rustfmt::skip]
fn checkpoints(sheet: &mut Sheet, status: &Status) {
    let all = status.checkpoints().clone();
    sheet.one("checkpoints_total", "Checkpoints that succeeded.", counter(all.count));
    sheet.one("checkpoint_failed", "1 if the last checkpoint failed.", gauge(all.last_error.is_some()));
    sheet.one("checkpoint_time_seconds", "When the last checkpoint succeeded, in Unix time.", seconds(all.saved_at_ms));
    sheet.one("checkpoint_bytes", "The size of its files.", gauge(all.snapshot_bytes + all.segment_bytes));
}

#[rustfmt::skip]
fn cold_blocks(sheet: &mut Sheet, status: &Status) {
    let [bytes, _, _, read_bytes, read_errors, held_writes] = status.cold.figures().map(|(_, figure)| figure);
    sheet.one("cold_bytes", "Blocks of streams that are on disk alone.", gauge(bytes));
    sheet.one("cold_read_bytes_total", "Bytes of such blocks that were read back.", counter(read_bytes));
    sheet.one("cold_read_errors_total", "Blocks that could not be read, or were damaged.", counter(read_errors));
    sheet.one("cold_held_writes_total", "Times that a command waited for blocks to leave memory.", counter(held_writes));
}

#[rustfmt::skip]
fn replication(sheet: &mut Sheet, status: &GroupStatus, dropped_publishes: u64) {
    let roles = Role::ALL.map(|role| (vec![("role", role.name().to_owned())], gauge(role == status.role)));
    let each = |read: fn(&GroupStatus, &Member) -> Option<u64>| {
        let members = status.members.iter();
        members.filter_map(move |it| Some((vec![("member", it.peer.to_string())], gauge(read(status, it)?))))
    };
    sheet.many("replication_role", "1 for the role that this host has in its group.", roles);
    sheet.one("replication_has_majority", "1 while this host leads a majority, or hears from a leader.", gauge(status.trouble().is_none()));
    sheet.one("replication_term", "The number of the latest election.", gauge(status.term));
    sheet.one("replication_elections_total", "New leaders that this process has seen.", counter(status.elections));
    sheet.one("replication_commit_index", "The last entry of the group's log that is known to be committed.", gauge(status.commit_index));
    sheet.one("replication_applied_index", "The last entry that this host's data holds.", gauge(status.applied_index));
    sheet.one("replication_dropped_publishes_total", "Published messages that this host dropped on their way to or from another, which was down or too slow.", counter(dropped_publishes));
    sheet.many("replication_member_up", "1 if the leader has heard from the member lately.", each(|_, it| Some(it.is_healthy.into())));
    sheet.many("replication_member_voter", "1 if the member has a vote.", each(|_, it| Some(it.is_voter.into())));
    sheet.many("replication_member_lag_entries", "Committed entries that the member lacks. A replica reports only its own.", each(GroupStatus::lag_of));
    sheet.many("replication_member_catch_up_done_bytes", "How much of a checkpoint the member has been sent. 0 unless it is catching up.", each(|_, it| Some(it.catch_up.unwrap_or_default().done_bytes)));
    sheet.many("replication_member_catch_up_size_bytes", "The size of that checkpoint.", each(|_, it| Some(it.catch_up.unwrap_or_default().total_bytes)));
}

#[rustfmt::skip]
fn following(sheet: &mut Sheet, status: &FollowStatus) {
    let states = LinkState::ALL.map(|state| (vec![("state", state.name().to_owned())], gauge(state == status.state)));
    sheet.many("follow_state", "1 for the state of the link to the Redis that is followed.", states);
    sheet.one("follow_offset_bytes", "How far its commands are applied and committed.", gauge(status.committed_offset));
    sheet.one("follow_lag_bytes", "Its commands that have arrived, and are not yet committed.", gauge(status.lag_bytes()));
    sheet.one("follow_dump_received_bytes", "How much of its latest dump has arrived.", gauge(status.dump_received_bytes));
    sheet.one("follow_dump_loaded_bytes", "How much of that is loaded.", gauge(status.dump_loaded_bytes));
    sheet.one("follow_full_syncs_total", "Dumps that have been loaded.", counter(status.full_syncs));
    sheet.one("follow_partial_syncs_total", "Links that went on without a dump.", counter(status.partial_syncs));
}
