//! What each command does when it runs alone.

use std::collections::BTreeMap;

use super::call::{Call, Key};
use super::menu::Kind;
use crate::Reply;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Number(i64),
    /// Of a list or a stream.
    Items(Vec<i64>),
}

impl Value {
    /// From the reply to [`Kind::reading`].
    pub fn parse(kind: Kind, reply: &Reply) -> Self {
        let number = |reply: &Reply| reply.text().parse().expect("all values are numbers");
        let entry = |(index, entry): (usize, &Reply)| {
            assert_eq!(entry[0], id(index), "a stream has a gap: {reply}");
            number(&entry[1][1])
        };
        match kind {
            Kind::Number => Self::Number(number(reply)),
            Kind::List => Self::Items(reply.items().iter().map(number).collect()),
            Kind::Stream => Self::Items(reply.items().iter().enumerate().map(entry).collect()),
        }
    }
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Watch {
    /// A bit for each.
    keys: u32,
    is_broken: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Model {
    pub values: Vec<Option<Value>>,
    /// By connection.
    watches: BTreeMap<usize, Watch>,
}

impl Model {
    pub fn holding(values: Vec<Option<Value>>) -> Self {
        Self {
            values,
            watches: BTreeMap::new(),
        }
    }

    /// A command that would wait gives its reply to a timeout. One that is woken runs again, so
    /// that is the moment at which it counts.
    pub fn run(&mut self, connection: usize, call: &Call, names: &[String]) -> Reply {
        match *call {
            Call::Get(key) => self.get(key),
            Call::Increment(key) => {
                let value = self.number(key).unwrap_or(0) + 1;
                self.put(key, Some(Value::Number(value)));
                Reply::Integer(value)
            }
            Call::Set(key, value) => self.set(&[key], value),
            Call::GetMany(ref keys) => {
                Reply::Array(keys.iter().map(|&key| self.get(key)).collect())
            }
            Call::SetMany(ref keys, value) => self.set(keys, value),
            Call::SetManyIfNew(ref keys, _) if self.count(keys) > 0 => Reply::Integer(0),
            Call::SetManyIfNew(ref keys, value) => {
                self.set(keys, value);
                Reply::Integer(1)
            }
            Call::Delete(ref keys) => {
                Reply::Integer(keys.iter().filter_map(|&key| self.put(key, None)).count() as i64)
            }
            Call::Exists(ref keys) => Reply::Integer(self.count(keys)),
            Call::Rename(from, to) => match self.put(from, None) {
                None => line("-ERR no such key"),
                value => {
                    self.put(to, value);
                    line("+OK")
                }
            },
            Call::Count => Reply::Integer(self.values.iter().flatten().count() as i64),
            Call::Flush => {
                (0..self.values.len()).for_each(|key| drop(self.put(key, None)));
                line("+OK")
            }
            Call::Append(key, value) => id(self.push(key, value) - 1),
            Call::Read(ref streams, _) => self.read(streams, names),
            Call::Push(key, value) => Reply::Integer(self.push(key, value) as i64),
            Call::Range(key) => Reply::Array(self.items(key).iter().map(bulk).collect()),
            Call::Pop(ref keys, wait) => {
                match keys.iter().find_map(|&key| Some((key, self.pop(key)?))) {
                    None => null(),
                    Some((key, item)) if wait.is_some() => {
                        Reply::Array(vec![bulk(&names[key]), bulk(item)])
                    }
                    Some((key, item)) => {
                        Reply::Array(vec![bulk(&names[key]), Reply::Array(vec![bulk(item)])])
                    }
                }
            }
            Call::Move(from, to, _) => self.pop(from).map_or_else(null, |item| {
                self.push(to, item);
                bulk(item)
            }),
            Call::Watch(ref keys) => {
                let watch = self.watches.entry(connection).or_default();
                keys.iter().for_each(|key| watch.keys |= 1 << key);
                line("+OK")
            }
            Call::Transaction(ref calls) => match self.watches.remove(&connection) {
                Some(watch) if watch.is_broken => null(),
                _ => Reply::Array(
                    calls
                        .iter()
                        .map(|call| self.run(connection, call, names))
                        .collect(),
                ),
            },
        }
    }

    /// Every change goes through here. Returns the old value.
    fn put(&mut self, key: Key, value: Option<Value>) -> Option<Value> {
        if value.is_some() || self.values[key].is_some() {
            for watch in self.watches.values_mut() {
                watch.is_broken |= watch.keys & (1 << key) != 0;
            }
        }
        std::mem::replace(&mut self.values[key], value)
    }

    fn count(&self, keys: &[Key]) -> i64 {
        keys.iter()
            .filter(|&&key| self.values[key].is_some())
            .count() as i64
    }

    fn number(&self, key: Key) -> Option<i64> {
        match self.values[key] {
            Some(Value::Number(value)) => Some(value),
            _ => None,
        }
    }

    fn get(&self, key: Key) -> Reply {
        self.number(key).map_or_else(null, bulk)
    }

    fn set(&mut self, keys: &[Key], value: i64) -> Reply {
        keys.iter()
            .for_each(|&key| drop(self.put(key, Some(Value::Number(value)))));
        line("+OK")
    }

    fn items(&self, key: Key) -> &[i64] {
        match &self.values[key] {
            Some(Value::Items(items)) => items,
            _ => &[],
        }
    }

    /// Returns the new length.
    fn push(&mut self, key: Key, item: i64) -> usize {
        self.put(key, Some(Value::Items([self.items(key), &[item]].concat())));
        self.items(key).len()
    }

    fn pop(&mut self, key: Key) -> Option<i64> {
        let (&first, rest) = self.items(key).split_first()?;
        self.put(key, (!rest.is_empty()).then(|| Value::Items(rest.to_vec())));
        Some(first)
    }

    fn read(&self, streams: &[(Key, usize)], names: &[String]) -> Reply {
        let entry = |(index, value)| {
            Reply::Array(vec![id(index), Reply::Array(vec![bulk("v"), bulk(value)])])
        };
        let news = |&(key, skipped): &(Key, usize)| {
            let entries: Vec<_> = self
                .items(key)
                .iter()
                .enumerate()
                .skip(skipped)
                .map(entry)
                .collect();
            (!entries.is_empty())
                .then(|| Reply::Array(vec![bulk(&names[key]), Reply::Array(entries)]))
        };
        let all: Vec<_> = streams.iter().filter_map(news).collect();
        if all.is_empty() {
            null()
        } else {
            Reply::Array(all)
        }
    }
}

/// Whether two replies are the same, but for the kinds of their nulls, and RESP3's maps.
pub fn is_alike(one: &Reply, other: &Reply) -> bool {
    match (one, other) {
        (Reply::Map(pairs), _) => {
            let pairs = pairs.chunks(2).map(|pair| Reply::Array(pair.to_vec()));
            is_alike(&Reply::Array(pairs.collect()), other)
        }
        (Reply::Array(one), Reply::Array(other)) => {
            one.len() == other.len()
                && one
                    .iter()
                    .zip(other)
                    .all(|(one, other)| is_alike(one, other))
        }
        _ => one == other || (one.is_null() && other.is_null()),
    }
}

fn line(text: &str) -> Reply {
    Reply::Line(text.to_owned())
}

fn null() -> Reply {
    line("$-1")
}

fn bulk(text: impl ToString) -> Reply {
    Reply::Bulk(text.to_string().into_bytes())
}

fn id(index: usize) -> Reply {
    bulk(format!("0-{}", index + 1))
}
