//! The form in which the driver gets a metric.

use super::Histogram;

pub type Labels = Vec<(&'static str, String)>;

/// One metric, with all its series. The readings are of one kind.
pub struct Metric {
    pub name: &'static str,
    pub help: &'static str,
    pub series: Vec<(Labels, Reading)>,
}

/// In bytes, seconds or a plain count.
pub enum Reading {
    Counter(f64),
    Gauge(f64),
    Histogram {
        /// Each upper bound, and how many events took no longer.
        buckets: Vec<(f64, u64)>,
        count: u64,
        sum: f64,
    },
}

pub fn counter(count: u64) -> Reading {
    Reading::Counter(count as f64)
}

pub fn gauge(amount: impl Into<u64>) -> Reading {
    Reading::Gauge(amount.into() as f64)
}

pub fn seconds(ms: u64) -> Reading {
    Reading::Gauge(ms as f64 / 1e3)
}

pub fn histogram(times: &Histogram) -> Reading {
    let buckets = times.cumulative();
    Reading::Histogram {
        buckets: buckets
            .map(|(ns, count)| (ns as f64 / 1e9, count))
            .collect(),
        count: times.count(),
        sum: times.sum_ns as f64 / 1e9,
    }
}

#[derive(Default)]
pub struct Sheet(pub Vec<Metric>);

impl Sheet {
    /// A metric without labels.
    pub fn one(&mut self, name: &'static str, help: &'static str, reading: Reading) {
        self.many(name, help, [(Vec::new(), reading)]);
    }

    pub fn many(
        &mut self,
        name: &'static str,
        help: &'static str,
        series: impl IntoIterator<Item = (Labels, Reading)>,
    ) {
        let series: Vec<_> = series.into_iter().collect();
        if !series.is_empty() {
            self.0.push(Metric { name, help, series });
        }
    }
}
