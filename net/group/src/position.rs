//! What the group keeps in the data's position, and so in every checkpoint.

use ringtide_engine::Position;

use crate::types::{GroupId, Identity, Meta, Seed};

pub fn encode(group: GroupId, meta: &Meta) -> Position {
    let metadata = postcard::to_stdvec(&(group, meta)).expect("a vector takes anything");
    Position {
        index: meta.log_id.index,
        metadata: metadata.into(),
    }
}

/// `None` for the data of a server that ran alone.
pub fn decode(position: &Position) -> Option<(GroupId, Meta)> {
    postcard::from_bytes(&position.metadata).ok()
}

impl Identity {
    /// The group's seed, if that is the data at this position.
    pub fn seed_at(&self, position: &Position) -> Option<&Seed> {
        self.seed.as_ref().filter(|seed| {
            seed.meta.log_id.index == position.index && *seed.metadata == *position.metadata
        })
    }

    /// Where in this host's group the data is. `None` if it is not of that group.
    pub fn locate(&self, position: &Position) -> Option<Meta> {
        let seeded = self.seed_at(position).map(|seed| seed.meta.clone());
        let own = || decode(position).filter(|it| Some(it.0) == self.group);
        seeded.or_else(|| own().map(|(_, meta)| meta))
    }
}
