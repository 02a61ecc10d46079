//! Reading scores, ranks and counts.

use super::bounds::{Bounds, By};
use super::remove::End;
use crate::command::members::rows::Row;
use crate::command::members::{random, read, scan};
use crate::command::parse::is;
use crate::command::{Context, Error};
use crate::value::sorted_set::SortedSet;

pub fn zcard(Context { keys, reply, .. }: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    reply.unsigned(read(keys, args[1])?.map_or(0, SortedSet::len) as u64);
    Ok(())
}

pub fn zscore(Context { keys, reply, .. }: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let set = read::<SortedSet>(keys, args[1])?;
    for member in &args[2..] {
        match set.and_then(|set| set.score(member)) {
            Some(score) => reply.double(score),
            None => reply.null_bulk(),
        }
    }
    Ok(())
}

pub fn zmscore(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    context.reply.array(args.len() - 2);
    zscore(context, args)
}

pub fn rank(
    Context { keys, reply, .. }: &mut Context,
    args: &[&[u8]],
    from: End,
) -> Result<(), Error> {
    let with_score = match args[3..] {
        [] => false,
        [word] if is(word, "WITHSCORE") => true,
        [_] => return Err(Error::SYNTAX),
        _ => {
            return Err(Error::arity(if from == End::Min {
                "zrank"
            } else {
                "zrevrank"
            }));
        }
    };
    let set = read::<SortedSet>(keys, args[1])?;
    let found = set.and_then(|set| {
        let score = set.score(args[2])?;
        let rank = set.rank((args[2], score));
        Some((
            if from == End::Min {
                rank
            } else {
                set.len() - 1 - rank
            } as u64,
            score,
        ))
    });
    match (found, with_score) {
        (None, false) => reply.null_bulk(),
        (None, true) => reply.null_array(),
        (Some((rank, _)), false) => reply.unsigned(rank),
        (Some((rank, score)), true) => {
            reply.array(2);
            reply.unsigned(rank);
            reply.double(score);
        }
    }
    Ok(())
}

pub fn count(
    Context { keys, reply, .. }: &mut Context,
    args: &[&[u8]],
    by: By,
) -> Result<(), Error> {
    let bounds = Bounds::parse(by, args[2], args[3])?;
    reply.unsigned(read(keys, args[1])?.map_or(0, |set| bounds.ranks(set).len()) as u64);
    Ok(())
}

pub fn zrandmember(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let request = random::parse(&args[2..], "WITHSCORES", Row::NameAndScore)?;
    let set = read(&mut context.keys, args[1])?;
    context.continuation = random::write(&mut context.reply, set, SortedSet::run, request);
    Ok(())
}

pub fn zscan(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    scan::scan(
        context,
        args,
        Row::NameAndScore,
        SortedSet::scan,
        |_, _, _| false,
    )
}
