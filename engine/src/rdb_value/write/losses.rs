//! What a dump cannot hold. `docs/returning-to-redis.md` has the same list.

use super::stream::holder_of_released;
use super::{Target, Writer};
use crate::label::Label;
use crate::rdb_value::members::Expiries;
use crate::rdb_value::stream::Layout;
use crate::value::Value;
use crate::value::hash::Hash;
use crate::value::stream::{Group, IdempotencyLimits, Stream};

impl Writer {
    /// Names each part of the value that is not written, as in `its retention policy`.
    pub fn list_losses(&self, lose: &mut dyn FnMut(&str)) {
        match &self.value {
            Value::Stream(stream) => of_stream(stream, self.target, self.now_ms, lose),
            Value::Hash(hash) => of_hash(hash, self.target, self.now_ms, lose),
            Value::String(_) | Value::List(_) | Value::Set(_) | Value::SortedSet(_) => {}
        }
    }
}

fn of_hash(hash: &Hash, target: Target, now_ms: u64, lose: &mut dyn FnMut(&str)) {
    let count = hash.expiries().map_or(0, |it| it.len()) - hash.expired_len(now_ms);
    if target.expiries == Expiries::None && count > 0 {
        lose(&format!("the times of expiry of its fields ({count})"));
    }
}

fn of_stream(stream: &Stream, target: Target, now_ms: u64, lose: &mut dyn FnMut(&str)) {
    if let count @ 1.. = stream.delayed_len() {
        lose(&format!("its delayed entries ({count})"));
    }
    if stream.retention().is_some() {
        lose("its retention policy");
    }
    if target.layout < Layout::Idempotency {
        if let count @ 1.. = stream.idempotency().stats(now_ms).messages {
            lose(&format!("its idempotency records ({count})"));
        }
        if stream.idempotency().limits() != IdempotencyLimits::default() {
            lose("its limits on idempotency records");
        }
    }
    for (name, group) in stream.groups() {
        of_group(group, target, &mut |part, rest| {
            let name = Label::of(name);
            lose(&format!("{part} of its group \"{}\"{rest}", name.as_str()));
        });
    }
}

/// `lose` takes what comes before the group's name, and what follows it.
fn of_group(group: &Group, target: Target, lose: &mut dyn FnMut(&str, &str)) {
    if group.retry().is_some() {
        lose("the retry policy", "");
    }
    match group.order().map(|_| group.delivered_through()) {
        Some(id) if id < group.position.last_delivered => {
            lose("the order", &format!("; the group reads again after {id}"));
        }
        Some(_) => lose("the order", ""),
        None => {}
    }
    if let Some(holder) = holder_of_released(group, target.layout) {
        let count = group.pending.len_of(None);
        let rest = format!(" ({count}); they are pending with the consumer \"{holder}\"");
        lose("the release of entries", &rest);
    }
    if target.layout < Layout::ActiveTimes && group.consumers.len() > 0 {
        lose("the times of the last deliveries to the consumers", "");
    }
}
