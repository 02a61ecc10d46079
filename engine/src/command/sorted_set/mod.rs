//! The commands on sorted sets.

mod add;
mod bounds;
mod combine;
mod errors;
mod range;
mod read;
mod remove;

pub use self::bounds::score;

use self::bounds::By;
use self::remove::End::{Max, Min};
use super::members::key_specs::{
    DELETES, DESTINATION, MEASURES, POPS, READS, READS_AND_UPDATES, UPDATES, each, popped, read,
};
use super::set::Operation::{Difference, Intersection, Union};
use super::spec::{Categories, KeySpec, KeyedHandler, Place, Spec, flags};

const POPS_BEFORE_TIMEOUT: &[KeySpec] = &[popped(each(1, 1))];
const COMBINES: &[KeySpec] = &[read(Place::CountedAt(1))];
const STORES: &[KeySpec] = &[DESTINATION, read(Place::CountedAt(2))];

const fn sorted(name: &'static str, arity: i32, handler: KeyedHandler) -> Spec {
    Spec::keyed(name, arity, handler).categories(Categories::SORTED_SET)
}

pub const COMMANDS: &[Spec] = &[
    sorted("zadd", -4, add::zadd).flags(flags!(Flags: WRITE | DENYOOM | FAST)).keys(UPDATES).doc("key [NX|XX] [GT|LT] [CH] [INCR] score member [score member ...]", "Gives members a score, and adds those that are new."),
    sorted("zincrby", 4, add::zincrby).flags(flags!(Flags: WRITE | DENYOOM | FAST)).keys(READS_AND_UPDATES).doc("key increment member", "Adds to the score of a member."),
    sorted("zrem", -3, remove::zrem).flags(flags!(Flags: WRITE | FAST)).keys(DELETES).doc("key member [member ...]", "Removes members from a sorted set."),
    sorted("zremrangebyrank", 4, |context, args| remove::remove_range(context, args, By::Rank)).flags(flags!(Flags: WRITE)).keys(DELETES).doc("key start stop", "Removes the members from one rank to another."),
    sorted("zremrangebyscore", 4, |context, args| remove::remove_range(context, args, By::Score)).flags(flags!(Flags: WRITE)).keys(DELETES).doc("key min max", "Removes the members from one score to another."),
    sorted("zremrangebylex", 4, |context, args| remove::remove_range(context, args, By::Name)).flags(flags!(Flags: WRITE)).keys(DELETES).doc("key min max", "Removes the members from one name to another."),
    sorted("zpopmin", -2, |context, args| remove::pop(context, args, Min)).flags(flags!(Flags: WRITE | FAST)).keys(POPS).doc("key [count]", "Takes the members with the lowest scores."),
    sorted("zpopmax", -2, |context, args| remove::pop(context, args, Max)).flags(flags!(Flags: WRITE | FAST)).keys(POPS).doc("key [count]", "Takes the members with the highest scores."),
    sorted("zmpop", -4, remove::zmpop).flags(flags!(Flags: WRITE)).keys(&[popped(Place::CountedAt(1))]).doc("numkeys key [key ...] MIN|MAX [COUNT count]", "Takes members from the first of several sorted sets that has any."),
    sorted("bzpopmin", -3, |context, args| remove::blocking_pop(context, args, Min)).flags(flags!(Flags: WRITE | BLOCKING | FAST)).keys(POPS_BEFORE_TIMEOUT).doc("key [key ...] timeout", "Waits until one of the sorted sets has a member, and takes its lowest."),
    sorted("bzpopmax", -3, |context, args| remove::blocking_pop(context, args, Max)).flags(flags!(Flags: WRITE | BLOCKING | FAST)).keys(POPS_BEFORE_TIMEOUT).doc("key [key ...] timeout", "Waits until one of the sorted sets has a member, and takes its highest."),
    sorted("bzmpop", -5, remove::bzmpop).flags(flags!(Flags: WRITE | BLOCKING)).keys(&[popped(Place::CountedAt(2))]).doc("timeout numkeys key [key ...] MIN|MAX [COUNT count]", "Like ZMPOP, but waits for a member."),
    sorted("zcard", 2, read::zcard).flags(flags!(Flags: READONLY | FAST)).keys(MEASURES).doc("key", "Counts the members of a sorted set."),
    sorted("zscore", 3, read::zscore).flags(flags!(Flags: READONLY | FAST)).keys(READS).doc("key member", "Reads the score of a member."),
    sorted("zmscore", -3, read::zmscore).flags(flags!(Flags: READONLY | FAST)).keys(READS).doc("key member [member ...]", "Reads the scores of several members."),
    sorted("zrank", -3, |context, args| read::rank(context, args, Min)).flags(flags!(Flags: READONLY | FAST)).keys(READS).doc("key member [WITHSCORE]", "Gives a member's place, counted from the lowest score."),
    sorted("zrevrank", -3, |context, args| read::rank(context, args, Max)).flags(flags!(Flags: READONLY | FAST)).keys(READS).doc("key member [WITHSCORE]", "Gives a member's place, counted from the highest score."),
    sorted("zcount", 4, |context, args| read::count(context, args, By::Score)).flags(flags!(Flags: READONLY | FAST)).keys(READS).doc("key min max", "Counts the members from one score to another."),
    sorted("zlexcount", 4, |context, args| read::count(context, args, By::Name)).flags(flags!(Flags: READONLY | FAST)).keys(READS).doc("key min max", "Counts the members from one name to another."),
    sorted("zrandmember", -2, read::zrandmember).flags(flags!(Flags: READONLY | LONG_REPLY)).keys(READS).doc("key [count [WITHSCORES]]", "Draws members at random."),
    sorted("zscan", -3, read::zscan).flags(flags!(Flags: READONLY | LONG_REPLY)).keys(READS).doc("key cursor [MATCH pattern] [COUNT count]", "Goes through the members of a sorted set, some at a time."),
    sorted("zrange", -4, |context, args| range::range(context, args, None)).flags(flags!(Flags: READONLY | LONG_REPLY)).keys(READS).doc("key start stop [BYSCORE|BYLEX] [REV] [LIMIT offset count] [WITHSCORES]", "Reads the members in a range of ranks, scores or names."),
    sorted("zrevrange", -4, |context, args| range::range(context, args, Some((By::Rank, true)))).flags(flags!(Flags: READONLY | LONG_REPLY)).keys(READS).doc("key start stop [WITHSCORES]", "The same as ZRANGE with REV."),
    sorted("zrangebyscore", -4, |context, args| range::range(context, args, Some((By::Score, false)))).flags(flags!(Flags: READONLY | LONG_REPLY)).keys(READS).doc("key min max [WITHSCORES] [LIMIT offset count]", "The same as ZRANGE with BYSCORE."),
    sorted("zrevrangebyscore", -4, |context, args| range::range(context, args, Some((By::Score, true)))).flags(flags!(Flags: READONLY | LONG_REPLY)).keys(READS).doc("key max min [WITHSCORES] [LIMIT offset count]", "The same as ZRANGE with BYSCORE and REV."),
    sorted("zrangebylex", -4, |context, args| range::range(context, args, Some((By::Name, false)))).flags(flags!(Flags: READONLY | LONG_REPLY)).keys(READS).doc("key min max [LIMIT offset count]", "The same as ZRANGE with BYLEX."),
    sorted("zrevrangebylex", -4, |context, args| range::range(context, args, Some((By::Name, true)))).flags(flags!(Flags: READONLY | LONG_REPLY)).keys(READS).doc("key max min [LIMIT offset count]", "The same as ZRANGE with BYLEX and REV."),
    sorted("zrangestore", -5, range::zrangestore).flags(flags!(Flags: WRITE | DENYOOM)).keys(&[DESTINATION, read(Place::At(2))]).doc("destination source start stop [BYSCORE|BYLEX] [REV] [LIMIT offset count]", "Like ZRANGE, but stores the result."),
    sorted("zunion", -3, |context, args| combine::show(context, args, Union)).flags(flags!(Flags: READONLY | LONG_REPLY)).keys(COMBINES).doc("numkeys key [key ...] [WEIGHTS weight [weight ...]] [AGGREGATE SUM|MIN|MAX|COUNT] [WITHSCORES]", "Lists the members that any of the sorted sets has."),
    sorted("zinter", -3, |context, args| combine::show(context, args, Intersection)).flags(flags!(Flags: READONLY | LONG_REPLY)).keys(COMBINES).doc("numkeys key [key ...] [WEIGHTS weight [weight ...]] [AGGREGATE SUM|MIN|MAX|COUNT] [WITHSCORES]", "Lists the members that all the sorted sets have."),
    sorted("zdiff", -3, |context, args| combine::show(context, args, Difference)).flags(flags!(Flags: READONLY | LONG_REPLY)).keys(COMBINES).doc("numkeys key [key ...] [WITHSCORES]", "Lists the members that only the first sorted set has."),
    sorted("zintercard", -3, combine::zintercard).flags(flags!(Flags: READONLY)).keys(COMBINES).doc("numkeys key [key ...] [LIMIT limit]", "Counts the members that all the sorted sets have."),
    sorted("zunionstore", -4, |context, args| combine::store(context, args, Union)).flags(flags!(Flags: WRITE | DENYOOM)).keys(STORES).doc("destination numkeys key [key ...] [WEIGHTS weight [weight ...]] [AGGREGATE SUM|MIN|MAX|COUNT]", "Like ZUNION, but stores the result."),
    sorted("zinterstore", -4, |context, args| combine::store(context, args, Intersection)).flags(flags!(Flags: WRITE | DENYOOM)).keys(STORES).doc("destination numkeys key [key ...] [WEIGHTS weight [weight ...]] [AGGREGATE SUM|MIN|MAX|COUNT]", "Like ZINTER, but stores the result."),
    sorted("zdiffstore", -4, |context, args| combine::store(context, args, Difference)).flags(flags!(Flags: WRITE | DENYOOM)).keys(STORES).doc("destination numkeys key [key ...]", "Like ZDIFF, but stores the result."),
];
