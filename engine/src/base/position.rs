//! A place in the log of a replicated group.

use std::sync::Arc;

/// The default is the place before the first entry.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Position {
    pub index: u64,
    /// What the group needs to go on from here: the entry's ID and the membership. A manifest keeps
    /// it, and the data never looks inside.
    pub metadata: Arc<[u8]>,
}

/// How far a host's data has come in its group's log.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    pub position: Position,
    /// The latest time that any leader's clock has shown up to there.
    pub clock_ms: u64,
}

impl Progress {
    /// The group's own entries may be noted after later ones of the data.
    pub fn reach(&mut self, position: Position) {
        if position.index >= self.position.index {
            self.position = position;
        }
    }
}
