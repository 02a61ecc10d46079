//! Listing the keys of a database.
//!
//! A cursor is a shard and a position in it. A key keeps its position, so one that exists
//! throughout a scan is returned exactly once.

use super::errors;
use crate::command::lengths::check_pattern;
use crate::command::parse::{integer, is};
use crate::command::{Context, Error};
use crate::config::Config;
use crate::glob::Glob;
use crate::keyspace::Keyspace;
use crate::routing::Cursor;

const DEFAULT_COUNT: usize = 10;
/// The most keys that one `SCAN` looks at, whatever its `COUNT`.
const MAX_COUNT: usize = 100_000;
/// The most vacant positions that one `SCAN` steps over.
const MAX_VACANCIES: usize = 16_384;

struct Walk<'a> {
    pattern: Option<Glob>,
    type_name: Option<&'a [u8]>,
    keys_left: usize,
    vacancies_left: usize,
}

/// A lone `*` is no filter at all: it lets even the empty name pass.
fn pattern(config: &Config, arg: &[u8]) -> Result<Option<Glob>, Error> {
    check_pattern(config, arg)?;
    Ok((arg != b"*").then(|| Glob::new(arg)))
}

impl<'a> Walk<'a> {
    fn parse(config: &Config, options: &[&'a [u8]]) -> Result<Self, Error> {
        let mut walk = Self {
            pattern: None,
            type_name: None,
            keys_left: DEFAULT_COUNT,
            vacancies_left: MAX_VACANCIES,
        };
        for option in options.chunks(2) {
            match *option {
                [word, arg] if is(word, "MATCH") => walk.pattern = pattern(config, arg)?,
                [word, arg] if is(word, "TYPE") => walk.type_name = Some(arg),
                [word, arg] if is(word, "COUNT") => match integer(arg)? {
                    count @ 1.. => walk.keys_left = MAX_COUNT.min(count as usize),
                    _ => return Err(Error::SYNTAX),
                },
                _ => return Err(Error::SYNTAX),
            }
        }
        Ok(walk)
    }

    /// Walks the shards that are at hand. Returns where to go on, which is the start after the end.
    fn run<'k>(
        mut self,
        keys: &'k Keyspace,
        from: Cursor,
        mut found: impl FnMut(&'k [u8]),
    ) -> Cursor {
        for shard in from.shard..keys.router.shard_count() {
            let Ok(held) = keys.shards.binary_search_by_key(&shard, |it| it.id.index()) else {
                return Cursor { shard, position: 0 };
            };
            let database = keys.shards[held].database(keys.db);
            if database.len() == 0 {
                continue;
            }
            let first = if shard == from.shard {
                from.position
            } else {
                0
            };
            for position in first..u64::from(database.end()) {
                let record = database.at(position as u32);
                let budget = match record {
                    Some(_) => &mut self.keys_left,
                    None => &mut self.vacancies_left,
                };
                if *budget == 0 {
                    return Cursor { shard, position };
                }
                *budget -= 1;
                if let Some(record) = record
                    && !database.is_expired(position as u32, keys.now_ms)
                    && self.admits(&record.name, record.value.type_name())
                {
                    found(&record.name);
                }
            }
        }
        Cursor::default()
    }

    fn admits(&self, name: &[u8], type_name: &str) -> bool {
        self.type_name.is_none_or(|wanted| is(wanted, type_name))
            && self.pattern.as_ref().is_none_or(|glob| glob.matches(name))
    }
}

pub fn scan(
    Context {
        keys,
        reply,
        config,
        ..
    }: &mut Context,
    args: &[&[u8]],
) -> Result<(), Error> {
    let from = Cursor::parse(args[1]).ok_or(errors::INVALID_CURSOR)?;
    let mut names = Vec::new();
    let next = Walk::parse(config, &args[2..])?.run(keys, from, |name| names.push(name));
    reply.array(2);
    reply.bulk(itoa::Buffer::new().format(next.number()));
    reply.array(names.len());
    names.iter().for_each(|name| reply.bulk(name));
    Ok(())
}

pub fn keys(
    Context {
        keys,
        reply,
        config,
        ..
    }: &mut Context,
    args: &[&[u8]],
) -> Result<(), Error> {
    let walk = Walk {
        pattern: pattern(config, args[1])?,
        type_name: None,
        keys_left: usize::MAX,
        vacancies_left: usize::MAX,
    };
    let (mark, mut count) = (reply.begin(), 0);
    walk.run(keys, Cursor::default(), |name| {
        reply.bulk(name);
        count += 1;
    });
    reply.end_array(mark, count);
    Ok(())
}
