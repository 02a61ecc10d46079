//! Going through a tree: to read it, to send a snapshot of it, and to free it.

use std::ops::Range;

use triomphe::Arc;

use super::{Leaf, Node, Tree};
use crate::lazy_free::Garbage;
use crate::value::members::Entry;

const FREED_NODES_PER_SLICE: usize = 128;

#[inline]
fn step(range: &mut Range<usize>, is_reversed: bool) -> Option<usize> {
    if is_reversed {
        range.next_back()
    } else {
        range.next()
    }
}

pub struct Iter<'a> {
    tree: &'a Tree,
    ranks: Range<usize>,
    is_reversed: bool,
    /// The last leaf that was read, and its ranks.
    leaf: Option<(&'a Leaf, Range<usize>)>,
}

impl<'a> Iter<'a> {
    #[inline]
    pub(super) fn new(tree: &'a Tree, ranks: Range<usize>, is_reversed: bool) -> Self {
        Self {
            tree,
            ranks,
            is_reversed,
            leaf: None,
        }
    }
}

impl<'a> Iterator for Iter<'a> {
    type Item = Entry<'a>;

    #[inline]
    fn next(&mut self) -> Option<Entry<'a>> {
        let rank = step(&mut self.ranks, self.is_reversed)?;
        if let Some((leaf, ranks)) = &self.leaf
            && ranks.contains(&rank)
        {
            return Some(leaf.entry(rank - ranks.start));
        }
        let (leaf, index) = self.tree.locate(rank)?;
        self.leaf = Some((leaf, rank - index..rank - index + leaf.len()));
        Some(leaf.entry(index))
    }
}

/// A snapshot of some entries. It lets go of each leaf that it has passed.
pub struct Walk {
    /// Nodes, each with the ranks in it that are still to come. The next is on top.
    stack: Vec<(Node, Range<usize>)>,
    is_reversed: bool,
}

impl Walk {
    pub fn new(tree: &Tree, ranks: Range<usize>, is_reversed: bool) -> Self {
        let stack = tree
            .root
            .clone()
            .map(|root| (root, ranks))
            .into_iter()
            .collect();
        let mut walk = Self { stack, is_reversed };
        walk.descend();
        walk
    }

    pub fn next_entry(&mut self) -> Option<Entry<'_>> {
        self.descend();
        let (Node::Leaf(leaf), ranks) = self.stack.last_mut()? else {
            unreachable!("a descent ends at a leaf")
        };
        Some(leaf.entry(step(ranks, self.is_reversed)?))
    }

    /// Leaves on top a leaf that has something to come, or nothing at all.
    fn descend(&mut self) {
        let is_passed = |(node, ranks): &mut (Node, Range<usize>)| {
            matches!(node, Node::Branch(_)) || ranks.start >= ranks.end
        };
        while let Some((node, ranks)) = self.stack.pop_if(is_passed) {
            let Node::Branch(branch) = node else { continue };
            let (base, mut first) = (self.stack.len(), 0);
            for link in &branch.links {
                let within = |rank: usize| rank.saturating_sub(first).min(link.len);
                let ranks = within(ranks.start)..within(ranks.end);
                if !ranks.is_empty() {
                    self.stack.push((link.node.clone(), ranks));
                }
                first += link.len;
            }
            if !self.is_reversed {
                self.stack[base..].reverse();
            }
        }
    }
}

pub(super) struct Teardown(pub Vec<Node>);

impl Garbage for Teardown {
    fn free_some(&mut self) -> bool {
        for _ in 0..FREED_NODES_PER_SLICE {
            // What a snapshot still shares is left to that.
            if let Some(Node::Branch(branch)) = self.0.pop()
                && let Ok(branch) = Arc::try_unwrap(branch)
            {
                self.0
                    .extend(branch.links.into_iter().map(|link| link.node));
            }
        }
        self.0.is_empty()
    }
}
