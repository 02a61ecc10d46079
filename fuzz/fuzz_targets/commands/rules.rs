//! The model of `XDEFAULTS`, and a step in which channels have policies.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ringtide_fuzz::choices::Choices;
use ringtide_resp::Value;

use crate::Run;
use crate::model::{Data, Draft, Model, Reply, array, integer, ok};
use crate::policies::{self, Retention, Retry};
use crate::streams::Stream;

/// In order of precedence. Each has its names between brackets, or is a star.
pub type Defaults = BTreeMap<(Reverse<usize>, &'static str), (Option<Retention>, Option<Retry>)>;
/// Each stream, with the names of its groups.
pub type Streams = BTreeMap<&'static str, Vec<&'static str>>;

fn matches(pattern: &str, key: &str) -> bool {
    pattern == "*" || pattern.contains(key)
}

/// Takes its options, and what they mean, from a command on a stream that is made for the purpose.
pub fn command(model: &mut Model, draft: &mut Draft) -> Reply {
    draft.push("XDEFAULTS");
    let pattern = draft.word(&["*", "[s]", "[x]", "[sx]", "[as]"]);
    let (mut sample, mut stream) = (Model::default(), Stream::default());
    stream.groups.entry("g").or_default();
    sample.keys.insert("s", Data::Stream(stream).into());
    let (args, reply) = sample.command_of(policies::command, draft.choices);
    let Some(Data::Stream(stream)) = sample.data("s") else {
        unreachable!("no policy removes a stream")
    };
    let defaults = model.defaults.entry((Reverse(pattern.len()), pattern));
    let defaults = defaults.or_default();
    let names_own_key = |it: &[Vec<u8>]| {
        it[0] == b"DEADLETTER" && matches(pattern, &String::from_utf8_lossy(&it[1]))
    };
    match &args[0][..] {
        b"XRETAIN" if reply == ok() => {
            draft.push("RETAIN");
            draft.args.extend_from_slice(&args[2..]);
            defaults.0 = stream.retention;
        }
        b"XRETRY" if reply == ok() && !args.windows(2).any(names_own_key) => {
            draft.push("RETRY");
            draft.args.extend_from_slice(&args[3..]);
            defaults.1 = stream.groups["g"].retry;
        }
        _ => {
            draft.push("NONE");
            *defaults = (None, None);
        }
    }
    Ok(ok())
}

pub fn streams(model: &Model) -> Streams {
    let streams = model
        .keys
        .iter()
        .filter_map(|(key, record)| match &record.data {
            Data::Stream(it) => Some((*key, Vec::from_iter(it.groups.keys().copied()))),
            _ => None,
        });
    streams.collect()
}

/// Follows a command, before which there were the `old` streams.
pub fn follow(model: &mut Model, mut old: Streams, args: &[Vec<u8>], reply: &Value) {
    if args[0] == b"COPY" && *reply == integer(1) {
        old.retain(|key, _| key.as_bytes() != args[2]);
    }
    if args[0] != b"RENAME" {
        fill_in(model, &old);
    }
}

/// Gives the streams and groups that are not among the `old` ones the policies that they lack.
pub fn fill_in(model: &mut Model, old: &Streams) {
    for (key, record) in &mut model.keys {
        let Data::Stream(stream) = &mut record.data else {
            continue;
        };
        let matching = || {
            let all = model.defaults.iter();
            all.filter(|((_, pattern), _)| matches(pattern, key))
        };
        if !old.contains_key(key) {
            stream.retention = stream.retention.or(matching().find_map(|it| it.1.0));
        }
        let retry = matching().find_map(|it| it.1.1);
        for (name, group) in &mut stream.groups {
            if !old.get(key).is_some_and(|names| names.contains(name)) {
                group.retry = group.retry.or(retry);
            }
        }
    }
}

fn text(text: &str) -> Value {
    Value::Bulk(text.into())
}

impl Run<'_> {
    /// Changes policies, publishes and subscribes in any order, and removes the policies again.
    pub fn keep_last_values(&mut self, choices: &mut Choices) {
        const PATTERNS: [&str; 3] = ["[c]", "[cd]", "[de]"];
        self.collect();
        let publisher = self.rig.connect();
        let (mut keeps, mut last) = ([false; 3], Vec::<(bool, &str, String)>::new());
        for number in 0..choices.below(24) {
            let (channel, is_sharded) = (choices.pick(&["c", "d", "e"]), choices.one_in(4));
            match choices.below(4) {
                0 => {
                    let place = choices.below(PATTERNS.len());
                    let option = choices.pick(&["LASTVALUE", "LASTVALUE", "CONFLATE", "NONE"]);
                    let args = ["PUBSUB", "POLICY", PATTERNS[place], option];
                    assert_eq!(self.rig.ask(publisher, &args.map(str::as_bytes)), ok());
                    keeps[place] = option == "LASTVALUE";
                }
                1 => self.check_last_values(&last, (is_sharded, channel), choices.one_in(2)),
                _ => {
                    let verb = ["PUBLISH", "SPUBLISH"][usize::from(is_sharded)];
                    let message = number.to_string();
                    let args = [verb, channel, &message].map(str::as_bytes);
                    assert_eq!(self.rig.ask(publisher, &args), integer(0));
                    last.retain(|it| (it.0, it.1) != (is_sharded, channel));
                    last.push((is_sharded, channel, message));
                }
            }
            let kept = || PATTERNS.iter().zip(keeps).filter(|it| it.1);
            last.retain(|value| kept().any(|(pattern, _)| pattern.contains(value.1)));
        }
        for pattern in PATTERNS {
            let args = ["PUBSUB", "POLICY", pattern, "NONE"];
            assert_eq!(self.rig.ask(publisher, &args.map(str::as_bytes)), ok());
        }
        self.rig.disconnect(publisher);
    }

    fn check_last_values(
        &mut self,
        last: &[(bool, &str, String)],
        (is_sharded, channel): (bool, &str),
        wants_all: bool,
    ) {
        let (verb, name, head) = match (is_sharded, wants_all) {
            (true, _) => ("SSUBSCRIBE", channel, &["smessage"][..]),
            (false, false) => ("SUBSCRIBE", channel, &["message"][..]),
            (false, true) => ("PSUBSCRIBE", "*", &["pmessage", "*"][..]),
        };
        let link = self.rig.connect();
        self.rig.send(link, &[verb, name]);
        self.rig.settle();
        let wanted = last
            .iter()
            .filter(|it| it.0 == is_sharded && (name == "*" || it.1 == channel))
            .map(|it| array(head.iter().copied().chain([it.1, &it.2]).map(text)));
        assert_eq!(self.rig.receive(link)[1..], Vec::from_iter(wanted));
        self.rig.disconnect(link);
        self.rig.settle();
    }
}
