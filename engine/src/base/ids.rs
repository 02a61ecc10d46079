//! The numbers that name a core, a shard, a connection and a user.

/// One of the server's threads, with the connections that it serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CoreId(pub u16);

impl CoreId {
    /// The most cores that a server runs.
    pub const LIMIT: usize = 256;

    pub fn first(count: usize) -> impl Iterator<Item = Self> {
        (0..count as u16).map(Self)
    }

    pub fn index(self) -> usize {
        usize::from(self.0)
    }

    /// The shard that it owns.
    pub fn shard(self) -> ShardId {
        ShardId(self.0)
    }
}

/// A partition of the keys, with a log of its own. Each core owns one, and can lend it to another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ShardId(pub u16);

impl ShardId {
    pub const LIMIT: usize = CoreId::LIMIT;

    pub fn index(self) -> usize {
        usize::from(self.0)
    }

    pub fn owner(self) -> CoreId {
        CoreId(self.0)
    }
}

macro_rules! numbered {
    ($($id:ident),+) => {$(
        impl From<u16> for $id {
            fn from(number: u16) -> Self {
                Self(number)
            }
        }

        impl From<$id> for u16 {
            fn from(id: $id) -> Self {
                id.0
            }
        }
    )+};
}
numbered!(CoreId, ShardId);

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
