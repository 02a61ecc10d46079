//! One small hash table of positions. Each takes three bytes for as long as all of them fit that.

use hashbrown::HashTable;

pub enum Table {
    Narrow(HashTable<[u8; 3]>),
    Wide(HashTable<u32>),
}

#[inline]
fn widen([a, b, c]: [u8; 3]) -> u32 {
    u32::from_le_bytes([a, b, c, 0])
}

impl Default for Table {
    fn default() -> Self {
        Self::with_capacity(0)
    }
}

impl Table {
    pub fn with_capacity(capacity: usize) -> Self {
        Self::Narrow(HashTable::with_capacity(capacity))
    }

    /// How many it holds, and how many it can hold without growing.
    #[inline]
    pub fn load(&self) -> (usize, usize) {
        match self {
            Self::Narrow(table) => (table.len(), table.capacity()),
            Self::Wide(table) => (table.len(), table.capacity()),
        }
    }

    pub fn positions(&self) -> Vec<u32> {
        match self {
            Self::Narrow(table) => table.iter().copied().map(widen).collect(),
            Self::Wide(table) => table.iter().copied().collect(),
        }
    }

    #[inline(always)]
    pub fn find(&self, hash: u64, is_it: impl Fn(u32) -> bool) -> Option<u32> {
        match self {
            Self::Narrow(table) => {
                let found = table.find(
                    hash,
                    #[inline(always)]
                    |it| is_it(widen(*it)),
                );
                found.copied().map(widen)
            }
            Self::Wide(table) => table.find(hash, |it| is_it(*it)).copied(),
        }
    }

    /// `hash_at` gives the hash of a position that was inserted before.
    #[inline]
    pub fn insert(&mut self, hash: u64, position: u32, hash_at: &impl Fn(u32) -> u64) {
        match (&mut *self, position.to_le_bytes()) {
            (Self::Narrow(table), [a, b, c, 0]) => {
                table.insert_unique(hash, [a, b, c], |it| hash_at(widen(*it)));
            }
            (Self::Wide(table), _) => {
                table.insert_unique(hash, position, |it| hash_at(*it));
            }
            (Self::Narrow(table), _) => {
                let mut wide = HashTable::with_capacity(table.capacity());
                let old = table.iter().map(|it| (hash_at(widen(*it)), widen(*it)));
                for (hash, position) in old.chain([(hash, position)]) {
                    wide.insert_unique(hash, position, |it| hash_at(*it));
                }
                *self = Self::Wide(wide);
            }
        }
    }

    /// Returns whether it was there.
    pub fn remove(&mut self, hash: u64, position: u32) -> bool {
        match self {
            Self::Narrow(table) => {
                let entry = table.find_entry(hash, |it| widen(*it) == position);
                entry.map(|entry| entry.remove().0).is_ok()
            }
            Self::Wide(table) => {
                let entry = table.find_entry(hash, |it| *it == position);
                entry.map(|entry| entry.remove().0).is_ok()
            }
        }
    }
}
