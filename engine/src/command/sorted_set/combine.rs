//! Unions, intersections and differences. A plain set takes part with scores of 1.

use ahash::AHashMap;
use ringtide_resp::Protocol;

use super::{bounds, errors};
use crate::command::members::names::Copied;
use crate::command::members::rows::Row;
use crate::command::parse::{integer, is};
use crate::command::set::{Operation, cardinality_limit};
use crate::command::{Context, Error, members};
use crate::config::EventClasses;
use crate::keyspace::{Effect, Keyspace, Kind, Value};
use crate::value::sorted_set::{Scored, SortedSet, SortedSetEffect, score};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Aggregate {
    Sum,
    Min,
    Max,
    /// The sum of the weights alone.
    Count,
}

/// Infinities that cancel out, or are weighted with 0, give 0.
fn number(score: f64) -> f64 {
    if score.is_nan() { 0.0 } else { score }
}

impl Aggregate {
    fn parse(word: &[u8]) -> Result<Self, Error> {
        let all = [
            ("SUM", Self::Sum),
            ("MIN", Self::Min),
            ("MAX", Self::Max),
            ("COUNT", Self::Count),
        ];
        all.into_iter()
            .find_map(|(keyword, it)| is(word, keyword).then_some(it))
            .ok_or(Error::SYNTAX)
    }

    fn weigh(self, score: f64, source: &Source) -> f64 {
        if self == Self::Count {
            source.weight
        } else {
            score * source.weight
        }
    }

    fn join(self, total: f64, score: f64) -> f64 {
        match self {
            Self::Sum | Self::Count => number(total + score),
            Self::Min => total.min(score),
            Self::Max => total.max(score),
        }
    }
}

struct Source<'k> {
    /// A set or a sorted set, unless it is missing.
    value: Option<&'k Value>,
    weight: f64,
}

impl<'k> Source<'k> {
    fn len(&self) -> usize {
        match self.value {
            Some(Value::SortedSet(set)) => set.len(),
            Some(Value::Set(set)) => set.len(),
            _ => 0,
        }
    }

    fn score(&self, member: &[u8]) -> Option<f64> {
        match self.value? {
            Value::SortedSet(set) => set.score(member),
            Value::Set(set) => set.contains(member).then_some(1.0),
            _ => None,
        }
    }

    fn members(&self) -> impl Iterator<Item = Scored<'k>> + use<'k> {
        let (run, has_scores) = match self.value {
            Some(Value::SortedSet(set)) => (Some(set.run()), true),
            Some(Value::Set(set)) => (Some(set.run()), false),
            _ => (None, false),
        };
        let entries = run.into_iter().flat_map(|run| run.iter());
        entries.map(move |entry| (entry.name, if has_scores { score(entry.tail) } else { 1.0 }))
    }
}

struct Request<'k> {
    sources: Vec<Source<'k>>,
    aggregate: Aggregate,
}

impl<'k> Request<'k> {
    /// Takes the number of keys and the keys off `words`.
    fn open(keys: &'k mut Keyspace, command: &[u8], words: &mut &[&[u8]]) -> Result<Self, Error> {
        let key_count @ 1.. = integer(words[0])? else {
            return Err(errors::no_input(command));
        };
        let names;
        (names, *words) = words[1..]
            .split_at_checked(key_count as usize)
            .ok_or(Error::SYNTAX)?;
        let mut found = Vec::with_capacity(names.len());
        for name in names {
            let key = keys.find_to_read(name);
            if key.is_some_and(|key| !matches!(keys.value(key).kind(), Kind::Set | Kind::SortedSet))
            {
                return Err(Error::WRONG_TYPE);
            }
            found.push(key);
        }
        let keys = &*keys;
        let sources = found.into_iter().map(|key| Source {
            value: key.map(|key| keys.value(key)),
            weight: 1.0,
        });
        Ok(Self {
            sources: sources.collect(),
            aggregate: Aggregate::Sum,
        })
    }

    /// Returns whether they ask for scores.
    fn read_options(
        &mut self,
        mut words: &[&[u8]],
        operation: Operation,
        stores: bool,
    ) -> Result<bool, Error> {
        let (weighs, mut with_scores) = (operation != Operation::Difference, false);
        while let Some(word) = words.split_off_first() {
            if weighs && is(word, "WEIGHTS") {
                let weights = words.split_off(..self.sources.len()).ok_or(Error::SYNTAX)?;
                for (source, weight) in self.sources.iter_mut().zip(weights) {
                    source.weight = bounds::score(weight).ok_or(errors::BAD_WEIGHT)?;
                }
            } else if weighs && is(word, "AGGREGATE") {
                self.aggregate = Aggregate::parse(words.split_off_first().ok_or(Error::SYNTAX)?)?;
            } else if !stores && is(word, "WITHSCORES") {
                with_scores = true;
            } else {
                return Err(Error::SYNTAX);
            }
        }
        Ok(with_scores)
    }

    fn intersection(mut self) -> impl Iterator<Item = Scored<'k>> {
        self.sources.sort_by_key(Source::len);
        let Self { sources, aggregate } = self;
        sources[0].members().filter_map(move |(member, score)| {
            let first = number(aggregate.weigh(score, &sources[0]));
            let join = |total, source: &Source| {
                Some(aggregate.join(total, aggregate.weigh(source.score(member)?, source)))
            };
            Some((member, sources[1..].iter().try_fold(first, join)?))
        })
    }

    fn union(mut self) -> Vec<Scored<'k>> {
        self.sources.sort_by_key(Source::len);
        let mut totals = AHashMap::with_capacity(self.sources.last().map_or(0, Source::len));
        for source in &self.sources {
            for (member, score) in source.members() {
                let score = number(self.aggregate.weigh(score, source));
                totals
                    .entry(member)
                    .and_modify(|total| *total = self.aggregate.join(*total, score))
                    .or_insert(score);
            }
        }
        totals.into_iter().collect()
    }

    /// From the lowest score to the highest.
    fn combine(self, operation: Operation) -> Vec<Scored<'k>> {
        let mut members = match operation {
            Operation::Union => self.union(),
            Operation::Intersection => self.intersection().collect(),
            Operation::Difference => {
                let is_kept = |(member, _): &Scored| {
                    self.sources[1..]
                        .iter()
                        .all(|it| it.score(member).is_none())
                };
                self.sources[0].members().filter(is_kept).collect()
            }
        };
        members.sort_unstable_by(|a, b| {
            (a.1 + 0.0)
                .total_cmp(&(b.1 + 0.0))
                .then_with(|| a.0.cmp(b.0))
        });
        members
    }
}

/// Members that no longer borrow from their keys, of which one may be the destination.
pub struct Outcome(Copied, Vec<f64>);

impl Outcome {
    pub fn of<'a>(members: impl IntoIterator<Item = Scored<'a>>) -> Self {
        let mut scores = Vec::new();
        let names = members
            .into_iter()
            .inspect(|member| scores.push(member.1))
            .map(|member| member.0);
        Self(names.collect(), scores)
    }

    pub fn store(self, context: &mut Context, name: &[u8], event: &str) {
        let (members, limits) = (
            &self.0.names().zip(self.1).collect::<Vec<_>>(),
            SortedSet::limits(context.config),
        );
        let fill = Effect::SortedSet(SortedSetEffect::Put { members, limits });
        members::store(
            context,
            name,
            (Kind::SortedSet, members.len()),
            &fill,
            (EventClasses::SORTED_SET, event),
        );
    }
}

pub fn show(
    Context { keys, reply, .. }: &mut Context,
    args: &[&[u8]],
    operation: Operation,
) -> Result<(), Error> {
    let mut words = &args[1..];
    let mut request = Request::open(keys, args[0], &mut words)?;
    let with_scores = request.read_options(words, operation, false)?;
    let members = request.combine(operation);
    let row = if with_scores {
        Row::NameAndScore.paired_in(reply)
    } else {
        Row::Name
    };
    row.array(reply, members.len());
    for (member, score) in members {
        if with_scores && reply.protocol() == Protocol::Resp3 {
            reply.array(2);
        }
        reply.bulk(member);
        if with_scores {
            reply.double(score);
        }
    }
    Ok(())
}

pub fn store(context: &mut Context, args: &[&[u8]], operation: Operation) -> Result<(), Error> {
    let mut words = &args[2..];
    let mut request = Request::open(&mut context.keys, args[0], &mut words)?;
    request.read_options(words, operation, true)?;
    let event = match operation {
        Operation::Union => "zunionstore",
        Operation::Intersection => "zinterstore",
        Operation::Difference => "zdiffstore",
    };
    Outcome::of(request.combine(operation)).store(context, args[1], event);
    Ok(())
}

pub fn zintercard(Context { keys, reply, .. }: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let mut words = &args[1..];
    let request = Request::open(keys, args[0], &mut words)?;
    reply.unsigned(
        request
            .intersection()
            .take(cardinality_limit(words)?)
            .count() as u64,
    );
    Ok(())
}
