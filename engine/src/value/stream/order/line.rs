//! The unfinished entries of one value.

use std::collections::{BTreeSet, VecDeque};

use super::Tag;
use crate::value::stream::StreamId;

/// Stands for all entries of one value from `first` to `last`, which are not listed one by one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Overflow {
    pub first: StreamId,
    pub last: StreamId,
}

impl Overflow {
    pub fn contains(self, id: StreamId) -> bool {
        (self.first..=self.last).contains(&id)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Line {
    /// Ascending.
    pub ids: VecDeque<StreamId>,
    pub overflow: Option<Box<Overflow>>,
}

/// What the indexes hold of a line.
#[derive(Clone, Copy, PartialEq)]
pub struct Front {
    /// The value's earliest unfinished entry, if that is listed.
    pub head: Option<StreamId>,
    pub overflow: Option<StreamId>,
}

impl Line {
    #[inline]
    pub fn front(&self) -> Front {
        Front {
            head: self.at(0),
            overflow: self.overflow.as_ref().map(|it| it.first),
        }
    }

    /// The entry with this place, unless the overflow may have an earlier one.
    #[inline]
    pub fn at(&self, index: usize) -> Option<StreamId> {
        let id = self.ids.get(index).copied();
        id.filter(|id| self.overflow.as_ref().is_none_or(|it| *id < it.first))
    }

    pub fn overflows_at(&self, id: StreamId) -> bool {
        self.overflow.as_ref().is_some_and(|it| it.contains(id))
    }

    /// Whether it takes a further entry from its overflow.
    pub fn has_room(&self, max_len: usize) -> bool {
        self.ids.len() < max_len || self.at(0).is_none()
    }

    /// Whether it takes `id` from its overflow, in a rescan that began at `first`.
    #[inline]
    pub fn continues_at(&self, first: StreamId, id: StreamId, max_len: usize) -> bool {
        let fits = |it: &Overflow| it.first >= first && it.contains(id);
        self.overflow.as_deref().is_some_and(fits) && self.has_room(max_len)
    }

    #[inline]
    pub fn insert(&mut self, id: StreamId) {
        match self.ids.back() {
            Some(last) if *last > id => {
                self.ids.insert(self.ids.partition_point(|it| *it < id), id)
            }
            _ => self.ids.push_back(id),
        }
    }

    #[inline]
    pub fn remove(&mut self, id: StreamId) {
        if self.ids.pop_front_if(|first| *first == id).is_none()
            && let Ok(index) = self.ids.binary_search(&id)
        {
            self.ids.remove(index);
        }
        if self.ids.capacity() > 16 + 8 * self.ids.len() {
            self.ids.shrink_to(2 * self.ids.len());
        }
    }

    /// The overflow has nothing up to `id` any more.
    pub fn pass(&mut self, id: StreamId) {
        self.overflow.take_if(|it| it.last <= id);
        if let (Some(overflow), Some(next)) = (&mut self.overflow, id.next()) {
            overflow.first = overflow.first.max(next);
        }
    }
}

/// The lines that have an overflow, by where that begins.
#[derive(Clone, Debug, Default)]
pub struct Overflows {
    pub all: BTreeSet<(StreamId, Tag)>,
    /// Those without a head.
    pub starved: BTreeSet<(StreamId, Tag)>,
}

impl Front {
    fn starved(self) -> Option<StreamId> {
        self.overflow.filter(|_| self.head.is_none())
    }

    #[inline]
    pub fn is_filed_as(self, other: Self) -> bool {
        (self.overflow, self.starved()) == (other.overflow, other.starved())
    }
}

impl Overflows {
    pub fn refile(&mut self, tag: Tag, before: Front, after: Front) {
        for (index, before, after) in [
            (&mut self.all, before.overflow, after.overflow),
            (&mut self.starved, before.starved(), after.starved()),
        ] {
            if before != after {
                if let Some(id) = before {
                    index.remove(&(id, tag));
                }
                index.extend(after.map(|id| (id, tag)));
            }
        }
    }
}
