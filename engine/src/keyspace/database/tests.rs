use std::collections::{BTreeSet, HashMap};

use super::Database;
use super::index::Index;
use crate::keyspace::Value;

/// Of lengths on both sides of what a record holds inline.
fn name_of(number: usize) -> Vec<u8> {
    format!("{number:0width$}", width = number % 24).into_bytes()
}

#[test]
fn keys_keep_their_positions_and_expire_in_order_while_the_table_grows_and_drains() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut database = Database::default();
    let mut model: HashMap<usize, (u32, Option<u64>)> = HashMap::new();
    let mut expiries = BTreeSet::new();
    for removals in [2, 10, 5] {
        for step in 0..40_000 {
            let number = if removals == 10 {
                step
            } else {
                random.usize(..20_000)
            };
            let name = name_of(number);
            let known = model.remove(&number);
            assert_eq!(database.find(&name), known.map(|it| it.0));
            if let Some((position, at_ms)) = known {
                assert_eq!(database.expires_at_ms(position), at_ms);
                at_ms.map(|at_ms| expiries.remove(&(at_ms, position)));
            }
            if random.u8(..10) >= removals {
                let insert = || database.insert(&name, Value::String(name[..].into()));
                let position = known.map_or_else(insert, |it| it.0);
                let at_ms = random.bool().then(|| random.u64(..500));
                database.set_expiry(position, at_ms);
                expiries.extend(at_ms.map(|at_ms| (at_ms, position)));
                model.insert(number, (position, at_ms));
            } else if let Some((position, _)) = known {
                assert_eq!(*database.remove(position).name, *name);
            }
            assert_eq!(database.next_expiry(), expiries.first().copied());
            assert_eq!(database.expiring_len(), expiries.len());
        }
        let mut positions: Vec<_> = model.values().map(|it| it.0).collect();
        positions.sort_unstable();
        assert_eq!(database.len(), positions.len());
        let skipped = positions.len() / 2;
        assert_eq!(
            Vec::from_iter(database.positions(skipped)),
            positions[skipped..]
        );
        let sum_ms: u128 = expiries.iter().map(|it| u128::from(it.0)).sum();
        assert_eq!(database.expiry_sum_ms(), sum_ms);
    }
}

#[test]
fn the_index_goes_on_where_positions_outgrow_three_bytes() {
    let hash = |position: u32| xxhash_rust::xxh3::xxh3_64(&position.to_le_bytes());
    let (mut index, positions) = (Index::default(), (1 << 24) - 10_000..(1 << 24) + 10_000);
    positions
        .clone()
        .for_each(|it| index.insert(hash(it), it, hash));
    positions
        .clone()
        .step_by(2)
        .for_each(|it| index.remove(hash(it), it));
    for position in positions {
        let found = index.find(hash(position), |it| it == position);
        assert_eq!(found.is_some(), position % 2 == 1);
    }
}
