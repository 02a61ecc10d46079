//! The numbers that name a core, a connection and a user.

/// A core, and the shard of the keys that it owns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ShardId(pub u16);

impl ShardId {
    /// The most cores that a server runs.
    pub const LIMIT: usize = 256;

    pub fn index(self) -> usize {
        usize::from(self.0)
    }
}

/// A connection on one core. Valid from `Core::connect` until `Core::handle_closed`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ClientId(pub(crate) u32);

impl ClientId {
    /// A small number, unique among the core's open connections, and used again after a close.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Tells a user from a deleted one of the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct UserId(pub u64);

impl UserId {
    pub const DEFAULT: Self = Self(0);
}
