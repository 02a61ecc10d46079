//! What applying an effect to a stream takes for granted.

use crate::disk::wire::Malformed;
use crate::value::codec::require;
use crate::value::stream::{GroupEffect, Stream, StreamEffect};

const NO_GROUP: Malformed = Malformed("a record changes a group that does not exist");

#[inline(always)]
pub fn check(effect: &StreamEffect, stream: &Stream) -> Result<(), Malformed> {
    match *effect {
        StreamEffect::Append { id, .. } => require(
            id > stream.counters().last_id,
            "an entry's ID does not rise",
        ),
        StreamEffect::Delay { id, name, .. } => require(
            (stream.delays()).map_or(id.seq < u64::MAX, |delays| delays.admits(id, name)),
            "a delayed entry's name or serial number is taken",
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
        | StreamEffect::Undelay { .. }
        | StreamEffect::LimitIdempotency(_)
        | StreamEffect::SetRetention(_)
        | StreamEffect::CountDuplicate => Ok(()),
    }
}
