//! What applying an effect takes for granted. A command makes sure of it; a record may lie.
//!
//! Whatever a command can do must pass here, or a sound log would be refused.

use crate::disk::wire::Malformed;
use crate::keyspace::{Effect, Value};
use crate::storage::codec::fields::require;
use crate::value::list::ListEffect;
use crate::value::stream::{GroupEffect, Stream, StreamEffect};

const NO_GROUP: Malformed = Malformed("a record changes a group that does not exist");

#[inline(always)]
pub fn check(effect: &Effect, value: &Value) -> Result<(), Malformed> {
    match (effect, value) {
        (Effect::Stream(effect), Value::Stream(stream)) => check_stream(effect, stream),
        (Effect::List(effect), Value::List(list)) => require(
            lies_within(effect, list.len()),
            "a record reaches past the end of a list",
        ),
        (Effect::Append(_), Value::String(_)) | (Effect::Delete | Effect::ExpireAt(_), _) => Ok(()),
        (Effect::Stream(_) | Effect::List(_) | Effect::Append(_), _) => {
            Err(Malformed("a record changes a key of another type"))
        }
    }
}

fn lies_within(effect: &ListEffect, len: usize) -> bool {
    match *effect {
        ListEffect::Push { .. } => true,
        ListEffect::Pop { count, .. } => count <= len,
        ListEffect::Set { index, .. } | ListEffect::Insert { index, .. } => index < len,
        ListEffect::Remove { ref within, .. } => within.end <= len,
    }
}

#[inline(always)]
fn check_stream(effect: &StreamEffect, stream: &Stream) -> Result<(), Malformed> {
    match *effect {
        StreamEffect::Append { id, .. } => require(
            id > stream.counters().last_id,
            "an entry's ID does not rise",
        ),
        StreamEffect::SetCounters(counters) => require(
            counters.cover(stream.entries()),
            "a stream's counters are behind its entries",
        ),
        StreamEffect::Remember {
            producer,
            message,
            at_ms,
            ..
        } => require(
            stream
                .idempotency()
                .find(producer, message, at_ms)
                .is_none(),
            "a message is remembered twice",
        ),
        StreamEffect::CreateGroup { group, .. } => {
            require(stream.group(group).is_none(), "a group is created twice")
        }
        StreamEffect::DestroyGroup { group } => stream.group(group).map(drop).ok_or(NO_GROUP),
        StreamEffect::Group { group, change } => {
            let from = stream.group(group).ok_or(NO_GROUP)?.position.last_delivered;
            require(
                !matches!(change, GroupEffect::Deliver { position, .. } if position.last_delivered <= from),
                "a delivery does not move its group on",
            )
        }
        StreamEffect::Trim { .. }
        | StreamEffect::TrimEach { .. }
        | StreamEffect::Delete { .. }
        | StreamEffect::LimitIdempotency(_)
        | StreamEffect::SetRetention(_)
        | StreamEffect::CountDuplicate => Ok(()),
    }
}
