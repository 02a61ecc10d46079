//! Every way in which a stream changes.
//!
//! An effect is a fact that is fully decided: applying it reads no clock and no setting, so the
//! same effects build the same stream, live and in recovery.

use super::MAX_COUNT;
use super::delays::DelayId;
use super::entries::BlockLimits;
use super::id::StreamId;
use super::idempotency::IdempotencyLimits;
use super::order::OrderEffect;
use super::progress::{Counters, Position};
use super::retention::Retention;
use super::retry::{Retry, RetryCounts};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StreamEffect<'a> {
    /// Adds an entry above the last ID. `fields` holds names and values in turn.
    Append {
        id: StreamId,
        fields: &'a [&'a [u8]],
        limits: BlockLimits,
    },
    /// Removes every entry up to this one.
    Trim {
        through: StreamId,
    },
    /// Removes entries that a trim reached only by passing over others.
    TrimEach {
        ids: &'a [StreamId],
    },
    /// Removes entries that exist, and remembers the highest ID among them.
    Delete {
        ids: &'a [StreamId],
    },
    /// Keeps an entry to be appended later. Its name, if one is given, is not empty and not taken.
    Delay {
        id: DelayId,
        name: Option<&'a [u8]>,
        fields: &'a [&'a [u8]],
    },
    /// Removes delayed entries that have been cancelled, replaced or appended.
    Undelay {
        ids: &'a [DelayId],
    },
    SetCounters(Counters),
    /// Sets the limits, and forgets every idempotent ID.
    LimitIdempotency(IdempotencyLimits),
    /// Remembers that the message which `producer` calls `message` became the entry `id`.
    Remember {
        producer: &'a [u8],
        message: &'a [u8],
        id: StreamId,
        at_ms: u64,
    },
    /// Counts a message that was sent again.
    CountDuplicate,
    SetRetention(Option<Retention>),
    CreateGroup {
        group: &'a [u8],
        position: Position,
    },
    DestroyGroup {
        group: &'a [u8],
    },
    /// Changes a group that exists.
    Group {
        group: &'a [u8],
        change: GroupEffect<'a>,
    },
}

/// An effect that names a consumer creates it if need be, and marks it as seen at `at_ms`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GroupEffect<'a> {
    SetPosition(Position),
    SetRetry(Option<Retry<&'a [u8]>>),
    /// Adds to the counts of what the retry policy has done.
    Count(RetryCounts),
    Order(OrderEffect<'a>),
    SeeConsumer {
        consumer: &'a [u8],
        at_ms: u64,
    },
    /// Removes a consumer with its pending entries.
    DeleteConsumer {
        consumer: &'a [u8],
    },
    /// Moves the group on to `position`. The entries that it passes become pending.
    Deliver {
        consumer: &'a [u8],
        position: Position,
        at_ms: u64,
    },
    /// Hands a consumer its own pending entries once more.
    Redeliver {
        consumer: &'a [u8],
        ids: &'a [StreamId],
        at_ms: u64,
    },
    /// Gives entries to a consumer. One that was not pending counts as delivered once before.
    Claim {
        consumer: &'a [u8],
        ids: &'a [StreamId],
        delivered_ms: u64,
        count: CountChange,
        at_ms: u64,
    },
    /// Leaves entries pending without an owner. One that was not pending counts as never delivered.
    Release {
        ids: &'a [StreamId],
        count: CountChange,
    },
    /// Ends the wait for those of the entries that are pending.
    Acknowledge {
        ids: &'a [StreamId],
    },
}

/// What happens to the number of times that an entry was delivered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CountChange {
    Keep,
    Increment,
    Decrement,
    Set(u64),
}

impl CountChange {
    pub fn applied_to(self, count: u64) -> u64 {
        match self {
            Self::Keep => count,
            Self::Increment => (count + 1).min(MAX_COUNT),
            Self::Decrement => count.saturating_sub(1),
            Self::Set(count) => count,
        }
    }
}

impl StreamEffect<'_> {
    /// Whether `WATCH` sees this as a change. As in Redis, only entries count.
    pub fn fails_watches(&self) -> bool {
        matches!(
            self,
            Self::Append { .. } | Self::Trim { .. } | Self::TrimEach { .. } | Self::Delete { .. }
        )
    }

    /// Whether blocked readers should look at the stream again.
    pub fn may_wake(&self) -> bool {
        match self {
            Self::Append { .. } | Self::DestroyGroup { .. } => true,
            Self::Group { change, .. } => match change {
                GroupEffect::Release { .. } => true,
                GroupEffect::Order(change) => change.may_wake(),
                _ => false,
            },
            _ => false,
        }
    }
}
