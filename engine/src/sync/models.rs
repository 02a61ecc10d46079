//! loom models of the ring, the doorbell and the order of the mesh. A lost wake-up shows as a deadlock.

use loom::sync::{Arc, Condvar, Mutex};
use loom::thread;

use super::ring::ring;
use super::{Doorbell, Mesh};
use crate::base::CoreId;

/// A doorbell, and a wake-up that is kept until it is taken, like a write to an eventfd.
#[derive(Default)]
struct Core {
    doorbell: Doorbell,
    wakeups: Mutex<u32>,
    woken: Condvar,
}

impl Core {
    fn wait_until(&self, mut ready: impl FnMut() -> bool) {
        while !ready() {
            self.doorbell.announce_sleep();
            if !ready() {
                let mut wakeups = self.wakeups.lock().unwrap();
                while *wakeups == 0 {
                    wakeups = self.woken.wait(wakeups).unwrap();
                }
                *wakeups = 0;
            }
            self.doorbell.announce_awake();
        }
    }

    fn ring(&self) {
        if self.doorbell.ring() {
            *self.wakeups.lock().unwrap() += 1;
            self.woken.notify_one();
        }
    }
}

fn model_with_preemptions(bound: usize, model: fn()) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(bound);
    builder.check(model);
}

#[test]
fn ring_hands_over_items_in_order_and_reuses_slots() {
    loom::model(|| {
        let (mut producer, mut consumer) = ring(2);
        let sender = thread::spawn(move || {
            let mut sent = Vec::new();
            for item in 0..3 {
                sent.extend(producer.push(item).map(|()| item));
                producer.commit();
            }
            sent
        });
        let mut received: Vec<_> = (0..2).filter_map(|_| consumer.pop()).collect();
        let sent = sender.join().unwrap();
        received.extend(std::iter::from_fn(|| consumer.pop()));
        assert_eq!(received, sent);
    });
}

#[test]
fn ring_shows_a_batch_whole_or_not_at_all() {
    loom::model(|| {
        let (mut producer, mut consumer) = ring(2);
        let sender = thread::spawn(move || {
            producer.push(1).unwrap();
            producer.push(2).unwrap();
            producer.commit();
        });
        if let Some(first) = consumer.pop() {
            assert_eq!((first, consumer.pop()), (1, Some(2)));
        }
        sender.join().unwrap();
    });
}

#[test]
fn ring_drops_each_item_once_whichever_side_goes_last() {
    loom::model(|| {
        let item = std::sync::Arc::new(());
        let (mut producer, mut consumer) = ring(2);
        let (committed, staged) = (item.clone(), item.clone());
        let sender = thread::spawn(move || {
            producer.push(committed).unwrap();
            producer.commit();
            producer.push(staged).unwrap();
        });
        consumer.pop();
        drop(consumer);
        sender.join().unwrap();
        assert_eq!(std::sync::Arc::strong_count(&item), 1);
    });
}

#[test]
fn doorbell_wakes_a_consumer_for_each_of_two_producers() {
    model_with_preemptions(3, || {
        let core = Arc::new(Core::default());
        let mut consumers = [1, 2].map(|item| {
            let (mut producer, consumer) = ring(1);
            let core = core.clone();
            thread::spawn(move || {
                producer.push(item).unwrap();
                producer.commit();
                core.ring();
            });
            consumer
        });
        core.wait_until(|| consumers.iter_mut().all(|consumer| !consumer.is_empty()));
        assert_eq!(consumers.map(|mut ring| ring.pop()), [Some(1), Some(2)]);
    });
}

#[test]
fn doorbell_wakes_a_producer_that_sleeps_on_a_full_ring() {
    model_with_preemptions(4, || {
        let cores = Arc::new([Core::default(), Core::default()]);
        let (mut producer, mut consumer) = ring(1);
        let shared = cores.clone();
        let sender = thread::spawn(move || {
            let [own, other] = &*shared;
            for item in 0..2 {
                own.wait_until(|| !producer.is_full());
                producer.push(item).unwrap();
                producer.commit();
                other.ring();
            }
        });
        let [other, own] = &*cores;
        for item in 0..2 {
            own.wait_until(|| !consumer.is_empty());
            assert_eq!(consumer.pop(), Some(item));
            other.ring();
        }
        sender.join().unwrap();
    });
}

#[test]
fn doorbell_picks_one_waker_for_a_sleep() {
    loom::model(|| {
        let doorbell = Arc::new(Doorbell::default());
        doorbell.announce_sleep();
        let shared = doorbell.clone();
        let other = thread::spawn(move || shared.ring());
        assert_ne!(doorbell.ring(), other.join().unwrap());
    });
}

fn meshes<const N: usize>(ring_capacity: usize) -> [Mesh<u8>; N] {
    let joined = Mesh::join(N, ring_capacity, 0).try_into();
    joined.unwrap_or_else(|_| unreachable!("there is one for each core"))
}

/// Sends one round, and returns whether it woke a core.
fn send(mesh: &mut Mesh<u8>, takes_stamp: bool, messages: &[(u16, u8)]) -> bool {
    mesh.begin_round(takes_stamp);
    for &(to, message) in messages {
        mesh.send(CoreId(to), message);
    }
    let mut has_woken = false;
    mesh.end_round(|_| has_woken = true);
    has_woken
}

fn take(mesh: &mut Mesh<u8>) -> Vec<u8> {
    mesh.collect();
    std::iter::from_fn(|| Some(mesh.receive()?.1)).collect()
}

#[test]
fn mesh_gives_two_cores_the_same_order() {
    model_with_preemptions(3, || {
        let play = |mut mesh: Mesh<u8>, message| {
            send(&mut mesh, true, &[(0, message), (1, message)]);
            (take(&mut mesh), mesh)
        };
        let [one, other] = meshes(2);
        let other = thread::spawn(move || play(other, 2));
        let both = [play(one, 1), other.join().unwrap()];
        let [first, second] = both.map(|(early, mut mesh)| [early, take(&mut mesh)].concat());
        assert_eq!((first.len(), &first), (2, &second));
    });
}

#[test]
fn mesh_lets_no_message_overtake_its_cause() {
    model_with_preemptions(2, || {
        let [mut writer, mut reader, mut shard] = meshes(2);
        let writer = thread::spawn(move || send(&mut writer, true, &[(1, 1), (2, 1)]));
        let reader = thread::spawn(move || {
            let has_seen = !take(&mut reader).is_empty();
            has_seen.then(|| send(&mut reader, false, &[(2, 2)]))
        });
        let early = take(&mut shard);
        writer.join().unwrap();
        let has_answered = reader.join().unwrap().is_some();
        let order = [early, take(&mut shard)].concat();
        assert_eq!(order, [1, 2][..1 + usize::from(has_answered)]);
    });
}

#[test]
fn mesh_keeps_a_senders_order_through_a_full_ring() {
    model_with_preemptions(3, || {
        let [mut sender, mut receiver] = meshes(1);
        let sender = thread::spawn(move || {
            send(&mut sender, true, &[(1, 1), (1, 2)]);
            send(&mut sender, false, &[(1, 3)]);
            sender
        });
        let early = take(&mut receiver);
        assert_ne!(early, [1], "a round arrives whole");
        let _sender = sender.join().unwrap();
        assert_eq!([early, take(&mut receiver)].concat(), [1, 2, 3]);
    });
}

#[test]
fn mesh_wakes_a_core_that_falls_asleep_as_a_message_comes() {
    loom::model(|| {
        let [mut sender, mut receiver] = meshes(1);
        let sender = thread::spawn(move || send(&mut sender, true, &[(1, 1)]));
        let sleeps = receiver.announce_sleep();
        assert!(sender.join().unwrap() || !sleeps);
    });
}
