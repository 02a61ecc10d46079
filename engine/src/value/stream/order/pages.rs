//! A hash map in shared pages, so that a clone is cheap and a later change copies one page.
//!
//! It grows by linear hashing, one page at a time. Which page has a key depends on no random seed.

use std::collections::hash_map::Entry;

use ahash::AHashMap;
use triomphe::Arc;

use crate::value::stream::StreamId;

/// How many items a page has on average when one more page is made.
const PAGE_LEN: usize = 256;

pub trait Key: Copy + Eq + std::hash::Hash {
    fn bits(self) -> u64;
}

impl Key for StreamId {
    fn bits(self) -> u64 {
        self.ms.rotate_left(24) ^ self.seq
    }
}

#[derive(Clone, Debug)]
pub struct PagedMap<K, V> {
    /// At least one.
    pages: Vec<Arc<AHashMap<K, V>>>,
    len: usize,
}

impl<K, V> Default for PagedMap<K, V> {
    fn default() -> Self {
        Self {
            pages: vec![Arc::default()],
            len: 0,
        }
    }
}

#[inline]
fn page_of(key: impl Key, page_count: usize) -> usize {
    let mixed = key.bits().wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32;
    let span = page_count.next_power_of_two();
    let page = mixed as usize & (span - 1);
    if page < page_count {
        page
    } else {
        page - span / 2
    }
}

impl<K: Key, V: Clone> PagedMap<K, V> {
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn get(&self, key: K) -> Option<&V> {
        self.pages[page_of(key, self.pages.len())].get(&key)
    }

    #[inline]
    pub fn get_mut(&mut self, key: K) -> Option<&mut V> {
        self.page_mut(key).get_mut(&key)
    }

    /// Returns the key's value, and whether that is new.
    #[inline]
    pub fn get_or_insert(&mut self, key: K, make: impl FnOnce() -> V) -> (&mut V, bool) {
        if self.len > self.pages.len() * PAGE_LEN {
            self.split();
        }
        let (index, mut is_new) = (page_of(key, self.pages.len()), false);
        let entry = Arc::make_mut(&mut self.pages[index]).entry(key);
        let value = entry.or_insert_with(|| {
            is_new = true;
            make()
        });
        self.len += usize::from(is_new);
        (value, is_new)
    }

    /// `goes` may change a value that it keeps.
    #[inline]
    pub fn remove_if(&mut self, key: K, goes: impl FnOnce(&mut V) -> bool) -> Option<V> {
        let Entry::Occupied(mut entry) = self.page_mut(key).entry(key) else {
            return None;
        };
        let value = goes(entry.get_mut()).then(|| entry.remove())?;
        self.len -= 1;
        if self.len * 8 < (self.pages.len() - 1) * PAGE_LEN {
            self.merge();
        }
        Some(value)
    }

    /// The items of one page, in no order.
    pub fn page(&self, index: usize) -> Option<impl Iterator<Item = (&K, &V)>> {
        self.pages.get(index).map(|page| page.iter())
    }

    /// In no order.
    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        self.pages.iter().flat_map(|page| page.iter())
    }

    /// Frees one page, after which the map is fit only to be freed. Returns whether there was one.
    pub fn free_page(&mut self) -> bool {
        self.pages.pop().is_some()
    }

    #[inline]
    fn page_mut(&mut self, key: K) -> &mut AHashMap<K, V> {
        let index = page_of(key, self.pages.len());
        Arc::make_mut(&mut self.pages[index])
    }

    /// The page whose keys a new one at the end gets its own from.
    fn sibling(&mut self) -> &mut AHashMap<K, V> {
        let index = self.pages.len() - (1 << self.pages.len().ilog2());
        Arc::make_mut(&mut self.pages[index])
    }

    #[cold]
    fn split(&mut self) {
        let new = self.pages.len();
        let moved = (self.sibling()).extract_if(|key, _| page_of(*key, new + 1) == new);
        let page = Arc::new(moved.collect());
        self.pages.push(page);
    }

    #[cold]
    fn merge(&mut self) {
        let last = self.pages.pop().expect("there are several");
        self.sibling().extend(Arc::unwrap_or_clone(last));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_grows_and_shrinks_by_pages_and_leaves_clones_alone() {
        let (mut map, id) = (PagedMap::default(), |n: u64| StreamId::new(n / 7, n % 7));
        (0..5000).for_each(|n| assert!(map.get_or_insert(id(n), || n).1));
        let clone = map.clone();
        assert!(map.pages.iter().all(|page| page.len() < 3 * PAGE_LEN));
        (0..5000).for_each(|n| assert_eq!(map.remove_if(id(n), |_| true), Some(n)));
        assert_eq!((map.len(), map.pages.len()), (0, 1));
        (0..5000).for_each(|n| assert_eq!(clone.get(id(n)), Some(&n)));
    }
}
