//! All databases of a shard, and which key among them expires first.
//!
//! Every turn asks for that key, so the answer must not take a look at each of thousands. Of the
//! databases that are not inline, one at a time is *open* for changes. The next expiry of each other
//! one is in an index, and stays true since it cannot change.

use std::collections::BTreeSet;
use std::ops::{Index, IndexMut};

use super::{Database, Db, PerDb};

/// The time, the database and the position of a key.
type Expiry = (u64, Db, u32);

#[derive(Default)]
pub struct Databases {
    all: PerDb<Database>,
    open: Option<Db>,
    expiries: BTreeSet<Expiry>,
}

impl Databases {
    pub fn all(&self) -> &PerDb<Database> {
        &self.all
    }

    pub fn next_expiry(&self) -> Option<Expiry> {
        let unindexed = Db::inline().chain(self.open);
        let expiries = unindexed.filter_map(|db| self.next_expiry_in(db));
        expiries.chain(self.expiries.first().copied()).min()
    }

    #[inline]
    fn next_expiry_in(&self, db: Db) -> Option<Expiry> {
        let (at_ms, position) = self.all[db].next_expiry()?;
        Some((at_ms, db, position))
    }

    pub fn swap(&mut self, a: Db, b: Db) {
        let of_a = std::mem::take(&mut self[a]);
        self[a] = std::mem::replace(&mut self[b], of_a);
    }

    #[cold]
    fn open(&mut self, db: Db) {
        match self.open.replace(db) {
            Some(closed) if closed == db => return,
            Some(closed) if self.all[closed].end() == 0 => drop(self.all.take(closed)),
            Some(closed) => self.expiries.extend(self.next_expiry_in(closed)),
            None => {}
        }
        if let Some(expiry) = self.next_expiry_in(db) {
            self.expiries.remove(&expiry);
        }
    }
}

impl Index<Db> for Databases {
    type Output = Database;

    #[inline]
    fn index(&self, db: Db) -> &Database {
        &self.all[db]
    }
}

impl IndexMut<Db> for Databases {
    #[inline]
    fn index_mut(&mut self, db: Db) -> &mut Database {
        if !db.is_inline() {
            self.open(db);
        }
        &mut self.all[db]
    }
}

#[cfg(test)]
mod tests {
    use crate::base::ShardId;
    use crate::keyspace::{Content, Db, Effect, Shard};

    #[test]
    fn the_next_expiry_is_the_earliest_of_all_databases() {
        let (mut random, mut shard) = (fastrand::Rng::with_seed(1), Shard::new(ShardId(0)));
        let dbs = [0, 15, 16, 17, 1024, 65_535].map(|number| Db::new(number).unwrap());
        for _ in 0..5000 {
            let [db, other] = [(); 2].map(|()| dbs[random.usize(..dbs.len())]);
            let (name, at_ms) = ([random.u8(..3)], random.bool().then(|| random.u64(1..99)));
            match (random.u8(..40), shard.database(db).find(&name)) {
                (0, _) => shard.flush_all(),
                (1..3, _) => shard.flush(db),
                (3..8, _) => shard.swap(db, other),
                (8..16, Some(position)) => shard.apply(db, position, &Effect::Delete),
                (16..24, Some(position)) => shard.apply(db, position, &Effect::ExpireAt(at_ms)),
                _ => drop(shard.put(db, &name, Content::String(b"v"), at_ms)),
            }
            let each = dbs.map(|db| shard.databases.next_expiry_in(db));
            assert_eq!(shard.next_expiry(), each.into_iter().flatten().min());
        }
    }
}
