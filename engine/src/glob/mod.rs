//! Glob patterns, with Redis's syntax: `*`, `?`, `[a-z]`, `[^a]` and `\`.
//!
//! Stars cut a pattern into segments of fixed length. The first and the last are tied to the ends
//! of the text. Each of the others takes its earliest match, which leaves the most room for the
//! rest, so nothing is ever tried again. Time is linear, except that a segment between two stars
//! that holds `?` or a class can cost the text's length for every 64 of its own.

mod plain;
mod segment;
mod syntax;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub use plain::{is_plain, matches_plain};
use segment::{Accepts, Segment};
use syntax::{ByteSet, Case, Token};

/// A compiled pattern.
#[derive(Clone, Debug, Default)]
pub struct Glob {
    /// For each position, the byte that it accepts if it is a literal.
    literals: Vec<u8>,
    accepts: Vec<Accepts>,
    sets: Vec<ByteSet>,
    /// The positions that have a star before them, rising.
    stars: Vec<usize>,
}

impl Glob {
    pub fn new(pattern: &[u8]) -> Self {
        Self::compile(pattern, Case::Exact)
    }

    /// A pattern whose ASCII letters match in either case.
    pub fn ignoring_case(pattern: &[u8]) -> Self {
        Self::compile(pattern, Case::Ignored)
    }

    fn compile(pattern: &[u8], case: Case) -> Self {
        let mut glob = Self::default();
        for token in syntax::tokens(pattern, case) {
            let (literal, accepts) = match token {
                Token::Star => {
                    if glob.stars.last() != Some(&glob.literals.len()) {
                        glob.stars.push(glob.literals.len());
                    }
                    continue;
                }
                Token::Byte(byte) => (byte, Accepts::Literal),
                Token::AnyByte => (0, Accepts::Anything),
                Token::Set(set) => {
                    let number = u32::try_from(glob.sets.len()).expect("a pattern is under 4 GiB");
                    glob.sets.push(set);
                    (0, Accepts::Set(number))
                }
            };
            glob.literals.push(literal);
            glob.accepts.push(accepts);
        }
        glob
    }

    /// Whether the whole of `text` matches. As in Redis, only the empty pattern matches the empty
    /// text: even `*` does not.
    pub fn matches(&self, text: &[u8]) -> bool {
        let len = self.literals.len();
        let (Some(&first_star), Some(&last_star)) = (self.stars.first(), self.stars.last()) else {
            return text.len() == len && self.segment(0..len).matches(text);
        };
        if text.len() < len.max(1) {
            return false;
        }
        let (head, rest) = text.split_at(first_star);
        let (middle, tail) = rest.split_at(rest.len() - (len - last_star));
        self.segment(0..first_star).matches(head)
            && self.segment(last_star..len).matches(tail)
            && self.middle_matches(middle)
    }

    /// The length of the longest segment whose search can take more than linear time.
    pub fn longest_wild_span(&self) -> usize {
        let spans = self
            .stars
            .windows(2)
            .map(|stars| &self.accepts[stars[0]..stars[1]]);
        let wild = spans.filter(|span| span.iter().any(|&kind| kind != Accepts::Literal));
        wild.map(<[_]>::len).max().unwrap_or(0)
    }

    fn middle_matches(&self, mut text: &[u8]) -> bool {
        for stars in self.stars.windows(2) {
            match self.segment(stars[0]..stars[1]).find_end(text) {
                Some(end) => text = &text[end..],
                None => return false,
            }
        }
        true
    }

    fn segment(&self, positions: Range<usize>) -> Segment<'_> {
        Segment {
            literals: &self.literals[positions.clone()],
            accepts: &self.accepts[positions],
            sets: &self.sets,
        }
    }
}

/// The bytes that every match of `pattern` holds, in order, with `None` for each wildcard.
pub fn literals(pattern: &[u8]) -> impl Iterator<Item = Option<u8>> {
    syntax::tokens(pattern, Case::Exact).map(|token| match token {
        Token::Byte(byte) => Some(byte),
        Token::Star | Token::AnyByte | Token::Set(_) => None,
    })
}
