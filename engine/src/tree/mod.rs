//! A copy-on-write radix tree over 128-bit keys.
//!
//! Cloning a tree is O(1). A change copies only the shared nodes on its path, so a clone is a
//! snapshot that another thread can read. Values live in their parent node and are cloned with
//! it: put a large one behind an `Arc`.

mod node;
mod search;
mod teardown;
#[cfg(test)]
mod tests;

use std::iter::successors;
use std::sync::Arc;

use node::{Node, Totals};
pub use teardown::Teardown;

/// A quantity that the tree sums over its values, so that ranks need no walk over the leaves.
pub trait Weight<V>: Copy + Default {
    fn of(value: &V) -> Self;
    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
}

impl<V> Weight<V> for () {
    fn of(_: &V) {}
    fn plus(self, (): ()) {}
    fn minus(self, (): ()) {}
}

/// An ordered map from `u128` to `V`, which keeps sums of the weight `W`.
#[derive(Clone, Debug)]
pub struct RadixTree<V, W = ()> {
    root: Option<Arc<Node<V, W>>>,
}

impl<V, W> Default for RadixTree<V, W> {
    fn default() -> Self {
        Self { root: None }
    }
}

impl<V: Clone, W: Weight<V>> RadixTree<V, W> {
    pub fn len(&self) -> usize {
        self.totals().leaves
    }

    pub fn is_empty(&self) -> bool {
        self.root.is_none()
    }

    /// Leaves and branches together.
    pub fn node_count(&self) -> usize {
        let totals = self.totals();
        totals.leaves + totals.branches
    }

    /// The heap that the nodes take, without what the values point to.
    pub fn memory_bytes(&self) -> usize {
        self.node_count() * size_of::<Node<V, W>>()
            + self.totals().branches * Node::<V, W>::BRANCH_BYTES
    }

    /// The sum over all values.
    #[inline]
    pub fn weight(&self) -> W {
        self.totals().weight
    }

    #[inline(always)]
    fn totals(&self) -> Totals<W> {
        self.root.as_deref().map(Node::totals).unwrap_or_default()
    }

    pub fn get(&self, key: u128) -> Option<&V> {
        self.root.as_ref()?.get(key)
    }

    pub fn first(&self) -> Option<(u128, &V)> {
        self.root.as_deref().map(Node::first)
    }

    pub fn last(&self) -> Option<(u128, &V)> {
        self.root.as_deref().map(Node::last)
    }

    /// The largest key at or below `key`.
    pub fn floor(&self, key: u128) -> Option<(u128, &V)> {
        self.root.as_ref()?.floor(key)
    }

    /// The smallest key at or above `key`.
    pub fn ceiling(&self, key: u128) -> Option<(u128, &V)> {
        self.root.as_ref()?.ceiling(key)
    }

    /// The keys at or above `key`, ascending.
    pub fn iter_from(&self, key: u128) -> impl Iterator<Item = (u128, &V)> {
        successors(self.ceiling(key), |(key, _)| {
            self.ceiling(key.checked_add(1)?)
        })
    }

    /// The keys at or below `key`, descending.
    pub fn iter_back_from(&self, key: u128) -> impl Iterator<Item = (u128, &V)> {
        successors(self.floor(key), |(key, _)| self.floor(key.checked_sub(1)?))
    }

    /// The sum over the keys below `key`.
    pub fn weight_below(&self, key: u128) -> W {
        let root = self.root.as_ref();
        root.map(|root| root.weight_below(key)).unwrap_or_default()
    }

    /// The first value at which the running sum, that value included, satisfies `reached`, with
    /// the sum before it. Once `reached` holds it must hold for every later sum.
    pub fn find_by_weight(&self, reached: impl Fn(W) -> bool) -> Option<(W, &V)> {
        self.root.as_ref()?.find_by_weight(reached)
    }

    /// Returns the value that `key` had.
    pub fn insert(&mut self, key: u128, value: V) -> Option<V> {
        if self.get(key).is_some() {
            return self.update(key, |old| std::mem::replace(old, value));
        }
        match &mut self.root {
            Some(root) => Arc::make_mut(root).insert(key, value),
            None => self.root = Some(Arc::new(Node::Leaf(key, value))),
        }
        None
    }

    /// Changes the value at `key`, and the sums with it.
    pub fn update<R>(&mut self, key: u128, change: impl FnOnce(&mut V) -> R) -> Option<R> {
        Arc::make_mut(self.root.as_mut()?).update(key, change)
    }

    pub fn remove(&mut self, key: u128) -> Option<V> {
        self.get(key)?;
        let root = self.root.as_mut()?;
        match **root {
            Node::Leaf(..) => Arc::unwrap_or_clone(self.root.take()?).into_value(),
            Node::Branch(_) => Arc::make_mut(root).remove(key),
        }
    }

    /// Detaches the keys below `key`, touching one path only.
    pub fn split_below(&mut self, key: u128) -> Self {
        if self.first().is_none_or(|(first, _)| first >= key) {
            return Self::default();
        }
        let Some(root) = self.root.take() else {
            return Self::default();
        };
        let (below, rest) = Arc::unwrap_or_clone(root).split(key);
        self.root = rest.map(Arc::new);
        Self {
            root: below.map(Arc::new),
        }
    }
}

/// Without a weight there is no sum to keep, so a value can be lent out.
impl<V: Clone> RadixTree<V> {
    pub fn get_mut(&mut self, key: u128) -> Option<&mut V> {
        Arc::make_mut(self.root.as_mut()?).get_mut(key)
    }
}
