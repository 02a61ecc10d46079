//! Makes trees that were loaded apart share their equal leaves, as they did when one was a clone.

use std::collections::HashMap;

use triomphe::Arc;

use super::Tree;
use super::branch::Node;
use super::leaf::Leaf;

/// The first leaf with each hash. While it lives, a change to any of them makes a copy.
#[derive(Default)]
pub struct LeafPool(HashMap<u64, Arc<Leaf>, ahash::RandomState>);

impl LeafPool {
    fn intern(&mut self, node: &mut Node) {
        match node {
            Node::Branch(branch) => {
                let links = Arc::make_mut(branch).links.iter_mut();
                links.for_each(|link| self.intern(&mut link.node));
            }
            Node::Leaf(leaf) => {
                let hash = self.0.hasher().hash_one(leaf.outline());
                let first = self.0.entry(hash).or_insert_with(|| leaf.clone());
                if !Arc::ptr_eq(first, leaf) && first.equals(leaf) {
                    *leaf = first.clone();
                }
            }
        }
    }
}

impl Tree {
    pub fn share_leaves(&mut self, pool: &mut LeafPool) {
        self.root.iter_mut().for_each(|root| pool.intern(root));
    }
}
