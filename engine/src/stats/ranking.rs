//! Keeps the few rows that score highest among very many.

use std::cmp::Reverse;
use std::collections::BTreeMap;

/// Compared by its first number, then by its second.
pub type Score = (u64, u64);

/// Among equals the earliest stay, so that the same rows are kept from one scrape to the next.
pub struct Ranking<T> {
    limit: usize,
    offered: u64,
    rows: BTreeMap<(Score, Reverse<u64>), T>,
}

impl<T> Ranking<T> {
    pub fn new(limit: usize) -> Self {
        Self {
            limit,
            offered: 0,
            rows: BTreeMap::new(),
        }
    }

    /// Makes the row only if it is kept.
    pub fn offer(&mut self, score: Score, row: impl FnOnce() -> T) {
        self.offered += 1;
        if self.rows.len() == self.limit {
            match self.rows.first_entry() {
                Some(lowest) if lowest.key().0 < score => lowest.remove(),
                _ => return,
            };
        }
        self.rows.insert((score, Reverse(self.offered)), row());
    }

    pub fn offered(&self) -> u64 {
        self.offered
    }

    /// The highest first.
    pub fn rows(&self) -> impl Iterator<Item = (Score, &T)> {
        let rows = self.rows.iter().rev();
        rows.map(|((score, _), row)| (*score, row))
    }
}
