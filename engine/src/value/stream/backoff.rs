//! Waits that grow with each delivery.

/// A finite number of at least 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Factor(f64);

impl Eq for Factor {}

impl Factor {
    pub fn new(factor: f64) -> Option<Self> {
        (factor.is_finite() && factor >= 1.0).then_some(Self(factor))
    }

    pub fn get(self) -> f64 {
        self.0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Backoff {
    pub factor: Factor,
    /// No less than the first wait.
    pub max_ms: u64,
}

impl Backoff {
    /// How long the `count`th delivery may take, if the first may take `first_ms`.
    pub fn wait_ms(self, first_ms: u64, count: u64) -> u64 {
        // The result is part of an index's keys, and `powi` need not give the same one twice.
        let (mut wait_ms, mut square) = (first_ms as f64, self.factor.0);
        let mut exponent = count.saturating_sub(1);
        while exponent > 0 {
            if exponent & 1 == 1 {
                wait_ms *= square;
            }
            (square, exponent) = (square * square, exponent >> 1);
        }
        (wait_ms.round() as u64).clamp(first_ms, self.max_ms)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_grow_by_the_factor_up_to_the_limit() {
        let waits = |factor, max_ms| {
            let factor = Factor::new(factor).unwrap();
            [0, 1, 2, 3, 4, u64::MAX].map(|count| Backoff { factor, max_ms }.wait_ms(100, count))
        };
        assert_eq!(waits(2.0, 500), [100, 100, 200, 400, 500, 500]);
        assert_eq!(waits(1.1, 9000), [100, 100, 110, 121, 133, 9000]);
        assert_eq!(waits(1.0, 9000), [100; 6]);
        assert_eq!(waits(f64::MAX, 101), [100, 100, 101, 101, 101, 101]);
    }
}
