//! What a blocked command wants of a key.

use super::stream::StreamWant;
use super::{Kind, Value};

/// What a blocked command waits for on one key.
#[derive(PartialEq)]
pub enum Want {
    /// The key holds this type, of which there is always something to pop.
    Holds(Kind),
    Stream(StreamWant),
}

impl Want {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Holds(kind) => *kind,
            Self::Stream(_) => Kind::Stream,
        }
    }

    /// Whether running the command again gives a reply, be it an error.
    pub fn is_met(&self, value: Option<&Value>, now_ms: u64) -> bool {
        match self {
            Self::Holds(kind) => value.is_some_and(|value| value.kind() == *kind),
            Self::Stream(want) => match value {
                Some(Value::Stream(stream)) => want.is_met(Some(stream), now_ms),
                _ => want.is_met(None, now_ms),
            },
        }
    }

    /// See [`StreamWant::group_to_search`].
    #[inline]
    pub fn group_to_search(&self, value: Option<&Value>, now_ms: u64) -> Option<&[u8]> {
        match (self, value) {
            (Self::Stream(want), Some(Value::Stream(stream))) => {
                want.group_to_search(stream, now_ms)
            }
            _ => None,
        }
    }

    /// Time alone will not meet it before this.
    pub fn met_at_ms(&self, value: Option<&Value>, now_ms: u64) -> Option<u64> {
        match (self, value) {
            (Self::Stream(want), Some(Value::Stream(stream))) => want.met_at_ms(stream, now_ms),
            _ => None,
        }
    }
}
