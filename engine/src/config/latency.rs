//! The settings that say which durations are worth a record.

use super::{Config, SettingError};

const MOST_PERCENTILES: usize = 32;

impl Config {
    /// From here on, a command is for the slow log. A negative setting gives what nothing reaches.
    pub(crate) fn slowlog_threshold_ns(&self) -> u64 {
        (self.slowlog_log_slower_than as u64).saturating_mul(1000)
    }

    /// From here on, an event is for `LATENCY`.
    #[inline]
    pub(crate) fn latency_threshold_ns(&self) -> u64 {
        match self.latency_monitor_threshold {
            0 => u64::MAX,
            threshold_ms => threshold_ms.saturating_mul(1_000_000),
        }
    }

    /// A command that is quicker than this is for neither.
    pub(crate) fn notable_ns(&self) -> u64 {
        self.slowlog_threshold_ns().min(self.latency_threshold_ns())
    }
}

pub(super) fn percentiles(text: &str) -> Result<Vec<f64>, SettingError> {
    let numbers: Result<Vec<f64>, _> = text.split_ascii_whitespace().map(str::parse).collect();
    let reason = match numbers {
        Ok(numbers) if numbers.len() > MOST_PERCENTILES => "there may be at most 32 percentiles",
        Ok(numbers) if numbers.iter().all(|it| (0.0..=100.0).contains(it)) => return Ok(numbers),
        Ok(_) => "latency-tracking-info-percentiles parameters should sit between [0.0,100.0]",
        Err(_) => "Invalid latency-tracking-info-percentiles parameters",
    };
    Err(SettingError::Unsupported(reason))
}
