//! The model of `XREDRIVE`.

use ringtide_engine::fuzzing::StreamId;
use ringtide_resp::Value;

use crate::model::{Draft, KEYS, Model, Reply, integer};
use crate::orders::texts;
use crate::policies::append;
use crate::streams::{id_reply, stream};

pub fn command(model: &mut Model, draft: &mut Draft) -> Reply {
    let key = draft.key(2);
    let count = draft.flag("COUNT").then(|| draft.count());
    let Some(entries) = stream(model, key)?.map(|it| it.entries.clone()) else {
        return Ok(integer(0));
    };
    // Each letter is judged by the streams as they were before the command.
    let mut before = model.clone();
    let sent = entries
        .iter()
        .filter(|it| send(&mut before, model, key, texts(it.1)).is_some());
    let sent = Vec::from_iter(sent.map(|it| *it.0).take(count.unwrap_or(usize::MAX)));
    let letters = &mut stream(model, key)?.unwrap().entries;
    letters.retain(|id, _| !sent.contains(id));
    Ok(integer(sent.len()))
}

/// `None` if the entry stays.
fn send(before: &mut Model, model: &mut Model, key: &str, letter: &[Value]) -> Option<()> {
    let (fields, origin) = letter
        .split_last_chunk::<8>()
        .filter(|it| !it.0.is_empty())?;
    let says = |index: usize, text: &str| origin[index] == Value::Bulk(text.into());
    let source = KEYS
        .into_iter()
        .find(|it| says(0, "source-stream") && says(1, it) && *it != key)?;
    let is_its_entry =
        |it: &(&StreamId, &Value)| id_reply(*it.0) == origin[5] && texts(it.1) == fields;
    let found = stream(before, source).ok()?;
    let Some((&id, _)) = found.and_then(|it| it.entries.iter().find(is_its_entry)) else {
        let has_room = stream(model, source)
            .ok()?
            .is_none_or(|it| it.last < StreamId::MAX);
        return has_room.then(|| append(model, source, fields.to_vec()));
    };
    let groups = &mut stream(model, source).ok()??.groups;
    let (_, group) = groups.iter_mut().find(|it| says(3, it.0))?;
    if group.pending.contains_key(&id) || (group.retry.is_some() && !group.is_ordered) {
        group.release(id);
    } else if id <= group.last {
        group.behind.insert(id);
    }
    Some(())
}
