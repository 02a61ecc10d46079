//! What one core counts. `INFO` adds the cores up.

use std::collections::BTreeMap;

use super::Histogram;

const MAX_CODES: usize = 128;
const MAX_CODE_LEN: usize = 32;

#[derive(Clone, Copy, Debug, Default)]
pub struct CommandStats {
    pub calls: u64,
    /// Refused before they ran.
    pub rejected: u64,
    pub failed: u64,
    /// Leaves out the calls that ended without running: waits that timed out.
    pub times: Histogram,
}

impl CommandStats {
    /// Counts `count` calls, at least one, that took `took_ns` together.
    #[inline]
    pub fn record(&mut self, took_ns: u64, count: u64) {
        self.calls += count;
        self.times.record(took_ns, count);
    }
}

/// What the policies of streams have done.
#[derive(Clone, Copy, Debug, Default)]
pub struct PolicyCounts {
    pub redeliveries: u64,
    pub dead_letters: u64,
    /// Entries that a policy with `DISCARD` gave up on.
    pub discards: u64,
    /// Attempts that the target of a dead letter could not take.
    pub dead_letter_faults: u64,
    /// Pending entries that had left their stream when they timed out.
    pub vanished_pending: u64,
    /// Entries that a retention policy removed.
    pub retention_removals: u64,
    /// Delayed entries that were appended when they were due.
    pub delayed_appends: u64,
}

/// How fast a count has grown between its last two samples.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rate {
    sampled: u64,
    pub per_second: f64,
}

impl Rate {
    fn sample(&mut self, count: u64, elapsed_ns: u64) {
        let growth = count - std::mem::replace(&mut self.sampled, count);
        self.per_second = growth as f64 * 1e9 / elapsed_ns as f64;
    }
}

#[derive(Clone, Debug, Default)]
pub struct Stats {
    /// By place in the table of commands.
    pub commands: Vec<CommandStats>,
    /// By code.
    pub errors: BTreeMap<Box<[u8]>, u64>,
    pub connections: u64,
    pub rejected_connections: u64,
    /// That have come from another core.
    pub moved_connections: u64,
    pub received_bytes: u64,
    pub sent_bytes: u64,
    pub call_rate: Rate,
    pub receive_rate: Rate,
    pub send_rate: Rate,
    pub query_limit_disconnections: u64,
    pub output_limit_disconnections: u64,
    /// For `maxmemory-clients`.
    pub evicted_clients: u64,
    /// Of these two kinds, those that had a subscription.
    pub dropped_subscribers: u64,
    pub policies: PolicyCounts,
}

impl Stats {
    pub fn new(command_count: usize) -> Self {
        Self {
            commands: vec![CommandStats::default(); command_count],
            ..Self::default()
        }
    }

    pub fn add(&mut self, other: &Self) {
        for (sum, part) in self.commands.iter_mut().zip(&other.commands) {
            sum.calls += part.calls;
            sum.times.add(&part.times);
            sum.rejected += part.rejected;
            sum.failed += part.failed;
        }
        for (code, count) in &other.errors {
            *self.errors.entry(code.clone()).or_default() += count;
        }
        self.connections += other.connections;
        self.rejected_connections += other.rejected_connections;
        self.moved_connections += other.moved_connections;
        self.received_bytes += other.received_bytes;
        self.sent_bytes += other.sent_bytes;
        self.call_rate.per_second += other.call_rate.per_second;
        self.receive_rate.per_second += other.receive_rate.per_second;
        self.send_rate.per_second += other.send_rate.per_second;
        self.query_limit_disconnections += other.query_limit_disconnections;
        self.output_limit_disconnections += other.output_limit_disconnections;
        self.evicted_clients += other.evicted_clients;
        self.policies.redeliveries += other.policies.redeliveries;
        self.policies.dead_letters += other.policies.dead_letters;
        self.policies.dead_letter_faults += other.policies.dead_letter_faults;
        self.policies.discards += other.policies.discards;
        self.policies.vanished_pending += other.policies.vanished_pending;
        self.policies.retention_removals += other.policies.retention_removals;
        self.policies.delayed_appends += other.policies.delayed_appends;
        self.dropped_subscribers += other.dropped_subscribers;
    }

    /// `elapsed_ns` have passed since the last sample.
    pub fn sample_rates(&mut self, elapsed_ns: u64) {
        self.call_rate.sample(self.calls(), elapsed_ns);
        self.receive_rate.sample(self.received_bytes, elapsed_ns);
        self.send_rate.sample(self.sent_bytes, elapsed_ns);
    }

    pub fn calls(&self) -> u64 {
        self.commands.iter().map(|command| command.calls).sum()
    }

    pub fn count_error(&mut self, code: &[u8]) {
        self.count_errors(code, 1);
    }

    /// Scripts make up codes. One that is odd, or one too many, counts as `ERR`.
    pub fn count_errors(&mut self, code: &[u8], count: u64) {
        let is_word = (1..=MAX_CODE_LEN).contains(&code.len())
            && (code.iter()).all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let is_kept = is_word && (self.errors.len() < MAX_CODES || self.errors.contains_key(code));
        let code = if is_kept { code } else { b"ERR" };
        *self.errors.entry(code.into()).or_default() += count;
    }
}
