//! A set of cores, or of shards.

use std::marker::PhantomData;

use super::{CoreId, ShardId};

pub type CoreSet = IdSet<CoreId>;
pub type ShardSet = IdSet<ShardId>;

const WORDS: usize = CoreId::LIMIT / 64;

/// Each set of one. Loading it takes a fifth of the instructions that making it would.
static SINGLES: [[u64; WORDS]; CoreId::LIMIT] = {
    let (mut sets, mut index) = ([[0; _]; _], 0);
    while index < CoreId::LIMIT {
        sets[index][index / 64] = 1 << (index % 64);
        index += 1;
    }
    sets
};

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
    /// Sets are made and changed whole. Writing one word and then reading several stalls the CPU.
    #[inline]
    pub fn of(id: Id) -> Self {
        Self(SINGLES[usize::from(id.into())], PhantomData)
    }

    #[inline]
    pub fn insert(&mut self, id: Id) {
        *self = self.union(Self::of(id));
    }

    #[inline]
    pub fn remove(&mut self, id: Id) {
        let other = Self::of(id);
        self.0 = std::array::from_fn(|at| self.0[at] & !other.0[at]);
    }

    #[inline]
    pub fn contains(&self, id: Id) -> bool {
        let index = usize::from(id.into());
        self.0[index / 64] & 1 << (index % 64) != 0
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

    /// The member of a set of one.
    #[inline]
    pub fn sole(self) -> Option<Id> {
        let mut members = self.into_iter();
        members.next().filter(|_| members.next().is_none())
    }
}

impl ShardSet {
    /// The cores that own these shards.
    #[inline]
    pub fn owners(self) -> CoreSet {
        IdSet(self.0, PhantomData)
    }
}

pub struct Members<Id> {
    set: IdSet<Id>,
    word: usize,
    /// What is left of that word.
    bits: u64,
}

impl<Id: Copy + From<u16> + Into<u16>> Iterator for Members<Id> {
    type Item = Id;

    #[inline]
    fn next(&mut self) -> Option<Id> {
        while self.bits == 0 {
            self.word += 1;
            self.bits = *self.set.0.get(self.word)?;
        }
        let index = self.word as u16 * 64 + self.bits.trailing_zeros() as u16;
        self.bits &= self.bits - 1;
        Some(Id::from(index))
    }
}

impl<Id: Copy + From<u16> + Into<u16>> IntoIterator for IdSet<Id> {
    type Item = Id;
    type IntoIter = Members<Id>;

    #[inline]
    fn into_iter(self) -> Members<Id> {
        Members {
            set: self,
            word: 0,
            bits: self.0[0],
        }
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
