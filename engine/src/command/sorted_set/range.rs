//! `ZRANGE`, its older forms, and `ZRANGESTORE`.

use super::bounds::{Bounds, By};
use super::combine::Outcome;
use super::errors;
use crate::command::members::read;
use crate::command::members::rows::{Row, write_array};
use crate::command::parse::{integer, is};
use crate::command::{Context, Error};
use crate::value::members::Run;
use crate::value::sorted_set::{SortedSet, score};

/// What the name of an older command says: by what it ranges, and whether in reverse.
pub type Form = Option<(By, bool)>;

struct Request<'a> {
    bounds: Bounds<'a>,
    is_reversed: bool,
    offset: i64,
    /// A negative one is none.
    limit: i64,
    with_scores: bool,
}

impl<'a> Request<'a> {
    /// `args` starts at the bounds.
    fn parse(args: &[&'a [u8]], form: Form, stores: bool) -> Result<Self, Error> {
        let (mut by, mut is_reversed) = form.unzip();
        let (mut words, mut offset, mut limit, mut with_scores) = (&args[2..], 0, -1, false);
        while let Some(word) = words.split_off_first() {
            match words {
                _ if is(word, "WITHSCORES") && !stores => with_scores = true,
                [first, count, rest @ ..] if is(word, "LIMIT") => {
                    (offset, limit, words) = (integer(first)?, integer(count)?, rest)
                }
                _ if is(word, "REV") && is_reversed.is_none() => is_reversed = Some(true),
                _ if is(word, "BYSCORE") && by.is_none() => by = Some(By::Score),
                _ if is(word, "BYLEX") && by.is_none() => by = Some(By::Name),
                _ => return Err(Error::SYNTAX),
            }
        }
        let (by, is_reversed) = (by.unwrap_or(By::Rank), is_reversed == Some(true));
        let bounds = match by {
            By::Rank if limit != -1 => return Err(errors::LIMIT_BY_RANK),
            By::Name if with_scores => return Err(errors::SCORES_BY_NAME),
            By::Score | By::Name if is_reversed => Bounds::parse(by, args[1], args[0])?,
            _ => Bounds::parse(by, args[0], args[1])?,
        };
        Ok(Self {
            bounds,
            is_reversed,
            offset,
            limit,
            with_scores,
        })
    }

    fn run<'s>(&self, set: &'s SortedSet) -> Run<'s> {
        let ranks = self.bounds.ranks(set);
        if let Bounds::Ranks(..) = self.bounds {
            return set.run().reversed_if(self.is_reversed).slice(ranks);
        }
        let [offset, limit] =
            [self.offset, self.limit].map(|it| usize::try_from(it).unwrap_or(usize::MAX));
        set.run()
            .slice(ranks)
            .reversed_if(self.is_reversed)
            .slice(offset..offset.saturating_add(limit))
    }
}

pub fn range(context: &mut Context, args: &[&[u8]], form: Form) -> Result<(), Error> {
    let Context { keys, reply, .. } = context;
    let (request, missing) = (
        Request::parse(&args[2..], form, false)?,
        SortedSet::default(),
    );
    let set = read(keys, args[1])?.unwrap_or(&missing);
    let row = if request.with_scores {
        Row::NameAndScore.paired_in(reply)
    } else {
        Row::Name
    };
    context.continuation = write_array(reply, &request.run(set), row);
    Ok(())
}

pub fn zrangestore(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let (request, missing) = (
        Request::parse(&args[3..], None, true)?,
        SortedSet::default(),
    );
    let set = read(&mut context.keys, args[2])?.unwrap_or(&missing);
    let run = request.run(set).reversed_if(request.is_reversed);
    let outcome = Outcome::of(run.iter().map(|entry| (entry.name, score(entry.tail))));
    outcome.store(context, args[1], "zrangestore");
    Ok(())
}
