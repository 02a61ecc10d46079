//! A channel or a pattern, and the cores that want its messages.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::driver::CoreId;
use crate::glob::Glob;

/// The three namespaces of subscriptions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TopicKind {
    Channel,
    Pattern,
    Sharded,
}

/// One core's subscribers to one name. The index only carries `topic` and `version`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interest {
    pub core: CoreId,
    pub topic: u32,
    pub subscribers: u32,
    pub version: u64,
}

/// At most one interest for each core, in the order of the cores.
pub type Interests = SmallVec<[Interest; 2]>;

/// A name with its hash.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Name<'a> {
    pub hash: u64,
    pub bytes: &'a [u8],
}

/// A name that has subscribers. It never changes once it is in the index.
pub struct Topic {
    hash: u64,
    name: Arc<[u8]>,
    /// Present for a pattern.
    glob: Option<Arc<Glob>>,
    pub interests: Interests,
}

impl Topic {
    /// A topic that nobody wants yet.
    pub fn new(kind: TopicKind, name: Name) -> Self {
        Self {
            hash: name.hash,
            name: name.bytes.into(),
            glob: (kind == TopicKind::Pattern).then(|| Arc::new(Glob::new(name.bytes))),
            interests: Interests::new(),
        }
    }

    pub fn name(&self) -> Name<'_> {
        Name {
            hash: self.hash,
            bytes: &self.name,
        }
    }

    /// Whether this is a pattern that matches `channel`.
    pub fn matches(&self, channel: &[u8]) -> bool {
        self.glob.as_ref().is_some_and(|glob| glob.matches(channel))
    }

    /// A copy in which `interest` replaces that of its core, or `None` if no subscriber is left.
    pub fn with(&self, interest: Interest) -> Option<Arc<Self>> {
        let mut interests = Interests::from_slice(&self.interests);
        interests.retain(|other| other.core != interest.core);
        if interest.subscribers > 0 {
            let place = interests.partition_point(|other| other.core < interest.core);
            interests.insert(place, interest);
        }
        (!interests.is_empty()).then(|| {
            Arc::new(Self {
                hash: self.hash,
                name: Arc::clone(&self.name),
                glob: self.glob.clone(),
                interests,
            })
        })
    }
}
