//! What a reply or a message waits for before it may show a write.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Commit {
    /// The log of this core's shard is committed through this batch.
    Batch(u64),
    /// The other cores have confirmed the round with this stamp.
    Round(u64),
}

impl Commit {
    #[inline]
    pub fn implies(self, other: Self) -> bool {
        match (self, other) {
            (Self::Batch(batch), Self::Batch(earlier)) => batch >= earlier,
            _ => self == other,
        }
    }
}
