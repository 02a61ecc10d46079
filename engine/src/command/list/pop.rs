//! Taking items from an end, at once or after a wait.

use smallvec::SmallVec;

use super::reply::{write_end, write_items};
use super::{arguments, errors, push};
use crate::command::key::delete;
use crate::command::{Context, Error, Role};
use crate::config::EventClasses;
use crate::keyspace::{Effect, Key, Keyspace, Kind, Want};
use crate::value::list::{End, ListEffect};

pub fn pop(context: &mut Context, args: &[&[u8]], end: End) -> Result<(), Error> {
    let count = match args[2..] {
        [] => None,
        [count] => Some(arguments::count(count, 0).ok_or(errors::NEGATIVE_POP_COUNT)?),
        _ => return Err(Error::arity(pop_name(end))),
    };
    match (context.keys.find(args[1]), count) {
        (Some(key), None) => take_one(context, key, args[1], end)?,
        (Some(key), Some(count)) => take_many(context, key, args[1], end, count)?,
        (None, None) => context.reply.null_bulk(),
        (None, Some(_)) => context.reply.null_array(),
    }
    Ok(())
}

pub fn blocking_pop(context: &mut Context, args: &[&[u8]], end: End) -> Result<(), Error> {
    let names = &args[1..args.len() - 1];
    let timeout_ms = arguments::timeout_ms(args[args.len() - 1], context.keys.now_ms)?;
    let Some((key, name)) = first_existing(&mut context.keys, names) else {
        wait(context, names, timeout_ms, args);
        return Ok(());
    };
    context.reply.array(2);
    context.reply.bulk(name);
    take_one(context, key, name, end)
}

pub fn lmpop(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    if !MultiPop::parse(&args[1..])?.serve(context)? {
        context.reply.null_array();
    }
    Ok(())
}

pub fn blmpop(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let request = MultiPop::parse(&args[2..])?;
    let timeout_ms = arguments::timeout_ms(args[1], context.keys.now_ms)?;
    if !request.serve(context)? {
        wait(context, request.names, timeout_ms, args);
    }
    Ok(())
}

pub fn lmove(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    Move::parse(args)?.run(context)
}

pub fn rpoplpush(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    Move::right_to_left(args).run(context)
}

pub fn blmove(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    Move::parse(args)?.run_or_wait(context, args)
}

pub fn brpoplpush(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    Move::right_to_left(args).run_or_wait(context, args)
}

struct MultiPop<'a> {
    names: &'a [&'a [u8]],
    end: End,
    count: usize,
}

impl<'a> MultiPop<'a> {
    /// `args` starts at the number of keys.
    fn parse(args: &'a [&'a [u8]]) -> Result<Self, Error> {
        let (names, end, count) = arguments::multi_pop(args, arguments::end)?;
        Ok(Self { names, end, count })
    }

    /// Returns whether there was a list to pop from.
    fn serve(&self, context: &mut Context) -> Result<bool, Error> {
        let Some((key, name)) = first_existing(&mut context.keys, self.names) else {
            return Ok(false);
        };
        context.reply.array(2);
        context.reply.bulk(name);
        take_many(context, key, name, self.end, self.count)?;
        Ok(true)
    }
}

struct Move<'a> {
    source: &'a [u8],
    destination: &'a [u8],
    from: End,
    to: End,
}

impl<'a> Move<'a> {
    fn right_to_left(args: &[&'a [u8]]) -> Self {
        Self {
            source: args[1],
            destination: args[2],
            from: End::Right,
            to: End::Left,
        }
    }

    fn parse(args: &[&'a [u8]]) -> Result<Self, Error> {
        Ok(Self {
            from: arguments::end(args[3])?,
            to: arguments::end(args[4])?,
            ..Self::right_to_left(args)
        })
    }

    fn run_or_wait(&self, context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
        let timeout_ms = arguments::timeout_ms(args[args.len() - 1], context.keys.now_ms)?;
        if context.may_block && context.keys.find(self.source).is_none() {
            context.block(
                Role::Moves,
                timeout_ms,
                [(self.source, Want::Holds(Kind::List))],
                args,
            );
            return Ok(());
        }
        self.run(context)
    }

    fn run(&self, context: &mut Context) -> Result<(), Error> {
        let Context { keys, reply, .. } = context;
        let Some(source) = keys.find(self.source) else {
            reply.null_bulk();
            return Ok(());
        };
        let item = keys.list(source)?.peek(self.from).expect(NEVER_EMPTY);
        let item = SmallVec::<[u8; 256]>::from_slice(item);
        let destination = keys.find(self.destination);
        // The push comes first, so a list of one that is moved onto itself is not deleted.
        push::add(keys, destination, self.destination, self.to, &[&item])?;
        take_one(context, source, self.source, self.from)
    }
}

const NEVER_EMPTY: &str = "an emptied list is deleted";

/// The name of the command, and of its event.
fn pop_name(end: End) -> &'static str {
    match end {
        End::Left => "lpop",
        End::Right => "rpop",
    }
}

fn first_existing<'a>(keys: &mut Keyspace, names: &[&'a [u8]]) -> Option<(Key, &'a [u8])> {
    names
        .iter()
        .find_map(|&name| Some((keys.find(name)?, name)))
}

fn wait(context: &mut Context, names: &[&[u8]], timeout_ms: Option<u64>, args: &[&[u8]]) {
    if context.may_block {
        let wants = names.iter().map(|&name| (name, Want::Holds(Kind::List)));
        context.block(Role::Takes, timeout_ms, wants, args);
    } else {
        context.reply.null_array();
    }
}

#[inline]
fn take_one(context: &mut Context, key: Key, name: &[u8], end: End) -> Result<(), Error> {
    if let Some(rest) = write_end(&mut context.reply, context.keys.list(key)?, end) {
        context.continue_with(rest);
    }
    remove(&mut context.keys, key, name, end, 1)
}

fn take_many(
    context: &mut Context,
    key: Key,
    name: &[u8],
    end: End,
    most: usize,
) -> Result<(), Error> {
    let list = context.keys.list(key)?;
    let count = most.min(list.len());
    let range = match end {
        End::Left => 0..count,
        End::Right => list.len() - count..list.len(),
    };
    if let Some(unsent) = write_items(&mut context.reply, list, range, end) {
        context.continue_with(unsent);
    }
    if count > 0 {
        remove(&mut context.keys, key, name, end, count)?;
    }
    Ok(())
}

#[inline]
fn remove(keys: &mut Keyspace, key: Key, name: &[u8], end: End, count: usize) -> Result<(), Error> {
    let is_emptied = count == keys.list(key)?.len();
    keys.notify(EventClasses::LIST, pop_name(end), name);
    if is_emptied {
        delete(keys, key, name);
    } else {
        keys.apply(key, &Effect::List(ListEffect::Pop { end, count }));
    }
    Ok(())
}
