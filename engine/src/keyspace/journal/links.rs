//! What a batch holds beside effects: the records that tie the logs of several shards together.

use smallvec::SmallVec;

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

    pub fn write(&self, out: &mut Vec<u8>) {
        out.push(self.db.index() as u8 | self.expires_at_ms.map_or(0, |_| Self::EXPIRES));
        put_bytes(out, self.name);
        if let Some(at_ms) = self.expires_at_ms {
            put_number(out, at_ms);
        }
    }

    pub fn read(input: &mut Input<'a>) -> Result<Self, Malformed> {
        let lead = input.byte()?;
        let expires = lead & Self::EXPIRES != 0;
        Ok(Self {
            db: Db::new((lead & !Self::EXPIRES).into()).ok_or(Malformed("no such database"))?,
            name: input.bytes()?,
            expires_at_ms: expires.then(|| input.number()).transpose()?,
        })
    }
}

/// The batches, one a shard, that end in one transaction. Each of them carries this at its end.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Parts(pub SmallVec<[(ShardId, u64); 2]>);

impl Parts {
    pub fn write(&self, out: &mut Vec<u8>) {
        for &(shard, batch) in &self.0 {
            put_number(out, shard.0.into());
            put_number(out, batch);
        }
    }

    pub fn read(mut input: Input, shard_count: usize) -> Result<Self, Malformed> {
        let mut parts = Self::default();
        while !input.is_empty() {
            let shard = ShardId(input.narrow()?);
            if shard.index() >= shard_count {
                return Err(Malformed("a transaction names an unknown shard"));
            }
            parts.0.push((shard, input.number()?));
        }
        Ok(parts)
    }
}
