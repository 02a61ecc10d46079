//! What the clients of each core hold, and which core closes one when the sum is over the limit.
//!
//! A core's figures can be a second old. So before any client is closed, every core is asked for
//! new ones. The core with the largest client then closes it, and hands on to the next.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::base::{CoreId, CoreSet};

#[derive(Clone, Copy, Default)]
struct Share {
    total_bytes: u64,
    largest_bytes: u64,
}

struct State {
    shares: Vec<Share>,
    /// While the sum is over the limit, the cores that have yet to renew their share.
    unheard: Option<CoreSet>,
}

pub struct Budget {
    state: Mutex<State>,
    /// By core.
    is_asked: Box<[AtomicBool]>,
}

impl Budget {
    pub fn new(core_count: usize) -> Self {
        Self {
            state: Mutex::new(State {
                shares: vec![Share::default(); core_count],
                unheard: None,
            }),
            is_asked: (0..core_count).map(|_| AtomicBool::default()).collect(),
        }
    }

    /// Whether another core waits for this one's report.
    #[inline]
    pub fn is_asked(&self, core: CoreId) -> bool {
        self.is_asked[core.index()].load(Ordering::Relaxed)
    }

    /// Takes the sizes of a core's clients, the largest first. Returns how many of them it has to
    /// close, and the cores that it has to wake.
    pub fn report(
        &self,
        core: CoreId,
        sizes: &[u64],
        limit_bytes: Option<u64>,
    ) -> (usize, CoreSet) {
        let State { shares, unheard } = &mut *self.state.lock().expect("a panic stops the process");
        self.is_asked[core.index()].store(false, Ordering::Relaxed);
        let (mut total_bytes, mut closed) = (sizes.iter().sum(), 0);
        let asked = loop {
            let largest_bytes = sizes.get(closed).copied().unwrap_or(0);
            shares[core.index()] = Share {
                total_bytes,
                largest_bytes,
            };
            let sum_bytes: u64 = shares.iter().map(|share| share.total_bytes).sum();
            if limit_bytes.is_none_or(|limit_bytes| sum_bytes <= limit_bytes) {
                *unheard = None;
                break CoreSet::default();
            }
            let others = CoreId::first(shares.len()).filter(|&other| other != core);
            let Some(awaited) = unheard else {
                let others = *unheard.insert(others.collect());
                match others.is_empty() {
                    true => continue,
                    false => break others,
                }
            };
            awaited.remove(core);
            if !awaited.is_empty() {
                break CoreSet::default();
            }
            let size_on = |other: &CoreId| shares[other.index()].largest_bytes;
            if let Some(next) = others
                .max_by_key(size_on)
                .filter(|it| size_on(it) > largest_bytes)
            {
                break [next].into_iter().collect();
            }
            (total_bytes, closed) = (total_bytes - largest_bytes, closed + 1);
        };
        for other in asked {
            self.is_asked[other.index()].store(true, Ordering::Relaxed);
        }
        (closed, asked)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_clients_of_any_core_are_closed_and_none_for_an_old_figure() {
        let (budget, cores) = (Budget::new(2), CoreId::first(2).collect::<Vec<_>>());
        let report = |core: usize, sizes: &[u64]| {
            let (closed, asked) = budget.report(cores[core], sizes, Some(100));
            assert_eq!(budget.is_asked(cores[1 - core]), !asked.is_empty());
            (closed, !asked.is_empty())
        };
        assert_eq!(report(0, &[90]), (0, false));
        assert_eq!(report(1, &[95]), (0, true));
        assert_eq!(report(0, &[]), (0, false));

        assert_eq!(report(0, &[80, 30]), (0, true));
        assert_eq!(report(1, &[95, 40]), (1, true));
        assert_eq!(report(0, &[80, 30]), (1, false));
    }
}
