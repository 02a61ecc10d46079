//! Passes what is published on this host to the subscribers of all others, outside the log.
//!
//! Each host has a queue and a connection of its own. One that is down or too slow misses messages, as
//! a subscriber would, and holds nobody up.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::rc::Rc;

use bytes::Bytes;
use ringtide_engine::Published;

use crate::host::Host;
use crate::runtime::{self, Signal};
use crate::types::HostId;
use crate::wire::Request;

const QUEUED_BYTES: usize = 32 << 20;
/// What a batch of messages takes in a queue, besides its bytes.
const OVERHEAD_BYTES: usize = 64;

#[derive(Default)]
struct Queue {
    batches: RefCell<VecDeque<Bytes>>,
    bytes: Cell<usize>,
    has_overflowed: Cell<bool>,
    changed: Signal,
}

pub struct Relay {
    host: Rc<Host>,
    queues: Rc<RefCell<BTreeMap<HostId, Rc<Queue>>>>,
}

impl Relay {
    pub fn new(host: Rc<Host>) -> Self {
        Self {
            host,
            queues: Rc::default(),
        }
    }

    pub fn publish(&self, batch: Bytes) {
        let members = self.host.membership();
        for (&id, node) in members.nodes().filter(|(id, _)| **id != self.host.id) {
            let mut queues = self.queues.borrow_mut();
            let queue = queues
                .entry(id)
                .or_insert_with(|| self.start(id, node.address.clone()));
            if queue.bytes.get() < QUEUED_BYTES {
                queue.bytes.update(|it| it + OVERHEAD_BYTES + batch.len());
                queue.batches.borrow_mut().push_back(batch.clone());
                queue.changed.notify();
                continue;
            }
            count_dropped(&self.host, &batch);
            if !queue.has_overflowed.replace(true) {
                let text = format!(
                    "{} is too slow, and misses published messages",
                    node.address
                );
                self.host.complaints.warn(text);
            }
        }
    }

    fn start(&self, id: HostId, address: String) -> Rc<Queue> {
        let (host, queues) = (self.host.clone(), self.queues.clone());
        let queue = Rc::<Queue>::default();
        let own = queue.clone();
        runtime::spawn(async move {
            // What is published during the pause is lost only if the next attempt fails too.
            let mut failures = 0;
            while failures < 2 && !own.is_empty() {
                match deliver(&host, (id, &address), &own).await {
                    Ok(()) => failures = 0,
                    Err(_) => failures += 1,
                }
                if failures == 1 {
                    runtime::sleep(host.settings.heartbeat()).await;
                }
            }
            queues.borrow_mut().remove(&id);
            (own.batches.take().iter()).for_each(|batch| count_dropped(&host, batch));
        });
        queue
    }
}

impl Queue {
    fn is_empty(&self) -> bool {
        self.batches.borrow().is_empty()
    }

    async fn next(&self) -> Bytes {
        self.changed.until(|| !self.is_empty()).await;
        let batch = self.batches.borrow_mut().pop_front().expect("there is one");
        self.bytes.update(|it| it - OVERHEAD_BYTES - batch.len());
        self.has_overflowed.update(|it| it && !self.is_empty());
        batch
    }
}

fn count_dropped(host: &Host, batch: &[u8]) {
    host.view.count_dropped_publishes(Published::count(batch));
}

/// Sends until the connection ends. It is an error only if there has been none.
async fn deliver(host: &Host, (id, address): (HostId, &str), queue: &Queue) -> io::Result<()> {
    let connection = host.connect(id, address).await?;
    let mut unsent = None;
    let sending = async {
        loop {
            let batch = unsent.insert(queue.next().await).clone();
            if connection.send(Request::Publish(batch)).await.is_err() {
                return;
            }
            unsent = None;
        }
    };
    // Nothing is ever sent back, so this is the other end closing.
    runtime::race(async { drop(connection.readable().await) }, sending).await;
    unsent.iter().for_each(|batch| count_dropped(host, batch));
    Ok(())
}
