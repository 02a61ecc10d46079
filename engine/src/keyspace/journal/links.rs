//! What a batch holds beside effects: the records that tie the logs of several shards together.

use super::record::{read_db, write_db};
use crate::base::ShardSet;
use crate::disk::wire::{Input, Malformed, put_bytes, put_number};
use crate::driver::ShardId;
use crate::keyspace::Db;

/// The value of a key is set aside, for one import.
pub const EXPORT: u8 = 0xE0;
/// A key is made from a value that was set aside, in this log or another.
pub const IMPORT: u8 = 0xE1;

/// Pairs an export with its import.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Parcel {
    pub source: ShardId,
    pub batch: u64,
    pub serial: u64,
}

impl Parcel {
    pub fn write(self, out: &mut Vec<u8>) {
        put_number(out, self.source.0.into());
        put_number(out, self.batch);
        put_number(out, self.serial);
    }

    pub fn read(input: &mut Input) -> Result<Self, Malformed> {
        Ok(Self {
            source: ShardId(input.narrow()?),
            batch: input.number()?,
            serial: input.number()?,
        })
    }
}

/// A key without its value.
pub struct KeyHeader<'a> {
    pub db: Db,
    pub name: &'a [u8],
    pub expires_at_ms: Option<u64>,
}

impl<'a> KeyHeader<'a> {
    const EXPIRES: u8 = 0x80;
    /// In place of a database that is this high or higher, whose number then follows.
    const HIGH_DB: u8 = 0x7e;

    pub fn write(&self, out: &mut Vec<u8>) {
        let db = self.db.index().min(Self::HIGH_DB.into()) as u8;
        out.push(db | self.expires_at_ms.map_or(0, |_| Self::EXPIRES));
        if db == Self::HIGH_DB {
            write_db(out, self.db);
        }
        put_bytes(out, self.name);
        if let Some(at_ms) = self.expires_at_ms {
            put_number(out, at_ms);
        }
    }

    pub fn read(input: &mut Input<'a>) -> Result<Self, Malformed> {
        let lead = input.byte()?;
        let expires = lead & Self::EXPIRES != 0;
        Ok(Self {
            db: match lead & !Self::EXPIRES {
                Self::HIGH_DB => read_db(input)?,
                low @ ..Self::HIGH_DB => read_db(&mut Input(&[low]))?,
                _ => return Err(Malformed("no such database")),
            },
            name: input.bytes()?,
            expires_at_ms: expires.then(|| input.number()).transpose()?,
        })
    }
}

/// Ends a batch whose writes, and all after them, count only if other logs go as far.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mark {
    /// The round with this stamp, which leaves the same mark in the log of each of its members.
    Round { stamp: u64, members: ShardSet },
    /// As format 1 has it: the batch that each shard's part ends.
    Batches(Vec<(ShardId, u64)>),
}

impl Mark {
    /// Stands where format 1 has a shard, and is none.
    const ROUND: u64 = ShardId::LIMIT as u64;
    /// A server counts on from the stamps that it reads. No real one gets this far.
    const MAX_STAMP: u64 = u64::MAX / 4;

    pub fn write_round(out: &mut Vec<u8>, stamp: u64, members: ShardSet) {
        put_number(out, Self::ROUND);
        put_number(out, stamp);
        for shard in members {
            put_number(out, shard.0.into());
        }
    }

    pub fn read(mut input: Input, shard_count: usize) -> Result<Self, Malformed> {
        let shard = |input: &mut Input| match ShardId(input.narrow()?) {
            shard if shard.index() < shard_count => Ok(shard),
            _ => Err(Malformed("a transaction names an unknown shard")),
        };
        let mut round = Input(input.0);
        if round.number()? != Self::ROUND {
            let mut parts = Vec::new();
            while !input.is_empty() {
                parts.push((shard(&mut input)?, input.number()?));
            }
            return Ok(Self::Batches(parts));
        }
        let (stamp, mut members) = (round.number()?, ShardSet::default());
        if stamp > Self::MAX_STAMP {
            return Err(Malformed("a stamp is higher than any server has given out"));
        }
        while !round.is_empty() {
            members.insert(shard(&mut round)?);
        }
        Ok(Self::Round { stamp, members })
    }
}
