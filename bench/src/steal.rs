//! The share of this machine's CPU time that its host gave to others.

use std::fs::read_to_string;

use anyhow::{Context, Result};

/// A reading of the kernel's counts, in ticks.
#[derive(Clone, Copy)]
pub struct Steal {
    stolen: u64,
    total: u64,
}

impl Steal {
    pub fn now() -> Result<Self> {
        Self::parse(&read_to_string("/proc/stat")?).context("/proc/stat has no steal time")
    }

    fn parse(stat: &str) -> Option<Self> {
        let ticks = stat.split_ascii_whitespace().skip(1).take(8);
        let ticks: Vec<u64> = ticks.map(|it| it.parse().ok()).collect::<Option<_>>()?;
        Some(Self {
            stolen: *ticks.get(7)?,
            total: ticks.iter().sum(),
        })
    }

    pub fn share_since(self, earlier: Self) -> f64 {
        let total = self.total.saturating_sub(earlier.total).max(1);
        self.stolen.saturating_sub(earlier.stolen) as f64 / total as f64
    }
}

#[test]
fn the_share_is_of_all_time_between_two_readings() {
    let before = Steal::parse("cpu  10 0 10 70 0 0 0 10 5 0\ncpu0 1").unwrap();
    let after = Steal::parse("cpu  60 0 20 85 0 0 0 35 9 0\ncpu0 1").unwrap();
    assert_eq!(after.share_since(before), 0.25);
}
