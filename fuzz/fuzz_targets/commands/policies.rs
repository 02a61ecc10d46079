//! The model of `XRETRY` and `XRETAIN`, and of the work that a server does for them by itself.

use ringtide_engine::fuzzing::StreamId;
use ringtide_resp::Value;

use crate::delays;
use crate::groups::{Delivery, Group};
use crate::model::{Data, Draft, Model, Reply, array, bulk, integer, ok};
use crate::streams::{Stream, id_reply, stream};

#[derive(Clone, Copy)]
pub struct Retry {
    after_ms: u64,
    /// The factor, and the longest wait.
    backoff: Option<(u64, u64)>,
    /// The most deliveries, and the key of dead letters unless they are discarded.
    pub limit: Option<(u64, Option<&'static str>)>,
}

impl Retry {
    fn letters_key(self) -> Option<&'static str> {
        self.limit?.1
    }

    fn due_ms(self, delivery: &Delivery) -> u64 {
        let (factor, max_ms) = self.backoff.unwrap_or((1, self.after_ms));
        let growth = factor.saturating_pow(delivery.count.saturating_sub(1) as u32);
        match delivery.is_released() {
            true => 0,
            false => delivery.time_ms + self.after_ms.saturating_mul(growth).min(max_ms),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Retention {
    /// Length, age and bytes. The model packs nothing, so its bytes fit all entries or none.
    limits: [Option<u64>; 3],
    is_acked: bool,
}

/// What is due on a stream.
#[derive(Clone, Copy, PartialEq)]
pub enum Task {
    AppendDue,
    Trim { is_by_age: bool },
    Group(&'static str),
}

pub fn command(model: &mut Model, draft: &mut Draft) -> Reply {
    match draft.word(&["XRETRY", "XRETAIN", "XORDER", "XREDRIVE"]) {
        "XORDER" => crate::orders::command(model, draft),
        "XREDRIVE" => crate::redrives::command(model, draft),
        "XRETRY" => retry(model, draft),
        _ => retain(model, draft),
    }
}

pub fn pairs(pairs: impl IntoIterator<Item = (&'static str, Value)>) -> Value {
    let pairs = pairs.into_iter();
    array(pairs.flat_map(|(name, value)| [Value::Bulk(name.into()), value]))
}

fn optional(number: Option<u64>) -> Value {
    number.map_or(Value::NullBulk, integer)
}

/// `None` asks for the policy, and `Some(None)` removes it.
fn form<T>(draft: &mut Draft, options: impl FnOnce(&mut Draft) -> T) -> Option<Option<T>> {
    match draft.choices.below(8) {
        6 => None,
        7 => {
            draft.push("NONE");
            Some(None)
        }
        _ => Some(Some(options(draft))),
    }
}

fn option(draft: &mut Draft, name: &'static str, values: &[u64]) -> u64 {
    draft.push(name);
    let value = draft.choices.pick(values);
    draft.push(value)
}

fn retry(model: &mut Model, draft: &mut Draft) -> Reply {
    let (key, name) = (draft.key(2), draft.word(&["g", "g", "h"]));
    let change = form(draft, |draft| Retry {
        after_ms: option(draft, "AFTER", &[1, 6, 2000]),
        backoff: draft.choices.one_in(3).then(|| {
            let factor = option(draft, "BACKOFF", &[2, 1, 400]);
            (factor, draft.push(2500))
        }),
        limit: (!draft.choices.one_in(3)).then(|| {
            let most = option(draft, "MAXDELIVERIES", &[1, 2, 3]);
            let has_key = draft.word(&["DEADLETTER", "DEADLETTER", "DISCARD"]) != "DISCARD";
            (
                most,
                has_key.then(|| draft.word(&["x", "x", "s", "a", "l"])),
            )
        }),
    });
    if change.flatten().and_then(Retry::letters_key) == Some(key) {
        return Err("ERR");
    }
    let groups = &mut stream(model, key)?.ok_or("NOGROUP")?.groups;
    let group = groups.get_mut(name).ok_or("NOGROUP")?;
    if let Some(retry) = change {
        group.retry = retry;
        return Ok(ok());
    }
    Ok(group.retry.map_or(Value::NullArray, |retry| {
        let mut fields = vec![
            ("after", integer(retry.after_ms)),
            ("maxdeliveries", optional(retry.limit.map(|it| it.0))),
            ("deadletter", bulk(retry.letters_key().map(Vec::from))),
        ];
        if let Some((factor, max_ms)) = retry.backoff {
            let factor = Value::Bulk(factor.to_string().into());
            fields.extend([("backoff", factor), ("maxwait", integer(max_ms))]);
        }
        if let Some((_, None)) = retry.limit {
            fields.push(("discard", integer(1)));
        }
        pairs(fields)
    }))
}

fn retain(model: &mut Model, draft: &mut Draft) -> Reply {
    let (key, now_ms) = (draft.key(2), model.now_ms);
    let change = form(draft, |draft| {
        let limits = [
            ("MAXLEN", &[3, 1, 0, 8][..]),
            ("MAXAGE", &[1000, 3, 0]),
            ("MAXBYTES", &[1 << 40, 1 << 40, 0]),
        ];
        let limits = limits.map(|(name, values)| {
            let is_given = draft.choices.one_in(3);
            is_given.then(|| option(draft, name, values))
        });
        let is_acked = limits == [None; 3] || draft.choices.one_in(2);
        is_acked.then(|| draft.push("ACKED"));
        Retention { limits, is_acked }
    });
    let stream = stream(model, key)?.ok_or("ERR")?;
    if let Some(retention) = change {
        stream.retention = retention;
        stream.trim(&unwanted(stream, now_ms));
        return Ok(ok());
    }
    Ok(stream.retention.map_or(Value::NullArray, |retention| {
        let [len, age, bytes] = retention.limits.map(optional);
        let values = [len, age, bytes, integer(retention.is_acked)];
        pairs(
            ["maxlen", "maxage", "maxbytes", "acked"]
                .into_iter()
                .zip(values),
        )
    }))
}

fn unwanted(stream: &Stream, now_ms: u64) -> Vec<StreamId> {
    let Some(Retention { limits, is_acked }) = stream.retention else {
        return Vec::new();
    };
    let [len, age_ms, bytes] = limits;
    let goes = |&(id, newer): &(&StreamId, u64)| {
        let is_beyond = len.is_some_and(|len| newer >= len)
            || age_ms.is_some_and(|age_ms| now_ms.saturating_sub(id.ms) > age_ms)
            || bytes == Some(0)
            || (limits == [None; 3] && !stream.groups.is_empty());
        let needs = |group: &Group| group.is_unread(*id) || group.pending.contains_key(id);
        is_beyond && !(is_acked && stream.groups.values().any(needs))
    };
    let newest_first = stream.entries.keys().rev().zip(0..);
    newest_first.filter(goes).map(|it| *it.0).collect()
}

/// Those that have had their last delivery, or the others. Longest overdue first.
pub fn overdue(group: &Group, are_spent: bool, now_ms: u64) -> Vec<StreamId> {
    let Some(retry) = group.retry else {
        return Vec::new();
    };
    let most = retry.limit.map_or(u64::MAX, |it| it.0);
    let mut found = Vec::from_iter(&group.pending);
    found.retain(|(_, it)| (it.count >= most) == are_spent && retry.due_ms(it) <= now_ms);
    found.sort_by_key(|(_, it)| (retry.due_ms(it), it.turn));
    found.into_iter().map(|it| *it.0).collect()
}

fn streams(model: &Model) -> impl Iterator<Item = (&'static str, &Stream)> {
    model.keys.iter().filter_map(|(key, it)| match &it.data {
        Data::Stream(stream) => Some((*key, stream)),
        _ => None,
    })
}

/// Whether `ACKED` may spare more than it must, since an order's entries may be on disk.
pub fn may_spare_more(model: &Model) -> bool {
    let is_ordered = |it: &Stream| it.groups.values().any(|group| group.field.is_some());
    streams(model).any(|(_, it)| it.retention.is_some_and(|it| it.is_acked) && is_ordered(it))
}

pub fn are_in_use(model: &Model) -> bool {
    let retries = |it: &Stream| it.groups.values().any(|group| group.retry.is_some());
    streams(model).any(|(_, it)| it.retention.is_some() || retries(it) || !it.delays.is_empty())
}

pub fn tasks(model: &Model) -> Vec<(&'static str, Task)> {
    // These come first, since a trim may let time pass.
    let due = streams(model).filter(|(_, it)| delays::has_due(it, model.now_ms));
    let mut tasks = Vec::from_iter(due.map(|(key, _)| (key, Task::AppendDue)));
    for (key, stream) in streams(model) {
        if !unwanted(stream, model.now_ms).is_empty() {
            let is_by_age = stream.retention.is_some_and(|it| it.limits[1].is_some());
            tasks.push((key, Task::Trim { is_by_age }));
        }
        let names = stream.groups.keys();
        let due = names.filter(|name| next_to_go(model, key, stream, name).is_some());
        tasks.extend(due.map(|name| (key, Task::Group(name))));
    }
    tasks
}

/// The next entry that stops being pending by itself.
fn next_to_go(model: &Model, key: &str, stream: &Stream, name: &str) -> Option<StreamId> {
    let group = &stream.groups[name];
    let takes_letters = group.retry?.letters_key().is_some_and(|target| {
        match model.keys.get(target).map(|it| &it.data) {
            None => true,
            Some(Data::Stream(it)) => target != key && it.last < StreamId::MAX,
            Some(_) => false,
        }
    });
    let discards = group.retry?.limit.is_some_and(|it| it.1.is_none());
    [false, true].into_iter().find_map(|is_spent| {
        let mut ids = overdue(group, is_spent, model.now_ms).into_iter();
        let first = ids.find(|id| is_spent || !group.is_behind_pending(*id))?;
        let goes = match stream.entries.contains_key(&first) {
            true => is_spent && (takes_letters || discards),
            false => takes_letters || !is_trimmed_letter(stream, group, first),
        };
        goes.then_some(first)
    })
}

/// Whether an entry that has left the stream becomes a letter without fields.
fn is_trimmed_letter(stream: &Stream, group: &Group, id: StreamId) -> bool {
    id <= stream.trimmed && group.retry.is_some_and(|it| it.letters_key().is_some())
}

/// Does all of a trim, or the first step of other work.
pub fn perform(model: &mut Model, key: &'static str, task: Task) {
    let now_ms = model.now_ms;
    let Task::Group(name) = task else {
        let stream = stream(model, key).unwrap().unwrap();
        return match task {
            Task::AppendDue => delays::append_first(stream, now_ms),
            _ => stream.trim(&unwanted(stream, now_ms)),
        };
    };
    let (_, source) = streams(model).find(|it| it.0 == key).unwrap();
    let id = next_to_go(model, key, source, name).unwrap();
    let is_letter = is_trimmed_letter(source, &source.groups[name], id);
    let source = stream(model, key).unwrap().unwrap();
    let group = source.groups.get_mut(name).unwrap();
    let count = group.pending.remove(&id).unwrap().count;
    let mut fields = match source.entries.get(&id).cloned() {
        Some(Value::Array(fields)) => fields,
        _ if is_letter => Vec::new(),
        _ => return,
    };
    let Some(target) = group.retry.unwrap().letters_key() else {
        return;
    };
    let text = |text: &str| Value::Bulk(text.into());
    fields.extend(["source-stream", key, "source-group", name, "source-id"].map(text));
    fields.extend([id_reply(id), text("deliveries"), text(&count.to_string())]);
    append(model, target, fields);
}

/// As the server does by itself. The key must be able to take the entry.
pub fn append(model: &mut Model, key: &'static str, fields: Vec<Value>) {
    let (now, fresh) = (
        StreamId::new(model.now_ms, 0),
        Data::Stream(Stream::default()),
    );
    model.keys.entry(key).or_insert(fresh.into());
    let target = stream(model, key).unwrap().unwrap();
    target.last = target.last.next().unwrap().max(now);
    target.entries.insert(target.last, Value::Array(fields));
}
