//! An entry of the group's log: the leader's clock, and a section of records from each of its shards.
//!
//! A key's records are all in one section, so the sections may be applied in any order, to any number
//! of shards. Two things tie them together. An import waits for its export, which may be in another
//! section. A flush, a swap or a change of rules is in every section, and happens once, when all have
//! come to it.

use ahash::AHashMap;

use crate::base::ShardId;
use crate::disk::wire::{Input, Malformed, put_bytes, put_number};
use crate::keyspace::journal::{self, EXPORT, IMPORT, KeyHeader, Parcel};
use crate::keyspace::{Content, Shard, Value};
use crate::routing::Router;

/// Hosts of different versions may share a group, so an entry says how it is laid out.
const LAYOUT: u8 = 1;

pub fn encode<'a>(clock_ms: u64, sections: impl Iterator<Item = &'a [u8]> + Clone) -> Vec<u8> {
    let len: usize = sections.clone().map(|section| section.len() + 5).sum();
    let mut out = Vec::with_capacity(len + 11);
    out.push(LAYOUT);
    put_number(&mut out, clock_ms);
    sections.for_each(|section| put_bytes(&mut out, section));
    out
}

/// Applies an entry to all of a server's shards, and returns its clock. After an error the shards
/// hold a part of it.
pub fn apply(entry: &[u8], shards: &mut [Box<Shard>], router: &Router) -> Result<u64, Malformed> {
    let mut input = Input(entry);
    if input.byte()? != LAYOUT {
        return Err(Malformed("a later version wrote it"));
    }
    let (clock_ms, mut sections) = (input.number()?, Vec::new());
    while !input.is_empty() {
        if sections.len() == ShardId::LIMIT {
            return Err(Malformed("it has too many sections"));
        }
        sections.push(Input(input.bytes()?));
    }
    let mut applier = Applier {
        shards,
        router,
        parcels: AHashMap::new(),
    };
    let left = |sections: &[Input]| sections.iter().map(|it| it.0.len()).sum::<usize>();
    while let before @ 1.. = left(&sections) {
        for section in &mut sections {
            applier.run(section)?;
        }
        if left(&sections) == before {
            applier.meet(&mut sections)?;
        }
    }
    Ok(clock_ms)
}

struct Applier<'a> {
    shards: &'a mut [Box<Shard>],
    router: &'a Router,
    /// The values that have been exported and not yet imported.
    parcels: AHashMap<Parcel, Value>,
}

impl Applier<'_> {
    /// Goes on to the end of a section, or to a record that waits for other sections.
    fn run(&mut self, section: &mut Input) -> Result<(), Malformed> {
        while let Some(&tag) = section.0.first() {
            if matches!(tag, EXPORT | IMPORT) {
                if !self.transfer(section)? {
                    break;
                }
                continue;
            }
            let Some(name) = journal::key_of(*section)? else {
                break;
            };
            let shard = &mut self.shards[self.router.shard_of(name).index()];
            replay(section, shard)?;
        }
        Ok(())
    }

    /// Returns whether it could go on.
    fn transfer(&mut self, section: &mut Input) -> Result<bool, Malformed> {
        let mut rest = *section;
        let (tag, parcel) = (rest.byte()?, Parcel::read(&mut rest)?);
        let key = KeyHeader::read(&mut rest)?;
        let shard = &mut self.shards[self.router.shard_of(key.name).index()];
        if tag == EXPORT {
            let database = shard.database(key.db);
            let position = (database.find(key.name))
                .ok_or(Malformed("a record copies a key that does not exist"))?;
            let value = database.record(position).value.clone();
            self.parcels.insert(parcel, value);
        } else if let Some(value) = self.parcels.remove(&parcel) {
            let content = Content::restored(value);
            shard.put(key.db, key.name, content, key.expires_at_ms);
        } else {
            return Ok(false);
        }
        shard.journal.logged_bytes += (section.0.len() - rest.0.len()) as u64;
        *section = rest;
        Ok(true)
    }

    /// No section can go on, so all must have come to the same flush, swap or change of rules.
    fn meet(&mut self, sections: &mut [Input]) -> Result<(), Malformed> {
        const STUCK: Malformed = Malformed("its sections wait for each other");
        let (first, mut rest) = (sections[0], sections[0]);
        if first.is_empty() || first.0[0] == IMPORT {
            return Err(STUCK);
        }
        for shard in self.shards.iter_mut() {
            rest = first;
            replay(&mut rest, shard)?;
        }
        let record = &first.0[..first.0.len() - rest.0.len()];
        for section in sections {
            section.0 = section.0.strip_prefix(record).ok_or(STUCK)?;
        }
        Ok(())
    }
}

#[inline]
fn replay(section: &mut Input, shard: &mut Shard) -> Result<(), Malformed> {
    let before = section.0.len();
    if let Some(misfit) = journal::replay(section, shard)? {
        return Err(misfit.why);
    }
    shard.journal.logged_bytes += (before - section.0.len()) as u64;
    Ok(())
}
