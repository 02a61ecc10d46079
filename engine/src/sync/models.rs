//! loom models of the ring and the doorbell. A lost wake-up shows as a deadlock.

use loom::sync::{Arc, Condvar, Mutex};
use loom::thread;

use super::Doorbell;
use super::ring::ring;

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
