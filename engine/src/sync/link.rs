//! One direction between two cores: a ring, and an overflow queue for what finds the ring full.
//!
//! A sender cannot wait for room, since its stamp would hold up every core. So nothing is refused,
//! and the sender bounds the overflow by giving no new work to a link that [is
//! congested](Sender::is_congested). The queue's lock is taken only in that state.

use super::primitive::{Arc, AtomicBool, Mutex, Ordering};
use super::ring::{Consumer, Producer, ring};

/// Invariant: while it is in use, all that the ring holds is older than all that it holds.
struct Overflow<T> {
    is_in_use: AtomicBool,
    items: Mutex<Vec<T>>,
}

pub fn link<T: Send>(capacity: usize) -> (Sender<T>, Receiver<T>) {
    let (producer, consumer) = ring(capacity);
    let overflow = Arc::new(Overflow {
        is_in_use: AtomicBool::new(false),
        items: Mutex::new(Vec::new()),
    });
    let sender = Sender {
        ring: producer,
        overflow: overflow.clone(),
        overflow_len: 0,
    };
    let receiver = Receiver {
        ring: consumer,
        overflow,
    };
    (sender, receiver)
}

pub struct Sender<T> {
    ring: Producer<T>,
    overflow: Arc<Overflow<T>>,
    /// As of the last look.
    overflow_len: usize,
}

impl<T> Sender<T> {
    /// Returns whether the item found room in the ring. It may stay unseen until the next commit.
    #[inline]
    pub fn push(&mut self, item: T) -> bool {
        let refused = match self.is_congested() {
            true => Some(item),
            false => self.ring.push(item).err(),
        };
        refused.map(|item| self.spill(item)).is_none()
    }

    #[cold]
    fn spill(&mut self, item: T) {
        self.ring.commit();
        let mut items = self
            .overflow
            .items
            .lock()
            .expect("a panic stops the process");
        items.push(item);
        self.overflow_len = items.len();
        self.overflow.is_in_use.store(true, Ordering::Release);
    }

    pub fn commit(&mut self) {
        self.ring.commit();
    }

    #[inline]
    pub fn is_congested(&mut self) -> bool {
        if self.overflow_len > 0 && !self.overflow.is_in_use.load(Ordering::Acquire) {
            self.overflow_len = 0;
        }
        self.overflow_len > 0
    }

    pub fn overflow_len(&self) -> usize {
        self.overflow_len
    }
}

pub struct Receiver<T> {
    ring: Consumer<T>,
    overflow: Arc<Overflow<T>>,
}

impl<T> Receiver<T> {
    /// Takes at least all that was committed before the call. Returns whether that ended a
    /// congestion, which the sender has to hear of.
    #[inline]
    pub fn drain_into(&mut self, into: &mut impl Extend<T>) -> bool {
        self.drain_ring(into);
        let is_congested = self.overflow.is_in_use.load(Ordering::Acquire);
        if is_congested {
            // More may have entered the ring before it was found full.
            self.drain_ring(into);
            let mut items = self
                .overflow
                .items
                .lock()
                .expect("a panic stops the process");
            into.extend(std::mem::take(&mut *items));
            self.overflow.is_in_use.store(false, Ordering::Release);
        }
        is_congested
    }

    #[inline]
    fn drain_ring(&mut self, into: &mut impl Extend<T>) {
        let len = self.ring.len();
        if len > 0 {
            into.extend((0..len).map_while(|_| self.ring.pop()));
        }
    }

    pub fn is_empty(&mut self) -> bool {
        self.ring.is_empty() && !self.overflow.is_in_use.load(Ordering::Acquire)
    }
}
