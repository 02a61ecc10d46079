//! The channels and patterns that one core's clients subscribe to.
//!
//! Every change takes a new version, which goes into the shared index beside the count. A message
//! carries the version that its publisher saw, and reaches exactly the subscribers that were
//! counted in it.

use std::sync::Arc;

use hashbrown::HashTable;
use smallvec::SmallVec;

use super::index::{Generation, Index, Interest, TopicKind};
use super::last_values::Wanted;
use crate::client::{OpenPage, Subscriptions, subscription_bytes};
use crate::driver::{ClientId, CoreId};

pub(super) struct Subscriber {
    pub client: ClientId,
    pub versions: std::ops::Range<u64>,
}

pub(super) struct Topic {
    pub kind: TopicKind,
    pub name: Arc<[u8]>,
    /// In the order in which they joined. Some may have left and be owed their last messages.
    pub subscribers: SmallVec<[Subscriber; 1]>,
    present: u32,
    /// Its latest messages in RESP2 and in RESP3, for the subscribers that are behind.
    pub pages: [OpenPage; 2],
}

impl Topic {
    fn place_of(&self, joined: u64) -> usize {
        let place = self
            .subscribers
            .binary_search_by_key(&joined, |subscriber| subscriber.versions.start);
        place.expect("the subscriber is listed")
    }
}

/// A subscription that has just been made.
pub struct Arrival {
    pub(super) wanted: Wanted,
    topic: u32,
    joined: u64,
}

impl Arrival {
    /// Whether the client still has it.
    pub(super) fn lasts(&self, own: &Subscriptions) -> bool {
        own.topics[self.wanted.kind as usize].get(&self.topic) == Some(&self.joined)
    }
}

/// A subscriber that has left, and still gets the messages that counted it.
pub struct Departure {
    topic: u32,
    joined: u64,
}

pub struct Topics {
    core: CoreId,
    version: u64,
    topics: Vec<Option<Topic>>,
    vacant: Vec<u32>,
    /// Places in `topics`, by the hash of the name.
    by_name: HashTable<u32>,
    hasher: ahash::RandomState,
    pub departures: Vec<Departure>,
}

impl Topics {
    pub(super) fn new(core: CoreId) -> Self {
        Self {
            core,
            version: 0,
            topics: Vec::new(),
            vacant: Vec::new(),
            by_name: HashTable::new(),
            hasher: Default::default(),
            departures: Vec::new(),
        }
    }

    pub(super) fn get(&self, topic: u32) -> Option<&Topic> {
        self.topics.get(topic as usize)?.as_ref()
    }

    fn get_mut(&mut self, topic: u32) -> &mut Topic {
        self.topics[topic as usize]
            .as_mut()
            .expect("a topic outlives its subscribers")
    }

    fn find(&self, kind: TopicKind, name: &[u8]) -> Option<u32> {
        let is_it = |&id: &u32| {
            self.get(id)
                .is_some_and(|it| it.kind == kind && *it.name == *name)
        };
        (self.by_name.find(self.hasher.hash_one(name), is_it)).copied()
    }

    /// What a client subscribes to.
    pub fn names(&self, own: &Subscriptions) -> impl Iterator<Item = (TopicKind, &[u8])> {
        let ids = own.topics.iter().flat_map(|topics| topics.keys());
        ids.filter_map(|&id| self.get(id))
            .map(|topic| (topic.kind, &*topic.name))
    }

    /// Does nothing if the client has this subscription already.
    pub fn subscribe(
        &mut self,
        index: &Index,
        client: ClientId,
        own: &mut Subscriptions,
        kind: TopicKind,
        name: &[u8],
    ) -> Option<Arrival> {
        let known = self.find(kind, name);
        let id = known.unwrap_or_else(|| self.add(kind, name.into()));
        if own.topics[kind as usize].contains_key(&id) {
            return None;
        }
        self.version += 1;
        let versions = self.version..u64::MAX;
        own.topics[kind as usize].insert(id, versions.start);
        own.memory_bytes += subscription_bytes(name);
        let topic = self.get_mut(id);
        topic.subscribers.push(Subscriber { client, versions });
        topic.present += 1;
        let (name, generation) = (topic.name.clone(), self.announce(index, id));
        Some(Arrival {
            wanted: Wanted {
                kind,
                name,
                generation,
            },
            topic: id,
            joined: self.version,
        })
    }

    fn add(&mut self, kind: TopicKind, name: Arc<[u8]>) -> u32 {
        let id = self.vacant.pop().unwrap_or_else(|| {
            self.topics.push(None);
            self.topics.len() as u32 - 1
        });
        let hash_of = |&id: &u32| {
            let topic = self.topics[id as usize].as_ref().expect("it is listed");
            self.hasher.hash_one(&*topic.name)
        };
        (self.by_name).insert_unique(self.hasher.hash_one(&*name), id, hash_of);
        self.topics[id as usize] = Some(Topic {
            kind,
            name,
            subscribers: SmallVec::new(),
            present: 0,
            pages: Default::default(),
        });
        id
    }

    pub fn unsubscribe(
        &mut self,
        index: &Index,
        own: &mut Subscriptions,
        kind: TopicKind,
        name: &[u8],
    ) {
        if let Some(id) = self.find(kind, name)
            && let Some(joined) = own.topics[kind as usize].remove(&id)
        {
            own.memory_bytes -= subscription_bytes(name);
            self.depart(index, id, joined);
        }
    }

    /// Ends one of the client's subscriptions of this kind, and returns its name.
    pub fn unsubscribe_any(
        &mut self,
        index: &Index,
        own: &mut Subscriptions,
        kind: TopicKind,
    ) -> Option<Arc<[u8]>> {
        let (id, joined) = own.topics[kind as usize].pop_first()?;
        self.depart(index, id, joined);
        let name = self.get_mut(id).name.clone();
        own.memory_bytes -= subscription_bytes(&name);
        Some(name)
    }

    pub fn unsubscribe_all(&mut self, index: &Index, own: &mut Subscriptions) {
        for (id, joined) in std::mem::take(own).topics.into_iter().flatten() {
            self.depart(index, id, joined);
        }
    }

    fn depart(&mut self, index: &Index, id: u32, joined: u64) {
        self.version += 1;
        let version = self.version;
        let topic = self.get_mut(id);
        let place = topic.place_of(joined);
        topic.subscribers[place].versions.end = version;
        topic.present -= 1;
        self.announce(index, id);
        self.departures.push(Departure { topic: id, joined });
    }

    fn announce(&mut self, index: &Index, id: u32) -> Generation {
        let (core, version) = (self.core, self.version);
        let topic = self.get_mut(id);
        index.set(
            topic.kind,
            &topic.name,
            Interest {
                core,
                topic: id,
                subscribers: topic.present,
                version,
            },
        )
    }

    /// After this, nothing more reaches those subscribers.
    pub fn forget(&mut self, departures: Vec<Departure>) {
        for Departure { topic: id, joined } in departures {
            let topic = self.get_mut(id);
            let place = topic.place_of(joined);
            topic.subscribers.remove(place);
            if let Some(topic) =
                self.topics[id as usize].take_if(|topic| topic.subscribers.is_empty())
            {
                let hash = self.hasher.hash_one(&*topic.name);
                let listed = self.by_name.find_entry(hash, |&other| other == id);
                listed.expect("it is listed").remove();
                self.vacant.push(id);
            }
        }
    }
}
