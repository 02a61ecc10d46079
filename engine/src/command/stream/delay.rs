//! `XDELAY`, `XUNDELAY` and `XDELAYED`. `policy/due.rs` appends the entries when they are due.

use ringtide_resp::Writer;

use super::policy::options::{take, take_number};
use super::target::Target;
use super::{DELETE, READ, UPDATE, command, error};
use crate::command::members::rows;
use crate::command::parse::{canonical_integer, is};
use crate::command::spec::{Spec, flags};
use crate::command::{Context, Error};
use crate::value::codec::Items;
use crate::value::members::Entry;
use crate::value::stream::delays::{DelayId, Delayed, Delays, made_up_name, parse_made_up_name};
use crate::value::stream::{StreamEffect, StreamId};

const DEFAULT_COUNT: u64 = 100;

pub const XDELAY: Spec = command("xdelay", -7, xdelay, UPDATE)
    .flags(flags!(Flags: WRITE | DENYOOM | FAST))
    .doc(
        "key <AFTER milliseconds | AT unix-milliseconds> [ID name] FIELDS field value [field value \
         ...]",
        "Keeps an entry until it is due, and appends it then.",
    );

pub const XUNDELAY: Spec = command("xundelay", 3, xundelay, DELETE)
    .flags(flags!(Flags: WRITE | FAST))
    .doc("key name", "Cancels a delayed entry.");

pub const XDELAYED: Spec = command("xdelayed", -2, xdelayed, READ)
    .flags(flags!(Flags: READONLY | LONG_REPLY))
    .doc(
        "key [ID name | [FROM cursor] [COUNT count]]",
        "Counts and lists the delayed entries, a page at a time.",
    );

struct Request<'a> {
    due_ms: u64,
    name: Option<&'a [u8]>,
    fields: &'a [&'a [u8]],
}

impl<'a> Request<'a> {
    fn parse(mut rest: &'a [&'a [u8]], now_ms: u64) -> Result<Self, Error> {
        let (mut after_ms, mut at_ms, mut name) = (None, None, None);
        let fields = loop {
            match rest {
                [word, fields @ ..] if is(word, "FIELDS") => break fields,
                [word, text, ..] if is(word, "AFTER") => {
                    take_number(&mut after_ms, "AFTER", text, 0)?;
                }
                [word, text, ..] if is(word, "AT") => take_number(&mut at_ms, "AT", text, 0)?,
                [word, [], ..] if is(word, "ID") => return Err(error::EMPTY_DELAY_NAME),
                [word, text, ..] if is(word, "ID") => take(&mut name, "ID", *text)?,
                _ => return Err(error::DELAY_SYNTAX),
            }
            rest = &rest[2..];
        };
        if fields.is_empty() || !fields.len().is_multiple_of(2) {
            return Err(Error::arity("xdelay"));
        }
        let due_ms = match (after_ms, at_ms) {
            (None, Some(at_ms)) => at_ms,
            (Some(0), None) => now_ms,
            // Part of this millisecond has passed, and must not count.
            (Some(after_ms), None) => after_ms.saturating_add(now_ms + 1),
            _ => return Err(error::AFTER_OR_AT),
        };
        i64::try_from(due_ms).map_err(|_| error::DELAY_TOO_LONG)?;
        Ok(Self {
            due_ms,
            name,
            fields,
        })
    }
}

fn xdelay(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let Request {
        due_ms,
        name,
        fields,
    } = Request::parse(&args[2..], context.keys.now_ms)?;
    let keys = &mut context.keys;
    let found = Target::find(keys, args[1])?;
    let target = found.unwrap_or_else(|| Target::create(keys, context.config, args[1]));
    let stream = target.stream(keys);
    let (id, replaced) = match stream.delays() {
        Some(delays) => (
            delays.next_id(due_ms, name.is_some()),
            name.and_then(|name| delays.find(name)),
        ),
        None => (Some(DelayId::new(due_ms, 0)), None),
    };
    let id = id.filter(|_| stream.counters().last_id < StreamId::MAX);
    let id = id.ok_or(error::IDS_EXHAUSTED)?;
    if let Some(replaced) = replaced {
        target.apply(keys, StreamEffect::Undelay { ids: &[replaced] });
    }
    target.apply(keys, StreamEffect::Delay { id, name, fields });
    target.notify(keys, "xdelay");
    match name {
        Some(name) => context.reply.bulk(name),
        None => context.reply.bulk(&made_up_name(id)[..]),
    }
    Ok(())
}

fn xundelay(Context { keys, reply, .. }: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let target = Target::find(keys, args[1])?;
    let found = target.and_then(|it| Some((it, it.stream(keys).delays()?.find(args[2])?)));
    if let Some((target, id)) = found {
        target.apply(keys, StreamEffect::Undelay { ids: &[id] });
        target.notify(keys, "xundelay");
    }
    reply.integer(found.is_some().into());
    Ok(())
}

enum Listing<'a> {
    Named(&'a [u8]),
    Page { from: DelayId, count: usize },
}

impl<'a> Listing<'a> {
    fn parse(options: &[&'a [u8]]) -> Result<Self, Error> {
        let (mut from, mut count) = (None, None);
        for option in options.chunks(2) {
            match *option {
                [word, name] if is(word, "ID") && options.len() == 2 => {
                    return Ok(Self::Named(name));
                }
                [word, text] if is(word, "FROM") => take(&mut from, "FROM", parse_cursor(text)?)?,
                [word, text] if is(word, "COUNT") => take_number(&mut count, "COUNT", text, 0)?,
                _ => return Err(Error::SYNTAX),
            }
        }
        Ok(Self::Page {
            from: from.unwrap_or_default(),
            count: count.unwrap_or(DEFAULT_COUNT) as usize,
        })
    }
}

fn parse_cursor(text: &[u8]) -> Result<DelayId, Error> {
    let time_ms = canonical_integer(text).and_then(|it| u64::try_from(it).ok());
    let first = time_ms.map(|ms| DelayId::new(ms, 0));
    (first.or_else(|| parse_made_up_name(text))).ok_or(error::BAD_DELAY_CURSOR)
}

fn xdelayed(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let listing = Listing::parse(&args[2..])?;
    let (keys, reply, none) = (&mut context.keys, &mut context.reply, Delays::default());
    let target = Target::find_to_read(keys, args[1])?;
    let delays = target.and_then(|it| it.stream(keys).delays());
    let delays = delays.unwrap_or(&none);
    let (page, next) = match listing {
        Listing::Named(name) => match delays.find(name) {
            Some(id) => (delays.run_from(id).slice(0..1), None),
            None => (none.run(), None),
        },
        Listing::Page { from, count } => {
            let rest = delays.run_from(from);
            (rest.slice(0..count), rest.get(count))
        }
    };
    reply.map(3);
    reply.bulk("waiting");
    reply.unsigned(delays.len() as u64);
    reply.bulk("next");
    match next {
        Some(entry) => reply.bulk(&made_up_name(Delayed::of(entry).id)[..]),
        None => reply.null_bulk(),
    }
    reply.bulk("entries");
    reply.array(page.len());
    context.continuation = rows::write_each(reply, &page, write_entry);
    Ok(())
}

fn write_entry(reply: &mut Writer, entry: Entry) {
    let (delayed, mut items) = (Delayed::of(entry), Items::new());
    let fields = delayed.fields(&mut items);
    reply.array(3);
    reply.bulk(&delayed.name()[..]);
    reply.unsigned(delayed.id.ms);
    reply.array(fields.len());
    fields.iter().for_each(|text| reply.bulk(text));
}
