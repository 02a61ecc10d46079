//! Random changes to hashes, sets and sorted sets.

use super::history::History;
use crate::keyspace::{Effect, Value};
use crate::value::hash::{HashEffect, LAST_EXPIRY_MS};
use crate::value::members::{Limits, Run};
use crate::value::set::{SetEffect, SetLimits};
use crate::value::sorted_set::SortedSetEffect;

impl History {
    pub(super) fn change_members(&mut self, value: &Value) {
        let texts: Vec<_> = (0..2 * self.rng.usize(1..8)).map(|_| self.text()).collect();
        let new: &Vec<_> = &texts.iter().map(Vec::as_slice).collect();
        let limits = Limits {
            entries: self.rng.usize(4..100),
            item_bytes: self.rng.usize(..8000),
        };
        let kind = self.rng.u8(..8);
        match value {
            Value::Hash(hash) => {
                let fields = &self.some_of(hash.run());
                self.apply(Effect::Hash(match kind {
                    _ if kind < 4 || fields.is_empty() => HashEffect::Set {
                        pairs: new,
                        keeps_expiry: kind < 2,
                        limits,
                    },
                    4 => HashEffect::Remove { fields },
                    5 => HashEffect::ExpireAt {
                        fields,
                        at_ms: None,
                    },
                    _ => HashEffect::ExpireAt {
                        fields,
                        at_ms: Some(LAST_EXPIRY_MS >> limits.entries.min(40)),
                    },
                }));
            }
            Value::Set(set) => {
                let (members, limits) = (
                    &self.some_of(set.run()),
                    SetLimits {
                        listpack: limits,
                        integers: 9,
                    },
                );
                self.apply(Effect::Set(match kind {
                    _ if kind < 6 || members.is_empty() => SetEffect::Add {
                        members: new,
                        limits,
                    },
                    _ => SetEffect::Remove { members },
                }));
            }
            Value::SortedSet(set) => {
                let (members, first) = (&self.some_of(set.run()), self.rng.usize(..=set.len()));
                let scored: &Vec<_> = &new.iter().map(|&member| (member, self.score())).collect();
                self.apply(Effect::SortedSet(match kind {
                    _ if kind < 6 || members.is_empty() => SortedSetEffect::Put {
                        members: scored,
                        limits,
                    },
                    6 => SortedSetEffect::Remove { members },
                    _ => SortedSetEffect::RemoveRanks(first..set.len().min(first + 3)),
                }));
            }
            _ => unreachable!("it has no members"),
        }
    }

    fn some_of<'a>(&mut self, run: Run<'a>) -> Vec<&'a [u8]> {
        let first = self.rng.usize(..=run.len());
        run.slice(first..first + 4)
            .iter()
            .map(|entry| entry.name)
            .collect()
    }

    fn score(&mut self) -> f64 {
        let magnitude =
            [0.0, self.any() as f64, self.rng.f64(), f64::INFINITY][self.rng.usize(..4)];
        if self.rng.bool() {
            magnitude
        } else {
            -magnitude
        }
    }
}
