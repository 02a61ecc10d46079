//! Which shard owns a key.

use std::sync::Arc;
use std::{array, fmt, iter};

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
    pub fn number(self) -> u16 {
        self.0
    }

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

/// Consecutive slots that one shard owns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    pub shard: ShardId,
    pub len: usize,
}

/// The slot table: which shard owns each slot. A data folder keeps its table in its manifest.
#[derive(Clone, PartialEq, Eq)]
pub struct Router {
    shard_count: usize,
    /// A byte a slot, so that the table stays in the processor's nearest cache.
    owners: Arc<[u8; SLOT_COUNT]>,
}

const _: () = assert!(ShardId::LIMIT <= 1 << u8::BITS);

impl Router {
    /// Deals the slots out in turn, so that any range of them spreads over all shards.
    pub fn new(shard_count: usize) -> Self {
        Self::with(shard_count, |slot| slot % shard_count)
    }

    /// One range of slots for each shard, as in a folder of format 1.
    pub fn of_ranges(shard_count: usize) -> Self {
        Self::with(shard_count, |slot| slot * shard_count / SLOT_COUNT)
    }

    /// Repeats the runs until every slot has an owner. `None` if they make no table.
    pub fn of_runs(shard_count: usize, runs: &[Run]) -> Option<Self> {
        let mut period = Vec::new();
        for &Run { shard, len } in runs {
            if shard.index() >= shard_count || len == 0 || len > SLOT_COUNT - period.len() {
                return None;
            }
            period.extend(iter::repeat_n(shard.index(), len));
        }
        (!period.is_empty()).then(|| Self::with(shard_count, |slot| period[slot % period.len()]))
    }

    fn with(shard_count: usize, owner: impl Fn(usize) -> usize) -> Self {
        assert!((1..=ShardId::LIMIT).contains(&shard_count));
        Self {
            shard_count,
            owners: Arc::new(array::from_fn(|slot| owner(slot) as u8)),
        }
    }

    /// The table as [`Self::of_runs`] takes it.
    pub fn runs(&self) -> Vec<Run> {
        let (first, later) = self.owners.split_at(self.shard_count);
        let repeats = self.owners.starts_with(later);
        let period = if repeats { first } else { &self.owners[..] };
        let run = |owners: &[u8]| Run {
            shard: ShardId(owners[0].into()),
            len: owners.len(),
        };
        period.chunk_by(u8::eq).map(run).collect()
    }

    pub fn shard_count(&self) -> usize {
        self.shard_count
    }

    #[inline]
    pub fn shard_of(&self, key: &[u8]) -> ShardId {
        if self.shard_count == 1 {
            return ShardId(0);
        }
        ShardId(self.owners[usize::from(Slot::of(key).0) % SLOT_COUNT].into())
    }

    /// A cursor beyond the last shard goes to that one, which ends the scan.
    pub fn shard_at(&self, cursor: Cursor) -> ShardId {
        ShardId(cursor.shard.min(self.shard_count - 1) as u16)
    }

    pub fn shards(&self) -> impl Iterator<Item = ShardId> + use<> {
        (0..self.shard_count as u16).map(ShardId)
    }
}

impl fmt::Debug for Router {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_list().entries(self.runs()).finish()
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

    #[test]
    fn any_range_of_slots_spreads_over_all_shards() {
        for shard_count in [2, 3, 8, ShardId::LIMIT] {
            let router = Router::new(shard_count);
            for range in router.owners.windows(shard_count).step_by(61) {
                let owners: ShardSet = range.iter().map(|&it| ShardId(it.into())).collect();
                assert_eq!(owners.len(), shard_count);
            }
        }
    }

    #[test]
    fn a_table_is_rebuilt_from_one_run_for_each_shard() {
        for shard_count in [1, 2, 3, 7, 128, 255, ShardId::LIMIT] {
            for router in [Router::new(shard_count), Router::of_ranges(shard_count)] {
                assert_eq!(router.runs().len(), shard_count);
                assert_eq!(Router::of_runs(shard_count, &router.runs()), Some(router));
            }
        }
    }

    #[test]
    fn runs_that_make_no_table_are_refused() {
        let run = |shard, len| Run {
            shard: ShardId(shard),
            len,
        };
        let too_long = [run(0, 1), run(1, usize::MAX)];
        for runs in [&[][..], &[run(2, 1)], &[run(0, 0)], &too_long] {
            assert_eq!(Router::of_runs(2, runs), None);
        }
    }
}
