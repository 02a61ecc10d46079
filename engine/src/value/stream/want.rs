//! What a blocked read waits for on one key.

use smallvec::SmallVec;

use super::{Stream, StreamId};

#[derive(Clone, Debug, PartialEq)]
pub enum StreamWant {
    /// An entry above this ID. The wait outlasts the key.
    After(StreamId),
    /// Something for a consumer of this group, or the end of the group.
    Group {
        name: SmallVec<[u8; 16]>,
        /// A pending entry will do, once it has been idle for this long. Otherwise the group's
        /// retry policy decides.
        claim_idle_ms: Option<u64>,
    },
}

impl StreamWant {
    /// Whether reading again gives a reply, be it an error.
    pub fn is_met(&self, stream: Option<&Stream>, now_ms: u64) -> bool {
        match self {
            Self::After(id) => stream.is_some_and(|stream| stream.has_entries_after(*id)),
            Self::Group { name, .. } => {
                let Some((stream, group)) = stream.and_then(|it| Some((it, it.group(name)?)))
                else {
                    return true;
                };
                stream.has_entries_after(group.position.last_delivered)
                    || self
                        .met_at_ms(stream, now_ms)
                        .is_some_and(|at_ms| at_ms <= now_ms)
            }
        }
    }

    /// The passing of time alone does not meet it before this.
    pub fn met_at_ms(&self, stream: &Stream, now_ms: u64) -> Option<u64> {
        let Self::Group {
            name,
            claim_idle_ms,
        } = self
        else {
            return None;
        };
        let group = stream.group(name)?;
        let Some(idle_ms) = claim_idle_ms else {
            return group.next_redelivery_ms(stream, now_ms);
        };
        let (_, oldest) = group.claim_order(stream, *idle_ms, u64::MAX).next()?;
        Some(oldest.idle_at_ms(*idle_ms))
    }
}
