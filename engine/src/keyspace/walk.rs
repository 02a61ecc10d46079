//! A shard's keys as they were at one moment, while the shard goes on changing.
//!
//! A cursor walks the positions that existed at the cut. A key ahead of it is cloned just before
//! its first change, and the cursor then steps over that position.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::databases::Databases;
use super::{Database, Db, Record, Shard};
use crate::lazy_free::LazyFree;

/// What is left of one database.
struct Unsaved {
    /// Its number at the cut. A swap may have given it another since.
    db: Db,
    next: u32,
    end: u32,
    /// A bit for each position that has changed since the cut.
    changed: Vec<u64>,
    /// The database itself, if it has been flushed since.
    flushed: Option<Arc<Database>>,
}

impl Unsaved {
    fn new(db: Db, database: &Database) -> Self {
        Self {
            db,
            next: 0,
            end: database.end(),
            changed: vec![0; database.end().div_ceil(64) as usize],
            flushed: None,
        }
    }

    /// Returns whether the position was still as at the cut, and yet to be saved.
    fn pass(&mut self, position: u32) -> bool {
        if !(self.next..self.end).contains(&position) {
            return false;
        }
        let (word, bit) = (
            &mut self.changed[position as usize / 64],
            1 << (position % 64),
        );
        std::mem::replace(word, *word | bit) & bit == 0
    }
}

/// One step of the cursor.
pub enum Step {
    /// With its database and its time of expiry at the cut.
    Key(Db, Record, Option<u64>),
    Vacant,
    End,
}

impl Step {
    fn at(db: Db, database: &Database, position: u32) -> Self {
        database.at(position).map_or(Self::Vacant, |record| {
            Self::Key(db, record.clone(), database.expires_at_ms(position))
        })
    }
}

/// Frees a flushed database, unless another walk still needs it.
pub fn release(database: Arc<Database>, lazy_free: &mut LazyFree) {
    if let Some(database) = Arc::into_inner(database) {
        database.discard(lazy_free);
    }
}

#[derive(Default)]
pub struct Walk {
    /// By each database's present number. The cursor is in the last that is left.
    unsaved: BTreeMap<Db, Unsaved>,
    preserved: VecDeque<Step>,
}

impl Walk {
    pub fn over(shard: &Shard) -> Self {
        let unsaved = shard.databases().map(|(db, it)| (db, Unsaved::new(db, it)));
        Self {
            unsaved: unsaved.collect(),
            preserved: VecDeque::new(),
        }
    }

    /// Comes before a key changes or goes.
    #[inline(always)]
    pub fn preserve(&mut self, db: Db, position: u32, database: &Database) {
        if !self.unsaved.is_empty()
            && let Some(db) = self.pass(db, position)
        {
            self.preserved.push_back(Step::at(db, database, position));
        }
    }

    /// Keeps the cursor off a position. If it was still to go there, returns the database's number
    /// at the cut.
    pub fn pass(&mut self, db: Db, position: u32) -> Option<Db> {
        let rest = self.unsaved.get_mut(&db)?;
        (rest.flushed.is_none() && rest.pass(position)).then_some(rest.db)
    }

    /// Follows two databases that trade their numbers.
    pub fn swap(&mut self, a: Db, b: Db) {
        let moved = [(a, b), (b, a)].map(|(from, to)| Some((to, self.unsaved.remove(&from)?)));
        self.unsaved.extend(moved.into_iter().flatten());
    }

    /// Holds on to a flushed database, if the cursor has yet to finish it.
    pub fn follow_flush(&mut self, db: Db, database: &Arc<Database>) {
        if let Some(rest) = self.unsaved.get_mut(&db) {
            rest.flushed.get_or_insert_with(|| database.clone());
        }
    }

    pub fn preserved_len(&self) -> usize {
        self.preserved.len()
    }

    /// Leaves only the keys that are preserved already.
    pub fn abandon(&mut self, lazy_free: &mut LazyFree) {
        let flushed = std::mem::take(&mut self.unsaved).into_values();
        (flushed.filter_map(|it| it.flushed)).for_each(|it| release(it, lazy_free));
    }

    /// Preserved keys come first, since they hold on to memory.
    pub fn step(&mut self, databases: &Databases, lazy_free: &mut LazyFree) -> Step {
        if let Some(step) = self.preserved.pop_front() {
            return step;
        }
        let Some(mut last) = self.unsaved.last_entry() else {
            return Step::End;
        };
        let (db, rest) = (*last.key(), last.get_mut());
        let position = rest.next;
        if position == rest.end {
            if let Some(database) = last.remove().flushed {
                release(database, lazy_free);
            }
            return Step::Vacant;
        }
        let is_unchanged = rest.pass(position);
        let database = rest.flushed.as_deref().unwrap_or(&databases[db]);
        let step = is_unchanged.then(|| Step::at(rest.db, database, position));
        rest.next += 1;
        step.unwrap_or(Step::Vacant)
    }
}
