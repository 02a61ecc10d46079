//! Which CPU each core runs on, and whether it may poll there.

use anyhow::Context;
use ringtide_engine::{Config, CpuList};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use crate::host;

#[derive(Debug, PartialEq, Eq)]
pub struct Placement {
    /// The CPUs that cores are pinned to, in turn. Empty leaves them to the kernel.
    pinned: Vec<usize>,
    /// Whether a core can spin without taking time from another.
    pub may_poll: bool,
}

impl Placement {
    pub fn of(config: &Config) -> anyhow::Result<Self> {
        let allowed = sched_getaffinity(None).context("cannot read the CPU affinity")?;
        let allowed = (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu));
        Ok(Self::choose(
            config,
            allowed.collect(),
            host::available_cpus(),
        ))
    }

    /// A server that takes only some of the allowed CPUs cannot know which ones its neighbours have
    /// taken. Under a quota, time spent spinning is later missing for work.
    fn choose(config: &Config, allowed: Vec<usize>, available_count: usize) -> Self {
        let has_quota = available_count < allowed.len();
        let fills_cpus = config.threads == allowed.len() && !has_quota;
        let pins = fills_cpus || !config.server_cpulist.cpus().is_empty();
        Self {
            may_poll: config.threads <= allowed.len() && !has_quota,
            pinned: if pins { allowed } else { Vec::new() },
        }
    }

    pub fn cpu_of(&self, core: usize) -> Option<usize> {
        Some(self.pinned[core.checked_rem(self.pinned.len())?])
    }
}

/// Keeps this thread, and those that it starts, on such of the listed CPUs as the kernel permits.
pub fn confine_to(list: &CpuList) -> anyhow::Result<()> {
    run_on(list.cpus()).with_context(|| {
        format!("cannot use \"{list}\" as --server-cpulist: the process may run on none of them")
    })
}

pub fn run_on(cpus: &[usize]) -> rustix::io::Result<()> {
    let mut set = CpuSet::new();
    cpus.iter().for_each(|&cpu| set.set(cpu));
    sched_setaffinity(None, &set)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cores_are_pinned_and_poll_only_on_cpus_of_their_own() {
        for (threads, list, quota, pins, may_poll) in [
            (4, "", 4, true, true),
            (1, "", 4, false, true),
            (5, "", 4, false, false),
            (2, "", 2, false, false),
            (4, "", 2, false, false),
            (1, "2-5", 4, true, true),
            (5, "2-5", 4, true, false),
        ] {
            let mut config = Config::default();
            (config.threads, config.server_cpulist) = (threads, list.parse().unwrap());
            let placement = Placement::choose(&config, vec![2, 3, 4, 5], quota);
            let expected = (pins.then_some(3), may_poll);
            let found = (placement.cpu_of(5), placement.may_poll);
            assert_eq!(found, expected, "{threads} threads, {list:?}, {quota}");
        }
    }
}
