//! Rules of one kind, each under a glob.

use std::cmp::Reverse;
use std::sync::Arc;

use crate::glob::Glob;

struct Entry<Rule> {
    pattern: Box<[u8]>,
    glob: Glob,
    rule: Rule,
}

/// In order of precedence: the longest pattern first, and those of one length by their bytes.
#[derive(Clone, Default)]
pub struct ByPattern<Rule>(Vec<Arc<Entry<Rule>>>);

impl<Rule: Default + PartialEq> ByPattern<Rule> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&[u8], &Rule)> {
        self.0.iter().map(|entry| (&*entry.pattern, &entry.rule))
    }

    /// The rule of this very pattern.
    pub fn get(&self, pattern: &[u8]) -> Option<&Rule> {
        Some(&self.0[self.place_of(pattern).ok()?].rule)
    }

    pub fn matching(&self, name: &[u8]) -> impl Iterator<Item = &Rule> {
        let entries = self.0.iter().filter(|entry| entry.glob.matches(name));
        entries.map(|entry| &entry.rule)
    }

    pub fn insert(&mut self, pattern: &[u8], rule: Rule) {
        self.put(Arc::new(Entry {
            pattern: pattern.into(),
            glob: Glob::new(pattern),
            rule,
        }));
    }

    pub(super) fn merge(&mut self, change: &Self) {
        change.0.iter().for_each(|entry| self.put(entry.clone()));
        self.0.retain(|entry| entry.rule != Rule::default());
    }

    fn put(&mut self, entry: Arc<Entry<Rule>>) {
        match self.place_of(&entry.pattern) {
            Ok(place) => self.0[place] = entry,
            Err(place) => self.0.insert(place, entry),
        }
    }

    fn place_of(&self, pattern: &[u8]) -> Result<usize, usize> {
        let rank = (Reverse(pattern.len()), pattern);
        (self.0).binary_search_by(|it| (Reverse(it.pattern.len()), &*it.pattern).cmp(&rank))
    }
}
