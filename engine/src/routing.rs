//! Which shard owns a key.

use crc::{CRC_16_XMODEM, Crc, Table};
use memchr::memchr;

use crate::base::ShardId;
pub use crate::base::ShardSet;

const SLOT_COUNT: usize = 16_384;
/// The checksum takes this many bytes in one step, and any rest byte by byte.
const STEP: usize = 16;
static CRC16: Crc<u16, Table<STEP>> = Crc::<u16, Table<STEP>>::new(&CRC_16_XMODEM);

/// A Redis Cluster hash slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot(u16);

impl Slot {
    pub fn of(key: &[u8]) -> Self {
        let hashed = hash_tag(key).unwrap_or(key);
        // Leading zeros do not change this checksum, so they fill the odd bytes up to a step.
        let (odd, whole) = hashed.split_at(hashed.len() % STEP);
        let mut first = [0; STEP];
        first[STEP - odd.len()..].copy_from_slice(odd);
        let mut digest = CRC16.digest();
        digest.update(&first);
        digest.update(whole);
        Self(digest.finalize() % SLOT_COUNT as u16)
    }
}

/// The text between the first `{` and the next `}`, unless it is empty.
fn hash_tag(key: &[u8]) -> Option<&[u8]> {
    let rest = &key[memchr(b'{', key)? + 1..];
    let tag = &rest[..memchr(b'}', rest)?];
    (!tag.is_empty()).then_some(tag)
}

/// Where a `SCAN` stands: a shard, and a position in it.
#[derive(Clone, Copy, Default)]
pub struct Cursor {
    pub shard: usize,
    pub position: u64,
}

impl Cursor {
    const SHARDS: u64 = ShardId::LIMIT as u64;

    pub fn parse(arg: &[u8]) -> Option<Self> {
        let number: u64 = str::from_utf8(arg.trim_ascii_start()).ok()?.parse().ok()?;
        Some(Self {
            shard: (number % Self::SHARDS) as usize,
            position: number / Self::SHARDS,
        })
    }

    pub fn number(self) -> u64 {
        self.position * Self::SHARDS + self.shard as u64
    }
}

/// Splits the slots into equal runs, one a shard.
#[derive(Clone, Copy, Debug)]
pub struct Router {
    shard_count: usize,
}

impl Router {
    pub fn new(shard_count: usize) -> Self {
        assert!((1..=ShardId::LIMIT).contains(&shard_count));
        Self { shard_count }
    }

    pub fn shard_count(self) -> usize {
        self.shard_count
    }

    #[inline]
    pub fn shard_of(self, key: &[u8]) -> ShardId {
        if self.shard_count == 1 {
            return ShardId(0);
        }
        ShardId((usize::from(Slot::of(key).0) * self.shard_count / SLOT_COUNT) as u16)
    }

    /// A cursor beyond the last shard goes to that one, which ends the scan.
    pub fn shard_at(self, cursor: Cursor) -> ShardId {
        ShardId(cursor.shard.min(self.shard_count - 1) as u16)
    }

    pub fn shards(self) -> impl Iterator<Item = ShardId> {
        (0..self.shard_count as u16).map(ShardId)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_of_any_length_gets_the_plain_checksum() {
        let (plain, key) = (Crc::<u16>::new(&CRC_16_XMODEM), Vec::from_iter(1..100));
        for len in 0..key.len() {
            let wanted = plain.checksum(&key[..len]) % SLOT_COUNT as u16;
            assert_eq!(Slot::of(&key[..len]), Slot(wanted));
        }
    }

    #[test]
    fn slots_are_those_of_redis_cluster() {
        assert_eq!(Slot::of(b"123456789"), Slot(0x31C3));
        assert_eq!(Slot::of(b"foo"), Slot(12182));
    }

    #[test]
    fn only_the_first_tag_counts_and_only_if_it_has_text() {
        assert_eq!(Slot::of(b"a{foo}b{bar}"), Slot::of(b"foo"));
        assert_eq!(Slot::of(b"a{{foo}}"), Slot::of(b"{foo"));
        assert_ne!(Slot::of(b"a{}{foo}"), Slot::of(b"foo"));
    }
}
