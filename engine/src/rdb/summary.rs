//! What an RDB file held.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

/// Modules name their own types, so a file could hold any number of them.
const MAX_KINDS: usize = 32;
const MAX_NAMED_KEYS: usize = 10_000;

/// What an RDB file held.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct DumpSummary {
    /// The keys that were taken, by type.
    pub taken: KindCounts,
    /// The live keys that were left out, by type or by their database if there is no such here.
    pub unsupported: KindCounts,
    /// The first 10,000 of those, each as in `"name" (array, database 0)`.
    pub unsupported_keys: Vec<String>,
    /// How many keys were left out because their time was up.
    pub expired: u64,
    /// What else was left out: libraries of functions, and data of modules that is in no key.
    pub extras: KindCounts,
    /// When the server began to write the file, in Unix seconds.
    pub written_at_s: Option<u64>,
    /// Whether the file says that it is only the start of an append-only log.
    pub is_base_of_log: bool,
    /// In the dump that a master sends: the database in which its commands go on.
    pub selected_database: u64,
    /// False for a file that was written with `rdbchecksum no`, or in a format below 5.
    pub has_checksum: bool,
}

impl DumpSummary {
    pub(super) fn leave_out(&mut self, kind: Cow<'static, str>, key: impl FnOnce() -> String) {
        if self.unsupported_keys.len() < MAX_NAMED_KEYS {
            self.unsupported_keys.push(key());
        }
        self.unsupported.count(kind);
    }
}

/// Counts by kind. It is shown as `hash: 2, set: 1`.
#[derive(Debug, Default)]
pub struct KindCounts(BTreeMap<Cow<'static, str>, u64>);

impl KindCounts {
    /// The sum of all counts.
    pub fn total(&self) -> u64 {
        self.0.values().sum()
    }

    pub(super) fn count(&mut self, kind: impl Into<Cow<'static, str>>) {
        let mut kind = kind.into();
        if self.0.len() >= MAX_KINDS && !self.0.contains_key(&kind) {
            kind = "other".into();
        }
        *self.0.entry(kind).or_default() += 1;
    }
}

impl fmt::Display for KindCounts {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return out.write_str("none");
        }
        for (index, (kind, count)) in self.0.iter().enumerate() {
            let separator = if index == 0 { "" } else { ", " };
            write!(out, "{separator}{kind}: {count}")?;
        }
        Ok(())
    }
}
