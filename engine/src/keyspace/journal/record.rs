//! The log's records: one for each change to a shard, and each complete in itself.
//!
//! A record is a tag byte, a database's number, the key's name as bytes, and a body. Only `FLUSH`,
//! `FLUSH_ALL` and `SWAP` have no name. Each type has a range of tags for its effects, below 0xE0.
//!
//! | tag | record | body |
//! | --- | --- | --- |
//! | 0x01 | `FLUSH` | |
//! | 0x02 | `PUT_STRING` | an option of the expiry; bytes |
//! | a type's `PUT_TAG` | an empty value | an option of the expiry |
//! | 0x05 | `DELETE` | |
//! | 0x06 | `EXPIRE_AT` | an option of the expiry |
//! | 0xf0 | `SWAP` | the other database's number |
//! | 0xf1 | `RESTORE` | an option of the expiry; [settings](Settings); a payload of `DUMP` as bytes |
//! | 0xf2 | `FLUSH_ALL`, whose database is 0 | |
//! | 0xf8 | `RULES`, with the database 0 and no name | [the rules that change](crate::keyspace::rules) |
//! | 0xf9 | `BOOKMARK`, with the database 0 and no name | a [`Bookmark`] |

use crate::disk::wire::{Input, Malformed, put_bytes, put_number};
use crate::keyspace::rules::Rules;
use crate::keyspace::{Bookmark, Content, Db, Effect, Kind, Shard};
use crate::rdb_value::payload::Payload;
use crate::rdb_value::{Found, Settings};
use crate::value::codec::Field;

const FLUSH: u8 = 0x01;
const SWAP: u8 = 0xF0;
const RESTORE: u8 = 0xF1;
const FLUSH_ALL: u8 = 0xF2;
const RULES: u8 = 0xF8;
const BOOKMARK: u8 = 0xF9;

pub fn encode_flush(out: &mut Vec<u8>, db: Db) {
    out.push(FLUSH);
    write_db(out, db);
}

pub fn encode_flush_all(out: &mut Vec<u8>) {
    out.push(FLUSH_ALL);
    write_db(out, Db::default());
}

pub fn encode_swap(out: &mut Vec<u8>, a: Db, b: Db) {
    out.push(SWAP);
    write_db(out, a);
    write_db(out, b);
}

pub fn encode_rules(out: &mut Vec<u8>, change: &Rules) {
    out.extend_from_slice(&[RULES, 0]);
    change.write(out);
}

pub fn encode_bookmark(out: &mut Vec<u8>, bookmark: &Bookmark) {
    out.extend_from_slice(&[BOOKMARK, 0]);
    bookmark.write(out);
}

/// A copy has no record of this kind: the log ties it to its source.
pub fn encode_put(
    out: &mut Vec<u8>,
    db: Db,
    name: &[u8],
    content: &Content,
    expires_at_ms: Option<u64>,
) {
    let tag = match content {
        Content::String(_) => Kind::String.put_tag(),
        Content::Empty(kind) => kind.put_tag(),
        Content::Dumped { .. } => RESTORE,
        Content::Copy { .. } => unreachable!("a copy is logged as an export and an import"),
    };
    write_head(out, tag, db, name);
    expires_at_ms.put(out);
    match *content {
        Content::String(text) => put_bytes(out, text),
        Content::Dumped {
            payload, settings, ..
        } => {
            settings.put(out);
            put_bytes(out, payload.bytes());
        }
        Content::Empty(_) | Content::Copy { .. } => {}
    }
}

pub fn encode_effect(out: &mut Vec<u8>, db: Db, name: &[u8], effect: &Effect) {
    let start = out.len();
    write_head(out, 0, db, name);
    out[start] = effect.write_record(out);
}

#[inline(always)]
fn write_head(out: &mut Vec<u8>, tag: u8, db: Db, name: &[u8]) {
    if name.len() | db.index() < 0x80 {
        out.extend_from_slice(&[tag, db.index() as u8, name.len() as u8]);
        out.extend_from_slice(name);
    } else {
        out.push(tag);
        write_db(out, db);
        put_bytes(out, name);
    }
}

/// A record that has been read to its end, and that does not apply to its key.
pub struct Misfit<'a> {
    pub db: Db,
    pub name: &'a [u8],
    pub why: Malformed,
}

/// The name in the next record, unless that is for whole databases.
#[inline]
pub fn key_of(mut input: Input<'_>) -> Result<Option<&[u8]>, Malformed> {
    let tag = input.byte()?;
    read_db(&mut input)?;
    match tag {
        FLUSH | FLUSH_ALL | SWAP | RULES | BOOKMARK => Ok(None),
        _ => input.bytes().map(Some),
    }
}

/// Reads one record and applies it. After an error or a misfit the shard is as it was.
pub fn replay<'a>(
    input: &mut Input<'a>,
    shard: &mut Shard,
) -> Result<Option<Misfit<'a>>, Malformed> {
    let tag = input.byte()?;
    let db = read_db(input)?;
    if tag == FLUSH {
        shard.flush(db);
        return Ok(None);
    }
    if tag == FLUSH_ALL {
        shard.flush_all();
        return Ok(None);
    }
    if tag == SWAP {
        shard.swap(db, read_db(input)?);
        return Ok(None);
    }
    if tag == RULES {
        shard.change_rules(&Rules::read(input)?);
        return Ok(None);
    }
    if tag == BOOKMARK {
        shard.set_bookmark(Bookmark::read(input)?.into());
        return Ok(None);
    }
    let name = input.bytes()?;
    if let Some(&kind) = Kind::ALL.iter().find(|kind| kind.put_tag() == tag) {
        let expires_at_ms = Field::read(input)?;
        let content = match kind {
            Kind::String => Content::String(input.bytes()?),
            _ => Content::Empty(kind),
        };
        shard.put(db, name, content, expires_at_ms);
        return Ok(None);
    }
    if tag == RESTORE {
        return restore(input, shard, db, name).map(|()| None);
    }
    let outcome = Effect::read_record(tag, input, |effect| apply(shard, db, name, effect))?;
    Ok(outcome.err().map(|why| Misfit { db, name, why }))
}

#[inline(never)]
fn restore(input: &mut Input, shard: &mut Shard, db: Db, name: &[u8]) -> Result<(), Malformed> {
    const UNREADABLE: Malformed = Malformed("a record restores what cannot be read");
    let (expires_at_ms, settings) = (Field::read(input)?, &Settings::read(input)?);
    let payload = Payload::verify(input.bytes()?).ok_or(UNREADABLE)?;
    let Ok(Found::Value(value)) = payload.read(settings, u64::MAX) else {
        return Err(UNREADABLE);
    };
    shard.put(
        db,
        name,
        Content::Dumped {
            value,
            payload,
            settings,
        },
        expires_at_ms,
    );
    Ok(())
}

pub(super) fn write_db(out: &mut Vec<u8>, db: Db) {
    put_number(out, db.index() as u64);
}

#[inline]
pub(super) fn read_db(input: &mut Input) -> Result<Db, Malformed> {
    Db::new(input.narrow()?).ok_or(Malformed("a record names no database"))
}

#[inline]
fn apply(shard: &mut Shard, db: Db, name: &[u8], effect: &Effect) -> Result<(), Malformed> {
    let database = shard.database(db);
    let position = database
        .find(name)
        .ok_or(Malformed("a record changes a key that does not exist"))?;
    database.record(position).value.check(effect)?;
    shard.apply_inline(db, position, effect);
    Ok(())
}
