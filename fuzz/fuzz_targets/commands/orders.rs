//! The model of `XORDER`.

use std::collections::BTreeMap;

use ringtide_engine::fuzzing::StreamId;
use ringtide_resp::Value;

use crate::groups::{GROUPS, Group, group};
use crate::model::{Draft, Model, Reply, ok};
use crate::policies::pairs;

type Entries = BTreeMap<StreamId, Value>;

pub fn texts(entry: &Value) -> &[Value] {
    match entry {
        Value::Array(texts) => texts,
        _ => unreachable!("an entry is an array"),
    }
}

impl Group {
    fn value_of<'e>(&self, entry: &'e Value) -> Option<&'e Value> {
        let field = self.field.as_ref().filter(|_| self.is_ordered)?;
        let is_named = |pair: &&[Value]| matches!(&pair[0], Value::Bulk(name) if name == field);
        texts(entry).chunks(2).find(is_named).map(|pair| &pair[1])
    }

    /// Whether no earlier entry with its value is unread or pending.
    pub fn is_in_turn(&self, entries: &Entries, id: StreamId) -> bool {
        self.is_first(entries, id, &[])
    }

    /// Whether an earlier entry with the value of a pending one is pending too.
    pub fn is_behind_pending(&self, id: StreamId) -> bool {
        let value = self.values.get(&id).filter(|_| self.is_ordered);
        value.is_some() && (self.pending.range(..id)).any(|it| self.values.get(it.0) == value)
    }

    fn is_first(&self, entries: &Entries, id: StreamId, finished: &[StreamId]) -> bool {
        let Some(value) = self.value_of(&entries[&id]) else {
            return true;
        };
        let mut pending = self
            .pending
            .range(..id)
            .filter(|it| !finished.contains(it.0));
        let mut unread = entries.range(..id).filter(|it| self.is_unread(*it.0));
        !pending.any(|it| self.values.get(it.0) == Some(value))
            && !unread.any(|it| self.value_of(it.1) == Some(value))
    }

    /// Moves on past what a read gets. Under `NOACK`, `finished` has the overdue entries that it got.
    pub fn take_unread(
        &mut self,
        entries: &Entries,
        count: usize,
        finished: Option<&[StreamId]>,
    ) -> Vec<StreamId> {
        let (mut taken, mut held) = (Vec::new(), Vec::new());
        for (&id, entry) in entries {
            let value = self.value_of(entry);
            if taken.len() == count
                || !self.is_unread(id)
                || !self.is_first(entries, id, finished.unwrap_or_default())
                || value.is_some_and(|it| held.contains(&it))
            {
                continue;
            }
            held.extend(value.filter(|_| finished.is_none()));
            self.values.extend(value.map(|it| (id, it.clone())));
            let passed = entries.range(..id).map(|it| *it.0);
            self.behind.extend(passed.filter(|it| *it > self.last));
            self.behind.remove(&id);
            self.last = self.last.max(id);
            taken.push(id);
        }
        taken
    }
}

pub fn command(model: &mut Model, draft: &mut Draft) -> Reply {
    let (key, name, form) = (draft.key(2), draft.word(&GROUPS), draft.choices.below(6));
    let (entries, group) = group(model, key, name)?;
    // Where the server may refuse a new order, or the model has none, it is only asked for.
    let is_plain = group.behind.is_empty() && group.pending.keys().all(|id| *id <= group.last);
    match form {
        0 => {
            draft.push("NONE");
            group.is_ordered = false;
        }
        2.. if is_plain && !group.is_ordered => {
            let first_name = match entries.values().next().map(|it| &texts(it)[0]) {
                Some(Value::Bulk(name)) => name.clone(),
                _ => b"a".to_vec(),
            };
            draft.push("BY");
            draft
                .args
                .push(group.field.get_or_insert(first_name).clone());
            group.is_ordered = true;
            let value_of = |id: &StreamId| Some((*id, group.value_of(entries.get(id)?)?.clone()));
            group.values = group.pending.keys().filter_map(value_of).collect();
        }
        _ => {
            let field = group.field.clone().filter(|_| group.is_ordered);
            return Ok(field.map_or(Value::NullArray, |it| pairs([("by", Value::Bulk(it))])));
        }
    }
    Ok(ok())
}
