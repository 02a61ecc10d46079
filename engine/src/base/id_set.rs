//! A set of cores, or of shards.

use std::marker::PhantomData;

use super::{CoreId, ShardId};

pub type CoreSet = IdSet<CoreId>;
pub type ShardSet = IdSet<ShardId>;

const WORDS: usize = CoreId::LIMIT / 64;

/// As an iterator, it yields its members from the lowest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IdSet<Id>([u64; WORDS], PhantomData<Id>);

impl<Id> Default for IdSet<Id> {
    #[inline]
    fn default() -> Self {
        Self([0; WORDS], PhantomData)
    }
}

impl<Id: Copy + From<u16> + Into<u16>> IdSet<Id> {
    #[inline]
    pub fn of(id: Id) -> Self {
        let mut set = Self::default();
        set.insert(id);
        set
    }

    #[inline]
    fn place(id: Id) -> (usize, u64) {
        let index = usize::from(id.into());
        (index / 64, 1 << (index % 64))
    }

    #[inline]
    pub fn insert(&mut self, id: Id) {
        let (word, bit) = Self::place(id);
        self.0[word] |= bit;
    }

    #[inline]
    pub fn remove(&mut self, id: Id) {
        let (word, bit) = Self::place(id);
        self.0[word] &= !bit;
    }

    #[inline]
    pub fn contains(&self, id: Id) -> bool {
        let (word, bit) = Self::place(id);
        self.0[word] & bit != 0
    }

    #[inline]
    pub fn union(self, other: Self) -> Self {
        Self(std::array::from_fn(|at| self.0[at] | other.0[at]), self.1)
    }

    #[inline]
    pub fn covers(self, other: Self) -> bool {
        (0..WORDS).all(|at| other.0[at] & !self.0[at] == 0)
    }

    #[inline]
    pub fn meets(self, other: Self) -> bool {
        (0..WORDS).any(|at| self.0[at] & other.0[at] != 0)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|&bits| bits == 0)
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.0.iter().map(|bits| bits.count_ones() as usize).sum()
    }

    #[inline]
    pub fn lowest(&self) -> Option<Id> {
        let word = self.0.iter().position(|&bits| bits != 0)?;
        Some(Id::from(
            word as u16 * 64 + self.0[word].trailing_zeros() as u16,
        ))
    }

    /// The member of a set of one.
    #[inline]
    pub fn sole(mut self) -> Option<Id> {
        let lowest = self.lowest()?;
        self.remove(lowest);
        self.is_empty().then_some(lowest)
    }
}

impl ShardSet {
    /// The cores that own these shards.
    #[inline]
    pub fn owners(self) -> CoreSet {
        IdSet(self.0, PhantomData)
    }
}

pub struct Members<Id>(IdSet<Id>);

impl<Id: Copy + From<u16> + Into<u16>> Iterator for Members<Id> {
    type Item = Id;

    #[inline]
    fn next(&mut self) -> Option<Id> {
        self.0.lowest().inspect(|&id| self.0.remove(id))
    }
}

impl<Id: Copy + From<u16> + Into<u16>> IntoIterator for IdSet<Id> {
    type Item = Id;
    type IntoIter = Members<Id>;

    #[inline]
    fn into_iter(self) -> Members<Id> {
        Members(self)
    }
}

impl<Id: Copy + From<u16> + Into<u16>> FromIterator<Id> for IdSet<Id> {
    fn from_iter<I: IntoIterator<Item = Id>>(ids: I) -> Self {
        let mut set = Self::default();
        ids.into_iter().for_each(|id| set.insert(id));
        set
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_set_yields_its_members_from_the_lowest() {
        let mut set: ShardSet = [200, 64].map(ShardId).into_iter().collect();
        assert_eq!(Vec::from_iter(set), [64, 200].map(ShardId));
        assert_eq!(set.sole(), None);
        set.remove(ShardId(64));
        assert_eq!(set.sole(), Some(ShardId(200)));
    }
}
