//! The model of the commands on strings, and on keys of any type.

use ringtide_resp::Value;

use crate::model::{Data, Draft, KEYS, Model, Record, Reply, array, bulk, integer, ok};

fn text(model: &mut Model, key: &str) -> Result<Option<Vec<u8>>, &'static str> {
    match model.data(key) {
        None => Ok(None),
        Some(Data::Text(text)) => Ok(Some(text.clone())),
        Some(_) => Err("WRONGTYPE"),
    }
}

/// Keeps the key's expiry.
fn update(model: &mut Model, key: &'static str, text: Vec<u8>) {
    let expires_ms = model.keys.get(key).and_then(|record| record.expires_ms);
    let data = Data::Text(text);
    model.keys.insert(key, Record { data, expires_ms });
}

pub fn string_command(model: &mut Model, draft: &mut Draft) -> Reply {
    let name = draft.word(&["SET", "GET", "GETDEL", "APPEND", "INCRBY", "MSET", "MGET"]);
    let key = draft.key(0);
    match name {
        "SET" => {
            let data = Data::Text(draft.item());
            let is_refused = draft.flag("NX") && model.keys.contains_key(key);
            let expires_ms = (draft.flag("PX")).then(|| model.now_ms + draft.count() as u64);
            if is_refused {
                return Ok(Value::NullBulk);
            }
            model.keys.insert(key, Record { data, expires_ms });
            Ok(ok())
        }
        "GET" => text(model, key).map(bulk),
        "GETDEL" => (text(model, key).map(bulk)).inspect(|_| drop(model.keys.remove(key))),
        "APPEND" => {
            let more = draft.item();
            let whole = [text(model, key)?.unwrap_or_default(), more].concat();
            update(model, key, whole.clone());
            Ok(integer(whole.len()))
        }
        "INCRBY" => {
            let step = draft.integer();
            let old = String::from_utf8(text(model, key)?.unwrap_or("0".into())).or(Err("ERR"))?;
            let number = old.parse::<i64>().ok().filter(|it| it.to_string() == old);
            let sum = number.and_then(|it| it.checked_add(step)).ok_or("ERR")?;
            update(model, key, sum.to_string().into());
            Ok(integer(sum))
        }
        "MSET" => {
            for (key, text) in [(key, draft.item()), (draft.key(0), draft.item())] {
                model.keys.insert(key, Data::Text(text).into());
            }
            Ok(ok())
        }
        _ => {
            let keys = [key, draft.word(&KEYS), draft.word(&KEYS)];
            Ok(array(keys.map(|key| bulk(text(model, key).ok().flatten()))))
        }
    }
}

pub fn key_command(model: &mut Model, draft: &mut Draft) -> Reply {
    let name = draft.word(&[
        "EXISTS", "DEL", "RENAME", "COPY", "PEXPIRE", "PERSIST", "PTTL", "TYPE",
    ]);
    let (key, keys) = (draft.word(&KEYS), &mut model.keys);
    let count = |pair: [bool; 2]| integer(pair.into_iter().filter(|&it| it).count());
    Ok(match name {
        "EXISTS" => count([key, draft.word(&KEYS)].map(|key| keys.contains_key(key))),
        "DEL" => count([key, draft.word(&KEYS)].map(|key| keys.remove(key).is_some())),
        "RENAME" => {
            let target = draft.word(&KEYS);
            let record = keys.remove(key).ok_or("ERR")?;
            keys.insert(target, record);
            ok()
        }
        "COPY" => {
            let (target, replaces) = (draft.word(&KEYS), draft.flag("REPLACE"));
            if target == key {
                return Err("ERR");
            }
            let is_free = replaces || !keys.contains_key(target);
            let mut record = keys.get(key).filter(|_| is_free).cloned();
            if let Some(Data::Stream(copy)) = record.as_mut().map(|it| &mut it.data) {
                let retries = copy.groups.values_mut().flat_map(|it| &mut it.retry);
                retries.for_each(|retry| retry.limit = retry.limit.filter(|it| it.1.is_none()));
            }
            integer(record.map(|record| keys.insert(target, record)).is_some())
        }
        "PEXPIRE" => {
            let at_ms = Some(model.now_ms + draft.count() as u64);
            integer(keys.get_mut(key).map(|it| it.expires_ms = at_ms).is_some())
        }
        "PERSIST" => integer(
            keys.get_mut(key)
                .is_some_and(|it| it.expires_ms.take().is_some()),
        ),
        "PTTL" => match keys.get(key).map(|record| record.expires_ms) {
            None => integer(-2),
            Some(None) => integer(-1),
            Some(Some(at_ms)) => integer(at_ms - model.now_ms),
        },
        _ => Value::Simple(match model.data(key) {
            None => "none".into(),
            Some(Data::Text(_)) => "string".into(),
            Some(Data::List(_)) => "list".into(),
            Some(Data::Stream(_)) => "stream".into(),
            Some(Data::Hash(_)) => "hash".into(),
            Some(Data::Set(_)) => "set".into(),
            Some(Data::SortedSet(_)) => "zset".into(),
        }),
    })
}
