//! One command in the reply to `COMMAND INFO`.

use ringtide_resp::Writer;

use crate::acl::Category;
use crate::command::spec::{Access, Flags, KeySpec, Place};
use crate::command::{Command, TABLE};

/// The flags that Redis has too.
const SHOWN: Flags = Flags::from_bits_truncate(u32::MAX as u64);

pub fn write(reply: &mut Writer, command: &Command) {
    let spec = &command.spec;
    let span = span(spec.keys);
    reply.array(10);
    reply.bulk(&command.full_name);
    reply.integer(spec.arity.into());
    let flags = (spec.flags & SHOWN).iter_names();
    let movable = span.is_none().then(|| "movablekeys".to_owned());
    words(
        reply,
        flags.map(|(name, _)| name.to_lowercase()).chain(movable),
    );
    let fixed = spec
        .keys
        .iter()
        .take_while(|key| self::span(&[**key]).is_some());
    let Span { first, last, step } = self::span(&spec.keys[..fixed.count()]).unwrap_or_default();
    [first, last, step]
        .into_iter()
        .for_each(|number| reply.integer(number));
    words(
        reply,
        Category::of(command).map(|it| format!("@{}", it.name)),
    );
    // Tips, which tell cluster clients how to spread a command over nodes.
    reply.set(0);
    reply.set(spec.keys.len());
    spec.keys
        .iter()
        .for_each(|key| write_key(reply, command, key));
    match TABLE.subcommands(command) {
        [] => reply.set(0),
        subcommands => {
            reply.array(subcommands.len());
            subcommands.iter().for_each(|sub| write(reply, sub));
        }
    }
}

fn words(reply: &mut Writer, words: impl Iterator<Item = String>) {
    let words: Vec<_> = words.collect();
    reply.set(words.len());
    words.iter().for_each(|word| reply.simple(word));
}

pub fn write_access(reply: &mut Writer, access: Access) {
    // The four abbreviations are in capitals.
    let spell = |(name, _): (&str, _)| match name.len() {
        2 => name.to_owned(),
        _ => name.to_lowercase(),
    };
    words(reply, access.iter_names().map(spell));
}

/// Key positions in the old form. A negative `last` counts from the end.
#[derive(Clone, Copy, Default)]
struct Span {
    first: i64,
    last: i64,
    step: i64,
}

/// `None` if the positions depend on the arguments.
fn span(keys: &[KeySpec]) -> Option<Span> {
    let mut whole: Option<Span> = None;
    for KeySpec(place, _) in keys {
        let (first, last, step) = match *place {
            Place::At(index) => (index as i64, index as i64, 1),
            Place::From { first, step, spare } => (first as i64, -1 - spare as i64, step as i64),
            _ => return None,
        };
        let first = whole.map_or(first, |whole| whole.first);
        whole = Some(Span { first, last, step });
    }
    Some(whole.unwrap_or_default())
}

fn write_key(reply: &mut Writer, command: &Command, &KeySpec(place, access): &KeySpec) {
    reply.map(3);
    reply.bulk("flags");
    write_access(reply, access);
    reply.bulk("begin_search");
    match place {
        Place::At(index)
        | Place::From { first: index, .. }
        | Place::CountedAt(index)
        | Place::PairsCountedAt(index) => {
            write_rule(reply, "index", &[("index", index as i64)]);
        }
        // The shortest request ends with the keyword, a key and an ID.
        Place::Streams => write_keyword(reply, "STREAMS", i64::from(command.spec.arity.abs()) - 3),
        Place::Option { keyword, first } => write_keyword(reply, keyword, first as i64),
        Place::SortTarget | Place::SortPatterns => write_rule(reply, "unknown", &[]),
    }
    reply.bulk("find_keys");
    let range = |last, step, limit| [("lastkey", last), ("keystep", step), ("limit", limit)];
    let counted = |step| [("keynumidx", 0), ("firstkey", 1), ("keystep", step)];
    let (kind, figures) = match place {
        Place::At(_) | Place::Option { .. } => ("range", range(0, 1, 0)),
        Place::From { step, spare, .. } => ("range", range(-1 - spare as i64, step as i64, 0)),
        Place::SortTarget | Place::SortPatterns => return write_rule(reply, "unknown", &[]),
        Place::Streams => ("range", range(-1, 1, 2)),
        Place::CountedAt(_) => ("keynum", counted(1)),
        Place::PairsCountedAt(_) => ("keynum", counted(2)),
    };
    write_rule(reply, kind, &figures);
}

fn write_keyword(reply: &mut Writer, keyword: &str, first: i64) {
    begin_rule(reply, "keyword", 2);
    ["keyword", keyword, "startfrom"]
        .iter()
        .for_each(|word| reply.bulk(word));
    reply.integer(first);
}

fn begin_rule(reply: &mut Writer, kind: &str, field_count: usize) {
    reply.map(2);
    ["type", kind, "spec"]
        .iter()
        .for_each(|word| reply.bulk(word));
    reply.map(field_count);
}

fn write_rule(reply: &mut Writer, kind: &str, figures: &[(&str, i64)]) {
    begin_rule(reply, kind, figures.len());
    for (name, figure) in figures {
        reply.bulk(name);
        reply.integer(*figure);
    }
}
