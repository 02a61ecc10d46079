//! The model of consumer groups.

use std::collections::{BTreeMap, BTreeSet};

use ringtide_engine::fuzzing::StreamId;
use ringtide_resp::Value;

use crate::model::{Data, Draft, Model, Reply, array, integer, ok};
use crate::policies::{Retry, overdue};
use crate::streams::{Stream, entry_reply, id, id_reply, stream};

pub const GROUPS: [&str; 3] = ["g", "g", "h"];
const CONSUMERS: [&str; 2] = ["c", "d"];

#[derive(Clone, Default)]
pub struct Group {
    pub last: StreamId,
    pub pending: BTreeMap<StreamId, Delivery>,
    pub retry: Option<Retry>,
    /// The unread entries up to `last`. Some may have left the stream.
    pub behind: BTreeSet<StreamId>,
    /// It stays the same through every order that the group has.
    pub field: Option<Vec<u8>>,
    pub is_ordered: bool,
    /// Under an order, the values of the entries that are pending, or were.
    pub values: BTreeMap<StreamId, Value>,
    turns: u64,
}

#[derive(Clone, Copy)]
pub struct Delivery {
    owner: &'static str,
    pub time_ms: u64,
    /// Orders the deliveries of one millisecond.
    pub turn: u64,
    pub count: u64,
}

impl Delivery {
    pub fn is_released(&self) -> bool {
        self.owner.is_empty()
    }

    /// The clock may have been set back since.
    fn idle_ms(&self, now_ms: u64) -> u64 {
        now_ms.saturating_sub(self.time_ms)
    }
}

impl Group {
    pub fn is_unread(&self, id: StreamId) -> bool {
        id > self.last || self.behind.contains(&id)
    }

    /// Leaves an entry pending, with no owner and no deliveries.
    pub fn release(&mut self, id: StreamId) {
        self.behind.remove(&id);
        self.deliver(id, "", 0);
        self.pending.entry(id).and_modify(|it| it.count = 0);
    }

    fn deliver(&mut self, id: StreamId, owner: &'static str, time_ms: u64) {
        self.turns += 1;
        let delivery = Delivery {
            owner,
            time_ms,
            turn: self.turns,
            count: self.pending.get(&id).map_or(1, |it| it.count + 1),
        };
        self.pending.insert(id, delivery);
    }
}

pub type Found<'a> = Result<(&'a BTreeMap<StreamId, Value>, &'a mut Group), &'static str>;

pub fn group<'a>(model: &'a mut Model, key: &str, name: &str) -> Found<'a> {
    let stream = stream(model, key)?.ok_or("NOGROUP")?;
    let group = stream.groups.get_mut(name).ok_or("NOGROUP")?;
    Ok((&stream.entries, group))
}

pub fn command(model: &mut Model, draft: &mut Draft) -> Reply {
    let name = draft.word(&[
        "XGROUP",
        "XGROUP",
        "XREADGROUP",
        "XREADGROUP",
        "XACK",
        "XPENDING",
        "XCLAIM",
        "XAUTOCLAIM",
    ]);
    match name {
        "XGROUP" => return manage(model, draft),
        "XREADGROUP" => return read(model, draft),
        _ => {}
    }
    let (key, group_name, now_ms) = (draft.key(2), draft.word(&GROUPS), model.now_ms);
    match name {
        "XACK" => {
            let ids = [(); 2].map(|()| id(model, key, draft));
            match group(model, key, group_name) {
                Err("NOGROUP") => Ok(integer(0)),
                found => {
                    let pending = &mut found?.1.pending;
                    let acknowledged = ids.iter().filter_map(|id| pending.remove(id));
                    Ok(integer(acknowledged.count()))
                }
            }
        }
        "XPENDING" => {
            let (first, _, count) = (id(model, key, draft), draft.push("+"), draft.count());
            let owner = draft.choices.one_in(2).then(|| draft.word(&CONSUMERS));
            let pending = group(model, key, group_name)?.1.pending.range(first..);
            let found = pending.filter(|it| owner.is_none_or(|owner| owner == it.1.owner));
            Ok(array(found.take(count).map(|(&id, it)| {
                let idle = if it.is_released() {
                    integer(-1)
                } else {
                    integer(it.idle_ms(now_ms))
                };
                let owner = Value::Bulk(it.owner.into());
                array([id_reply(id), owner, idle, integer(it.count)])
            })))
        }
        _ => claim(model, draft, name, key, group_name),
    }
}

fn manage(model: &mut Model, draft: &mut Draft) -> Reply {
    let verb = draft.word(&["CREATE", "CREATE", "SETID", "DELCONSUMER", "DESTROY"]);
    let (key, name) = (draft.key(2), draft.word(&GROUPS));
    match verb {
        "CREATE" => {
            let last = id(model, key, draft);
            if draft.flag("MKSTREAM") {
                let fresh = Data::Stream(Stream::default());
                model.keys.entry(key).or_insert(fresh.into());
            }
            let groups = &mut stream(model, key)?.ok_or("ERR")?.groups;
            if groups.contains_key(name) {
                return Err("BUSYGROUP");
            }
            groups.entry(name).or_default().last = last;
            Ok(ok())
        }
        "SETID" => {
            // The model has no order among pending entries that lie ahead of their group.
            let ordered = group(model, key, name).ok().filter(|it| it.1.is_ordered);
            let last = match ordered.and_then(|it| it.1.pending.keys().last().copied()) {
                Some(last_pending) => draft.push(last_pending),
                None => id(model, key, draft),
            };
            stream(model, key)?.ok_or("ERR")?;
            let group = group(model, key, name)?.1;
            (group.last, group.behind) = (last, BTreeSet::new());
            Ok(ok())
        }
        "DELCONSUMER" => {
            let owner = draft.word(&CONSUMERS);
            stream(model, key)?.ok_or("ERR")?;
            let pending = &mut group(model, key, name)?.1.pending;
            let owned = pending.extract_if(.., |_, it| it.owner == owner);
            Ok(integer(owned.count()))
        }
        _ => {
            let groups = &mut stream(model, key)?.ok_or("ERR")?.groups;
            Ok(integer(groups.remove(name).is_some()))
        }
    }
}

fn read(model: &mut Model, draft: &mut Draft) -> Reply {
    draft.push("GROUP");
    let (name, owner, time_ms) = (draft.word(&GROUPS), draft.word(&CONSUMERS), model.now_ms);
    let count = draft.flag("COUNT").then(|| draft.count());
    let (count, is_tracked) = (count.unwrap_or(usize::MAX), !draft.flag("NOACK"));
    let (_, key) = (draft.push("STREAMS"), draft.key(2));
    let after = draft.choices.one_in(3).then(|| id(model, key, draft));
    if after.is_none() {
        draft.push(">");
    }
    let ((entries, group), mut found) = (group(model, key, name)?, Vec::new());
    // To Redis, the greatest ID is another way to write `>`.
    if let Some(after) = after.filter(|&after| after < StreamId::MAX) {
        let own = (group.pending.iter()).filter(|it| *it.0 > after && it.1.owner == owner);
        for id in Vec::from_iter(own.take(count).map(|it| *it.0)) {
            let fields = entries
                .get(&id)
                .inspect(|_| group.deliver(id, owner, time_ms));
            found.push(entry_reply((&id, fields.unwrap_or(&Value::NullArray))));
        }
    } else {
        let mut again = overdue(group, false, time_ms);
        again.retain(|id| entries.contains_key(id) && group.is_in_turn(entries, *id));
        again.truncate(count);
        let room = count - again.len();
        let new = group.take_unread(entries, room, (!is_tracked).then_some(&again[..]));
        again.retain(|id| !new.contains(id));
        for &id in again.iter().chain(&new) {
            // A new delivery starts the count over, and `NOACK` settles an overdue one.
            if is_tracked == new.contains(&id) {
                group.pending.remove(&id);
            }
            if is_tracked {
                group.deliver(id, owner, time_ms);
            }
            found.push(entry_reply((&id, &entries[&id])));
        }
        if found.is_empty() {
            return Ok(Value::NullArray);
        }
    }
    Ok(array([array([Value::Bulk(key.into()), array(found)])]))
}

fn claim(model: &mut Model, draft: &mut Draft, verb: &str, key: &str, name: &str) -> Reply {
    let (owner, now_ms) = (draft.word(&CONSUMERS), model.now_ms);
    let least_idle_ms: u64 = draft.word(&["0", "1", "6"]).parse().unwrap();
    let first = id(model, key, draft);
    let (second, count) = match verb {
        "XCLAIM" => (Some(id(model, key, draft)), 2),
        _ => (None, (draft.push("COUNT"), draft.count()).1),
    };
    let (entries, group) = group(model, key, name)?;
    let ids = match second {
        Some(second) => vec![first, second],
        None => group.pending.range(first..).map(|it| *it.0).collect(),
    };
    let (mut claimed, mut deleted, mut tried) = (Vec::new(), Vec::new(), 0);
    while tried < ids.len().min(10 * count) && claimed.len() + deleted.len() < count {
        let id = ids[tried];
        tried += 1;
        match (group.pending.get(&id), entries.get(&id)) {
            (Some(_), None) => deleted.extend(group.pending.remove(&id).map(|_| id_reply(id))),
            (Some(delivery), Some(fields))
                if delivery.idle_ms(now_ms) >= least_idle_ms && group.is_in_turn(entries, id) =>
            {
                group.deliver(id, owner, now_ms);
                claimed.push(entry_reply((&id, fields)));
            }
            _ => {}
        }
    }
    let cursor = id_reply(ids.get(tried).copied().unwrap_or_default());
    Ok(match second {
        Some(_) => array(claimed),
        None => array([cursor, array(claimed), array(deleted)]),
    })
}
