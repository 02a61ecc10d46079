//! The number of a database, and state that is kept for each.

use std::collections::BTreeMap;
use std::ops::{Bound, Index, IndexMut};

use crate::config::Config;

/// So many databases are always at hand. The others exist only once they have been used.
const INLINE: usize = 16;

/// The number that `SELECT` takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Db(u16);

const _: () = assert!(Config::MOST_DATABASES == u16::MAX as usize + 1);

impl Db {
    /// Any that a log may name, whatever `databases` is on this server.
    pub fn new(number: i64) -> Option<Self> {
        number.try_into().ok().map(Self)
    }

    /// One of the first `count`.
    pub fn among(number: i64, count: usize) -> Option<Self> {
        Self::new(number).filter(|db| db.index() < count)
    }

    #[inline]
    pub fn index(self) -> usize {
        usize::from(self.0)
    }

    #[inline]
    pub(super) fn is_inline(self) -> bool {
        self.index() < INLINE
    }

    pub(super) fn inline() -> impl Iterator<Item = Self> {
        (0..INLINE as u16).map(Self)
    }
}

/// A `T` for every database. One that has never been changed reads as the default, and takes no room.
#[derive(Default)]
pub struct PerDb<T> {
    inline: [T; INLINE],
    others: BTreeMap<Db, T>,
    blank: T,
}

impl<T: Default> PerDb<T> {
    /// In ascending order. Those that it leaves out have the default.
    pub fn iter(&self) -> impl Iterator<Item = (Db, &T)> {
        let others = self.others.iter().map(|(db, it)| (*db, it));
        Db::inline().zip(&self.inline).chain(others)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (Db, &mut T)> {
        let others = self.others.iter_mut().map(|(db, it)| (*db, it));
        Db::inline().zip(&mut self.inline).chain(others)
    }

    /// The one that follows `db` in [`Self::iter`].
    pub fn after(&self, db: Db) -> Option<Db> {
        let next = Db(db.0.checked_add(1)?);
        let mut others = self.others.range((Bound::Excluded(db), Bound::Unbounded));
        match next.is_inline() {
            true => Some(next),
            false => others.next().map(|(db, _)| *db),
        }
    }

    /// Leaves the default in its place.
    pub fn take(&mut self, db: Db) -> T {
        match self.inline.get_mut(db.index()) {
            Some(it) => std::mem::take(it),
            None => self.others.remove(&db).unwrap_or_default(),
        }
    }

    pub fn swap(&mut self, a: Db, b: Db) {
        let of_a = self.take(a);
        let of_b = std::mem::replace(&mut self[b], of_a);
        if a != b {
            self[a] = of_b;
        }
    }

    /// Visits each, and gives back the room of those for which `is_used` says no.
    pub fn retain(&mut self, mut is_used: impl FnMut(Db, &mut T) -> bool) {
        for (db, it) in Db::inline().zip(&mut self.inline) {
            is_used(db, it);
        }
        self.others.retain(|db, it| is_used(*db, it));
    }

    #[cold]
    fn other(&self, db: Db) -> &T {
        self.others.get(&db).unwrap_or(&self.blank)
    }

    #[cold]
    fn other_mut(&mut self, db: Db) -> &mut T {
        self.others.entry(db).or_default()
    }
}

impl<T: Default> Index<Db> for PerDb<T> {
    type Output = T;

    #[inline]
    fn index(&self, db: Db) -> &T {
        match db.is_inline() {
            true => &self.inline[db.index()],
            false => self.other(db),
        }
    }
}

impl<T: Default> IndexMut<Db> for PerDb<T> {
    #[inline]
    fn index_mut(&mut self, db: Db) -> &mut T {
        match db.is_inline() {
            true => &mut self.inline[db.index()],
            false => self.other_mut(db),
        }
    }
}
