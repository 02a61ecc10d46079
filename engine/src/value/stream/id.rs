//! Stream IDs.

use std::fmt;

/// The ID of a stream entry. IDs order by `ms`, then by `seq`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StreamId {
    pub ms: u64,
    pub seq: u64,
}

impl StreamId {
    pub const MIN: Self = Self::new(0, 0);
    pub const MAX: Self = Self::new(u64::MAX, u64::MAX);

    pub const fn new(ms: u64, seq: u64) -> Self {
        Self { ms, seq }
    }

    /// The smallest ID above this one.
    pub fn next(self) -> Option<Self> {
        self.to_u128().checked_add(1).map(Self::from_u128)
    }

    /// The largest ID below this one.
    pub fn previous(self) -> Option<Self> {
        self.to_u128().checked_sub(1).map(Self::from_u128)
    }

    /// A number that orders as the ID does.
    pub const fn to_u128(self) -> u128 {
        (self.ms as u128) << 64 | self.seq as u128
    }

    pub const fn from_u128(key: u128) -> Self {
        Self::new((key >> 64) as u64, key as u64)
    }

    /// Writes the ID as a bulk string.
    pub fn write(self, writer: &mut ringtide_resp::Writer) {
        super::entries::IdText::default().write(self, writer.buffer());
    }
}

impl fmt::Display for StreamId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}-{}", self.ms, self.seq)
    }
}
