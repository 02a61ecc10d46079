//! What a blocked read waits for on one key.

use smallvec::SmallVec;

use super::{Order, Stream, StreamId};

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
    /// Whether reading again gives a reply, be it an error, or [may do so](Self::group_to_search).
    pub fn is_met(&self, stream: Option<&Stream>, now_ms: u64) -> bool {
        match self {
            Self::After(id) => stream.is_some_and(|stream| stream.has_entries_after(*id)),
            Self::Group { name, .. } => {
                let Some((stream, group)) = stream.and_then(|it| Some((it, it.group(name)?)))
                else {
                    return true;
                };
                let has_new = match group.order() {
                    None => stream.has_entries_after(group.position.last_delivered),
                    Some(order) => order.has_ready() || has_search(stream, order),
                };
                has_new || self.has_timeout(stream, now_ms)
            }
        }
    }

    /// The ordered group that has to be searched before [`Self::is_met`] is sure.
    #[inline]
    pub fn group_to_search(&self, stream: &Stream, now_ms: u64) -> Option<&[u8]> {
        let (Self::Group { name, .. }, true) = (self, stream.has_orders()) else {
            return None;
        };
        let order = stream.group(name)?.order()?;
        (!order.has_ready() && has_search(stream, order) && !self.has_timeout(stream, now_ms))
            .then_some(name)
    }

    /// The passing of time alone does not meet it before this. A search goes on in each millisecond.
    pub fn met_at_ms(&self, stream: &Stream, now_ms: u64) -> Option<u64> {
        match self.group_to_search(stream, now_ms) {
            Some(_) => Some(now_ms + 1),
            None => self.timeout_ms(stream, now_ms),
        }
    }

    fn has_timeout(&self, stream: &Stream, now_ms: u64) -> bool {
        (self.timeout_ms(stream, now_ms)).is_some_and(|at_ms| at_ms <= now_ms)
    }

    fn timeout_ms(&self, stream: &Stream, now_ms: u64) -> Option<u64> {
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

fn has_search(stream: &Stream, order: &Order) -> bool {
    order.next_search(stream.entries(), 1).is_some()
}
