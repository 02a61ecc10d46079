//! Durations, counted in buckets that double in width.

/// The first bucket ends at 2 to this power, in nanoseconds.
const FIRST_POWER: u32 = 9;
/// The last one has no end. The one before it ends at 8.6 seconds.
const BUCKETS: usize = 26;

#[derive(Clone, Copy, Debug, Default)]
pub struct Histogram {
    pub sum_ns: u64,
    counts: [u64; BUCKETS],
}

impl Histogram {
    /// Counts `count` events, at least one, that took `took_ns` together.
    #[inline]
    pub fn record(&mut self, took_ns: u64, count: u64) {
        let bucket = u64::BITS - ((took_ns / count) >> FIRST_POWER).leading_zeros();
        self.counts[(bucket as usize).min(BUCKETS - 1)] += count;
        self.sum_ns += took_ns;
    }

    pub fn count(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// The end of each bucket that has one, in nanoseconds, and how many events took less.
    pub fn cumulative(&self) -> impl Iterator<Item = (u64, u64)> {
        let bounded = (FIRST_POWER..).zip(&self.counts[..BUCKETS - 1]);
        bounded.scan(0, |total, (power, count)| {
            *total += count;
            Some((1 << power, *total))
        })
    }

    /// The same for all buckets. The last is taken to end like the others.
    pub fn all_cumulative(&self) -> impl Iterator<Item = (u64, u64)> {
        let last = (1 << (FIRST_POWER + BUCKETS as u32 - 1), self.count());
        self.cumulative().chain([last])
    }

    /// The end of the bucket that holds the event at this percentage of them all.
    pub fn percentile_ns(&self, percent: f64) -> u64 {
        let millionths = (percent * 10_000.0).round() as u128;
        let rank = (u128::from(self.count()) * millionths).div_ceil(1_000_000);
        let mut buckets = self.all_cumulative();
        let holder = buckets.find(|&(_, count)| u128::from(count) >= rank.max(1));
        holder.map_or(0, |(end_ns, _)| end_ns)
    }

    pub fn add(&mut self, other: &Self) {
        self.sum_ns += other.sum_ns;
        for (sum, part) in self.counts.iter_mut().zip(other.counts) {
            *sum += part;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentile_is_the_end_of_its_bucket() {
        let mut times = Histogram::default();
        times.record(990 * 100, 990);
        times.record(9 * 3000, 9);
        times.record(60_000_000_000, 1);
        let ends = [50.0, 99.0, 99.9, 100.0].map(|rank| times.percentile_ns(rank));
        assert_eq!(ends, [512, 512, 4096, 1 << 34]);
    }
}
