use std::collections::BTreeMap;

use fastrand::Rng;

use super::*;

const OWNERS: usize = 4;

/// Each entry with its delivery and its turn.
#[derive(Clone, Default)]
struct Model {
    entries: BTreeMap<StreamId, (Delivery, u64)>,
    turns: u64,
}

impl Model {
    fn assign(&mut self, ids: &[StreamId], change: impl Fn(Option<Delivery>) -> Delivery) {
        for id in ids {
            let before = self.entries.get(id).map(|(delivery, _)| *delivery);
            self.entries.insert(*id, (change(before), self.turns));
            self.turns += 1;
        }
    }

    fn iter_from(&self, first: StreamId) -> impl Iterator<Item = (StreamId, Delivery)> {
        let entries = self.entries.range(first..);
        entries.map(|(id, (delivery, _))| (*id, *delivery))
    }

    fn assert_matches(&self, pending: &Pending, first: StreamId) {
        let all: Vec<_> = self.iter_from(StreamId::MIN).collect();
        let owned_by = |owner| all.iter().filter(|entry| entry.1.owner == owner).count() as u64;
        assert_eq!(pending.len(), all.len() as u64);
        assert_eq!(pending.len_of(None), owned_by(None));
        let bounds = all.first().zip(all.last());
        assert_eq!(pending.bounds(), bounds.map(|(low, high)| (low.0, high.0)));
        assert_eq!(pending.get(first), self.entries.get(&first).map(|e| e.0));
        let by_id = |owner| pending.by_id(owner, first).flat_map(Stretch::entries);
        assert!(by_id(None).eq(self.iter_from(first)));
        for owner in (0..OWNERS).map(ConsumerId) {
            assert_eq!(pending.len_of(Some(owner)), owned_by(Some(owner)));
            let owned = self.iter_from(first).filter(|e| e.1.owner == Some(owner));
            assert!(by_id(Some(owner)).eq(owned));
        }
        let mut by_age: Vec<_> = self.entries.iter().collect();
        by_age.sort_by_key(|(_, (d, turn))| (d.owner.is_some(), d.time_ms, *turn));
        let oldest_first = pending.oldest_first().flat_map(|stretch| stretch.ids);
        assert!(oldest_first.eq(by_age.iter().map(|(id, _)| *id)));
    }
}

fn id(number: u64) -> StreamId {
    StreamId::new(number / 5, number % 5)
}

/// A stretch of neighbours, now and then with gaps, repeats or out of order.
fn some_ids(rng: &mut Rng, space: u64) -> Vec<StreamId> {
    let start = rng.u64(..space);
    let len = if rng.u8(..40) == 0 {
        200
    } else {
        rng.u64(1..8)
    };
    let mut ids: Vec<_> = (start..start + len).map(id).collect();
    match rng.u8(..6) {
        0 => ids.retain(|_| rng.bool()),
        1 => rng.shuffle(&mut ids),
        2 => ids.extend_from_within(..1),
        _ => {}
    }
    ids
}

fn delivered_to(owner: Option<usize>, time_ms: u64) -> impl Fn(Option<Delivery>) -> Delivery {
    move |before| Delivery {
        owner: owner.map(ConsumerId),
        time_ms: owner.map_or(0, |_| time_ms),
        count: before.map_or(1, |before| before.count + 1),
    }
}

#[test]
fn random_changes_match_a_model_and_leave_snapshots_alone() {
    for (seed, space) in [(1, 20), (2, 200), (3, 600), (4, 1500)] {
        let mut rng = Rng::with_seed(seed);
        let (mut pending, mut model) = (Pending::default(), Model::default());
        let mut snapshot = (pending.clone(), model.clone());
        for step in 0..2500 {
            let ids = some_ids(&mut rng, space);
            if rng.u16(..300) == 0 {
                let owner = ConsumerId(rng.usize(..OWNERS));
                pending.remove_owner(owner, &mut LazyFree::default());
                model
                    .entries
                    .retain(|_, entry| entry.0.owner != Some(owner));
            } else if rng.u8(..3) == 0 {
                pending.remove(&ids);
                for id in &ids {
                    model.entries.remove(id);
                }
            } else {
                let owner = Some(rng.usize(..=OWNERS)).filter(|owner| *owner < OWNERS);
                let change = delivered_to(owner, rng.u64(..4));
                pending.assign(&ids, &change);
                model.assign(&ids, &change);
            }
            if step % 50 == 0 {
                model.assert_matches(&pending, id(rng.u64(..space)));
                snapshot.1.assert_matches(&snapshot.0, StreamId::MIN);
                snapshot = (pending.clone(), model.clone());
            }
        }
    }
}

#[test]
fn entries_handed_out_together_cost_little_more_than_their_ids() {
    let mut pending = Pending::default();
    let ids: Vec<_> = (1..=100_000).map(id).collect();
    for (turn, batch) in ids.chunks(100).enumerate() {
        pending.assign(batch, delivered_to(Some(turn % OWNERS), 7));
    }
    assert_eq!(pending.run_count, 1000);
    assert!(pending.memory_bytes() < 18 * ids.len());
    pending.remove(&ids);
    assert_eq!((pending.len(), pending.run_count), (0, 0));
}

#[test]
fn a_long_list_is_freed_in_many_steps() {
    let mut pending = Pending::default();
    for number in 1..=3200 {
        pending.assign(&[id(number)], delivered_to(Some(0), number));
    }
    let steps = std::iter::from_fn(|| (!pending.free_some()).then_some(())).count();
    assert_eq!(steps, 3200 / FREED_AT_ONCE);
    assert!(pending.runs.iter_from(0).count() <= ChunkMap::<Run>::CHUNK_LEN);
}

#[test]
fn the_entries_of_a_consumer_that_holds_most_are_freed_later() {
    let (mut pending, mut model) = (Pending::default(), Model::default());
    for number in 1..=3000 {
        let owner = [None, Some(1), Some(0)][(number as usize % 100).min(2)];
        pending.assign(&[id(number)], delivered_to(owner, number));
        if owner != Some(0) {
            model.assign(&[id(number)], delivered_to(owner, number));
        }
    }
    let mut lazy_free = LazyFree::default();
    pending.remove_owner(ConsumerId(0), &mut lazy_free);
    model.assert_matches(&pending, StreamId::MIN);
    assert!((0..).position(|_| lazy_free.free_some()) > Some(3));
}

#[test]
fn a_map_in_chunks_finds_what_a_plain_one_does() {
    let mut rng = Rng::with_seed(1);
    let (mut map, mut model) = (ChunkMap::default(), BTreeMap::new());
    for step in 0..20_000 {
        // The keys move upwards, so that chunks empty and the tail wraps around.
        let key = u128::MAX - 2500 + step / 20 + rng.u128(..1501);
        match rng.u8(..10) {
            0..6 => {
                map.insert(key, step);
                model.insert(key, step);
            }
            6..9 => assert_eq!(map.remove(key), model.remove(&key)),
            _ => {
                let (first, value) = model.pop_first().unzip();
                assert_eq!(first.and_then(|first| map.remove(first)), value);
            }
        }
        let next = model.range(key..).next().map(|(key, value)| (*key, value));
        assert_eq!(map.ceiling(key), next);
    }
    assert!(map.iter_from(0).eq(model.iter().map(|it| (*it.0, it.1))));
}
