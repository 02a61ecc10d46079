//! The nodes of the tree, and the changes to them.
//!
//! A branch has at least two children, in key order, one for each bit of its bitmap. Its keys all
//! lie in `low..=high`, where they differ first in the digit at `shift`. Its totals are the sums
//! over its children, plus the branch itself.

use std::mem;
use std::sync::Arc;

use super::Weight;

const DIGIT_BITS: u32 = 6;
/// The lowest digit is short, so that a digit starts at bit 64, where a stream ID's time does.
const LOWEST_DIGIT_BITS: u32 = 64 % DIGIT_BITS;

#[derive(Clone, Debug)]
pub enum Node<V, W> {
    Leaf(u128, V),
    Branch(Arc<Branch<V, W>>),
}

#[derive(Clone, Debug)]
pub struct Branch<V, W> {
    low: u128,
    high: u128,
    shift: u32,
    bitmap: u64,
    totals: Totals<W>,
    pub children: Vec<Node<V, W>>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Totals<W> {
    pub leaves: usize,
    pub branches: usize,
    pub weight: W,
}

impl<V: Clone, W: Weight<V>> Branch<V, W> {
    /// The childless branch that tells two different keys apart.
    fn between(one: u128, other: u128) -> Self {
        let bit = (one ^ other).ilog2();
        let (shift, width) = match bit.checked_sub(LOWEST_DIGIT_BITS) {
            Some(above) => (bit - above % DIGIT_BITS, DIGIT_BITS),
            None => (0, LOWEST_DIGIT_BITS),
        };
        let span = !u128::MAX.unbounded_shl(shift + width);
        Self {
            low: one & !span,
            high: one | span,
            shift,
            bitmap: 0,
            totals: Totals {
                branches: 1,
                ..Totals::default()
            },
            children: Vec::with_capacity(2),
        }
    }

    fn covers(&self, key: u128) -> bool {
        (self.low..=self.high).contains(&key)
    }

    fn bit(&self, key: u128) -> u64 {
        1 << ((key >> self.shift) as u32 % u64::BITS)
    }

    /// The child that may hold `key`, or else the number of children below it.
    pub fn locate(&self, key: u128) -> Result<usize, usize> {
        if key < self.low {
            return Err(0);
        }
        if key > self.high {
            return Err(self.children.len());
        }
        let bit = self.bit(key);
        let index = (self.bitmap & (bit - 1)).count_ones() as usize;
        if self.bitmap & bit == 0 {
            Err(index)
        } else {
            Ok(index)
        }
    }

    /// Adds a child whose digit is free.
    fn attach(&mut self, child: Node<V, W>) {
        let bit = self.bit(child.any_key());
        let index = (self.bitmap & (bit - 1)).count_ones() as usize;
        self.bitmap |= bit;
        self.retotal(Totals::default(), child.totals());
        // Most branches stop growing early, and spare slots would outweigh a small value.
        self.children.reserve_exact(1);
        self.children.insert(index, child);
    }

    fn detach(&mut self, index: usize) -> Node<V, W> {
        let child = self.children.remove(index);
        self.bitmap &= !self.bit(child.any_key());
        self.retotal(child.totals(), Totals::default());
        if self.children.len() * 4 <= self.children.capacity() {
            self.children.shrink_to_fit();
        }
        child
    }

    fn change_child<R>(&mut self, index: usize, change: impl FnOnce(&mut Node<V, W>) -> R) -> R {
        let child = &mut self.children[index];
        let before = child.totals();
        let result = change(child);
        let after = child.totals();
        self.retotal(before, after);
        result
    }

    fn retotal(&mut self, gone: Totals<W>, come: Totals<W>) {
        let totals = &mut self.totals;
        totals.leaves = totals.leaves - gone.leaves + come.leaves;
        totals.branches = totals.branches - gone.branches + come.branches;
        totals.weight = totals.weight.minus(gone.weight).plus(come.weight);
    }

    fn into_node(mut self) -> Option<Node<V, W>> {
        match self.children.len() {
            0 | 1 => self.children.pop(),
            _ => Some(Node::Branch(Arc::new(self))),
        }
    }
}

impl<V: Clone, W: Weight<V>> Node<V, W> {
    /// A branch's own allocation, with the two counts of its `Arc`.
    pub const BRANCH_BYTES: usize = size_of::<Branch<V, W>>() + 2 * size_of::<usize>();

    #[inline(always)]
    pub fn totals(&self) -> Totals<W> {
        match self {
            Self::Leaf(_, value) => Totals {
                leaves: 1,
                branches: 0,
                weight: W::of(value),
            },
            Self::Branch(branch) => branch.totals,
        }
    }

    /// A key that has the prefix common to this node's keys.
    fn any_key(&self) -> u128 {
        match self {
            Self::Leaf(key, _) => *key,
            Self::Branch(branch) => branch.low,
        }
    }

    pub fn into_value(self) -> Option<V> {
        match self {
            Self::Leaf(_, value) => Some(value),
            Self::Branch(_) => None,
        }
    }

    /// Adds a key that is absent.
    pub fn insert(&mut self, key: u128, value: V) {
        if let Self::Branch(branch) = self
            && branch.covers(key)
        {
            let branch = Arc::make_mut(branch);
            match branch.locate(key) {
                Ok(index) => branch.change_child(index, |child| child.insert(key, value)),
                Err(_) => branch.attach(Self::Leaf(key, value)),
            }
            return;
        }
        let mut fork = Branch::between(self.any_key(), key);
        fork.attach(mem::replace(self, Self::Leaf(key, value)));
        let leaf = mem::replace(self, Self::Branch(Arc::new(fork)));
        if let Self::Branch(fork) = self {
            Arc::make_mut(fork).attach(leaf);
        }
    }

    pub fn update<R>(&mut self, key: u128, change: impl FnOnce(&mut V) -> R) -> Option<R> {
        match self {
            Self::Leaf(found, value) => (*found == key).then(|| change(value)),
            Self::Branch(branch) => {
                let index = branch.locate(key).ok()?;
                Arc::make_mut(branch).change_child(index, |child| child.update(key, change))
            }
        }
    }

    /// Removes a key that is present under this branch.
    pub fn remove(&mut self, key: u128) -> Option<V> {
        let Self::Branch(branch) = self else {
            return None;
        };
        let index = branch.locate(key).ok()?;
        let branch = Arc::make_mut(branch);
        if let Self::Branch(_) = branch.children[index] {
            return branch.change_child(index, |child| child.remove(key));
        }
        let leaf = branch.detach(index);
        if branch.children.len() == 1 {
            *self = branch.children.pop()?;
        }
        leaf.into_value()
    }

    /// The keys below `key`, and the others.
    pub fn split(self, key: u128) -> (Option<Self>, Option<Self>) {
        let branch = match self {
            Self::Branch(branch) if branch.covers(key) => Arc::unwrap_or_clone(branch),
            node if node.any_key() < key => return (Some(node), None),
            node => return (None, Some(node)),
        };
        let empty = || Branch::between(branch.low, branch.high);
        let (mut below, mut rest) = (empty(), empty());
        let (Ok(index) | Err(index)) = branch.locate(key);
        below.children.reserve_exact(index + 1);
        rest.children.reserve_exact(branch.children.len() - index);
        for child in branch.children {
            let (low, high) = child.split(key);
            low.into_iter().for_each(|node| below.attach(node));
            high.into_iter().for_each(|node| rest.attach(node));
        }
        (below.into_node(), rest.into_node())
    }
}

impl<V: Clone> Node<V, ()> {
    pub fn get_mut(&mut self, key: u128) -> Option<&mut V> {
        match self {
            Self::Leaf(found, value) => (*found == key).then_some(value),
            Self::Branch(branch) => {
                let index = branch.locate(key).ok()?;
                Arc::make_mut(branch).children[index].get_mut(key)
            }
        }
    }
}
