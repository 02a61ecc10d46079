//! A value that tasks watch, for openraft. They wake in the order in which they began to wait.

use std::cell::{Cell, Ref, RefCell};
use std::rc::Rc;

use openraft::async_runtime::watch::{RecvError, SendError, Watch, WatchReceiver, WatchSender};

use super::Signal;

pub struct Channel;

struct Shared<T> {
    value: RefCell<T>,
    version: Cell<u64>,
    senders: Cell<usize>,
    changed: Signal,
}

pub struct Sender<T>(Rc<Shared<T>>);

pub struct Receiver<T> {
    shared: Rc<Shared<T>>,
    seen: u64,
}

impl Watch for Channel {
    type Sender<T> = Sender<T>;
    type Receiver<T> = Receiver<T>;
    type Ref<'a, T: 'a> = Ref<'a, T>;

    fn channel<T>(value: T) -> (Sender<T>, Receiver<T>) {
        let sender = Sender(Rc::new(Shared {
            value: RefCell::new(value),
            version: Cell::new(0),
            senders: Cell::new(1),
            changed: Signal::default(),
        }));
        let receiver = sender.subscribe();
        (sender, receiver)
    }
}

impl<T> WatchSender<Channel, T> for Sender<T> {
    fn send(&self, value: T) -> Result<(), SendError<T>> {
        let has_receivers = Rc::strong_count(&self.0) > self.0.senders.get();
        if !has_receivers {
            return Err(SendError(value));
        }
        self.send_if_modified(|current| {
            *current = value;
            true
        });
        Ok(())
    }

    fn send_if_modified<F: FnOnce(&mut T) -> bool>(&self, modify: F) -> bool {
        let is_modified = modify(&mut self.0.value.borrow_mut());
        if is_modified {
            self.0.version.update(|version| version + 1);
            self.0.changed.notify();
        }
        is_modified
    }

    fn borrow_watched(&self) -> Ref<'_, T> {
        self.0.value.borrow()
    }

    fn subscribe(&self) -> Receiver<T> {
        Receiver {
            shared: self.0.clone(),
            seen: self.0.version.get(),
        }
    }
}

impl<T> WatchReceiver<Channel, T> for Receiver<T> {
    async fn changed(&mut self) -> Result<(), RecvError> {
        while self.shared.version.get() == self.seen {
            if self.shared.senders.get() == 0 {
                return Err(RecvError(()));
            }
            self.shared.changed.next().await;
        }
        self.seen = self.shared.version.get();
        Ok(())
    }

    fn borrow_watched(&self) -> Ref<'_, T> {
        self.shared.value.borrow()
    }

    fn borrow_and_update(&mut self) -> Ref<'_, T> {
        self.seen = self.shared.version.get();
        self.shared.value.borrow()
    }
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        self.0.senders.update(|count| count + 1);
        Self(self.0.clone())
    }
}

impl<T> Drop for Sender<T> {
    fn drop(&mut self) {
        self.0.senders.update(|count| count - 1);
        if self.0.senders.get() == 0 {
            self.0.changed.notify();
        }
    }
}

impl<T> Clone for Receiver<T> {
    fn clone(&self) -> Self {
        Self {
            shared: self.shared.clone(),
            seen: self.seen,
        }
    }
}
