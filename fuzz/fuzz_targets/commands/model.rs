//! The keyspace as plain maps. Each family draws a command, applies it, and gives its reply.

use std::collections::BTreeMap;

use ringtide_fuzz::choices::Choices;
use ringtide_resp::Value;

use crate::streams::Stream;
use crate::{delays, groups, keys, lists, members, policies, rules, streams};

pub type Args = Vec<Vec<u8>>;
/// An error is known by its first word.
pub type Reply = Result<Value, &'static str>;
type Family = fn(&mut Model, &mut Draft) -> Reply;

/// Each pair is meant for one type, and between them they reach every shard.
pub const KEYS: [&str; 12] = ["a", "b", "l", "m", "s", "x", "h", "i", "t", "u", "y", "z"];

#[derive(Clone)]
pub enum Data {
    Text(Vec<u8>),
    List(Vec<Vec<u8>>),
    Stream(Stream),
    Hash(members::Hash),
    Set(members::Set),
    SortedSet(members::SortedSet),
}

#[derive(Clone)]
pub struct Record {
    pub data: Data,
    pub expires_ms: Option<u64>,
}

impl From<Data> for Record {
    fn from(data: Data) -> Self {
        let expires_ms = None;
        Self { data, expires_ms }
    }
}

#[derive(Clone, Default)]
pub struct Model {
    pub now_ms: u64,
    pub keys: BTreeMap<&'static str, Record>,
    pub defaults: rules::Defaults,
}

impl Model {
    pub fn command(&mut self, choices: &mut Choices) -> (Args, Value) {
        match choices.below(16) {
            15 => crate::scripts::command(self, choices),
            14 if choices.one_in(2) => self.command_of(rules::command, choices),
            _ => self.plain_command(choices),
        }
    }

    pub fn plain_command(&mut self, choices: &mut Choices) -> (Args, Value) {
        let family = choices.pick(&[
            streams::command,
            streams::command,
            groups::command,
            groups::command,
            lists::command,
            keys::string_command,
            keys::key_command,
            policies::command,
            members::hash_command,
            members::set_command,
            members::sorted_set_command,
            delays::command,
        ]);
        self.command_of(family, choices)
    }

    pub fn command_of(&mut self, family: Family, choices: &mut Choices) -> (Args, Value) {
        let mut draft = self.draft(choices);
        let old = rules::streams(self);
        let reply = family(self, &mut draft);
        let reply = reply.unwrap_or_else(|code| Value::Error(code.into()));
        rules::follow(self, old, &draft.args, &reply);
        (draft.args, reply)
    }

    /// Begins a command.
    pub fn draft<'a, 'b>(&mut self, choices: &'a mut Choices<'b>) -> Draft<'a, 'b> {
        self.drop_dead_keys();
        let args = Vec::new();
        Draft { choices, args }
    }

    pub fn drop_dead_keys(&mut self) {
        let now_ms = self.now_ms;
        self.keys.retain(|_, record| {
            let is_empty = match &mut record.data {
                Data::Text(_) | Data::Stream(_) => false,
                Data::List(items) => items.is_empty(),
                Data::Set(set) => set.is_empty(),
                Data::SortedSet(set) => set.is_empty(),
                Data::Hash(hash) => {
                    hash.retain(|_, (_, at_ms)| at_ms.is_none_or(|at_ms| at_ms >= now_ms));
                    hash.is_empty()
                }
            };
            !is_empty && record.expires_ms.is_none_or(|at_ms| at_ms >= now_ms)
        });
    }

    pub fn data(&mut self, key: &str) -> Option<&mut Data> {
        self.keys.get_mut(key).map(|record| &mut record.data)
    }
}

/// A command in the making. Each method adds an argument, and returns what it means.
pub struct Draft<'a, 'b> {
    pub choices: &'a mut Choices<'b>,
    pub args: Args,
}

impl Draft<'_, '_> {
    pub fn push<T: ToString>(&mut self, arg: T) -> T {
        self.args.push(arg.to_string().into());
        arg
    }

    pub fn word(&mut self, words: &[&'static str]) -> &'static str {
        let word = self.choices.pick(words);
        self.push(word)
    }

    /// Seldom adds the word.
    pub fn flag(&mut self, word: &'static str) -> bool {
        let is_set = self.choices.one_in(3);
        is_set.then(|| self.push(word)).is_some()
    }

    /// Mostly one of that pair of `KEYS`.
    pub fn key(&mut self, pair: usize) -> &'static str {
        match self.choices.one_in(16) {
            true => self.word(&KEYS),
            false => self.word(&KEYS[2 * pair..][..2]),
        }
    }

    pub fn item(&mut self) -> Vec<u8> {
        let item = self.choices.item();
        self.args.push(item.clone());
        item
    }

    /// From 1 to 12.
    pub fn count(&mut self) -> usize {
        let count = 1 + self.choices.below(12);
        self.push(count)
    }

    pub fn integer(&mut self) -> i64 {
        let magnitude = self.choices.number().min(i64::MAX as u64) as i64;
        let sign = self.choices.pick(&[1, -1]);
        self.push(magnitude * sign)
    }
}

pub fn ok() -> Value {
    Value::Simple("OK".into())
}

pub fn integer(number: impl TryInto<i64>) -> Value {
    Value::Integer(number.try_into().ok().unwrap())
}

pub fn bulk(bytes: Option<Vec<u8>>) -> Value {
    bytes.map_or(Value::NullBulk, Value::Bulk)
}

pub fn array(values: impl IntoIterator<Item = Value>) -> Value {
    Value::Array(values.into_iter().collect())
}

/// Cuts errors down to their first word.
pub fn blurred(reply: Value) -> Value {
    match reply {
        Value::Error(text) => Value::Error(text.into_iter().take_while(|&it| it != b' ').collect()),
        Value::Array(items) => array(items.into_iter().map(blurred)),
        other => other,
    }
}

pub fn show(args: &Args) -> String {
    let quoted = args.iter().map(|arg| format!("\"{}\"", arg.escape_ascii()));
    quoted.collect::<Vec<_>>().join(" ")
}
