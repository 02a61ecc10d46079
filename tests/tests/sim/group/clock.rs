//! The one clock of all hosts, and what is to happen between them.

use std::cell::{Cell, RefCell, RefMut};
use std::collections::BTreeMap;
use std::fmt;

use fastrand::Rng;

type Event = Box<dyn FnOnce()>;

pub struct Clock {
    now_ns: Cell<u64>,
    random: RefCell<Rng>,
    event_queue: RefCell<BTreeMap<(u64, u64), Event>>,
    serial: Cell<u64>,
    /// While this holds, a few delays outlast an election timeout.
    pub is_stormy: Cell<bool>,
    /// The host whose consensus ran last, for the trace.
    pub host: Cell<usize>,
    is_tracing: bool,
}

impl Clock {
    pub fn new(seed: u64) -> Self {
        let is_tracing = std::env::var_os("RINGTIDE_TRACE").is_some();
        if is_tracing {
            // An earlier seed may have done it.
            drop(
                tracing_subscriber::fmt()
                    .without_time()
                    .with_ansi(false)
                    .with_test_writer()
                    .try_init(),
            );
        }
        Self {
            host: Cell::new(0),
            now_ns: Cell::new(0),
            random: RefCell::new(Rng::with_seed(seed)),
            event_queue: RefCell::default(),
            serial: Cell::new(0),
            is_stormy: Cell::new(false),
            is_tracing,
        }
    }

    pub fn now_ns(&self) -> u64 {
        self.now_ns.get()
    }

    pub fn advance_to(&self, now_ns: u64) {
        self.now_ns.update(|before| before.max(now_ns));
    }

    pub fn random(&self) -> RefMut<'_, Rng> {
        self.random.borrow_mut()
    }

    /// A number above all earlier ones.
    pub fn serial(&self) -> u64 {
        self.serial.replace(self.serial.get() + 1)
    }

    /// A moment that is mostly less than `usual_ns` away.
    pub fn soon_ns(&self, usual_ns: u64) -> u64 {
        let mut random = self.random();
        let factor = match random.u32(..1000) {
            0..900 => 1,
            995.. if self.is_stormy.get() => 3000,
            _ => 15,
        };
        self.now_ns() + 1 + random.u64(..usual_ns * factor)
    }

    pub fn at(&self, at_ns: u64, event: impl FnOnce() + 'static) {
        let key = (at_ns, self.serial());
        self.event_queue.borrow_mut().insert(key, Box::new(event));
    }

    pub fn next_ns(&self) -> u64 {
        let event_queue = self.event_queue.borrow();
        event_queue
            .first_key_value()
            .map_or(u64::MAX, |(key, _)| key.0)
    }

    pub fn run_next(&self) {
        let (_, event) = self
            .event_queue
            .borrow_mut()
            .pop_first()
            .expect("one is due");
        event();
    }

    /// Events hold the clock, so they would outlive their run.
    pub fn clear(&self) {
        drop(self.event_queue.take());
    }

    pub fn trace(&self, what: fmt::Arguments) {
        if self.is_tracing {
            println!("{:>12.3} µs  ## {what}", self.now_ns() as f64 / 1000.0);
        }
    }
}
