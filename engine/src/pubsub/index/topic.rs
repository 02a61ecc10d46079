//! A channel or a pattern, and the cores that want its messages.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::driver::CoreId;
use crate::glob::{self, Glob};

/// A pattern that is not compiled is read whole for each match, so it has to be short.
const LONGEST_PLAIN_LEN: usize = 128;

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
    /// Present for a pattern that is long, or not plain.
    glob: Option<Arc<Glob>>,
    /// As in [`Interests`].
    pub interests: SmallVec<[Interest; 1]>,
}

impl Topic {
    /// A topic that nobody wants yet.
    pub fn new(kind: TopicKind, hash: u64, name: &Arc<[u8]>) -> Self {
        let is_compiled =
            kind == TopicKind::Pattern && (name.len() > LONGEST_PLAIN_LEN || !glob::is_plain(name));
        Self {
            hash,
            name: Arc::clone(name),
            glob: is_compiled.then(|| Arc::new(Glob::new(name))),
            interests: SmallVec::new(),
        }
    }

    pub fn name(&self) -> Name<'_> {
        Name {
            hash: self.hash,
            bytes: &self.name,
        }
    }

    /// Whether this, which is a pattern, matches `channel`.
    pub fn matches(&self, channel: &[u8]) -> bool {
        match &self.glob {
            Some(glob) => glob.matches(channel),
            None => glob::matches_plain(&self.name, channel),
        }
    }

    /// A copy in which `interest` replaces that of its core, or `None` if no subscriber is left.
    pub fn with(&self, interest: Interest) -> Option<Arc<Self>> {
        let mut interests = SmallVec::<[Interest; 1]>::from_slice(&self.interests);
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
