//! Which entries the groups of a stream still need, found without asking each group.
//!
//! The index is made when a trim or a deletion first takes the groups into account, and follows
//! every change from then on. Other streams do not pay for it.

use std::collections::BTreeSet;

use super::sweep::Sweep;
use super::{Group, GroupName, Order, Stream, StreamId};

/// Where a group's need of entries begins.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Need {
    last_read: Option<StreamId>,
    /// Here, an entry that an order has passed over counts as pending.
    first_pending: Option<StreamId>,
}

impl Need {
    pub fn of(group: &Group) -> Self {
        Self {
            last_read: Some(group.position.last_delivered),
            first_pending: group.first_needed(),
        }
    }
}

impl Group {
    pub(super) fn first_needed(&self) -> Option<StreamId> {
        let free = self.order().and_then(Order::first_free);
        self.pending.first_id().into_iter().chain(free).min()
    }

    fn needs(&self, stream: &Stream, id: StreamId) -> bool {
        self.pending.get(id).is_some()
            || self.order().is_some_and(|it| it.needs(&stream.entries, id))
    }
}

#[derive(Default)]
pub struct Needs {
    by_last_read: BTreeSet<(StreamId, GroupName)>,
    by_first_pending: BTreeSet<(StreamId, GroupName)>,
    pub sweep: Sweep,
}

impl Needs {
    /// Every group has read up to this ID, if there is a group.
    pub fn last_read(&self) -> Option<StreamId> {
        self.by_last_read.first().map(|(id, _)| *id)
    }

    pub fn first_pending(&self) -> Option<StreamId> {
        self.by_first_pending.first().map(|(id, _)| *id)
    }

    /// Adds to `steps` how many groups it asked.
    pub fn is_pending(&self, stream: &Stream, id: StreamId, steps: &mut usize) -> bool {
        let mut names = self.pending_through(id).inspect(|_| *steps += 1);
        names.any(|name| stream.groups[name].needs(stream, id))
    }

    /// A group that does not exist has the default need.
    pub fn update(&mut self, name: &GroupName, before: Need, after: Need) {
        let refile = |index: &mut BTreeSet<_>, before: Option<StreamId>, after| {
            if before != after {
                if let Some(id) = before {
                    index.remove(&(id, name.clone()));
                }
                index.extend(after.map(|id| (id, name.clone())));
            }
        };
        refile(&mut self.by_last_read, before.last_read, after.last_read);
        let index = &mut self.by_first_pending;
        refile(index, before.first_pending, after.first_pending);
    }

    fn pending_through(&self, id: StreamId) -> impl Iterator<Item = &GroupName> {
        let groups = self.by_first_pending.iter();
        let reaching = groups.take_while(move |(first, _)| *first <= id);
        reaching.map(|(_, name)| name)
    }
}

impl Stream {
    /// Whether some group has yet to read or to acknowledge `id`.
    pub fn is_needed(&self, id: StreamId) -> bool {
        self.with_needs(|needs| {
            needs.last_read().is_some_and(|read| id > read) || needs.is_pending(self, id, &mut 0)
        })
    }

    /// The groups that have a pending entry at or below `id`.
    pub fn groups_pending_through(&self, id: StreamId) -> Vec<GroupName> {
        self.with_needs(|needs| needs.pending_through(id).cloned().collect())
    }

    pub(super) fn with_needs<R>(&self, search: impl FnOnce(&mut Needs) -> R) -> R {
        search(self.needs.lock().get_or_insert_with(|| {
            let mut needs = Box::<Needs>::default();
            for (name, group) in &self.groups {
                needs.update(name, Need::default(), Need::of(group));
            }
            needs
        }))
    }
}
