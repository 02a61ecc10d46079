//! Keys whose blocked clients tie shards together.
//!
//! A client that waits on keys of several shards must be served from the one that is written first,
//! and `BLMOVE` must move an item before the next command runs. A shard cannot stop and fetch others
//! for that, since it has its place in the order. So such a wait is announced to every core first,
//! as a *link*, and a write to one of its keys then locks the linked shards where that matters.

use std::sync::Arc;

use ahash::AHashMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::base::{ShardId, ShardSet};
use crate::command::Command;
use crate::keyspace::ReplyTo;
use crate::routing::Router;

#[derive(PartialEq, Eq, Hash)]
pub struct Link {
    /// Each key as a hash of its name. Two that collide only lock more than they need.
    keys: Box<[(u64, ShardId)]>,
    /// Whether it waits on its first key alone, and moves an item to the second.
    moves: bool,
}

impl Link {
    /// The link that a request needs before it may block, if any.
    pub fn of(
        command: &Command,
        args: &[&[u8]],
        shards: ShardSet,
        router: &Router,
    ) -> Option<Self> {
        // A move within one shard can wake a client that needs others.
        let moves = command.keys.len() == 2;
        if router.shard_count() == 1 || (!moves && shards.len() < 2) {
            return None;
        }
        let key = |(name, _)| (xxh3_64(name), router.shard_of(name));
        let keys = command.keys(args).map(key).collect();
        Some(Self { keys, moves })
    }
}

/// What a request's keys are linked to.
#[derive(Clone, Copy, Default)]
pub struct Linked {
    pub shards: ShardSet,
    /// Whether a client that it wakes may write to another shard.
    pub moves: bool,
}

impl Linked {
    pub fn join(self, other: Self) -> Self {
        Self {
            shards: self.shards.union(other.shards),
            moves: self.moves || other.moves,
        }
    }
}

/// Links that share a key form one group, since one wake can lead to the next.
struct Group {
    /// Itself, unless it has been merged into another.
    parent: usize,
    size: usize,
    linked: Linked,
}

/// A link that this core has announced.
struct Own {
    /// Cloned by the clients that use it.
    users: Arc<()>,
    was_used: bool,
    /// The clients that wait for every core to know it. `None` once they do.
    waiting: Option<Vec<ReplyTo>>,
}

pub enum Standing {
    /// The link stays at least for as long as this is kept.
    Known(Arc<()>),
    /// It has to be announced.
    New(Arc<Link>),
    Announced,
}

#[derive(Default)]
pub struct Links {
    /// How many cores have announced each.
    counts: AHashMap<Arc<Link>, usize>,
    /// For each key, its group and whether some client waits on it.
    keys: AHashMap<u64, (usize, bool)>,
    groups: Vec<Group>,
    /// Whether the groups still hold links that have been withdrawn.
    is_stale: bool,
    own: AHashMap<Arc<Link>, Own>,
}

impl Links {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    pub fn find(&self, command: &Command, args: &[&[u8]]) -> Linked {
        let groups = command.keys(args).filter_map(|(name, _)| {
            let &(group, is_awaited) = self.keys.get(&xxh3_64(name))?;
            is_awaited.then(|| self.groups[self.root(group)].linked)
        });
        let spanning = groups.filter(|linked| linked.shards.len() > 1);
        spanning.fold(Linked::default(), Linked::join)
    }

    fn root(&self, mut group: usize) -> usize {
        while self.groups[group].parent != group {
            group = self.groups[group].parent;
        }
        group
    }

    pub fn add(&mut self, link: &Arc<Link>) {
        let count = self.counts.entry(link.clone()).or_default();
        *count += 1;
        if *count == 1 {
            self.group(link);
        }
    }

    pub fn remove(&mut self, link: &Arc<Link>) {
        let count = self.counts.get_mut(link).expect("it was added");
        *count -= 1;
        if *count == 0 {
            self.counts.remove(link);
            self.is_stale = true;
        }
    }

    fn group(&mut self, link: &Link) {
        let new = self.groups.len();
        self.groups.push(Group {
            parent: new,
            size: 1,
            linked: Linked {
                shards: link.keys.iter().map(|key| key.1).collect(),
                moves: link.moves,
            },
        });
        for (index, &(hash, _)) in link.keys.iter().enumerate() {
            let (group, is_awaited) = self.keys.entry(hash).or_insert((new, false));
            *is_awaited |= index == 0 || !link.moves;
            let group = *group;
            self.merge(self.root(group), self.root(new));
        }
    }

    fn merge(&mut self, one: usize, other: usize) {
        let Ok([one, other]) = self.groups.get_disjoint_mut([one, other]) else {
            return;
        };
        let (large, small) = if one.size < other.size {
            (other, one)
        } else {
            (one, other)
        };
        small.parent = large.parent;
        large.size += small.size;
        large.linked = large.linked.join(small.linked);
    }

    /// Unless the link is known on every core, the client is to wait for [`Self::confirm`].
    pub fn require(&mut self, link: Link, client: ReplyTo) -> Standing {
        let Some(own) = self.own.get_mut(&link) else {
            let own = Own {
                users: Arc::default(),
                was_used: true,
                waiting: Some(vec![client]),
            };
            let link = Arc::new(link);
            self.own.insert(link.clone(), own);
            return Standing::New(link);
        };
        own.was_used = true;
        match &mut own.waiting {
            None => Standing::Known(own.users.clone()),
            Some(waiting) => {
                waiting.push(client);
                Standing::Announced
            }
        }
    }

    /// Every core knows the link. Returns the clients that waited for that.
    pub fn confirm(&mut self, link: &Link) -> Vec<ReplyTo> {
        let own = self.own.get_mut(link).expect("it was announced");
        own.was_used = true;
        own.waiting.take().expect("it is confirmed once")
    }

    /// Forgets what has been withdrawn. Returns this core's links that nobody has used since the
    /// last call, which are to be withdrawn in turn.
    pub fn sweep(&mut self) -> Vec<Arc<Link>> {
        if std::mem::take(&mut self.is_stale) {
            (self.keys, self.groups) = Default::default();
            let links: Vec<_> = self.counts.keys().cloned().collect();
            links.iter().for_each(|link| self.group(link));
        }
        let unused = self.own.extract_if(|_, own| {
            let is_in_use = own.waiting.is_some() || Arc::strong_count(&own.users) > 1;
            !std::mem::take(&mut own.was_used) && !is_in_use
        });
        unused.map(|(link, _)| link).collect()
    }
}
