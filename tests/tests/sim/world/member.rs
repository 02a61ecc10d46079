//! What a world needs as one host among several, whose clock it shares.

use ringtide_engine::{CoreId, Server, StorageError, Time};

use super::{Event, World};
use crate::disk::Startup;

impl World {
    pub fn server(&self) -> Server {
        self.server.clone()
    }

    /// When its next step is due.
    pub fn next_ns(&self) -> u64 {
        let event_ns = self.event_queue.peek().map_or(u64::MAX, |next| next.0.0);
        event_ns.min(self.next_alarm().map_or(u64::MAX, |alarm| alarm.0))
    }

    /// The group's thread rings a core.
    pub fn wake(&mut self, core: CoreId) {
        self.schedule(Event::Wake(core.index()), 3000);
    }

    /// Other worlds have moved the clock.
    pub fn catch_up(&mut self, now_ns: u64) {
        self.now_ns = self.now_ns.max(now_ns);
    }

    pub fn freeze_all(&mut self, until_ns: u64) {
        (0..self.stations.len()).for_each(|core| self.freeze(core, until_ns));
    }

    /// The next cores of the same process, once these have exited.
    pub fn reopen(&mut self, startup: &Startup) -> Result<Self, StorageError> {
        let (now, mut random): (Time, _) = (self.time(), self.random.fork());
        let seed = std::array::from_fn(|_| random.u8(..));
        let cores = self.server.reopen(now, seed, startup)?;
        let machine = self.machine.clone();
        Ok(Self::running(
            (self.server(), cores),
            machine,
            startup,
            random,
            now,
        ))
    }
}
