//! The messages that one core publishes for another in one round.

use std::ops::Range;

/// What decides where a message goes among its subscriber's replies.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Timing {
    /// It follows the reply of a subscriber that was woken by this moment.
    pub moment: u64,
    /// Whether it follows writes that may not be committed yet.
    pub is_gated: bool,
}

/// One message for the subscribers of one topic.
pub(super) struct Item {
    pub topic: u32,
    /// The version of the topic that the publisher saw and counted.
    pub version: u64,
    pub timing: Timing,
    /// Whether its channel has the policy `CONFLATE`.
    pub conflates: bool,
    channel: Range<usize>,
    payload_end: usize,
}

#[derive(Default)]
pub struct PublishBatch {
    /// Whether some item is gated. The sender then confirms the round, once its writes are committed.
    pub is_gated: bool,
    bytes: Vec<u8>,
    pub(super) items: Vec<Item>,
    /// The number of the publish that the last item belongs to.
    last_publish: u64,
}

impl PublishBatch {
    /// A message that matches several topics is stored once.
    pub(super) fn add(
        &mut self,
        (publish, timing, conflates): (u64, Timing, bool),
        topic: u32,
        version: u64,
        channel: &[u8],
        payload: &[u8],
    ) {
        if self.items.is_empty() || self.last_publish != publish {
            self.last_publish = publish;
            self.bytes.extend_from_slice(channel);
            self.bytes.extend_from_slice(payload);
        }
        self.is_gated |= timing.is_gated;
        let payload_end = self.bytes.len();
        let channel_end = payload_end - payload.len();
        self.items.push(Item {
            topic,
            version,
            timing,
            conflates,
            channel: channel_end - channel.len()..channel_end,
            payload_end,
        });
    }

    /// The channel and the payload.
    pub(super) fn message(&self, item: &Item) -> (&[u8], &[u8]) {
        (
            &self.bytes[item.channel.clone()],
            &self.bytes[item.channel.end..item.payload_end],
        )
    }

    pub(super) fn clear(&mut self, retained_bytes: usize) {
        self.is_gated = false;
        self.bytes.clear();
        self.bytes.shrink_to(retained_bytes);
        self.items.clear();
        self.items.shrink_to(retained_bytes / size_of::<Item>());
    }
}
