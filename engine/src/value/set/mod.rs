//! Sets: names without a tail.

mod codec;

use super::members::{Encoding, Entry, LeafPool, Limits, Map, Run};
use crate::config::Config;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SetLimits {
    pub listpack: Limits,
    /// The most members that are kept in the order of the integers that they spell.
    pub integers: usize,
}

impl SetLimits {
    pub fn of(config: &Config) -> Self {
        let listpack = Limits {
            entries: config.set_max_listpack_entries,
            item_bytes: config.set_max_listpack_value,
        };
        Self {
            listpack,
            integers: config.set_max_intset_entries,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum SetEffect<'a> {
    /// Adds those that are new.
    Add {
        members: &'a [&'a [u8]],
        limits: SetLimits,
    },
    Remove {
        members: &'a [&'a [u8]],
    },
}

#[derive(Clone, Default)]
pub struct Set(Map);

impl Set {
    pub fn share_leaves(&mut self, pool: &mut LeafPool) {
        self.0.share_leaves(pool);
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub fn contains(&self, member: &[u8]) -> bool {
        self.0.get(member).is_some()
    }

    pub fn members(&self) -> impl Iterator<Item = &[u8]> {
        self.run().iter().map(|entry| entry.name)
    }

    pub fn run(&self) -> Run<'_> {
        self.0.run()
    }

    pub fn scan(&self, cursor: u64, count: usize) -> (Run<'_>, u64) {
        self.0.scan(cursor, count)
    }

    /// For `OBJECT ENCODING`.
    pub fn encoding(&self) -> &'static str {
        match self.0.encoding() {
            Encoding::Integers => "intset",
            Encoding::Listpack => "listpack",
            Encoding::Large => "hashtable",
        }
    }

    /// Adds the member if it is new. A key's set changes only by an effect.
    pub fn insert(&mut self, member: &[u8], limits: SetLimits) {
        let entry = Entry {
            name: member,
            tail: &[],
        };
        let may_be_integers = self.len() == 0 || self.0.encoding() == Encoding::Integers;
        if may_be_integers && let Some(packed) = self.0.packed_with_room(entry) {
            if let Some(number) = integer(member) {
                packed.set_encoding(Encoding::Integers);
                if packed.find(member).is_none() {
                    packed.insert(entry, |other| integer(other.name) > Some(number));
                }
                if packed.len() > limits.integers {
                    self.0.outgrow();
                }
                return;
            }
            packed.set_encoding(Encoding::Listpack);
        }
        let len = self.len();
        self.0.put(entry);
        if self.len() > len
            && (len >= limits.listpack.entries || member.len() > limits.listpack.item_bytes)
        {
            self.0.outgrow();
        }
    }

    fn change(&mut self, effect: &SetEffect) {
        match *effect {
            SetEffect::Add { members, limits } => members
                .iter()
                .for_each(|member| self.insert(member, limits)),
            SetEffect::Remove { members } => members
                .iter()
                .for_each(|member| self.0.remove(member, |(), _| {})),
        }
    }
}

/// The integer of which this is the one shortest spelling.
fn integer(member: &[u8]) -> Option<i64> {
    match member {
        [b'0'] | [b'1'..=b'9', ..] | [b'-', b'1'..=b'9', ..] if member.len() <= 20 => {
            str::from_utf8(member).ok()?.parse().ok()
        }
        _ => None,
    }
}
