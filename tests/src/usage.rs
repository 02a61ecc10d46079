//! What a server's process uses, as the kernel sees it.

use std::fs;
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::{PATIENCE, Server, alongside};

impl Server {
    pub fn resident_mebibytes(&self) -> f64 {
        self.status_mebibytes("VmRSS:")
    }

    /// The CPU time that the server has used, in steps of 10 ms.
    pub fn cpu_time(&self) -> Duration {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.process_id()));
        let stat = stat.expect("the server runs");
        let (_, after_name) = stat.rsplit_once(") ").expect("a name in brackets");
        let user_and_system = after_name.split(' ').skip(11).take(2);
        let ticks = user_and_system.map(|it| it.parse::<u64>().expect("a count of ticks"));
        Duration::from_millis(10 * ticks.sum::<u64>())
    }

    pub fn descriptors(&self) -> usize {
        let entries = fs::read_dir(format!("/proc/{}/fd", self.process_id()));
        entries.expect("the server runs").count()
    }

    /// Runs `test`. Kills the server and fails once it has been above `mebibytes` of resident
    /// memory, or the test has taken four times [`PATIENCE`].
    pub fn capped(&self, mebibytes: u32, test: impl FnOnce()) {
        let deadline = Instant::now() + 4 * PATIENCE;
        let check = || {
            let peak = self.status_mebibytes("VmHWM:");
            let is_late = Instant::now() > deadline;
            if peak > mebibytes.into() || is_late {
                self.signal(libc::SIGKILL);
                panic!("over a cap: {peak:.0} of {mebibytes} MiB, out of time: {is_late}");
            }
            peak
        };
        let watch = |is_running: &(dyn Fn() -> bool + Sync)| {
            while is_running() {
                check();
                sleep(Duration::from_millis(10));
            }
        };
        alongside(watch, test);
        println!("{} threads: at most {:.0} MiB", self.threads(), check());
    }

    fn status_mebibytes(&self, field: &str) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process_id()));
        let kibibytes = status.ok().and_then(|status| {
            let value = status.lines().find_map(|line| line.strip_prefix(field))?;
            value.trim().strip_suffix(" kB")?.parse::<f64>().ok()
        });
        kibibytes.expect("the server runs") / 1024.0
    }
}
