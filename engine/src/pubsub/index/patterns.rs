//! Patterns by outline: an immutable radix trie.
//!
//! A change copies one path and shares the rest. An outline has at most 256 bytes, which bounds
//! the depth of every recursion here. A node holds patterns, or has at least two children.

use std::mem;
use std::sync::Arc;

use smallvec::SmallVec;

use super::names::Names;
use super::topic::{Name, Topic};

#[derive(Default)]
pub struct Node {
    /// The part of the outline between the parent and this node.
    pub label: SmallVec<[u8; 16]>,
    /// Each with the first byte of its label.
    children: Box<[(u8, Arc<Node>)]>,
    /// The patterns whose outline ends here.
    pub patterns: Names,
}

impl Node {
    pub fn is_leaf(&self) -> bool {
        self.children.is_empty()
    }

    pub fn child(&self, initial: u8) -> Option<&Self> {
        Some(&self.children[self.place_of(initial)?].1)
    }

    fn place_of(&self, initial: u8) -> Option<usize> {
        self.children.iter().position(|child| child.0 == initial)
    }

    pub fn get(&self, outline: &[u8], name: Name) -> Option<&Topic> {
        // No label is compared, since the name is.
        let rest = outline.get(self.label.len()..)?;
        match rest.first() {
            None => self.patterns.get(name),
            Some(&initial) => self.child(initial)?.get(rest, name),
        }
    }

    pub fn for_each(&self, visit: &mut impl FnMut(&Topic)) {
        self.patterns.for_each(visit);
        self.children
            .iter()
            .for_each(|child| child.1.for_each(visit));
    }

    /// A copy of the trie `root` in which `name` stands for `topic`, or for nothing.
    pub fn with(
        root: Option<&Self>,
        outline: &[u8],
        name: Name,
        topic: Option<Arc<Topic>>,
    ) -> Option<Arc<Self>> {
        let mut node = match root {
            Some(root) => root.copy_along(outline),
            None => Self::labelled(outline),
        };
        let rest = &outline[node.label.len()..];
        match rest.first() {
            None => node.patterns = node.patterns.with(name, topic),
            Some(&initial) => {
                let child = Self::with(node.child(initial), rest, name, topic);
                node.set_child(initial, child);
            }
        }
        node.compacted().map(Arc::new)
    }

    fn labelled(label: &[u8]) -> Self {
        Self {
            label: SmallVec::from_slice(label),
            ..Self::default()
        }
    }

    /// A copy whose label is a prefix of `outline`, split in two if that takes it.
    fn copy_along(&self, outline: &[u8]) -> Self {
        let pairs = self.label.iter().zip(outline);
        let shared_len = pairs.take_while(|(ours, theirs)| ours == theirs).count();
        let (shared, own) = self.label.split_at(shared_len);
        let Some(&initial) = own.first() else {
            return self.relabelled(shared);
        };
        let mut parent = Self::labelled(shared);
        parent.set_child(initial, Some(Arc::new(self.relabelled(own))));
        parent
    }

    fn relabelled(&self, label: &[u8]) -> Self {
        Self {
            label: SmallVec::from_slice(label),
            children: self.children.clone(),
            patterns: self.patterns.clone(),
        }
    }

    fn set_child(&mut self, initial: u8, child: Option<Arc<Self>>) {
        let (place, mut children) = (
            self.place_of(initial),
            mem::take(&mut self.children).into_vec(),
        );
        match (place, child) {
            (Some(place), Some(child)) => children[place].1 = child,
            (Some(place), None) => drop(children.swap_remove(place)),
            (None, Some(child)) => {
                children.reserve_exact(1);
                children.push((initial, child));
            }
            (None, None) => {}
        }
        self.children = children.into();
    }

    fn compacted(self) -> Option<Self> {
        match (&self.patterns, &*self.children) {
            (Names::Empty, []) => None,
            (Names::Empty, [(_, only)]) => {
                let mut merged = only.relabelled(&only.label);
                merged.label.insert_from_slice(0, &self.label);
                Some(merged)
            }
            _ => Some(self),
        }
    }
}
