//! Lists of members' names.

use ahash::AHashSet;
use smallvec::SmallVec;

pub type Names<'a> = SmallVec<[&'a [u8]; 8]>;

/// Names in the order in which each first came. A few take no allocation.
#[derive(Default)]
pub struct Distinct<'a> {
    pub names: Names<'a>,
    /// All of `names`, once they are many.
    index: Option<AHashSet<&'a [u8]>>,
}

impl<'a> Distinct<'a> {
    /// Returns whether the name is new.
    pub fn insert(&mut self, name: &'a [u8]) -> bool {
        let is_new = if self.names.len() < self.names.inline_size() {
            !self.names.contains(&name)
        } else {
            self.index
                .get_or_insert_with(|| self.names.iter().copied().collect())
                .insert(name)
        };
        if is_new {
            self.names.push(name);
        }
        is_new
    }
}

pub fn distinct<'a>(names: impl IntoIterator<Item = &'a [u8]>) -> Names<'a> {
    let mut distinct = Distinct::default();
    for name in names {
        distinct.insert(name);
    }
    distinct.names
}

/// Names that no longer borrow from a value, which may then change.
#[derive(Default)]
pub struct Copied {
    bytes: SmallVec<[u8; 128]>,
    ends: SmallVec<[usize; 2]>,
}

impl Copied {
    pub fn names(&self) -> impl Iterator<Item = &[u8]> {
        self.ends.iter().scan(0, |start, &end| {
            Some(&self.bytes[std::mem::replace(start, end)..end])
        })
    }
}

impl<'a> FromIterator<&'a [u8]> for Copied {
    fn from_iter<I: IntoIterator<Item = &'a [u8]>>(names: I) -> Self {
        let mut copied = Self::default();
        for name in names {
            copied.bytes.extend_from_slice(name);
            copied.ends.push(copied.bytes.len());
        }
        copied
    }
}
