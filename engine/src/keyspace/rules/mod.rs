//! The server's rules by pattern: the defaults of new streams, and the policies of channels.
//!
//! Every shard holds the same rules. They change under a lock on all shards, and each shard logs
//! the change as it logs a flush. So a change has one place in the order of all commands, and
//! recovery, checkpoints and replicas treat it as they treat any write on several shards.

mod by_pattern;
mod codec;

use std::sync::Arc;

pub use self::by_pattern::ByPattern;
use super::Shard;
use crate::value::stream::{Retention, Retry};

/// What `XDEFAULTS` says of one pattern.
#[derive(Clone, Default, PartialEq)]
pub struct StreamDefaults {
    pub retention: Option<Retention>,
    pub retry: Option<Retry<Box<[u8]>>>,
}

/// What `PUBSUB POLICY` says of one pattern.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct ChannelPolicy {
    pub keeps_last: bool,
    pub conflates: bool,
}

#[derive(Clone, Default)]
pub struct Rules {
    /// How many changes there have been. It is the same on every host that has applied them.
    pub version: u64,
    pub streams: ByPattern<StreamDefaults>,
    pub channels: ByPattern<ChannelPolicy>,
}

impl Rules {
    pub fn is_empty(&self) -> bool {
        self.streams.is_empty() && self.channels.is_empty()
    }

    /// The next change, to which the patterns that it sets have yet to be added.
    pub fn next_change(&self) -> Self {
        Self {
            version: self.version + 1,
            ..Self::default()
        }
    }

    pub fn retention_of(&self, stream: &[u8]) -> Option<Retention> {
        self.streams.matching(stream).find_map(|it| it.retention)
    }

    pub fn retry_of(&self, stream: &[u8]) -> Option<&Retry<Box<[u8]>>> {
        (self.streams.matching(stream)).find_map(|it| it.retry.as_ref())
    }

    /// Whether no last value has to go in the step from the `old` rules to these. If there were
    /// other rules in between, another host may have had values kept by those.
    pub fn keep_all_values_of(&self, old: &Self) -> bool {
        let still_keeps = |pattern| self.channels.get(pattern).is_some_and(|it| it.keeps_last);
        let mut keeping = old.channels.iter().filter(|it| it.1.keeps_last);
        self.version == old.version + 1 && keeping.all(|it| still_keeps(it.0))
    }

    /// A channel has each option that any pattern gives it.
    pub fn policy_of(&self, channel: &[u8]) -> ChannelPolicy {
        let join = |all: ChannelPolicy, one: &ChannelPolicy| ChannelPolicy {
            keeps_last: all.keeps_last || one.keeps_last,
            conflates: all.conflates || one.conflates,
        };
        (self.channels.matching(channel)).fold(ChannelPolicy::default(), join)
    }
}

impl Shard {
    /// Gives each pattern of `change` its rule there. An empty rule removes the pattern.
    pub fn change_rules(&mut self, change: &Rules) {
        assert!(!self.undo.is_on(), "who holds all shards needs no undo");
        self.journal.change_rules(change);
        let rules = Arc::make_mut(&mut self.rules);
        rules.version = change.version;
        rules.streams.merge(&change.streams);
        rules.channels.merge(&change.channels);
    }
}
