//! The nodes above the leaves.

use triomphe::Arc;

use super::Key;
use super::leaf::Leaf;

const MAX_LINKS: usize = 64;

#[derive(Clone)]
pub enum Node {
    Leaf(Arc<Leaf>),
    Branch(Arc<Branch>),
}

impl Node {
    pub fn len(&self) -> usize {
        match self {
            Self::Leaf(leaf) => leaf.len(),
            Self::Branch(branch) => branch.links.iter().map(|link| link.len).sum(),
        }
    }
}

#[derive(Clone)]
pub struct Link {
    pub node: Node,
    /// The entries under it.
    pub len: usize,
    /// With its order, a key that is no higher than any under it, and higher than all to its left.
    /// That of a branch's first link means nothing.
    name: Box<[u8]>,
}

/// A node that is to be linked to the right of the one that it has come from.
pub struct Sibling {
    order: u64,
    link: Link,
}

impl Sibling {
    pub fn of_leaf(Bound(order, name): Bound, leaf: Leaf) -> Self {
        let link = Link {
            len: leaf.len(),
            node: Node::Leaf(Arc::new(leaf)),
            name,
        };
        Self { order, link }
    }
}

/// A key that parts two leaves.
pub struct Bound(u64, Box<[u8]>);

impl Bound {
    /// The shortest that is above `below`, and not above `least`.
    pub fn between(below: Key, least: Key) -> Self {
        let shared = below
            .1
            .iter()
            .zip(least.1)
            .take_while(|(a, b)| a == b)
            .count();
        let name = if below.0 == least.0 {
            &least.1[..=shared]
        } else {
            &[]
        };
        Self(least.0, name.into())
    }
}

#[derive(Clone)]
pub struct Branch {
    orders: Vec<u64>,
    pub links: Vec<Link>,
}

impl Branch {
    pub fn root(left: Node, right: Sibling) -> Self {
        let left = Link {
            len: left.len(),
            node: left,
            name: Box::default(),
        };
        Self {
            orders: vec![0, right.order],
            links: vec![left, right.link],
        }
    }

    /// The index of the link under which the key belongs.
    #[inline]
    pub fn route(&self, (order, name): Key) -> usize {
        let orders = &self.orders[1..];
        let end = orders.partition_point(|&it| it <= order);
        if end == 0 || orders[end - 1] < order || *self.links[end].name <= *name {
            return end;
        }
        let passed = orders[..end].partition_point(|&it| it < order);
        passed + self.links[1 + passed..end].partition_point(|link| *link.name <= *name)
    }

    /// The index of the link that has the entry of this rank, and its rank there.
    #[inline]
    pub fn locate(&self, mut rank: usize) -> (usize, usize) {
        for (index, link) in self.links.iter().enumerate() {
            if rank < link.len {
                return (index, rank);
            }
            rank -= link.len;
        }
        panic!("a rank lies within the tree")
    }

    /// Links a node to the right of the one at `index`, and splits if that is one too many.
    pub fn adopt(&mut self, index: usize, sibling: Sibling) -> Option<Sibling> {
        self.links[index].len = self.links[index].node.len();
        self.orders.insert(index + 1, sibling.order);
        self.links.insert(index + 1, sibling.link);
        (self.links.len() == MAX_LINKS).then(|| {
            let mut right = Self {
                orders: self.orders.split_off(MAX_LINKS / 2),
                links: self.links.split_off(MAX_LINKS / 2),
            };
            let (order, name) = (right.orders[0], std::mem::take(&mut right.links[0].name));
            let node = Node::Branch(Arc::new(right));
            Sibling {
                order,
                link: Link {
                    len: node.len(),
                    node,
                    name,
                },
            }
        })
    }

    /// After a removal under `index`: unlinks a node that is empty, and joins a sparse one with a
    /// neighbour. Returns how many leaves that made fewer.
    #[inline]
    pub fn tidy(&mut self, index: usize) -> usize {
        let link = &self.links[index];
        let (is_leaf, is_sparse) = match &link.node {
            Node::Leaf(leaf) => (true, leaf.is_sparse()),
            Node::Branch(branch) => (false, branch.links.len() < MAX_LINKS / 4),
        };
        let is_gone = if link.len == 0 {
            self.unlink(index);
            true
        } else {
            is_sparse && (self.join(index) || self.join(index + 1))
        };
        usize::from(is_gone && is_leaf)
    }

    fn unlink(&mut self, index: usize) -> (u64, Link) {
        (self.orders.remove(index), self.links.remove(index))
    }

    /// Moves the node at `index` into the one to its left, if they fit.
    fn join(&mut self, index: usize) -> bool {
        let fits = match self.links.get(index.saturating_sub(1)..=index) {
            Some([left, right]) => match (&left.node, &right.node) {
                (Node::Leaf(left), Node::Leaf(right)) => left.can_join(right),
                (Node::Branch(left), Node::Branch(right)) => {
                    left.links.len() + right.links.len() <= MAX_LINKS * 3 / 4
                }
                _ => unreachable!("all leaves are at one depth"),
            },
            _ => false,
        };
        if !fits {
            return false;
        }
        let (order, Link { node, len, name }) = self.unlink(index);
        let left = &mut self.links[index - 1];
        left.len += len;
        match (&mut left.node, node) {
            (Node::Leaf(left), Node::Leaf(right)) => Arc::make_mut(left).extend(&right, 0..len),
            (Node::Branch(left), Node::Branch(right)) => {
                let (left, mut right) = (Arc::make_mut(left), Arc::unwrap_or_clone(right));
                (right.orders[0], right.links[0].name) = (order, name);
                left.orders.append(&mut right.orders);
                left.links.append(&mut right.links);
            }
            _ => unreachable!("all leaves are at one depth"),
        }
        true
    }
}
