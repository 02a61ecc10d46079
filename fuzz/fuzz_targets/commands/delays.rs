//! The model of `XDELAY`, `XUNDELAY` and `XDELAYED`, and of the appends that follow.

use std::collections::BTreeMap;

use ringtide_engine::fuzzing::StreamId;
use ringtide_resp::Value;

use crate::model::{Data, Draft, Model, Reply, array, bulk, integer};
use crate::streams::{Stream, stream};

/// A due time and a serial number.
type Place = (u64, u64);

#[derive(Clone, Default)]
pub struct Delays {
    /// Each with its name and its fields.
    waiting: BTreeMap<Place, (String, Value)>,
    next_serial: u64,
}

impl Delays {
    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    fn find(&self, name: &str) -> Option<Place> {
        Some(*self.waiting.iter().find(|(_, it)| it.0 == name)?.0)
    }

    fn remove(&mut self, name: &str) -> bool {
        (self.find(name)).is_some_and(|place| self.waiting.remove(&place).is_some())
    }
}

fn spell((due_ms, serial): Place) -> String {
    format!("{due_ms}:{serial}")
}

/// One that is in use, one that the server may yet make up, or a plain one.
fn name(delays: &Delays, now_ms: u64, draft: &mut Draft) -> String {
    let mut names = vec!["a".to_owned(), spell((now_ms + 6, delays.next_serial + 1))];
    names.extend(delays.waiting.values().map(|it| it.0.clone()).take(8));
    let name = names.swap_remove(draft.choices.below(names.len()));
    draft.push(name)
}

pub fn command(model: &mut Model, draft: &mut Draft) -> Reply {
    let word = draft.word(&["XDELAY", "XDELAY", "XDELAY", "XUNDELAY", "XDELAYED"]);
    let (key, now_ms) = (draft.key(2), model.now_ms);
    let found = stream(model, key).map(|it| it.map(|it| it.delays.clone()).unwrap_or_default());
    let delays = found.clone().unwrap_or_default();
    match word {
        "XDELAY" => delay(model, key, &delays, draft),
        "XUNDELAY" => {
            let (name, stream) = (name(&delays, now_ms, draft), stream(model, key)?);
            Ok(integer(stream.is_some_and(|it| it.delays.remove(&name))))
        }
        _ => found.and(Ok(list(&delays, now_ms, draft))),
    }
}

fn delay(model: &mut Model, key: &'static str, old: &Delays, draft: &mut Draft) -> Reply {
    let now_ms = model.now_ms;
    let (word, ms) = (
        draft.word(&["AFTER", "AT"]),
        draft.choices.pick(&[5, 0, 1, 1000, 900_000]),
    );
    let due_ms = match word {
        "AFTER" => now_ms + draft.push(ms) + u64::from(ms > 0),
        _ => draft.push(now_ms + ms - 1),
    };
    let given = draft.flag("ID").then(|| name(old, now_ms, draft));
    draft.push("FIELDS");
    let field_count = 2 + 2 * draft.choices.below(2);
    let fields = array((0..field_count).map(|_| Value::Bulk(draft.item())));
    let fresh = Data::Stream(Stream::default());
    model.keys.entry(key).or_insert(fresh.into());
    let stream = stream(model, key)?.unwrap();
    stream.last.next().ok_or("ERR")?;
    let delays = &mut stream.delays;
    let mut places = (delays.next_serial..).map(|serial| (due_ms, serial));
    let place = places.find(|&it| given.is_some() || delays.find(&spell(it)).is_none());
    let place = place.unwrap();
    let name = given.unwrap_or_else(|| spell(place));
    delays.remove(&name);
    delays.next_serial = place.1 + 1;
    delays.waiting.insert(place, (name.clone(), fields));
    Ok(Value::Bulk(name.into()))
}

fn list(delays: &Delays, now_ms: u64, draft: &mut Draft) -> Value {
    let mut rest = Vec::from_iter(&delays.waiting);
    let mut count = 100;
    if draft.flag("ID") {
        let place = delays.find(&name(delays, now_ms, draft));
        rest.retain(|it| Some(*it.0) == place);
    } else if draft.flag("FROM") {
        let from = (now_ms + 6, draft.choices.number());
        draft.push(spell(from));
        rest.retain(|it| *it.0 >= from);
    } else if draft.flag("COUNT") {
        count = draft.count();
    }
    let text = |text: &str| Value::Bulk(text.into());
    let next = rest.get(count).map(|it| spell(*it.0).into());
    let entries = (rest.into_iter().take(count))
        .map(|(place, (name, fields))| array([text(name), integer(place.0), fields.clone()]));
    array([
        text("waiting"),
        integer(delays.waiting.len()),
        text("next"),
        bulk(next),
        text("entries"),
        array(entries),
    ])
}

pub fn has_due(stream: &Stream, now_ms: u64) -> bool {
    let first = stream.delays.waiting.keys().next();
    stream.last < StreamId::MAX && first.is_some_and(|it| it.0 <= now_ms)
}

pub fn append_first(stream: &mut Stream, now_ms: u64) {
    let (_, (_, fields)) = stream.delays.waiting.pop_first().unwrap();
    stream.last = stream.last.next().unwrap().max(StreamId::new(now_ms, 0));
    stream.entries.insert(stream.last, fields);
}
