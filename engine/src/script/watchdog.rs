//! The scripts, on any core, that have paused because they run long. Short ones never come here.

use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard};

use crate::base::ShardSet;
use crate::spec::Error;

const NOT_BUSY: Error = Error::fixed("NOTBUSY No scripts in execution right now.");
const UNKILLABLE: Error = Error::fixed(
    "UNKILLABLE Sorry the script already executed write commands against the dataset. You can either wait the script termination or kill the server in a hard way using the SHUTDOWN NOSAVE command.",
);

const READING: u8 = 0;
const WRITING: u8 = 1;
const KILLED: u8 = 2;

pub struct LongRun {
    shards: ShardSet,
    /// It leaves `READING` once, by a write or by a kill.
    state: AtomicU8,
    is_busy: AtomicBool,
}

impl LongRun {
    /// Returns false if it has been killed first.
    pub fn begin_writing(&self) -> bool {
        self.state
            .compare_exchange(READING, WRITING, SeqCst, SeqCst)
            != Err(KILLED)
    }

    pub fn is_killed(&self) -> bool {
        self.state.load(SeqCst) == KILLED
    }

    /// It has passed `busy-reply-threshold`. Returns whether that is news.
    pub fn declare_busy(&self) -> bool {
        !self.is_busy.swap(true, SeqCst)
    }
}

/// What the long scripts mean for other clients.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Occupation {
    pub shards: ShardSet,
    /// Whether a script that has not been killed is past the threshold.
    pub is_busy: bool,
}

#[derive(Default)]
pub struct Watchdog {
    has_runs: AtomicBool,
    runs: Mutex<Vec<Arc<LongRun>>>,
}

impl Watchdog {
    fn lock(&self) -> MutexGuard<'_, Vec<Arc<LongRun>>> {
        self.runs.lock().expect("a panic ends the process")
    }

    pub fn add(&self, shards: ShardSet, has_written: bool) -> Arc<LongRun> {
        let run = Arc::new(LongRun {
            shards,
            state: AtomicU8::new(if has_written { WRITING } else { READING }),
            is_busy: AtomicBool::new(false),
        });
        let mut runs = self.lock();
        runs.push(run.clone());
        self.has_runs.store(true, SeqCst);
        run
    }

    pub fn remove(&self, run: &Arc<LongRun>) {
        let mut runs = self.lock();
        runs.retain(|other| !Arc::ptr_eq(other, run));
        self.has_runs.store(!runs.is_empty(), SeqCst);
    }

    #[inline]
    pub fn has_runs(&self) -> bool {
        self.has_runs.load(SeqCst)
    }

    /// `None` while no script runs long.
    pub fn occupation(&self) -> Option<Occupation> {
        self.has_runs().then(|| {
            let mut all = Occupation::default();
            for run in self.lock().iter() {
                all.shards = all.shards.union(run.shards);
                all.is_busy |= run.is_busy.load(SeqCst) && !run.is_killed();
            }
            all
        })
    }

    /// Kills the scripts that are past the threshold, unless they have written.
    pub fn kill(&self) -> Result<(), Error> {
        let mut result = Err(NOT_BUSY);
        for run in self.lock().iter().filter(|run| run.is_busy.load(SeqCst)) {
            match run.state.compare_exchange(READING, KILLED, SeqCst, SeqCst) {
                Err(WRITING) if result.is_err() => result = Err(UNKILLABLE),
                Err(WRITING) => {}
                _ => result = Ok(()),
            }
        }
        result
    }
}
