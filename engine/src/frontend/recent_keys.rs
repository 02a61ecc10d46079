//! The shards of the keys that this core has routed lately.
//!
//! A message server's traffic goes to few keys, and finding a slot takes several times as long as
//! recognizing a short key.

use crate::base::ShardId;
use crate::base::short::{eight_at, four_at};
use crate::routing::Router;

const PLACE_BITS: u32 = 9;
/// The first digits of the golden ratio, and of the square roots of 2, 3 and 7, made odd.
const SPREADERS: Words = [
    0x9e37_79b9_7f4a_7c15,
    0x6a09_e667_f3bc_c909,
    0xbb67_ae85_84ca_a73b,
    0xa54f_f53a_5f1d_36f1,
];

/// With its length, these tell a key from every other.
type Words = [u64; 4];

#[derive(Clone, Copy)]
struct Entry {
    words: Words,
    /// Zero where there is no key.
    len: usize,
    shard: ShardId,
}

impl Entry {
    #[inline(always)]
    fn is_for(&self, [a, b, c, d]: Words, len: usize) -> bool {
        let [e, f, g, h] = self.words;
        (a ^ e) | (b ^ f) | (c ^ g) | (d ^ h) == 0 && self.len == len
    }
}

/// Each key has one place. The key that it pushes out of there goes to the neighbouring one.
pub struct RecentKeys(Box<[Entry; 1 << PLACE_BITS]>);

impl Default for RecentKeys {
    fn default() -> Self {
        let vacant = Entry {
            words: Words::default(),
            len: 0,
            shard: ShardId(0),
        };
        Self(Box::new([vacant; _]))
    }
}

impl RecentKeys {
    /// The router must be the same in every call.
    #[inline(always)]
    pub fn shard_of(&mut self, router: &Router, key: &[u8]) -> ShardId {
        if router.shard_count() == 1 {
            return ShardId(0);
        }
        let Some(words) = words_of(key) else {
            return find(router, key);
        };
        let spread = words
            .iter()
            .zip(SPREADERS)
            .map(|(word, by)| word.wrapping_mul(by));
        let mixed = spread.fold(0, u64::wrapping_add);
        let place = (mixed >> (u64::BITS - PLACE_BITS)) as usize;
        if !self.0[place].is_for(words, key.len()) {
            return self.look_further(router, key, place);
        }
        self.0[place].shard
    }

    #[cold]
    #[inline(never)]
    fn look_further(&mut self, router: &Router, key: &[u8], place: usize) -> ShardId {
        let (words, len) = (words_of(key).expect("it has a place"), key.len());
        if self.0[place ^ 1].is_for(words, len) {
            return self.0[place ^ 1].shard;
        }
        let shard = router.shard_of(key);
        let former = std::mem::replace(&mut self.0[place], Entry { words, len, shard });
        if former.len > 0 {
            self.0[place ^ 1] = former;
        }
        shard
    }
}

/// Kept out of the loops that call [`RecentKeys::shard_of`], which need their registers.
#[inline(never)]
fn find(router: &Router, key: &[u8]) -> ShardId {
    router.shard_of(key)
}

/// Takes words from both ends of a key of 4 to 32 bytes. They overlap, so they cover all of it.
#[inline(always)]
fn words_of(key: &[u8]) -> Option<Words> {
    let (long, short) = (|at| eight_at(key, at), |at| four_at(key, at));
    Some(match key.len() {
        len @ 8..=16 => [long(0), long(len - 8), 0, 0],
        len @ 4..8 => [short(0), short(len - 4), 0, 0],
        len @ 17..=32 => [long(0), long(8), long(len - 16), long(len - 8)],
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_that_differ_in_one_byte_or_in_length_keep_their_own_shards() {
        let (router, mut recent) = (Router::new(251), RecentKeys::default());
        for len in 0..40 {
            for changed in 0..=len {
                let key = Vec::from_iter((0..len).map(|at| u8::from(at == changed)));
                for _ in 0..2 {
                    assert_eq!(recent.shard_of(&router, &key), router.shard_of(&key));
                }
            }
        }
    }
}
