use std::collections::VecDeque;

use fastrand::Rng;

use super::*;
use crate::lazy_free::Garbage;

type Model = VecDeque<Vec<u8>>;

/// Few distinct values, of sizes on both sides of each limit.
fn random_item(rng: &mut Rng) -> Vec<u8> {
    let len = match rng.u8(..100) {
        0 => [4090, 4091, 0xffff, 0x10000][rng.usize(..4)],
        1..50 => [253, 254, 255, 1500][rng.usize(..4)],
        _ => rng.usize(..3),
    };
    vec![rng.u8(254..); len]
}

fn change_both(list: &mut List, model: &mut Model, rng: &mut Rng) {
    let end = [End::Left, End::Right][rng.usize(..2)];
    let owned: Vec<_> = (0..rng.usize(1..12)).map(|_| random_item(rng)).collect();
    let items: Vec<&[u8]> = owned.iter().map(Vec::as_slice).collect();
    let (item, index) = (items[0], rng.usize(..model.len().max(1)));
    let effect = match if model.is_empty() { 0 } else { rng.u8(..10) } {
        0..3 => {
            for item in owned.iter().cloned() {
                model.insert(if end == End::Left { 0 } else { model.len() }, item);
            }
            ListEffect::Push { end, items: &items }
        }
        3..6 => {
            let most = if rng.u8(..20) == 0 { usize::MAX } else { 4 };
            let count = rng.usize(..=model.len().min(most));
            match end {
                End::Left => drop(model.drain(..count)),
                End::Right => model.truncate(model.len() - count),
            }
            ListEffect::Pop { end, count }
        }
        6 => {
            model[index] = item.to_vec();
            ListEffect::Set { index, item }
        }
        7..9 => {
            model.insert(index, item.to_vec());
            ListEffect::Insert { index, item }
        }
        _ => {
            let within = index..rng.usize(index..=model.len());
            let mut indices = 0..;
            model.retain(|old| !within.contains(&indices.next().unwrap()) || old != item);
            ListEffect::Remove { item, within }
        }
    };
    list.apply(&effect, &mut LazyFree::default());
}

fn assert_holds(list: &List, model: &Model, rng: &mut Rng) {
    let expected = || model.iter().map(Vec::as_slice);
    assert_eq!(list.len(), model.len());
    assert!(list.items(End::Left).eq(expected()));
    assert!(list.items(End::Right).eq(expected().rev()));
    assert_eq!(list.peek(End::Left), expected().next());
    assert_eq!(list.peek(End::Right), expected().next_back());
    let index = rng.usize(..=model.len());
    assert!(list.items_from(index).eq(expected().skip(index)));
}

fn rebuilt(list: &List) -> List {
    let mut copy = List::default();
    list.chunks()
        .for_each(|bytes| copy.push_chunk(bytes).unwrap());
    copy
}

fn filled(end: End, count: usize, item: &[u8]) -> List {
    let mut list = List::default();
    (0..count).for_each(|_| list.push(end, item));
    list
}

#[test]
fn a_list_and_its_snapshots_match_a_deque() {
    for seed in 0..12 {
        let rng = &mut Rng::with_seed(seed);
        let (mut list, mut model) = (List::default(), Model::new());
        for _ in 0..10 {
            let (snapshot, then) = (list.clone(), model.clone());
            for _ in 0..40 {
                change_both(&mut list, &mut model, rng);
                assert_holds(&list, &model, rng);
            }
            assert_holds(&snapshot, &then, rng);
            if rng.bool() {
                list = rebuilt(&list);
            }
        }
    }
}

#[test]
fn insertions_at_one_spot_keep_their_order_and_fill_their_chunks() {
    let mut list = filled(End::Right, 40, &[0; 900]);
    let mut model: Model = list.items(End::Left).map(Vec::from).collect();
    for number in 0..2000u32 {
        let (index, item) = (21, &number.to_le_bytes().repeat(225));
        list.apply(
            &ListEffect::Insert { index, item },
            &mut LazyFree::default(),
        );
        model.insert(index, item.clone());
    }
    assert_holds(&list, &model, &mut Rng::with_seed(0));
    assert!(list.chunks().count() <= model.len() / 2);
}

#[test]
fn a_queue_that_stays_short_stays_small() {
    for (entry, exit) in [(End::Left, End::Right), (End::Right, End::Left)] {
        assert!(filled(entry, 1, &[7; 20]).memory_bytes() <= 64);
        let mut list = filled(entry, 3, &[7; 20]);
        for _ in 0..10_000 {
            list.push(entry, &[7; 20]);
            list.pop(exit, 1, &mut LazyFree::default());
        }
        assert!(list.memory_bytes() <= 512);
    }
}

#[test]
fn a_long_list_costs_little_more_than_its_items() {
    assert!(filled(End::Left, 100_000, &[7; 20]).memory_bytes() < 100_000 * 24);
}

#[test]
fn a_large_cut_is_freed_in_slices() {
    let (mut list, mut lazy_free) = (filled(End::Left, 2000, &[7; 3000]), LazyFree::default());
    list.pop(End::Right, 1999, &mut lazy_free);
    let slices = (1..).find(|_| lazy_free.free_some()).unwrap();
    assert!((10..30).contains(&slices), "{slices}");
}

#[test]
fn a_damaged_chunk_is_refused_or_reads_the_same_from_both_ends() {
    let mut list = filled(End::Right, 3, b"job");
    list.push(End::Right, &[1; 300]);
    let sound = list.chunks().next().unwrap();
    assert_eq!(List::default().push_chunk(&[]), Err(MalformedChunk));
    assert_eq!(List::default().push_chunk(&sound[1..]), Err(MalformedChunk));
    for at in 0..sound.len() {
        for byte in [0, 2, 8, 254, 255] {
            let (mut bytes, mut copy) = (sound.to_vec(), List::default());
            bytes[at] = byte;
            if copy.push_chunk(&bytes).is_ok() {
                let mut backwards: Vec<_> = copy.items(End::Right).collect();
                backwards.reverse();
                assert!(copy.items(End::Left).eq(backwards));
            }
        }
    }
}

#[test]
fn a_removal_leaves_the_chunks_without_a_match_shared() {
    let (mut list, lazy_free) = (List::default(), &mut LazyFree::default());
    let mut items = vec![&[b'x'; 100][..]; 4000];
    (items[0], items[3999]) = (b"gone", b"gone");
    let (end, items) = (End::Right, &items[..]);
    list.apply(&ListEffect::Push { end, items }, lazy_free);
    let snapshot = list.clone();
    let (item, within) = (&b"gone"[..], 0..4000);
    list.apply(&ListEffect::Remove { item, within }, lazy_free);
    assert_eq!(list.len(), 3998);
    let is_shared = |chunk: &[u8]| snapshot.chunks().any(|old| std::ptr::eq(old, chunk));
    assert_eq!(list.chunks().filter(|chunk| !is_shared(chunk)).count(), 2);
}
