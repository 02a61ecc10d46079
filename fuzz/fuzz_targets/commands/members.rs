//! The model of hashes, sets and sorted sets. A missing key is an empty one, which the model drops.
//!
//! Only commands whose replies have one order are modelled. Soup reaches the others.

use std::collections::{BTreeMap, BTreeSet};

use ringtide_resp::Value;

use crate::lists::range;
use crate::model::{Data, Draft, Model, Reply, array, bulk, integer};

/// A field's value, and when it expires.
pub type Hash = BTreeMap<Vec<u8>, (Vec<u8>, Option<u64>)>;
pub type Set = BTreeSet<Vec<u8>>;
/// Scores are whole numbers here.
pub type SortedSet = BTreeMap<Vec<u8>, i64>;

macro_rules! open {
    ($model:expr, $key:expr, $kind:ident) => {
        match &mut $model
            .keys
            .entry($key)
            .or_insert(Data::$kind(Default::default()).into())
            .data
        {
            Data::$kind(members) => Ok(members),
            _ => Err("WRONGTYPE"),
        }
    };
}

/// One name, or now and then enough to split a leaf. Each is followed by what `then` adds.
fn names<T>(draft: &mut Draft, mut then: impl FnMut(&mut Draft) -> T) -> Vec<(Vec<u8>, T)> {
    if !draft.choices.one_in(6) {
        return vec![(draft.item(), then(draft))];
    }
    let first = draft.choices.below(200);
    (first..first + 50)
        .map(|number| (draft.push(format!("id-{number}")).into(), then(draft)))
        .collect()
}

pub fn hash_command(model: &mut Model, draft: &mut Draft) -> Reply {
    let name = draft.word(&[
        "HSET", "HSET", "HMGET", "HDEL", "HLEN", "HPEXPIRE", "HPERSIST", "HPTTL", "HGETDEL",
    ]);
    let (key, now_ms) = (draft.key(3), model.now_ms);
    match name {
        "HSET" => {
            let (pairs, hash) = (names(draft, |draft| draft.item()), open!(model, key, Hash)?);
            let olds = pairs
                .into_iter()
                .map(|(field, value)| hash.insert(field, (value, None)));
            Ok(integer(olds.filter(Option::is_none).count()))
        }
        "HMGET" => {
            let (fields, hash) = (names(draft, |_| ()), open!(model, key, Hash)?);
            Ok(array(fields.iter().map(|(field, ())| {
                bulk(hash.get(field).map(|it| it.0.clone()))
            })))
        }
        "HDEL" => {
            let (fields, hash) = (names(draft, |_| ()), open!(model, key, Hash)?);
            Ok(integer(
                fields
                    .iter()
                    .filter_map(|(field, ())| hash.remove(field))
                    .count(),
            ))
        }
        "HLEN" => Ok(integer(open!(model, key, Hash)?.len())),
        _ => {
            let at_ms = (name == "HPEXPIRE").then(|| now_ms + draft.count() as u64);
            draft.push("FIELDS");
            let count_at = draft.args.len();
            let fields = names(draft, |_| ());
            draft.args.insert(count_at, fields.len().to_string().into());
            let hash = open!(model, key, Hash)?;
            Ok(array(fields.iter().map(|(field, ())| {
                match (name, hash.get_mut(field)) {
                    ("HGETDEL", _) => bulk(hash.remove(field).map(|it| it.0)),
                    (_, None) => integer(-2),
                    ("HPERSIST" | "HPTTL", Some((_, None))) => integer(-1),
                    ("HPTTL", Some((_, Some(at_ms)))) => integer(*at_ms - now_ms),
                    (_, Some((_, expires_ms))) => {
                        *expires_ms = at_ms;
                        integer(1)
                    }
                }
            })))
        }
    }
}

pub fn set_command(model: &mut Model, draft: &mut Draft) -> Reply {
    let name = draft.word(&[
        "SADD",
        "SADD",
        "SREM",
        "SMISMEMBER",
        "SCARD",
        "SUNIONSTORE",
        "SINTERSTORE",
        "SDIFFSTORE",
    ]);
    let key = draft.key(4);
    if name == "SCARD" {
        return Ok(integer(open!(model, key, Set)?.len()));
    }
    if name.ends_with("STORE") {
        let [one, other] = [(); 2].map(|()| draft.key(4));
        let (one, other) = (open!(model, one, Set)?.clone(), open!(model, other, Set)?);
        let result = match name {
            "SUNIONSTORE" => &one | &*other,
            "SINTERSTORE" => &one & &*other,
            _ => &one - &*other,
        };
        let len = result.len();
        model.keys.insert(key, Data::Set(result).into());
        return Ok(integer(len));
    }
    let (members, set) = (names(draft, |_| ()), open!(model, key, Set)?);
    let members = members.into_iter().map(|(member, ())| member);
    Ok(match name {
        "SADD" => integer(members.filter(|member| set.insert(member.clone())).count()),
        "SREM" => integer(members.filter(|member| set.remove(member)).count()),
        _ => array(members.map(|member| integer(set.contains(&member)))),
    })
}

fn ranked(set: &SortedSet) -> Vec<(i64, Vec<u8>)> {
    let mut members: Vec<_> = set
        .iter()
        .map(|(member, &score)| (score, member.clone()))
        .collect();
    members.sort();
    members
}

fn with_scores(members: &[(i64, Vec<u8>)]) -> Value {
    let row = |(score, member): &(i64, Vec<u8>)| [member.clone(), score.to_string().into()];
    array(members.iter().flat_map(row).map(Value::Bulk))
}

pub fn sorted_set_command(model: &mut Model, draft: &mut Draft) -> Reply {
    let name = draft.word(&[
        "ZADD",
        "ZADD",
        "ZREM",
        "ZRANK",
        "ZCOUNT",
        "ZRANGE",
        "ZREMRANGEBYRANK",
        "ZPOPMIN",
        "ZPOPMAX",
    ]);
    let key = draft.key(5);
    match name {
        "ZADD" => {
            let only_raises = draft.flag("GT");
            let (first, members) = (draft.args.len(), names(draft, |draft| draft.count() as i64));
            draft.args[first..].chunks_mut(2).for_each(<[_]>::reverse);
            let set = open!(model, key, SortedSet)?;
            let old_len = set.len();
            for (member, score) in members {
                let old = set.entry(member).or_insert(score);
                *old = if only_raises { score.max(*old) } else { score };
            }
            Ok(integer(set.len() - old_len))
        }
        "ZREM" => {
            let (members, set) = (names(draft, |_| ()), open!(model, key, SortedSet)?);
            Ok(integer(
                members
                    .iter()
                    .filter_map(|(member, ())| set.remove(member))
                    .count(),
            ))
        }
        "ZRANK" => {
            let (member, set) = (draft.item(), open!(model, key, SortedSet)?);
            Ok(ranked(set)
                .iter()
                .position(|it| it.1 == member)
                .map_or(Value::NullBulk, integer))
        }
        "ZCOUNT" => {
            let (scores, set) = (
                draft.integer()..=draft.integer(),
                open!(model, key, SortedSet)?,
            );
            Ok(integer(
                set.values().filter(|score| scores.contains(score)).count(),
            ))
        }
        "ZRANGE" => {
            let (first, last, _) = (draft.integer(), draft.integer(), draft.push("WITHSCORES"));
            let members = ranked(open!(model, key, SortedSet)?);
            Ok(with_scores(&members[range(&members, first, last)]))
        }
        _ => {
            let (first, last) = match name {
                "ZREMRANGEBYRANK" => (draft.integer(), draft.integer()),
                _ => (0, draft.count() as i64 - 1),
            };
            let set = open!(model, key, SortedSet)?;
            let mut members = ranked(set);
            if name == "ZPOPMAX" {
                members.reverse();
            }
            let gone = &members[range(&members, first, last)];
            gone.iter().for_each(|(_, member)| _ = set.remove(member));
            Ok(if name.starts_with("ZPOP") {
                with_scores(gone)
            } else {
                integer(gone.len())
            })
        }
    }
}
