//! `XLEN`, `XRANGE` and `XREVRANGE`.

use super::ids;
use super::reply::{Gaps, Span};
use super::target::Target;
use crate::command::parse::{integer, is};
use crate::command::{Context, Error};
use crate::value::stream::StreamId;
use crate::value::stream::entries::Direction;

pub fn xlen(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let target = Target::find_to_read(&mut context.keys, args[1])?;
    let len = target.map_or(0, |target| target.stream(&context.keys).entries().len());
    context.reply.unsigned(len);
    Ok(())
}

pub fn xrange(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let bounds = (ids::range_start(args[2])?, ids::range_end(args[3])?);
    range(context, args, bounds, Direction::Forward)
}

pub fn xrevrange(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let bounds = (ids::range_start(args[3])?, ids::range_end(args[2])?);
    range(context, args, bounds, Direction::Backward)
}

fn range(
    context: &mut Context,
    args: &[&[u8]],
    bounds: (StreamId, StreamId),
    direction: Direction,
) -> Result<(), Error> {
    let mut limit = u64::MAX;
    for option in args[4..].chunks(2) {
        match *option {
            [word, count] if is(word, "COUNT") => limit = integer(count)?.max(0) as u64,
            _ => return Err(Error::SYNTAX),
        }
    }

    match Target::find_to_read(&mut context.keys, args[1])? {
        None => context.reply.array(0),
        Some(_) if limit == 0 => context.reply.null_array(),
        Some(target) => {
            let entries = target.stream(&context.keys).entries();
            let mut gaps = Gaps::default();
            gaps.span(
                &mut context.reply,
                entries,
                Span::new(entries, bounds, direction, limit),
            );
            gaps.finish(context);
        }
    }
    Ok(())
}
