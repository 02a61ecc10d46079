//! `XREDRIVE`: sending dead letters back to the groups that gave them up.

use super::letters::ORIGIN;
use crate::command::parse::{canonical_integer, is};
use crate::command::stream::blocks::{Blocks, MAX_SLICES};
use crate::command::stream::target::{GroupTarget, Target};
use crate::command::stream::{error, ids};
use crate::command::{Context, Error, TABLE};
use crate::config::Config;
use crate::keyspace::Keyspace;
use crate::stats::Remark;
use crate::value::stream::entries::Entries;
use crate::value::stream::{
    CountChange, GroupEffect, OrderEffect, StreamEffect, StreamId, Tag, Tagged, texts,
};

struct Letter<'a> {
    id: StreamId,
    /// Those of its entry. There are none if that was trimmed before it became a letter.
    fields: &'a [&'a [u8]],
    stream: &'a [u8],
    group: &'a [u8],
    source_id: StreamId,
}

impl<'a> Letter<'a> {
    /// The server's fields are the last ones, so an entry's own may have any name.
    fn parse(id: StreamId, texts: &'a [&'a [u8]]) -> Option<Self> {
        let (fields, origin) = texts.split_last_chunk::<8>()?;
        let names = origin.iter().step_by(2).copied();
        names.eq(ORIGIN.map(str::as_bytes)).then_some(Self {
            id,
            fields,
            stream: origin[1],
            group: origin[3],
            source_id: ids::id(origin[5]).ok()?,
        })
    }
}

pub fn xredrive(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let limit = match args[2..] {
        [] => usize::MAX,
        [word, count] if is(word, "COUNT") => {
            let count = canonical_integer(count).filter(|it| *it > 0);
            count.ok_or(error::REDRIVE_COUNT)? as usize
        }
        _ => return Err(Error::SYNTAX),
    };
    let Some(target) = Target::find(&mut context.keys, args[1])? else {
        context.reply.integer(0);
        return Ok(());
    };
    let (keys, host) = (&mut context.keys, &*context.shared.host);
    let user = context
        .users
        .get(context.user)
        .filter(|it| !it.may_do_everything());
    let command = TABLE.find(b"xredrive").expect("it is in the table");
    let letters = target.stream(keys).entries().clone();

    // All that can fail comes before the first change.
    let mut plan = Vec::new();
    for_each_entry(Blocks::new(host), &letters, |blocks, letter| {
        if let Some(letter) = letter {
            if let Some(Err(denial)) = user.map(|it| it.check(command, &[args[0], letter.stream])) {
                let error = Error::join(&[b"NOPERM ", &denial.explain()]);
                context.remarks.push(Remark::Denied(denial));
                return Err(error);
            }
            if letter.stream != target.name {
                plan.extend(Step::of(keys, blocks, &letter)?);
            }
        }
        // The answer 0 says that no letter can be sent.
        Ok(plan.is_empty() || (plan.len() < limit && blocks.slices() < MAX_SLICES))
    })?;
    let sent = plan
        .iter()
        .filter(|step| step.perform(keys, context.config));
    let ids: Vec<_> = sent.map(|step| step.letter).collect();
    if !ids.is_empty() {
        target.apply(keys, StreamEffect::Delete { ids: &ids });
        target.notify(keys, "xdel");
    }
    context.reply.unsigned(ids.len() as u64);
    Ok(())
}

/// Oldest first, for as long as `visit` returns true. It gets `None` for one that is no letter.
fn for_each_entry(
    mut blocks: Blocks,
    entries: &Entries,
    mut visit: impl FnMut(&mut Blocks, Option<Letter>) -> Result<bool, Error>,
) -> Result<(), Error> {
    let (mut next, mut resp) = (Some(StreamId::MIN), Vec::new());
    while let Some(first) = next
        && let Some(block) = blocks.read(entries, first)?
    {
        let mut reader = block.entries.reader();
        for id in block.entries.ids(first, block.last) {
            resp.clear();
            reader.write_entry(id, &mut resp);
            let texts: Vec<_> = texts(&resp).collect();
            if !visit(&mut blocks, Letter::parse(id, &texts))? {
                return Ok(());
            }
        }
        next = block.last.next();
    }
    Ok(())
}

/// What is to be done about one letter.
struct Step {
    letter: StreamId,
    stream: Box<[u8]>,
    way: Way,
}

enum Way {
    /// Its entry is still there.
    Again {
        group: Box<[u8]>,
        id: StreamId,
        tag: Tag,
    },
    Anew(Vec<Box<[u8]>>),
}

impl Step {
    /// `None` if the letter has nowhere to go, or nothing to send.
    fn of(
        keys: &mut Keyspace,
        blocks: &mut Blocks,
        letter: &Letter,
    ) -> Result<Option<Self>, Error> {
        let (Ok(source), [_, ..]) = (Target::find(keys, letter.stream), letter.fields) else {
            return Ok(None);
        };
        let stream = source.map(|it| it.stream(keys));
        let way = match stream {
            Some(stream) if has_entry(blocks, stream.entries(), letter)? => {
                let Some(group) = stream.group(letter.group) else {
                    return Ok(None);
                };
                let field = group.order().and_then(|it| it.field());
                Way::Again {
                    group: letter.group.into(),
                    id: letter.source_id,
                    tag: field.map_or(Tag::NONE, |it| Tag::of(letter.fields.iter().copied(), it)),
                }
            }
            Some(stream) if stream.counters().last_id == StreamId::MAX => return Ok(None),
            _ => Way::Anew(letter.fields.iter().map(|it| (*it).into()).collect()),
        };
        Ok(Some(Self {
            letter: letter.id,
            stream: letter.stream.into(),
            way,
        }))
    }

    /// Returns false if the steps before it have used up its stream's IDs.
    fn perform(&self, keys: &mut Keyspace, config: &Config) -> bool {
        let found = Target::find(keys, &self.stream).expect("it holds no other type");
        let source = found.unwrap_or_else(|| Target::create(keys, config, &self.stream));
        match &self.way {
            Way::Again { group, id, tag } => {
                let target = source.with_group(keys, group).expect("it was just found");
                make_due(keys, target, *id, *tag);
                source.notify(keys, "xredrive");
            }
            Way::Anew(fields) => {
                let Some(next) = source.stream(keys).counters().last_id.next() else {
                    return false;
                };
                let id = next.max(StreamId::new(keys.id_ms(), 0));
                let fields = &Vec::from_iter(fields.iter().map(|it| &**it));
                source.append(keys, config, id, fields);
                source.notify(keys, "xadd");
            }
        }
        true
    }
}

/// A stream that was made anew may have another entry under the same ID.
fn has_entry(blocks: &mut Blocks, entries: &Entries, letter: &Letter) -> Result<bool, Error> {
    let (id, mut resp) = (letter.source_id, Vec::new());
    if entries.contains(id)
        && let Some(block) = blocks.read(entries, id)?
    {
        block.entries.reader().write_entry(id, &mut resp);
    }
    Ok(texts(&resp).eq(letter.fields.iter().copied()))
}

fn make_due(keys: &mut Keyspace, target: GroupTarget, id: StreamId, tag: Tag) {
    let (group, ids, tags) = (target.group(keys), &[id], &[tag.0]);
    // Only a retry policy hands out what is released, and it knows nothing of lines.
    let is_retried = group.retry().is_some() && group.order().is_none_or(|it| it.is_lifted());
    let change = match is_retried || group.pending.get(id).is_some() {
        true => GroupEffect::Release {
            ids,
            count: CountChange::Set(0),
        },
        false => GroupEffect::Order(OrderEffect::List(Tagged { ids, tags })),
    };
    target.apply(keys, change);
}
