//! Who runs on which CPU.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use anyhow::Result;
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;

const THIS_THREAD: Pid = Pid::from_raw(0);

/// The CPUs that this process was allowed at its start. Servers get the first, the load the last.
pub struct Cpus(Vec<usize>);

impl Cpus {
    pub fn allowed() -> Result<Self> {
        let allowed = sched_getaffinity(THIS_THREAD)?;
        let cpus = (0..CpuSet::count()).filter(|&cpu| allowed.is_set(cpu) == Ok(true));
        Ok(Self(cpus.collect()))
    }

    /// Pins the calling thread to the load's CPU.
    pub fn pin_load() -> Result<Self> {
        let cpus = Self::allowed()?;
        cpus.pin(cpus.count() - 1)?;
        Ok(cpus)
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Pins the calling thread.
    pub fn pin(&self, index: usize) -> Result<()> {
        Ok(sched_setaffinity(
            THIS_THREAD,
            &set(&self.0[index..=index])?,
        )?)
    }

    /// A server with its default number of threads gets all.
    pub fn for_server(&self, threads: Option<usize>) -> Result<CpuSet> {
        set(&self.0[..threads.unwrap_or(usize::MAX).min(self.count())])
    }

    /// Whether such a server has to share a CPU with the load.
    pub fn is_shared(&self, threads: Option<usize>) -> bool {
        threads.is_none_or(|threads| threads >= self.count())
    }

    /// Does `work` while `count` threads spin, on whichever CPUs the kernel gives them.
    pub fn beside_busy_threads<T>(
        &self,
        count: usize,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let (all, is_done) = (set(&self.0)?, AtomicBool::new(false));
        let spin = || {
            sched_setaffinity(THIS_THREAD, &all)?;
            while !is_done.load(Ordering::Relaxed) {
                std::hint::spin_loop();
            }
            anyhow::Ok(())
        };
        thread::scope(|scope| {
            let threads: Vec<_> = (0..count).map(|_| scope.spawn(spin)).collect();
            let outcome = {
                let _stop = Raise(&is_done);
                work()
            };
            threads
                .into_iter()
                .try_for_each(|it| it.join().expect("it does not panic"))?;
            outcome
        })
    }
}

/// Sets the flag when it goes, after a panic too.
struct Raise<'a>(&'a AtomicBool);

impl Drop for Raise<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

fn set(cpus: &[usize]) -> Result<CpuSet> {
    let mut set = CpuSet::new();
    cpus.iter().try_for_each(|&cpu| set.set(cpu))?;
    Ok(set)
}
