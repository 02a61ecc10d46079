//! Freeing a tree a little at a time.

use std::sync::Arc;

use super::RadixTree;
use super::node::Node;

/// What is left of a tree. A branch that another tree shares goes in one step, however large it is.
#[derive(Debug)]
pub struct Teardown<V, W>(Vec<Node<V, W>>);

impl<V, W> From<RadixTree<V, W>> for Teardown<V, W> {
    fn from(tree: RadixTree<V, W>) -> Self {
        Self(tree.root.and_then(Arc::into_inner).into_iter().collect())
    }
}

impl<V, W> Teardown<V, W> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes one node apart. Returns its value, if it was a leaf.
    pub fn step(&mut self) -> Option<V> {
        match self.0.pop()? {
            Node::Leaf(_, value) => return Some(value),
            Node::Branch(branch) => self.0.extend(Arc::into_inner(branch)?.children),
        }
        None
    }
}
