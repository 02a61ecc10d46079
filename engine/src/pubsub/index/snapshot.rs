//! All subscriptions at one moment. The three namespaces share one root, so that a publish never
//! sees a later change to the patterns without an earlier one to the channels, or the reverse.

use std::sync::Arc;

use super::names::Names;
use super::outline::{Outline, outline};
use super::patterns::Node;
use super::search;
use super::topic::{Name, Topic, TopicKind};

/// Everything that it takes to find a topic, worked out once.
pub struct Key<'a> {
    kind: TopicKind,
    name: Name<'a>,
    /// Empty, except for a pattern.
    outline: Outline,
}

impl<'a> Key<'a> {
    pub fn new(kind: TopicKind, name: Name<'a>) -> Self {
        let outline = match kind {
            TopicKind::Pattern => outline(name.bytes),
            TopicKind::Channel | TopicKind::Sharded => Outline::new(),
        };
        Self {
            kind,
            name,
            outline,
        }
    }
}

#[derive(Clone, Default)]
pub struct Snapshot {
    channels: Names,
    patterns: Option<Arc<Node>>,
    sharded: Names,
    /// The number of names, by `TopicKind`.
    counts: [usize; 3],
}

impl Snapshot {
    pub fn count(&self, kind: TopicKind) -> usize {
        self.counts[kind as usize]
    }

    pub fn get(&self, key: &Key) -> Option<&Topic> {
        match key.kind {
            TopicKind::Channel => self.channels.get(key.name),
            TopicKind::Pattern => self.patterns.as_ref()?.get(&key.outline, key.name),
            TopicKind::Sharded => self.sharded.get(key.name),
        }
    }

    pub fn for_each(&self, kind: TopicKind, visit: &mut impl FnMut(&Topic)) {
        match kind {
            TopicKind::Channel => self.channels.for_each(visit),
            TopicKind::Pattern => self.patterns.iter().for_each(|root| root.for_each(visit)),
            TopicKind::Sharded => self.sharded.for_each(visit),
        }
    }

    /// Visits the patterns that may match `channel`, once each.
    pub fn for_each_candidate(&self, channel: &[u8], visit: &mut impl FnMut(&Topic)) {
        if let Some(root) = &self.patterns {
            search::for_each_candidate(root, self.count(TopicKind::Pattern), channel, visit);
        }
    }

    #[cfg(all(test, not(loom)))]
    pub fn has_no_nodes(&self) -> bool {
        self.channels.is_empty() && self.patterns.is_none() && self.sharded.is_empty()
    }

    /// A copy in which `key` stands for `topic`, or for nothing. `is_listed` says whether it is here.
    pub fn with(&self, key: &Key, is_listed: bool, topic: Option<Arc<Topic>>) -> Self {
        let mut copy = self.clone();
        copy.counts[key.kind as usize] += usize::from(topic.is_some());
        copy.counts[key.kind as usize] -= usize::from(is_listed);
        match key.kind {
            TopicKind::Channel => copy.channels = self.channels.with(key.name, topic),
            TopicKind::Pattern => {
                copy.patterns = Node::with(self.patterns.as_deref(), &key.outline, key.name, topic);
            }
            TopicKind::Sharded => copy.sharded = self.sharded.with(key.name, topic),
        }
        copy
    }
}
