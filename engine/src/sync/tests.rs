use std::collections::VecDeque;
use std::sync::Arc;
use std::thread;

use super::Doorbell;
use super::ring::ring;

#[test]
fn a_ring_behaves_like_a_bounded_queue_with_commits() {
    let mut rng = fastrand::Rng::with_seed(1);
    for capacity in 1..=9 {
        let (mut producer, mut consumer) = ring(capacity);
        let (mut staged, mut committed) = (VecDeque::new(), VecDeque::new());
        for item in 0..2000 {
            let full = staged.len() + committed.len() == capacity;
            match rng.u8(..7) {
                0..3 if full => assert_eq!(producer.push(item), Err(item)),
                0..3 => {
                    assert_eq!(producer.push(item), Ok(()));
                    staged.push_back(item);
                }
                3 => {
                    producer.commit();
                    committed.append(&mut staged);
                }
                4 => assert_eq!(consumer.len(), committed.len()),
                _ => assert_eq!(consumer.pop(), committed.pop_front()),
            }
        }
    }
}

#[test]
fn a_ring_drops_committed_and_staged_items() {
    let item = Arc::new(());
    let (mut producer, consumer) = ring(3);
    producer.push(item.clone()).unwrap();
    producer.commit();
    drop(consumer);
    producer.push(item.clone()).unwrap();
    drop(producer);
    assert_eq!(Arc::strong_count(&item), 1);
}

#[test]
fn a_doorbell_rings_once_a_sleep_and_never_when_awake() {
    let doorbell = Doorbell::default();
    assert!(!doorbell.ring());
    doorbell.announce_sleep();
    assert!(doorbell.ring());
    assert!(!doorbell.ring());
    doorbell.announce_sleep();
    doorbell.announce_awake();
    assert!(!doorbell.ring());
}

#[test]
fn two_threads_that_sleep_when_stuck_pass_every_item_in_order() {
    const ITEMS: u32 = 20_000;
    fn wait_until(doorbell: &Doorbell, mut ready: impl FnMut() -> bool) {
        while !ready() {
            doorbell.announce_sleep();
            if !ready() {
                thread::park();
            }
            doorbell.announce_awake();
        }
    }
    let (mut producer, mut consumer) = ring(64);
    let (sender_bell, receiver_bell) = (Doorbell::default(), Doorbell::default());
    let receiver = thread::current();
    thread::scope(|scope| {
        let sender = scope.spawn(|| {
            for item in 0..ITEMS {
                wait_until(&sender_bell, || !producer.is_full());
                producer.push(Box::new(item)).unwrap();
                producer.commit();
                if receiver_bell.ring() {
                    receiver.unpark();
                }
            }
        });
        let received = (0..ITEMS).map(|_| {
            wait_until(&receiver_bell, || !consumer.is_empty());
            let item = consumer.pop();
            if sender_bell.ring() {
                sender.thread().unpark();
            }
            *item.unwrap()
        });
        assert_eq!(received.collect::<Vec<_>>(), Vec::from_iter(0..ITEMS));
    });
}
