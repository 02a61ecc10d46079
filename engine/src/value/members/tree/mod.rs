//! A copy-on-write B+ tree of entries, which also counts them, so that it finds one by its rank.
//!
//! Entries are sorted by a number, their *order*, and then by name. The order is a hash of the name
//! or a score. Names that collide cost a comparison, never a longer search. No change does more than
//! a few nodes' work, and a clone shares everything.

mod branch;
mod leaf;
mod pool;
mod walk;

use std::ops::Range;

use triomphe::Arc;

use self::branch::{Bound, Branch, Link, Node, Sibling};
pub(super) use self::leaf::Leaf;
pub use self::pool::LeafPool;
pub use self::walk::{Iter, Walk};
use super::Entry;
use crate::disk::wire::Malformed;
use crate::lazy_free::LazyFree;
use crate::value::codec::require;

/// An order and a name.
pub type Key<'a> = (u64, &'a [u8]);
/// Gives a stored entry its order, unless it is malformed.
pub type OrderOf = fn(Entry) -> Option<u64>;

const FREED_AT_ONCE_LEAVES: usize = 32;

#[derive(Clone, Copy)]
pub enum Seek<'a> {
    Key(u64, &'a [u8]),
    Rank(usize),
}

#[derive(Clone, Copy, Default)]
struct Totals {
    len: usize,
    entry_bytes: usize,
    leaves: usize,
}

#[derive(Clone, Default)]
pub struct Tree {
    /// No node under it is empty.
    root: Option<Node>,
    totals: Totals,
}

/// What has come of one attempt to put an entry.
enum Put {
    Added,
    Replaced,
    /// A leaf was split instead, and perhaps the node that reports it too.
    Split(Option<Sibling>),
}

impl Tree {
    #[inline]
    pub fn len(&self) -> usize {
        self.totals.len
    }

    /// Without the spare room in the leaves.
    pub fn heap_bytes(&self) -> usize {
        self.totals.entry_bytes + self.totals.leaves * size_of::<(usize, Leaf, Link, u64)>()
    }

    #[inline]
    pub fn get(&self, key: Key) -> Option<Entry<'_>> {
        let mut node = self.root.as_ref()?;
        loop {
            match node {
                Node::Branch(branch) => node = &branch.links[branch.route(key)].node,
                Node::Leaf(leaf) => return Some(leaf.entry(leaf.search(key).ok()?)),
            }
        }
    }

    #[inline]
    pub fn first_order(&self) -> Option<u64> {
        self.locate(0).map(|(leaf, index)| leaf.order(index))
    }

    /// How many entries are below the key.
    pub fn rank(&self, key: Key) -> usize {
        let (mut node, mut rank) = (self.root.as_ref(), 0);
        while let Some(Node::Branch(branch)) = node {
            let index = branch.route(key);
            rank += branch.links[..index]
                .iter()
                .map(|link| link.len)
                .sum::<usize>();
            node = Some(&branch.links[index].node);
        }
        match node {
            Some(Node::Leaf(leaf)) => rank + leaf.search(key).unwrap_or_else(|index| index),
            _ => rank,
        }
    }

    /// The leaf with the entry of this rank, and its index there.
    #[inline]
    pub(super) fn locate(&self, mut rank: usize) -> Option<(&Leaf, usize)> {
        let mut node = self.root.as_ref().filter(|_| rank < self.len())?;
        loop {
            match node {
                Node::Branch(branch) => {
                    let index;
                    (index, rank) = branch.locate(rank);
                    node = &branch.links[index].node;
                }
                Node::Leaf(leaf) => return Some((leaf, rank)),
            }
        }
    }

    #[inline]
    pub fn iter(&self, ranks: Range<usize>, is_reversed: bool) -> Iter<'_> {
        Iter::new(self, ranks, is_reversed)
    }

    /// Adds the entry, or shows the one of its key to `replaced` and takes its place.
    #[inline]
    pub fn put(&mut self, order: u64, entry: Entry, mut replaced: impl FnMut(Entry)) {
        loop {
            let root = self.root.get_or_insert_with(|| {
                self.totals.leaves = 1;
                Node::Leaf(Arc::default())
            });
            match put(root, order, entry, true, &mut self.totals, &mut replaced) {
                Put::Added | Put::Replaced => return,
                Put::Split(sibling) => self.grow(sibling),
            }
        }
    }

    fn grow(&mut self, sibling: Option<Sibling>) {
        if let Some(right) = sibling {
            let left = self.root.take().expect("it was split");
            self.root = Some(Node::Branch(Arc::new(Branch::root(left, right))));
        }
    }

    /// Shows the entry to `removed` and removes it, if there is one.
    #[inline]
    pub fn remove(&mut self, seek: Seek, mut removed: impl FnMut(Entry)) {
        if let Some(root) = &mut self.root {
            remove(root, seek, &mut self.totals, &mut removed);
        }
        self.shrink();
    }

    /// Removes so many entries, which it must have, a leaf at a time.
    pub fn remove_first(&mut self, mut len: usize) {
        while let Some(root) = self.root.as_mut().filter(|_| len > 0) {
            len -= remove_first(root, len, &mut self.totals);
            self.shrink();
        }
    }

    #[inline]
    fn shrink(&mut self) {
        if self.len() == 0 {
            *self = Self::default();
        }
        while let Some(Node::Branch(root)) = &self.root
            && let [only] = &root.links[..]
        {
            self.root = Some(only.node.clone());
        }
    }

    /// Adds a leaf that was stored, at the right.
    pub(super) fn push_leaf(&mut self, leaf: Leaf) -> Result<(), Malformed> {
        let totals = Totals {
            len: self.totals.len + leaf.len(),
            entry_bytes: self.totals.entry_bytes + leaf.live_bytes(),
            leaves: self.totals.leaves + 1,
        };
        if let Some((last, index)) = self.locate(self.len().wrapping_sub(1)) {
            require(last.key(index) < leaf.key(0), "members are out of order")?;
            let sibling = Sibling::of_leaf(Bound::between(last.key(index), leaf.key(0)), leaf);
            let root = self.root.as_mut().expect("it has a leaf");
            let sibling = append(root, sibling);
            self.grow(sibling);
        } else {
            self.root = Some(Node::Leaf(Arc::new(leaf)));
        }
        self.totals = totals;
        Ok(())
    }

    /// Frees a small tree at once, and leaves a large one in the lazy-free queue.
    pub fn discard(self, lazy_free: &mut LazyFree) {
        if self.totals.leaves > FREED_AT_ONCE_LEAVES {
            lazy_free.defer(walk::Teardown(self.root.into_iter().collect()));
        }
    }
}

/// `is_last` says that no node lies to the right of this one.
fn put(
    node: &mut Node,
    order: u64,
    entry: Entry,
    is_last: bool,
    totals: &mut Totals,
    replaced: &mut impl FnMut(Entry),
) -> Put {
    let key = (order, entry.name);
    let leaf = match node {
        Node::Leaf(leaf) => leaf,
        Node::Branch(branch) => {
            let branch = Arc::make_mut(branch);
            let index = branch.route(key);
            let is_last = is_last && index + 1 == branch.links.len();
            let link = &mut branch.links[index];
            return match put(&mut link.node, order, entry, is_last, totals, replaced) {
                Put::Added => {
                    link.len += 1;
                    Put::Added
                }
                Put::Split(Some(sibling)) => Put::Split(branch.adopt(index, sibling)),
                outcome => outcome,
            };
        }
    };
    let found = match is_last && leaf.is_below(key) {
        true => Err(leaf.len()),
        false => leaf.search(key),
    };
    if !leaf.admits(found, entry) {
        totals.leaves += 1;
        let index = leaf.split_point(found, entry, is_last);
        return Put::Split(Some(split(leaf, index, key)));
    }
    let leaf = Arc::make_mut(leaf);
    totals.entry_bytes += entry.packed_bytes();
    match found {
        Ok(index) => {
            totals.entry_bytes -= leaf.entry(index).packed_bytes();
            replaced(leaf.entry(index));
            leaf.replace(index, entry);
            Put::Replaced
        }
        Err(index) => {
            totals.len += 1;
            leaf.insert(index, order, entry);
            Put::Added
        }
    }
}

/// A side that is left empty is the one to which `key` then goes.
#[cold]
fn split(leaf: &mut Arc<Leaf>, index: usize, key: Key) -> Sibling {
    if index == leaf.len() {
        return Sibling::of_leaf(Bound::between(leaf.key(index - 1), key), Leaf::default());
    }
    let below = index.checked_sub(1).map_or(key, |index| leaf.key(index));
    let bound = Bound::between(below, leaf.key(index));
    Sibling::of_leaf(bound, Arc::make_mut(leaf).split_off(index))
}

/// Returns whether there was such an entry.
fn remove(
    node: &mut Node,
    seek: Seek,
    totals: &mut Totals,
    removed: &mut impl FnMut(Entry),
) -> bool {
    match node {
        Node::Leaf(leaf) => {
            let found = match seek {
                Seek::Key(order, name) => leaf.search((order, name)),
                Seek::Rank(rank) => Ok(rank),
            };
            if let Ok(index) = found {
                totals.len -= 1;
                totals.entry_bytes -= leaf.entry(index).packed_bytes();
                removed(leaf.entry(index));
                Arc::make_mut(leaf).remove(index..index + 1);
            }
            found.is_ok()
        }
        Node::Branch(branch) => {
            let branch = Arc::make_mut(branch);
            let (index, seek) = match seek {
                Seek::Key(order, name) => (branch.route((order, name)), seek),
                Seek::Rank(rank) => {
                    let (index, rank) = branch.locate(rank);
                    (index, Seek::Rank(rank))
                }
            };
            let is_found = remove(&mut branch.links[index].node, seek, totals, removed);
            if is_found {
                branch.links[index].len -= 1;
                totals.leaves -= branch.tidy(index);
            }
            is_found
        }
    }
}

/// Removes up to `most` entries from the start of the first leaf. Returns how many.
fn remove_first(node: &mut Node, most: usize, totals: &mut Totals) -> usize {
    match node {
        Node::Leaf(leaf) => {
            let (len, bytes_before) = (most.min(leaf.len()), leaf.live_bytes());
            Arc::make_mut(leaf).remove(0..len);
            totals.len -= len;
            totals.entry_bytes -= bytes_before - leaf.live_bytes();
            len
        }
        Node::Branch(branch) => {
            let branch = Arc::make_mut(branch);
            let len = remove_first(&mut branch.links[0].node, most, totals);
            branch.links[0].len -= len;
            totals.leaves -= branch.tidy(0);
            len
        }
    }
}

/// Links a leaf to the right of all others. Returns what is left to link to the right of `node`.
fn append(node: &mut Node, leaf: Sibling) -> Option<Sibling> {
    let Node::Branch(branch) = node else {
        return Some(leaf);
    };
    let branch = Arc::make_mut(branch);
    let index = branch.links.len() - 1;
    let link = &mut branch.links[index];
    let Some(sibling) = append(&mut link.node, leaf) else {
        link.len = link.node.len();
        return None;
    };
    branch.adopt(index, sibling)
}
