//! Looking at a list.

use super::reply::{write_end, write_item, write_items};
use super::{arguments, errors};
use crate::command::parse::{integer, is};
use crate::command::{Context, Error};
use crate::value::list::{End, List};

pub fn llen(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let len = match context.keys.find_to_read(args[1]) {
        Some(key) => context.keys.list(key)?.len(),
        None => 0,
    };
    context.reply.unsigned(len as u64);
    Ok(())
}

pub fn lindex(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let Context { keys, reply, .. } = context;
    let Some(key) = keys.find_to_read(args[1]) else {
        reply.null_bulk();
        return Ok(());
    };
    let list = keys.list(key)?;
    let Some(index) = arguments::index(args[2], list.len())? else {
        reply.null_bulk();
        return Ok(());
    };
    let rest = if index + 1 == list.len() {
        write_end(reply, list, End::Right)
    } else {
        let item = list.items_from(index).next();
        write_item(
            reply,
            list,
            index,
            item.expect("the index is within the list"),
        )
    };
    if let Some(rest) = rest {
        context.continue_with(rest);
    }
    Ok(())
}

pub fn lrange(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let (first, last) = (integer(args[2])?, integer(args[3])?);
    let Some(key) = context.keys.find_to_read(args[1]) else {
        context.reply.array(0);
        return Ok(());
    };
    let list = context.keys.list(key)?;
    let range = arguments::span(first, last, list.len());
    if let Some(unsent) = write_items(&mut context.reply, list, range, End::Left) {
        context.continue_with(unsent);
    }
    Ok(())
}

pub fn lpos(Context { keys, reply, .. }: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let search = Search::parse(&args[3..])?;
    let key = keys.find_to_read(args[1]);
    let list = key.map(|key| keys.list(key)).transpose()?;
    let mut indices = list
        .into_iter()
        .flat_map(|list| positions(list, args[2], search.from, search.most_compared))
        .skip(search.rank - 1);
    if let Some(count) = search.count {
        let mark = reply.begin();
        let mut written = 0;
        for index in indices.take(count) {
            reply.unsigned(index as u64);
            written += 1;
        }
        reply.end_array(mark, written);
    } else if let Some(index) = indices.next() {
        reply.unsigned(index as u64);
    } else {
        reply.null_bulk();
    }
    Ok(())
}

/// The indices of the items that equal `wanted`, among the `most_compared` nearest to one end.
pub fn positions(
    list: &List,
    wanted: &[u8],
    from: End,
    most_compared: usize,
) -> impl Iterator<Item = usize> {
    let len = list.len();
    let items = list.items(from).take(most_compared).enumerate();
    items
        .filter(move |&(_, item)| item == wanted)
        .map(move |(distance, _)| match from {
            End::Left => distance,
            End::Right => len - 1 - distance,
        })
}

/// Zero stands for no limit.
pub fn limit(count: usize) -> usize {
    if count == 0 { usize::MAX } else { count }
}

struct Search {
    from: End,
    rank: usize,
    count: Option<usize>,
    most_compared: usize,
}

impl Search {
    fn parse(options: &[&[u8]]) -> Result<Self, Error> {
        let mut search = Self {
            from: End::Left,
            rank: 1,
            count: None,
            most_compared: usize::MAX,
        };
        for option in options.chunks(2) {
            match *option {
                [word, rank] if is(word, "RANK") => {
                    (search.from, search.rank) = arguments::directed_count(rank)?;
                    if search.rank == 0 {
                        return Err(errors::ZERO_RANK);
                    }
                }
                [word, count] if is(word, "COUNT") => {
                    let count = arguments::count(count, 0).ok_or(errors::NEGATIVE_COUNT)?;
                    search.count = Some(limit(count));
                }
                [word, count] if is(word, "MAXLEN") => {
                    let count = arguments::count(count, 0).ok_or(errors::NEGATIVE_MAXLEN)?;
                    search.most_compared = limit(count);
                }
                _ => return Err(Error::SYNTAX),
            }
        }
        Ok(search)
    }
}
