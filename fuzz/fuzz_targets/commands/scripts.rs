//! Scripts that run some of the model's commands, whose keys they mostly do not declare.

use ringtide_fuzz::choices::Choices;
use ringtide_resp::Value;

use crate::model::{Args, KEYS, Model};

/// Each command follows the count of its words.
const RUN_ALL: &str = "local replies, at = {}, 1 while at <= #ARGV do \
    replies[#replies + 1] = redis.pcall(unpack(ARGV, at + 1, at + ARGV[at])) \
    at = at + ARGV[at] + 1 end return replies";

pub fn command(model: &mut Model, choices: &mut Choices) -> (Args, Value) {
    // A new text is first tried on its declared shards, and undone if it needs another.
    let text = format!("{RUN_ALL} -- {}", choices.byte());
    let key_count = choices.below(3);
    let mut args: Args = vec!["EVAL".into(), text.into(), key_count.to_string().into()];
    args.extend((0..key_count).map(|_| choices.pick(&KEYS).into()));
    let mut replies = Vec::new();
    for _ in 0..=choices.below(5) {
        let (words, reply) = model.plain_command(choices);
        args.push(words.len().to_string().into());
        args.extend(words);
        replies.push(through_lua(reply));
    }
    (args, Value::Array(replies))
}

/// Lua has one null, and no integers but doubles.
fn through_lua(reply: Value) -> Value {
    match reply {
        Value::NullArray => Value::NullBulk,
        Value::Integer(integer) if integer as f64 == i64::MAX as f64 => Value::Integer(i64::MIN),
        Value::Integer(integer) => Value::Integer(integer as f64 as i64),
        Value::Array(items) => Value::Array(items.into_iter().map(through_lua).collect()),
        other => other,
    }
}
