//! Entries by name: packed while they are few, and then in a tree by the hash of the name.

use super::{Encoding, Entry, LeafPool, Packed, Run, Seek, Tree};
use crate::base::SlimBox;
use crate::lazy_free::LazyFree;

/// How far a value may grow and still count as a listpack. An effect carries these settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub entries: usize,
    /// Of a name or a value.
    pub item_bytes: usize,
}

/// What a type keeps beside its entries. A value without any has no room for it.
pub trait Extra: Clone + Default {
    /// Sees each entry as it moves from the packed form into the tree.
    fn index(&mut self, _: Entry) {}

    fn heap_bytes(&self) -> usize {
        0
    }

    fn discard(self, _: &mut LazyFree) {}

    fn share_leaves(&mut self, _: &mut LeafPool) {}
}

impl Extra for () {}

#[derive(Clone)]
pub enum Map<X = ()> {
    Packed(Packed),
    Boxed(SlimBox<Boxed<X>>),
}

#[derive(Clone, Default)]
pub struct Boxed<X> {
    /// Holds the entries until `tree` does.
    packed: Option<Packed>,
    tree: Tree,
    extra: X,
}

#[derive(Clone, Copy)]
pub enum Body<'a> {
    Packed(&'a Packed),
    Tree(&'a Tree),
}

impl Body<'_> {
    #[inline]
    pub fn len(self) -> usize {
        match self {
            Self::Packed(packed) => packed.len(),
            Self::Tree(tree) => tree.len(),
        }
    }
}

/// A name's order. Stored leaves are sorted by it, so it never changes. It is also a cursor of
/// `SCAN`, which some clients read as a double.
#[inline]
pub fn hash(name: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(name) >> 11
}

impl<X> Default for Map<X> {
    fn default() -> Self {
        Self::Packed(Packed::default())
    }
}

impl<X: Extra> Map<X> {
    #[inline]
    pub fn body(&self) -> Body<'_> {
        match self {
            Self::Packed(packed) => Body::Packed(packed),
            Self::Boxed(boxed) => boxed
                .packed
                .as_ref()
                .map_or(Body::Tree(&boxed.tree), Body::Packed),
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.body().len()
    }

    #[inline]
    pub fn encoding(&self) -> Encoding {
        match self.body() {
            Body::Packed(packed) => packed.encoding(),
            Body::Tree(_) => Encoding::Large,
        }
    }

    /// The tail of the entry with this name.
    #[inline]
    pub fn get(&self, name: &[u8]) -> Option<&[u8]> {
        match self.body() {
            Body::Packed(packed) => Some(packed.find(name)?.1.tail),
            Body::Tree(tree) => Some(tree.get((hash(name), name))?.tail),
        }
    }

    #[inline]
    pub fn run(&self) -> Run<'_> {
        Run::new(self.body())
    }

    /// About `count` entries from the cursor on, and the next cursor, which is 0 at the end. An
    /// entry that is there throughout comes exactly once.
    pub fn scan(&self, cursor: u64, count: usize) -> (Run<'_>, u64) {
        let Body::Tree(tree) = self.body() else {
            return (self.run(), 0);
        };
        let start = tree.rank((cursor, &[]));
        let last = self.run().get(start + count - 1);
        let next = last.map_or(u64::MAX, |last| hash(last.name) + 1);
        let end = tree.rank((next, &[]));
        (
            self.run().slice(start..end),
            if end == tree.len() { 0 } else { next },
        )
    }

    #[inline]
    pub fn extra(&self) -> Option<&X> {
        match self {
            Self::Packed(_) => None,
            Self::Boxed(boxed) => Some(&boxed.extra),
        }
    }

    pub fn share_leaves(&mut self, pool: &mut LeafPool) {
        if let Self::Boxed(boxed) = self {
            boxed.tree.share_leaves(pool);
            boxed.extra.share_leaves(pool);
        }
    }

    pub fn extra_mut(&mut self) -> &mut X {
        &mut self.boxed().extra
    }

    #[inline]
    pub fn packed_mut(&mut self) -> Option<&mut Packed> {
        match self {
            Self::Packed(packed) => Some(packed),
            Self::Boxed(boxed) => boxed.packed.as_mut(),
        }
    }

    /// The packed form, if it has that and there is room for one more entry.
    #[inline]
    pub fn packed_with_room(&mut self, entry: Entry) -> Option<&mut Packed> {
        self.packed_mut()
            .filter(|packed| packed.has_room(1, entry.packed_bytes()))
    }

    /// Moves the entries into the tree, if they are not there yet.
    #[inline]
    pub fn tree_mut(&mut self) -> (&mut Tree, &mut X) {
        let Boxed {
            packed,
            tree,
            extra,
        } = self.boxed();
        if let Some(packed) = packed.take() {
            for entry in packed.entries() {
                tree.put(hash(entry.name), entry, |_| {});
                extra.index(entry);
            }
        }
        (tree, extra)
    }

    #[inline]
    fn boxed(&mut self) -> &mut Boxed<X> {
        if let Self::Packed(packed) = self {
            let packed = Some(std::mem::take(packed));
            *self = Self::Boxed(SlimBox(Box::new(Boxed {
                packed,
                ..Boxed::default()
            })));
        }
        match self {
            Self::Boxed(boxed) => boxed,
            Self::Packed(_) => unreachable!("it was just boxed"),
        }
    }

    /// Notes that the value is beyond its [`Limits`].
    #[inline]
    pub fn outgrow(&mut self) {
        if let Some(packed) = self.packed_mut() {
            packed.set_encoding(Encoding::Large);
            if !packed.has_room(0, 0) {
                self.tree_mut();
            }
        }
    }

    /// Replaces the entry of that name, or adds it. A packed one goes to the end.
    #[inline]
    pub fn put(&mut self, entry: Entry) {
        if let Some(packed) = self.packed_mut() {
            let end = packed.bytes().len();
            let place = packed.find(entry.name).map_or(end..end, |(place, _)| place);
            let more_bytes = entry.packed_bytes().saturating_sub(place.len());
            if packed.has_room(place.is_empty().into(), more_bytes) {
                return packed.replace(place, entry);
            }
        }
        self.tree_mut().0.put(hash(entry.name), entry, |_| {});
    }

    /// An entry that leaves the tree is shown to `removed`.
    #[inline]
    pub fn remove(&mut self, name: &[u8], mut removed: impl FnMut(&mut X, Entry)) {
        if let Some(packed) = self.packed_mut() {
            if let Some((place, _)) = packed.find(name) {
                packed.remove(place);
            }
        } else {
            let (tree, extra) = self.tree_mut();
            tree.remove(Seek::Key(hash(name), name), |entry| removed(extra, entry));
        }
    }

    pub fn heap_bytes(&self) -> usize {
        let entries = match self.body() {
            Body::Packed(packed) => packed.heap_bytes(),
            Body::Tree(tree) => tree.heap_bytes(),
        };
        entries
            + self
                .extra()
                .map_or(0, |extra| size_of::<Boxed<X>>() + extra.heap_bytes())
    }

    pub fn discard(self, lazy_free: &mut LazyFree) {
        if let Self::Boxed(SlimBox(boxed)) = self {
            boxed.tree.discard(lazy_free);
            boxed.extra.discard(lazy_free);
        }
    }
}
