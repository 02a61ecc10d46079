//! What cores ask of the machine in the middle of a turn.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use ringtide_engine::{FileName, Host, ProcessUsage, Time};

use crate::disk::Disk;

#[derive(Default)]
pub struct Machine {
    now_ns: AtomicU64,
    unix_us: AtomicU64,
    used_bytes: AtomicU64,
    hung_up: Mutex<BTreeSet<i32>>,
    /// The world lends it while a core runs.
    disk: Mutex<Disk>,
}

impl Machine {
    pub fn set_clock(&self, now: Time) {
        self.now_ns.store(now.monotonic_ns, Ordering::Relaxed);
        self.unix_us.store(now.unix_us, Ordering::Relaxed);
    }

    /// New cores start, with no connection and nothing in memory.
    pub fn restart(&self, now: Time) {
        self.set_clock(now);
        self.set_used_bytes(0);
        self.hung_up.lock().unwrap().clear();
    }

    pub fn used_bytes(&self) -> u64 {
        self.used_bytes.load(Ordering::Relaxed)
    }

    pub fn set_used_bytes(&self, bytes: u64) {
        self.used_bytes.store(bytes, Ordering::Relaxed);
    }

    pub fn swap_disk(&self, disk: &mut Disk) {
        std::mem::swap(&mut *self.disk.lock().unwrap(), disk);
    }

    pub fn hang_up(&self, descriptor: i32) {
        self.hung_up.lock().unwrap().insert(descriptor);
    }
}

impl Host for Machine {
    fn monotonic_ns(&self) -> u64 {
        self.now_ns.load(Ordering::Relaxed)
    }

    fn unix_us(&self) -> u64 {
        self.unix_us.load(Ordering::Relaxed)
    }

    fn has_hung_up(&self, descriptor: i32) -> bool {
        self.hung_up.lock().unwrap().contains(&descriptor)
    }

    fn allocated_bytes(&self) -> u64 {
        self.used_bytes()
    }

    fn read_segment(&self, file: FileName, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        let outcome = self.disk.lock().unwrap().read(file, offset, bytes);
        outcome.unwrap_or_else(|error| panic!("a core reads {file} at {offset}: {error}"));
        Ok(())
    }

    fn fill_random(&self, _: &mut [u8]) -> io::Result<()> {
        Err(ErrorKind::Unsupported.into())
    }

    fn read_file(&self, _: &Path) -> io::Result<Vec<u8>> {
        Err(ErrorKind::Unsupported.into())
    }

    fn replace_file(&self, _: &Path, _: &[u8]) -> io::Result<()> {
        Err(ErrorKind::Unsupported.into())
    }

    fn usage(&self) -> ProcessUsage {
        ProcessUsage::default()
    }

    fn operating_system(&self) -> String {
        "simulated".to_owned()
    }
}
