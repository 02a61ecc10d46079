//! Finds the channels that get the most messages, in bounded room.
//!
//! This is the Misra-Gries summary. Counts are exact until more than [`CAPACITY`] channels are in
//! use, and then too low by at most one in that many of all messages.

use ahash::AHashMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::label::Label;

const CAPACITY: usize = 1024;

pub struct ChannelCount {
    pub channel: Label,
    pub messages: u64,
    /// Of the latest message.
    pub receivers: u64,
}

/// By a hash of the channel, since a name can be long.
#[derive(Default)]
pub struct ChannelCounts(AHashMap<u64, ChannelCount>);

impl ChannelCounts {
    #[inline(never)]
    pub fn count(&mut self, channel: &[u8], receivers: u64) {
        let hash = xxh3_64(channel);
        if let Some(known) = self.0.get_mut(&hash) {
            known.messages += 1;
            known.receivers = receivers;
        } else if self.0.len() < CAPACITY {
            let new = ChannelCount {
                channel: Label::of(channel),
                messages: 1,
                receivers,
            };
            self.0.insert(hash, new);
        } else {
            self.0.retain(|_, known| {
                known.messages -= 1;
                known.messages > 0
            });
        }
    }

    /// Hands over what has been counted, and starts again.
    pub fn drain(&mut self) -> impl Iterator<Item = ChannelCount> {
        self.0.drain().map(|(_, count)| count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_busy_channel_stands_out_among_more_than_there_is_room_for() {
        let mut channel_counts = ChannelCounts::default();
        for number in 0..20_000_u32 {
            channel_counts.count(&number.to_le_bytes(), 0);
            if number % 20 == 0 {
                channel_counts.count(b"busy", 3);
            }
            assert!(channel_counts.0.len() <= CAPACITY);
        }
        let busiest = channel_counts.drain().max_by_key(|it| it.messages).unwrap();
        assert_eq!((busiest.channel.as_str(), busiest.receivers), ("busy", 3));
        assert!((980..=1000).contains(&busiest.messages));
    }
}
