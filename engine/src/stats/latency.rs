//! The events that have reached `latency-monitor-threshold`.

use std::collections::{BTreeMap, VecDeque};

/// As in Redis.
const KEPT_SAMPLES: usize = 160;

/// The longest event of one kind in one second.
#[derive(Clone, Copy)]
pub struct Sample {
    pub unix_seconds: u64,
    pub took_ms: u64,
}

#[derive(Default)]
pub struct History {
    /// The oldest first. There is at least one.
    pub samples: VecDeque<Sample>,
    /// Of all samples, kept or not.
    pub longest_ms: u64,
}

#[derive(Default)]
pub struct LatencyLog {
    pub events: BTreeMap<&'static str, History>,
}

impl LatencyLog {
    pub fn add(&mut self, event: &'static str, sample: Sample) {
        let History {
            samples,
            longest_ms,
        } = self.events.entry(event).or_default();
        *longest_ms = sample.took_ms.max(*longest_ms);
        // A core dates an event by its turn, which may have begun before another core's.
        let place = samples.partition_point(|it| it.unix_seconds < sample.unix_seconds);
        match samples.get_mut(place) {
            Some(same) if same.unix_seconds == sample.unix_seconds => {
                same.took_ms = same.took_ms.max(sample.took_ms);
            }
            _ => samples.insert(place, sample),
        }
        if samples.len() > KEPT_SAMPLES {
            samples.pop_front();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_of_each_of_the_latest_seconds_is_kept() {
        let mut log = LatencyLog::default();
        let early = (0..200).map(|second| (second, 300 - second));
        for (unix_seconds, took_ms) in early.chain([(201, 5), (200, 7), (201, 9), (201, 6)]) {
            log.add(
                "command",
                Sample {
                    unix_seconds,
                    took_ms,
                },
            );
        }
        let history = &log.events["command"];
        let samples = history
            .samples
            .iter()
            .map(|it| (it.unix_seconds, it.took_ms));
        assert!(samples.skip(KEPT_SAMPLES - 2).eq([(200, 7), (201, 9)]));
        assert_eq!(history.longest_ms, 300);
    }
}
