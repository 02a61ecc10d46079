//! A message that has counted its subscribers, and is sent later or never.

use super::index::{Interest, TopicKind};

pub struct Publication {
    pub kind: TopicKind,
    pub channel: Box<[u8]>,
    pub payload: Box<[u8]>,
    pub(super) interests: Vec<Interest>,
}

impl Publication {
    pub(super) fn new<'a>(
        kind: TopicKind,
        channel: &[u8],
        payload: &[u8],
        interests: impl Iterator<Item = &'a Interest>,
    ) -> Box<Self> {
        Box::new(Self {
            kind,
            channel: channel.into(),
            payload: payload.into(),
            interests: interests.copied().collect(),
        })
    }

    pub(super) fn receivers(&self) -> u64 {
        (self.interests.iter().map(|it| u64::from(it.subscribers))).sum()
    }

    pub fn memory_bytes(&self) -> usize {
        let interest_bytes = size_of_val(&self.interests[..]);
        size_of::<Self>() + self.channel.len() + self.payload.len() + interest_bytes
    }
}
