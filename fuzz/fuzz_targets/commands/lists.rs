//! The model of the list commands. A missing key is an empty list, which the model then drops.

use std::ops::Range;

use ringtide_resp::Value;

use crate::model::{Data, Draft, Model, Reply, array, bulk, integer, ok};

type Items = Vec<Vec<u8>>;

fn list<'a>(model: &'a mut Model, key: &'static str) -> Result<&'a mut Items, &'static str> {
    let record = model.keys.entry(key);
    match &mut record.or_insert(Data::List(Vec::new()).into()).data {
        Data::List(items) => Ok(items),
        _ => Err("WRONGTYPE"),
    }
}

fn from_start<T>(items: &[T], index: i64) -> i64 {
    index + if index < 0 { items.len() as i64 } else { 0 }
}

pub fn range<T>(items: &[T], first: i64, last: i64) -> Range<usize> {
    let clamp = |index: i64| index.clamp(0, items.len() as i64) as usize;
    let end = clamp(from_start(items, last).saturating_add(1));
    clamp(from_start(items, first)).min(end)..end
}

fn push(items: &mut Items, is_left: bool, item: Vec<u8>) {
    items.insert(if is_left { 0 } else { items.len() }, item);
}

fn pop(items: &mut Items, is_left: bool) -> Option<Vec<u8>> {
    let last = items.len().checked_sub(1)?;
    Some(items.remove(if is_left { 0 } else { last }))
}

pub fn command(model: &mut Model, draft: &mut Draft) -> Reply {
    let name = draft.word(&[
        "RPUSH", "LPUSH", "RPUSH", "LPOP", "RPOP", "LRANGE", "LTRIM", "LSET", "LREM", "LINSERT",
        "LMOVE",
    ]);
    let (key, is_left) = (draft.key(1), name.starts_with('L'));
    match name {
        "LPUSH" | "RPUSH" => {
            let new: Items = (0..=draft.choices.below(5)).map(|_| draft.item()).collect();
            let items = list(model, key)?;
            new.into_iter().for_each(|item| push(items, is_left, item));
            Ok(integer(items.len()))
        }
        "LPOP" | "RPOP" => match (draft.count(), list(model, key)?) {
            (_, items) if items.is_empty() => Ok(Value::NullArray),
            (count, items) => Ok(array(
                (0..count).map_while(|_| pop(items, is_left).map(Value::Bulk)),
            )),
        },
        "LRANGE" => {
            let (first, last, items) = (draft.integer(), draft.integer(), list(model, key)?);
            let found = items[range(items, first, last)].iter().cloned();
            Ok(array(found.map(Value::Bulk)))
        }
        "LTRIM" => {
            let (first, last, items) = (draft.integer(), draft.integer(), list(model, key)?);
            *items = items[range(items, first, last)].to_vec();
            Ok(ok())
        }
        "LSET" => {
            let (index, item, items) = (draft.integer(), draft.item(), list(model, key)?);
            let index = from_start(items, index) as usize;
            *items.get_mut(index).ok_or("ERR")? = item;
            Ok(ok())
        }
        "LREM" => Ok(remove(draft.integer(), &draft.item(), list(model, key)?)),
        "LINSERT" => {
            let is_after = draft.word(&["BEFORE", "AFTER"]) == "AFTER";
            let (pivot, item, items) = (draft.item(), draft.item(), list(model, key)?);
            let Some(index) = items.iter().position(|item| *item == pivot) else {
                return Ok(integer(if items.is_empty() { 0 } else { -1 }));
            };
            items.insert(index + usize::from(is_after), item);
            Ok(integer(items.len()))
        }
        _ => {
            let target = draft.key(1);
            let [from, to] = [(); 2].map(|()| draft.word(&["LEFT", "RIGHT"]) == "LEFT");
            if list(model, key)?.is_empty() {
                return Ok(Value::NullBulk);
            }
            list(model, target)?;
            let item = pop(list(model, key)?, from);
            push(list(model, target)?, to, item.clone().unwrap());
            Ok(bulk(item))
        }
    }
}

fn remove(count: i64, unwanted: &[u8], items: &mut Items) -> Value {
    let mut removed = 0;
    while count == 0 || removed < count.abs() {
        let index = match count {
            0.. => items.iter().position(|item| item == unwanted),
            _ => items.iter().rposition(|item| item == unwanted),
        };
        let Some(index) = index else { break };
        items.remove(index);
        removed += 1;
    }
    integer(removed)
}
