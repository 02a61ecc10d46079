//! Where a subscription starts, given the last ID that its client has seen.
//!
//! An ID from outside all that a stream has held comes from another stream of that name, or from a
//! state that a restore has undone. What followed it there is lost, and the client is told so.

use crate::value::stream::{Stream, StreamId};

/// September 2001. No ID that was read from a clock is lower.
const EARLIEST_CLOCK_MS: u64 = 1_000_000_000_000;

#[derive(Clone, Copy)]
pub struct Start {
    /// The entries above this ID are sent.
    pub after: StreamId,
    /// The client's own ID, if the stream does not go on from it.
    pub gap_from: Option<StreamId>,
}

impl Start {
    /// Only new entries are sent.
    pub fn at_end(stream: Option<&Stream>) -> Self {
        Self {
            after: stream.map_or(StreamId::MIN, |stream| stream.counters().last_id),
            gap_from: None,
        }
    }

    /// Trims are not looked at here, since they can also overtake a subscriber later.
    pub fn resuming(seen: StreamId, stream: Option<&Stream>, now_ms: u64) -> Self {
        let last_id = Self::at_end(stream).after;
        let after = if seen <= last_id {
            stream
                .and_then(|it| before_its_time(it, seen))
                .unwrap_or(seen)
        } else if last_id.ms >= EARLIEST_CLOCK_MS && seen.ms <= now_ms {
            // Whatever was added since the client left would have a higher ID than it has seen.
            last_id
        } else {
            StreamId::MIN
        };
        Self {
            after,
            gap_from: (after != seen).then_some(seen),
        }
    }
}

/// The ID just below all that a stream has held, if `seen` is lower still.
fn before_its_time(stream: &Stream, seen: StreamId) -> Option<StreamId> {
    if seen == StreamId::MIN || stream.last_trimmed() != StreamId::MIN {
        return None;
    }
    let last_id = stream.counters().last_id;
    let below = stream
        .first_added()
        .map_or(Some(last_id), StreamId::previous)?;
    Some(below.min(last_id)).filter(|below| *below > seen)
}
