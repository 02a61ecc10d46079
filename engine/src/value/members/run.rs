//! Neighbouring entries of a value, in either direction.

use std::ops::Range;

use smallvec::SmallVec;

use super::Entry;
use super::map::Body;
use super::packed::Entries;
use super::tree::{self, Walk};

#[derive(Clone)]
pub struct Run<'a> {
    body: Body<'a>,
    ranks: Range<usize>,
    is_reversed: bool,
}

impl<'a> Run<'a> {
    /// All entries, in the order in which they are kept.
    #[inline]
    pub fn new(body: Body<'a>) -> Self {
        Self {
            body,
            ranks: 0..body.len(),
            is_reversed: false,
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.ranks.len()
    }

    /// Those of its entries whose indices, in its own direction, lie in `indices`.
    #[inline]
    pub fn slice(&self, indices: Range<usize>) -> Self {
        let (start, end) = (indices.start.min(self.len()), indices.end.min(self.len()));
        let ranks = match self.is_reversed {
            false => self.ranks.start + start..self.ranks.start + end.max(start),
            true => self.ranks.end - end.max(start)..self.ranks.end - start,
        };
        Self { ranks, ..*self }
    }

    #[inline]
    pub fn reversed_if(self, condition: bool) -> Self {
        Self {
            is_reversed: self.is_reversed != condition,
            ..self
        }
    }

    /// Where it lies in the whole value.
    #[inline]
    pub fn ranks(&self) -> Range<usize> {
        self.ranks.clone()
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<Entry<'a>> {
        self.slice(index..index + 1).iter().next()
    }

    #[inline]
    pub fn iter(&self) -> Iter<'a> {
        match self.body {
            Body::Tree(tree) => Iter::Tree(tree.iter(self.ranks(), self.is_reversed)),
            Body::Packed(packed) => {
                let mut entries = packed.entries();
                entries.by_ref().take(self.ranks.start).for_each(drop);
                let entries = entries.take(self.len());
                match self.is_reversed && self.len() > 1 {
                    false => Iter::Packed(entries),
                    true => Iter::Reversed(entries.collect()),
                }
            }
        }
    }

    /// A snapshot of it, unless it is packed, and so short enough to be dealt with at once.
    pub fn snapshot(&self) -> Option<Walk> {
        match self.body {
            Body::Tree(tree) => Some(Walk::new(tree, self.ranks(), self.is_reversed)),
            Body::Packed(_) => None,
        }
    }
}

pub enum Iter<'a> {
    Packed(std::iter::Take<Entries<'a>>),
    Reversed(SmallVec<[Entry<'a>; 2]>),
    Tree(tree::Iter<'a>),
}

impl<'a> Iterator for Iter<'a> {
    type Item = Entry<'a>;

    #[inline]
    fn next(&mut self) -> Option<Entry<'a>> {
        match self {
            Self::Packed(entries) => entries.next(),
            Self::Reversed(entries) => entries.pop(),
            Self::Tree(entries) => entries.next(),
        }
    }
}
