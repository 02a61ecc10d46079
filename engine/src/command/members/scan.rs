//! `HSCAN`, `SSCAN` and `ZSCAN`.

use ringtide_resp::Protocol;

use super::rows::Row;
use crate::command::key::errors::INVALID_CURSOR;
use crate::command::lengths::check_pattern;
use crate::command::parse::{integer, is};
use crate::command::{Context, Error};
use crate::config::Config;
use crate::glob::Glob;
use crate::keyspace::{Value, WrongType};
use crate::value::members::Run;

const DEFAULT_COUNT: usize = 10;
/// The most members that one call looks at, whatever its `COUNT`.
const MAX_COUNT: usize = 100_000;

const NOT_A_HASH: Error = Error::fixed("ERR NOVALUES option can only be used in HSCAN");

struct Options {
    pattern: Option<Glob>,
    count: usize,
    row: Row,
}

impl Options {
    fn parse(config: &Config, mut words: &[&[u8]], row: Row) -> Result<Self, Error> {
        let mut options = Self {
            pattern: None,
            count: DEFAULT_COUNT,
            row,
        };
        loop {
            words = match words {
                [] => return Ok(options),
                [word, pattern, rest @ ..] if is(word, "MATCH") => {
                    check_pattern(config, pattern)?;
                    options.pattern = (*pattern != b"*").then(|| Glob::new(pattern));
                    rest
                }
                [word, count, rest @ ..] if is(word, "COUNT") => {
                    options.count = match integer(count)? {
                        count @ 1.. => MAX_COUNT.min(count as usize),
                        _ => return Err(Error::SYNTAX),
                    };
                    rest
                }
                [word, rest @ ..] if is(word, "NOVALUES") => {
                    options.row = (row == Row::NameAndValue)
                        .then_some(Row::Name)
                        .ok_or(NOT_A_HASH)?;
                    rest
                }
                _ => return Err(Error::SYNTAX),
            };
        }
    }
}

/// `is_hidden` is asked about each name, with the time.
pub fn scan<T>(
    Context {
        keys,
        reply,
        config,
        ..
    }: &mut Context,
    args: &[&[u8]],
    row: Row,
    step: fn(&T, u64, usize) -> (Run, u64),
    is_hidden: fn(&T, &[u8], u64) -> bool,
) -> Result<(), Error>
where
    for<'k> &'k T: TryFrom<&'k Value, Error = WrongType>,
{
    let cursor = str::from_utf8(args[2].trim_ascii_start())
        .ok()
        .and_then(|text| text.parse().ok());
    let (cursor, now_ms) = (cursor.ok_or(INVALID_CURSOR)?, keys.now_ms);
    reply.array(2);
    let Some(value) = super::read::<T>(keys, args[1])? else {
        reply.bulk("0");
        reply.array(0);
        return Ok(());
    };
    let Options {
        pattern,
        count,
        row,
    } = Options::parse(config, &args[3..], row)?;
    let (run, next) = step(value, cursor, count);
    let is_shown = |name| {
        pattern.as_ref().is_none_or(|glob| glob.matches(name)) && !is_hidden(value, name, now_ms)
    };
    let shown: Vec<_> = run.iter().filter(|entry| is_shown(entry.name)).collect();
    reply.bulk(itoa::Buffer::new().format(next));
    row.array(reply, shown.len());
    // Scores are strings here, in RESP3 too.
    let protocol = reply.protocol();
    reply.set_protocol(Protocol::Resp2);
    shown.into_iter().for_each(|entry| row.write(reply, entry));
    reply.set_protocol(protocol);
    Ok(())
}
