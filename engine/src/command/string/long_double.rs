//! The 80-bit floats that Redis computes with on x86-64, read and printed as it does.

use std::fmt;
use std::ops::{Add, Neg, Sub};

use rustc_apfloat::ieee::{Double, X87DoubleExtended as X87};
use rustc_apfloat::{Float, FloatConvert, Round, Status};

/// No number is spelled with this many bytes.
const TEXT_LIMIT: usize = 5 * 1024;
const DECIMALS: usize = 17;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct LongDouble(X87);

impl LongDouble {
    pub const ZERO: Self = Self(X87::ZERO);

    pub fn largest() -> Self {
        Self(X87::largest())
    }

    /// Takes what C's `strtold` does, but no spaces, no NaN and nothing out of range.
    pub fn parse(text: &[u8]) -> Option<Self> {
        if text.len() >= TEXT_LIMIT {
            return None;
        }
        let mut text = str::from_utf8(text).ok()?.to_ascii_lowercase();
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(&text);
        if matches!(unsigned, "inf" | "infinity") {
            let infinity = Self(X87::INFINITY);
            return Some(if text.starts_with('-') {
                -infinity
            } else {
                infinity
            });
        }
        let is_numeral = match unsigned.strip_prefix("0x") {
            Some(digits) => is_numeral(digits, 16, 'p'),
            None => is_numeral(unsigned, 10, 'e'),
        };
        if !is_numeral {
            return None;
        }
        if text.contains('x') && !text.contains('p') {
            text.push_str("p0");
        }
        let read = X87::from_str_r(&text, Round::NearestTiesToEven).ok()?;
        let is_lost = read.value.is_zero() && read.status != Status::OK;
        (read.value.is_finite() && !is_lost).then_some(Self(read.value))
    }

    pub fn is_finite(self) -> bool {
        self.0.is_finite()
    }

    /// The nearest double.
    pub fn to_double(self) -> f64 {
        let double: Double = self.0.convert(&mut false).value;
        f64::from_bits(double.to_bits() as u64)
    }

    /// Saturates at the limits of the result.
    pub fn thousandths_rounded_up(self) -> i128 {
        let thousandths = (self.0 * X87::from_u128(1000).value).value;
        thousandths
            .to_i128_r(128, Round::TowardPositive, &mut false)
            .value
    }
}

/// Digits with at most one point, and then perhaps an exponent.
fn is_numeral(text: &str, radix: u32, exponent_mark: char) -> bool {
    let (mantissa, exponent) = text.split_once(exponent_mark).unwrap_or((text, "0"));
    let exponent = exponent.strip_prefix(['+', '-']).unwrap_or(exponent);
    let are_digits =
        |text: &str, radix| !text.is_empty() && text.chars().all(|digit| digit.is_digit(radix));
    are_digits(&mantissa.replacen('.', "", 1), radix) && are_digits(exponent, 10)
}

/// A finite number, rounded to 17 decimals, without an exponent or trailing zeros.
impl fmt::Display for LongDouble {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        // The value is `mantissa` times 2 to the `exponent`.
        let bits = self.0.abs().to_bits();
        let (mantissa, exponent) = (bits as u64, (bits >> 64) as i32 - 16383 - 63);
        if exponent >= 0 {
            // With room for all its digits, the library prints a whole number exactly.
            return write!(out, "{:TEXT_LIMIT$.TEXT_LIMIT$}", self.0);
        }
        let one = 10u128.pow(DECIMALS as u32);
        let shift = exponent.unsigned_abs().min(127);
        let exact = u128::from(mantissa) * one;
        let odd = exact >> shift & 1;
        let rounded = (exact + (1 << (shift - 1)) - 1 + odd) >> shift;
        let sign = if self.0.is_negative() && rounded > 0 {
            "-"
        } else {
            ""
        };
        let text = format!("{sign}{}.{:0DECIMALS$}", rounded / one, rounded % one);
        out.write_str(text.trim_end_matches('0').trim_end_matches('.'))
    }
}

impl Add for LongDouble {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self((self.0 + other.0).value)
    }
}

impl Sub for LongDouble {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self((self.0 - other.0).value)
    }
}

impl Neg for LongDouble {
    type Output = Self;

    fn neg(self) -> Self {
        Self(-self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_print_as_in_redis() {
        for (text, shown) in [
            ("0.1", "0.1"),
            ("-1e-30", "0"),
            ("1e-4940", "0"),
            ("+.5e+1", "5"),
            ("-100.", "-100"),
            ("0X10", "16"),
            ("0x.8p1", "1"),
            ("1e19", "10000000000000000000"),
            ("-1e30", "-1000000000000000000024696061952"),
        ] {
            let number = LongDouble::parse(text.as_bytes()).unwrap();
            assert_eq!(number.to_string(), shown);
        }
        assert_eq!(LongDouble::largest().to_string().len(), 4933);
    }

    #[test]
    fn malformed_and_unrepresentable_numbers_are_refused() {
        for text in [
            "",
            ".",
            "-",
            "1e",
            "e1",
            " 1",
            "1 ",
            "1..",
            "--1",
            "0x",
            "nan",
            "1e5000",
            "1e-5000",
            "1e99999999999999999999",
            "0x1p-99999999999999999999",
        ] {
            assert_eq!(LongDouble::parse(text.as_bytes()), None, "{text:?}");
        }
    }
}
