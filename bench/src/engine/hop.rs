//! What it costs on this machine to pass data from one CPU to another.

use std::hint::{black_box, spin_loop};
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::cpus::Cpus;
use crate::figure::Summary;

/// About a batch of requests.
const LONG_BYTES: usize = 16 << 10;
const SAMPLES: u64 = 51;
const TRIPS_A_SAMPLE: u64 = 50;

#[derive(Clone, Copy)]
pub struct Hop {
    /// From a store on one CPU until another has seen it.
    pub latency_ns: f64,
    /// What a byte costs more when another CPU has written it.
    pub ns_a_byte: f64,
}

impl Hop {
    pub fn measure(cpus: &Cpus) -> Result<Self> {
        ensure!(cpus.count() >= 2, "measuring a hop needs two CPUs");
        let latency_ns = Baton::new(0).between_cpus_ns(cpus)?;
        let long = Baton::new(LONG_BYTES);
        let alone_ns = median_ns(|_| long.rewrite());
        let extra_ns = long.between_cpus_ns(cpus)? - latency_ns - alone_ns;
        Ok(Self {
            latency_ns,
            ns_a_byte: extra_ns.max(0.0) / LONG_BYTES as f64,
        })
    }
}

/// Bytes that two threads rewrite in turn.
#[repr(align(128))]
struct Baton {
    turn: AtomicU64,
    words: Vec<AtomicU64>,
}

impl Baton {
    fn new(bytes: usize) -> Self {
        Self {
            turn: AtomicU64::new(0),
            words: (0..bytes / 8).map(|_| AtomicU64::new(0)).collect(),
        }
    }

    fn rewrite(&self) {
        for word in black_box(&self.words) {
            word.store(word.load(Ordering::Relaxed) + 1, Ordering::Relaxed);
        }
    }

    fn take_turn(&self, turn: u64) {
        while self.turn.load(Ordering::Acquire) != turn {
            spin_loop();
        }
        self.rewrite();
        self.turn.store(turn + 1, Ordering::Release);
    }

    /// The time of one way.
    fn between_cpus_ns(&self, cpus: &Cpus) -> Result<f64> {
        let side = |index: usize| {
            let pinned = cpus.pin(index);
            let trip_ns = median_ns(|trip| self.take_turn(2 * trip + index as u64));
            pinned.map(|()| trip_ns / 2.0)
        };
        thread::scope(|scope| {
            let sides = [0, 1].map(|index| scope.spawn(move || side(index)));
            let [first, second] = sides.map(|it| it.join().expect("it does not panic"));
            first.and(second)
        })
    }
}

fn median_ns(step: impl Fn(u64)) -> f64 {
    let sample = |number| {
        let start = Instant::now();
        (0..TRIPS_A_SAMPLE).for_each(|trip| step(number * TRIPS_A_SAMPLE + trip));
        start.elapsed().as_nanos() as f64 / TRIPS_A_SAMPLE as f64
    };
    Summary::of((0..SAMPLES).map(sample))
        .expect("there are samples")
        .median
}
