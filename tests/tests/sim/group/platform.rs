//! What consensus runs on, for one run of one host's process.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::future::{pending, poll_fn, ready};
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use ringtide_group::{Arrival, Disk, Platform, Socket};

use super::clock::Clock;
use super::files::Files;
use super::network::Network;

const JOB_NS: u64 = 150_000;
const CONNECT_NS: u64 = 200_000;

pub type Job = Box<dyn FnOnce() + Send>;
/// By when they are due, and then by age.
type Queue<T> = RefCell<BTreeMap<(u64, u64), T>>;

pub fn address_of(host: usize) -> String {
    format!("127.0.0.1:{}", 7100 + host)
}

pub fn host_at(address: &str) -> usize {
    let port = address.rsplit(':').next().and_then(|it| it.parse().ok());
    port.map(|port: usize| port - 7100).expect("it is a host's")
}

#[derive(Clone)]
pub struct Machine {
    host: usize,
    clock: Rc<Clock>,
    network: Rc<Network>,
    files: Files,
    /// How far its monotonic clock is ahead of the others.
    pub lead_ns: Rc<Cell<u64>>,
    /// No job is done before this.
    pub stuck_until_ns: Rc<Cell<u64>>,
    timers: Rc<Queue<Waker>>,
    jobs: Rc<Queue<Job>>,
}

impl Machine {
    pub fn new(host: usize, clock: Rc<Clock>, network: Rc<Network>, files: Files) -> Self {
        Self {
            host,
            clock,
            network,
            files,
            lead_ns: Rc::default(),
            stuck_until_ns: Rc::default(),
            timers: Rc::default(),
            jobs: Rc::default(),
        }
    }

    fn now_ns(&self) -> u64 {
        self.clock.now_ns() + self.lead_ns.get()
    }

    pub fn next_timer_ns(&self) -> u64 {
        first_ns(&self.timers).saturating_sub(self.lead_ns.get())
    }

    pub fn fire_timer(&self) {
        let first = self.timers.borrow_mut().pop_first();
        first.expect("one is due").1.wake();
    }

    pub fn next_job_ns(&self) -> u64 {
        first_ns(&self.jobs).max(self.stuck_until_ns.get())
    }

    pub fn take_job(&self) -> Option<Job> {
        self.jobs.borrow_mut().pop_first().map(|(_, job)| job)
    }
}

fn first_ns<T>(queue: &Queue<T>) -> u64 {
    let queue = queue.borrow();
    queue.first_key_value().map_or(u64::MAX, |(key, _)| key.0)
}

struct Timer(Machine, (u64, u64));

impl Drop for Timer {
    fn drop(&mut self) {
        self.0.timers.borrow_mut().remove(&self.1);
    }
}

impl Platform for Machine {
    fn now(&self) -> Duration {
        Duration::from_nanos(self.now_ns())
    }

    fn sleep_until(&self, deadline: Duration) -> LocalBoxFuture<'static, ()> {
        let deadline_ns = u64::try_from(deadline.as_nanos()).unwrap_or(u64::MAX);
        let timer = Timer(self.clone(), (deadline_ns, self.clock.serial()));
        Box::pin(poll_fn(move |context| {
            let Timer(machine, key) = &timer;
            if machine.now_ns() >= deadline_ns {
                return Poll::Ready(());
            }
            (machine.timers.borrow_mut()).insert(*key, context.waker().clone());
            Poll::Pending
        }))
    }

    fn fill_random(&self, bytes: &mut [u8]) {
        self.clock.random().fill(bytes);
    }

    fn connect(&self, address: &str) -> LocalBoxFuture<'static, io::Result<Box<dyn Socket>>> {
        let (this, to) = (self.clone(), host_at(address));
        Box::pin(async move {
            let at_ns = this.clock.soon_ns(CONNECT_NS) + this.lead_ns.get();
            this.sleep_until(Duration::from_nanos(at_ns)).await;
            match this.network.connect(this.host, to) {
                Some(end) => Ok(Box::new(end?) as _),
                None => pending().await,
            }
        })
    }

    fn accept(&self) -> LocalBoxFuture<'static, io::Result<Arrival>> {
        let this = self.clone();
        Box::pin(async move {
            let end = this.network.accept(this.host).await;
            Ok(Arrival {
                origin: address_of(end.peer()),
                is_certified_as: None,
                socket: ready(Ok(Box::new(end) as _)).boxed_local(),
            })
        })
    }

    fn disk(&self) -> Arc<dyn Disk> {
        Arc::new(self.files.clone())
    }

    fn start_blocking(&self, job: Job) {
        let key = (self.clock.soon_ns(JOB_NS), self.clock.serial());
        self.jobs.borrow_mut().insert(key, job);
    }
}
