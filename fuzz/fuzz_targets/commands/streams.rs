//! The model of the commands on a stream's entries.

use std::collections::BTreeMap;

use ringtide_engine::fuzzing::StreamId;
use ringtide_resp::Value;

use crate::delays::Delays;
use crate::groups::Group;
use crate::model::{Data, Draft, Model, Reply, array, integer};
use crate::policies::Retention;

#[derive(Clone, Default)]
pub struct Stream {
    pub entries: BTreeMap<StreamId, Value>,
    pub last: StreamId,
    pub groups: BTreeMap<&'static str, Group>,
    pub trimmed: StreamId,
    pub retention: Option<Retention>,
    pub delays: Delays,
}

impl Stream {
    pub fn trim(&mut self, ids: &[StreamId]) {
        for id in ids {
            self.entries.remove(id);
            self.trimmed = self.trimmed.max(*id);
        }
    }
}

pub fn stream<'a>(model: &'a mut Model, key: &str) -> Result<Option<&'a mut Stream>, &'static str> {
    match model.data(key) {
        None => Ok(None),
        Some(Data::Stream(stream)) => Ok(Some(stream)),
        Some(_) => Err("WRONGTYPE"),
    }
}

/// Mostly one that the stream has, or that it has handed out.
pub fn id(model: &mut Model, key: &str, draft: &mut Draft) -> StreamId {
    let mut known = Vec::new();
    if let Ok(Some(stream)) = stream(model, key) {
        known.extend(stream.entries.keys());
        known.extend(stream.groups.values().flat_map(|it| it.pending.keys()));
    }
    let id = match known.is_empty() || draft.choices.one_in(4) {
        true => StreamId::new(draft.choices.number(), draft.choices.number()),
        false => draft.choices.pick(&known),
    };
    draft.push(id)
}

pub fn id_reply(id: StreamId) -> Value {
    Value::Bulk(id.to_string().into())
}

pub fn entry_reply((&id, fields): (&StreamId, &Value)) -> Value {
    array([id_reply(id), fields.clone()])
}

pub fn command(model: &mut Model, draft: &mut Draft) -> Reply {
    let name = draft.word(&[
        "XADD",
        "XADD",
        "XADD",
        "XADD",
        "XRANGE",
        "XREVRANGE",
        "XREAD",
        "XDEL",
        "XTRIM",
        "XLEN",
    ]);
    if name == "XREAD" {
        return read(model, draft);
    }
    let (key, missing) = (draft.key(2), &mut Stream::default());
    match name {
        "XADD" => add(model, key, draft),
        "XLEN" => Ok(integer(
            stream(model, key)?.unwrap_or(missing).entries.len(),
        )),
        "XDEL" => {
            let ids = [(); 2].map(|()| id(model, key, draft));
            let entries = &mut stream(model, key)?.unwrap_or(missing).entries;
            let deleted = ids.iter().filter_map(|id| entries.remove(id));
            Ok(integer(deleted.count()))
        }
        "XTRIM" => {
            let (len, least) = match draft.word(&["MAXLEN", "MINID"]) {
                "MAXLEN" => (draft.count(), StreamId::MIN),
                _ => (usize::MAX, id(model, key, draft)),
            };
            let stream = stream(model, key)?.unwrap_or(missing);
            Ok(integer(trim(stream, len, least)))
        }
        _ => {
            let (from, to) = (id(model, key, draft), id(model, key, draft));
            let count = draft.flag("COUNT").then(|| draft.count());
            let entries = stream(model, key)?.unwrap_or(missing).entries.iter();
            let found: Vec<_> = match name {
                "XRANGE" => entries.filter(|it| (from..=to).contains(it.0)).collect(),
                _ => (entries.rev().filter(|it| (to..=from).contains(it.0))).collect(),
            };
            let found = found.into_iter().take(count.unwrap_or(usize::MAX));
            Ok(array(found.map(entry_reply)))
        }
    }
}

fn trim(stream: &mut Stream, len: usize, least: StreamId) -> usize {
    let newest_first = stream.entries.keys().rev().enumerate();
    let beyond = newest_first.filter(|&(newer, &id)| newer >= len || id < least);
    let ids: Vec<_> = beyond.map(|it| *it.1).collect();
    stream.trim(&ids);
    ids.len()
}

fn add(model: &mut Model, key: &'static str, draft: &mut Draft) -> Reply {
    let len = draft.choices.one_in(8).then(|| draft.push("MAXLEN"));
    let len = len.map_or(usize::MAX, |_| draft.count());
    let given = draft.choices.one_in(3).then(|| id(model, key, draft));
    if given.is_none() {
        draft.push("*");
    }
    let field_count = 2 + 2 * draft.choices.below(3);
    let fields = array((0..field_count).map(|_| Value::Bulk(draft.item())));
    if given == Some(StreamId::MIN) {
        return Err("ERR");
    }
    let now = StreamId::new(model.now_ms, 0);
    let fresh = Data::Stream(Stream::default());
    model.keys.entry(key).or_insert(fresh.into());
    let stream = stream(model, key)?.unwrap();
    let least = stream.last.next().ok_or("ERR")?;
    let id = given.unwrap_or(least.max(now));
    if id < least {
        return Err("ERR");
    }
    stream.last = id;
    stream.entries.insert(id, fields);
    trim(stream, len, StreamId::MIN);
    Ok(id_reply(id))
}

fn read(model: &mut Model, draft: &mut Draft) -> Reply {
    let count = draft.flag("COUNT").then(|| draft.count());
    draft.push("STREAMS");
    let keys = [draft.key(2), draft.key(2)];
    let (ids, mut replies) = (keys.map(|key| id(model, key, draft)), Vec::new());
    for (key, after) in keys.into_iter().zip(ids) {
        let entries = stream(model, key)?.into_iter().flat_map(|it| &it.entries);
        let found = entries.filter(|it| *it.0 > after).map(entry_reply);
        let found: Vec<_> = found.take(count.unwrap_or(usize::MAX)).collect();
        if !found.is_empty() {
            replies.push(array([Value::Bulk(key.into()), array(found)]));
        }
    }
    Ok(match replies.is_empty() {
        true => Value::NullArray,
        false => array(replies),
    })
}
