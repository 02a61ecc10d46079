//! Room on disk that is kept for keys whose data is longer than their records in the log.
//!
//! A claim ends with its key, or with the checkpoint that saves the key and so counts it.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ahash::AHashMap;

use super::Db;
use super::PerDb;

/// Its bytes are part of a total for as long as it lives.
pub struct Claim {
    bytes: u64,
    total: Arc<AtomicU64>,
}

impl Claim {
    pub fn new(bytes: u64, total: Arc<AtomicU64>) -> Self {
        total.fetch_add(bytes, Ordering::Relaxed);
        Self { bytes, total }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.total.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

/// By database and position.
#[derive(Default)]
pub struct Claims(PerDb<AHashMap<u32, Claim>>);

impl Claims {
    pub(super) fn add(&mut self, db: Db, position: u32, mut claim: Claim) {
        let claims = &mut self.0[db];
        if let Some(mut earlier) = claims.remove(&position) {
            claim.bytes += mem::take(&mut earlier.bytes);
        }
        claims.insert(position, claim);
    }

    #[inline]
    pub(super) fn release(&mut self, db: Db, position: u32) {
        if !self.0[db].is_empty() {
            self.0[db].remove(&position);
        }
    }

    pub(super) fn release_database(&mut self, db: Db) {
        self.0.take(db);
    }

    pub(super) fn swap_databases(&mut self, a: Db, b: Db) {
        self.0.swap(a, b);
    }

    pub fn take(&mut self) -> impl Iterator<Item = Claim> {
        self.0
            .iter_mut()
            .flat_map(|(_, claims)| mem::take(claims))
            .map(|(_, claim)| claim)
    }
}
