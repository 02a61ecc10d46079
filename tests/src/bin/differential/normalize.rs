//! Blanks out what two correct servers may answer differently, and nothing else.

use std::time::{SystemTime, UNIX_EPOCH};

use ringtide_tests::{Command, Reply};

use crate::episode::leaves_all_channels;
use crate::record::{Heard, push_kind};
use crate::session::OBSERVER;

/// How far two readings of a time may lie apart. Times that episodes set differ by 1000 s or more.
const TOLERANCE_MS: u64 = 120_000;

/// The fields of `CLIENT LIST` that do not describe a socket or a buffer.
const CLIENT_FIELDS: [&str; 13] = [
    "name", "flags", "db", "sub", "psub", "ssub", "multi", "watch", "cmd", "user", "resp",
    "lib-name", "lib-ver",
];

/// A reply with `?` or `...` for its free parts, and the times that were among them.
pub struct Normal {
    pub reply: Reply,
    pub times_ms: Vec<i64>,
}

impl Normal {
    pub fn agrees_with(&self, other: &Self) -> bool {
        let mut times = self.times_ms.iter().zip(&other.times_ms);
        self.reply == other.reply && times.all(|(a, b)| a.abs_diff(*b) <= TOLERANCE_MS)
    }
}

/// Normalises what one connection heard after one step. `sources` says what each reply answers.
pub fn normalize(mut replies: Vec<Reply>, sources: &[Heard]) -> Vec<Normal> {
    sort_pattern_messages(&mut replies);
    let mut commands = sources.iter().flat_map(|one| &one.command);
    if commands.any(leaves_all_channels) {
        sort_farewells(&mut replies);
    }
    let normal = |(index, mut reply)| {
        let mut blanker = Blanker::default();
        let source: Option<&Heard> = sources.get(index);
        if let Some((Some(command), queued)) = source.map(|s| (&s.command, &s.queued)) {
            blanker.reply(command, &mut reply);
            for (command, reply) in queued.iter().zip(items(&mut reply)) {
                blanker.reply(command, reply);
            }
        }
        let times_ms = blanker.times_ms;
        Normal { reply, times_ms }
    };
    replies.into_iter().enumerate().map(normal).collect()
}

fn items(reply: &mut Reply) -> &mut [Reply] {
    match reply {
        Reply::Array(items) | Reply::Map(items) | Reply::Set(items) | Reply::Push(items) => items,
        _ => &mut [],
    }
}

/// Redis walks a hash table to find the patterns that match.
fn sort_pattern_messages(replies: &mut [Reply]) {
    let is_match = |reply: &Reply| push_kind(reply) == Some("pmessage");
    let of_one_publish =
        |a: &Reply, b: &Reply| is_match(a) && is_match(b) && a.items()[2..] == b.items()[2..];
    replies.chunk_by_mut(of_one_publish).for_each(<[_]>::sort);
}

/// And it walks one to leave all channels.
fn sort_farewells(replies: &mut [Reply]) {
    let is_farewell =
        |reply: &&mut Reply| push_kind(reply).is_some_and(|kind| kind.ends_with("unsubscribe"));
    let farewells: Vec<_> = replies.iter_mut().filter(is_farewell).collect();
    let mut names: Vec<_> = farewells.iter().map(|push| push[1].clone()).collect();
    names.sort();
    for (push, name) in farewells.into_iter().zip(names) {
        items(push)[1] = name;
    }
}

fn any_text() -> Reply {
    Reply::Line("...".into())
}

fn blank_number(reply: &mut Reply) {
    match reply {
        Reply::Integer(_) => *reply = Reply::Line(":?".into()),
        Reply::Bulk(digits) if digits.iter().all(u8::is_ascii_digit) => *digits = b"?".into(),
        _ => {}
    }
}

fn blank_bulk(reply: &mut Reply) {
    if let Reply::Bulk(bytes) = reply {
        *bytes = b"...".into();
    }
}

/// In a skiplist Redis keeps the sign of a zero, and its `ZSCAN` spells scores in another way.
fn respell_scores(reply: &mut Reply, is_scan: bool) {
    match reply {
        Reply::Line(line) if line == ",-0" => *line = ",0".into(),
        Reply::Bulk(text) if is_scan || text == b"-0" => {
            if let Ok(score) = String::from_utf8_lossy(text).parse::<f64>() {
                *text = (score + 0.0).to_string().into();
            }
        }
        _ => items(reply)
            .iter_mut()
            .for_each(|item| respell_scores(item, is_scan)),
    }
}

/// Leaves the shape of a random draw.
fn blank_members(reply: &mut Reply) {
    match reply {
        Reply::Line(line) if line.starts_with(',') => *line = ",?".into(),
        _ => blank_bulk(reply),
    }
    items(reply).iter_mut().for_each(blank_members);
}

/// Leaves only the kind of an aggregate.
fn blank_items(reply: &mut Reply) {
    if let Reply::Array(items) | Reply::Map(items) | Reply::Set(items) = reply {
        *items = vec![any_text()];
    }
}

/// Rewrites each line of a text, or drops it, and sorts them.
fn keep_lines(reply: &mut Reply, rewrite: fn(&str) -> Option<String>) {
    if let Reply::Bulk(bytes) | Reply::Verbatim(bytes) = reply {
        let text = String::from_utf8_lossy(bytes);
        let lines = text.trim_start_matches("txt:").lines();
        let mut lines: Vec<_> = lines.filter_map(rewrite).collect();
        lines.sort();
        *bytes = lines.join(" | ").into();
    }
}

fn client_line(line: &str) -> Option<String> {
    let is_kept = |field: &&str| {
        CLIENT_FIELDS
            .iter()
            .any(|&name| field.split('=').next() == Some(name))
    };
    let fields: Vec<_> = line.split(' ').filter(is_kept).collect();
    (!line.contains(OBSERVER)).then(|| fields.join(" "))
}

/// Durations are left out, and so are the commands that this test repeats as often as it must.
fn info_line(line: &str) -> Option<String> {
    let observed = ["info:", "client|list:", "scan:"]
        .iter()
        .any(|name| line.starts_with(&format!("cmdstat_{name}")));
    let is_kept = |field: &&str| {
        !["usec", "avg_ttl", "slowlog"]
            .iter()
            .any(|f| field.starts_with(f))
    };
    let fields: Vec<_> = line.split(',').filter(is_kept).collect();
    (!observed).then(|| fields.join(","))
}

#[derive(Default)]
struct Blanker {
    times_ms: Vec<i64>,
}

impl Blanker {
    fn reply(&mut self, command: &Command, reply: &mut Reply) {
        if command.keyword(0).trim_start_matches('B').starts_with('Z') {
            respell_scores(reply, command.keyword(0) == "ZSCAN");
        }
        match (command.keyword(0).as_str(), command.keyword(1).as_str()) {
            ("XINFO" | "XGROUP" | "PUBSUB" | "OBJECT", "HELP") | ("COMMAND", "DOCS" | "LIST") => {
                blank_items(reply);
            }
            ("COMMAND", _) if command.0.len() == 1 => blank_items(reply),
            ("RANDOMKEY" | "DUMP", _) | ("OBJECT", "ENCODING") => blank_bulk(reply),
            ("TTL" | "EXPIRETIME", _) | ("OBJECT", "IDLETIME") => self.time(reply, 1000),
            ("PTTL" | "PEXPIRETIME", _) => self.time(reply, 1),
            ("KEYS", _) | ("PUBSUB", "CHANNELS" | "SHARDCHANNELS") => items(reply).sort(),
            ("HTTL" | "HEXPIRETIME", _) => {
                items(reply).iter_mut().for_each(|it| self.time(it, 1000))
            }
            ("HPTTL" | "HPEXPIRETIME", _) => {
                items(reply).iter_mut().for_each(|it| self.time(it, 1))
            }
            ("HKEYS" | "HVALS" | "SMEMBERS" | "SPOP" | "SUNION" | "SINTER" | "SDIFF", _) => {
                items(reply).sort()
            }
            ("HGETALL", _) => items(reply).as_chunks_mut::<2>().0.sort(),
            ("HRANDFIELD" | "SRANDMEMBER" | "ZRANDMEMBER", _) => blank_members(reply),
            (name @ ("HSCAN" | "SSCAN" | "ZSCAN"), _) => match items(reply) {
                [_, found] if name == "SSCAN" || command.mentions("NOVALUES") => {
                    items(found).sort()
                }
                [_, found] => items(found).as_chunks_mut::<2>().0.sort(),
                _ => {}
            },
            ("CONFIG", "GET") => items(reply).as_chunks_mut::<2>().0.sort(),
            ("CLIENT", "ID") | ("COMMAND", "COUNT") | ("MEMORY", _) => blank_number(reply),
            ("CLIENT", "INFO" | "LIST") => keep_lines(reply, client_line),
            ("INFO", _) => keep_lines(reply, info_line),
            ("TIME", _) => items(reply).iter_mut().for_each(blank_number),
            ("HELLO", _) => {
                for [name, value] in items(reply).as_chunks_mut().0 {
                    match name.bytes() {
                        b"server" | b"modules" => *value = any_text(),
                        b"id" => blank_number(value),
                        _ => {}
                    }
                }
            }
            (name, _) if name.starts_with('X') => self.stream_reply(reply),
            _ => {}
        }
    }

    /// Negative values are codes, not times.
    fn time(&mut self, reply: &mut Reply, unit_ms: i64) {
        if let Reply::Integer(time @ 0..) = *reply {
            self.times_ms.push(time.saturating_mul(unit_ms));
            blank_number(reply);
        }
    }

    fn stream_reply(&mut self, reply: &mut Reply) {
        use Reply::{Bulk, Integer};
        if let Bulk(text) = reply
            && is_automatic_id(text)
        {
            *text = b"?-?".into();
        }
        // A pending entry: its ID, perhaps its owner or its fields, a time, and a count.
        if let [Bulk(id), .., time @ Integer(_), Integer(_)] = items(reply)
            && id.contains(&b'-')
        {
            self.time(time, 1);
        }
        for [name, value] in items(reply).as_chunks_mut().0 {
            let Bulk(name) = name else { continue };
            match name.as_slice() {
                b"idle" | b"inactive" | b"seen-time" | b"active-time" => self.time(value, 1),
                b"radix-tree-keys" | b"radix-tree-nodes" => blank_number(value),
                _ => {}
            }
        }
        items(reply)
            .iter_mut()
            .for_each(|item| self.stream_reply(item));
    }
}

/// Whether the text is an ID that the wall clock gave just now.
fn is_automatic_id(text: &[u8]) -> bool {
    let now = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .expect("after 1970");
    let ms = str::from_utf8(text)
        .ok()
        .and_then(|id| id.split_once('-')?.0.parse::<u128>().ok());
    ms.is_some_and(|ms| ms.abs_diff(now.as_millis()) <= TOLERANCE_MS.into())
}
