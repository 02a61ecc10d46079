//! What the records of a log add up to: the same at a start as while they are written.

use std::collections::VecDeque;

use super::format::{Place, Record};
use crate::types::{self, Identity, LogId, Vote};

#[derive(Clone, Copy)]
pub struct Slot {
    pub place: Place,
    pub frame_len: u32,
    term: u64,
    /// The weight of all entries before this one, from some start.
    weight_before: u64,
}

#[derive(Default)]
pub struct Index {
    pub identity: Option<Identity>,
    pub vote: Option<Vote>,
    pub purged: Option<LogId>,
    /// The index of the first slot.
    first: u64,
    slots: VecDeque<Slot>,
    total_weight: u64,
}

#[derive(Debug)]
pub struct Gap;

impl Index {
    pub fn note(&mut self, record: &Record, place: Place, frame_len: u64) -> Result<(), Gap> {
        match record {
            Record::Identity(identity) => self.identity = Some(identity.clone()),
            Record::Vote(vote) => self.vote = Some(*vote),
            Record::Entry(entry) => {
                if self.slots.is_empty() {
                    self.first = entry.log_id.index;
                }
                if entry.log_id.index != self.end() {
                    return Err(Gap);
                }
                self.slots.push_back(Slot {
                    place,
                    frame_len: frame_len as u32,
                    term: types::term_of(&entry.log_id),
                    weight_before: self.total_weight,
                });
                self.total_weight += types::weight_of(entry);
            }
            Record::Truncate(from) => {
                self.total_weight -= self.weight_from(*from);
                self.slots
                    .truncate(from.saturating_sub(self.first) as usize);
            }
            Record::Purge(log_id) => {
                let count = (log_id.index + 1).saturating_sub(self.first);
                self.slots.drain(..self.slots.len().min(count as usize));
                self.first += count;
                self.purged = Some(*log_id);
            }
        }
        Ok(())
    }

    /// Whether the entries start where the last purge ended.
    pub fn is_whole(&self) -> bool {
        self.slots.is_empty() || self.first == self.purged.map_or(0, |it| it.index + 1)
    }

    pub fn start(&self) -> u64 {
        self.first
    }

    pub fn end(&self) -> u64 {
        self.first + self.slots.len() as u64
    }

    pub fn slot(&self, index: u64) -> Option<&Slot> {
        self.slots.get(index.checked_sub(self.first)? as usize)
    }

    pub fn last(&self) -> Option<LogId> {
        let last = self.slots.back();
        last.map(|slot| types::log_id(slot.term, self.end() - 1))
            .or(self.purged)
    }

    pub fn term_at(&self, index: u64) -> Option<u64> {
        self.slot(index).map(|slot| slot.term)
    }

    /// The weight of all entries since some start, those that are purged included.
    pub fn total_weight(&self) -> u64 {
        self.total_weight
    }

    /// The weight of the entries from this one on.
    pub fn weight_from(&self, index: u64) -> u64 {
        let slot = self.slot(index.max(self.first));
        slot.map_or(0, |slot| self.total_weight - slot.weight_before)
    }

    /// The last entry from which on the entries before `end` weigh more than `bytes`.
    pub fn reach_back(&self, end: u64, bytes: u64) -> Option<u64> {
        let floor = (self.total_weight - self.weight_from(end)).checked_sub(bytes)?;
        let count = self.slots.partition_point(|it| it.weight_before < floor);
        Some(self.first + (count as u64).checked_sub(1)?)
    }

    /// The records with which a new file starts.
    pub fn summary(&self) -> Vec<Record> {
        let identity = self.identity.clone().map(Record::Identity);
        let rest = [self.vote.map(Record::Vote), self.purged.map(Record::Purge)];
        identity
            .into_iter()
            .chain(rest.into_iter().flatten())
            .collect()
    }
}
