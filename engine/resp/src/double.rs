//! Doubles as Redis spells them.

use std::fmt::{self, Write};

/// A whole number up to this is written out in full.
pub(crate) const MAX_WHOLE: f64 = (1u64 << 62) as f64;

/// Room for 17 digits, with a sign, a point, and an exponent or the zeros in its place.
#[derive(Default)]
pub(crate) struct Text {
    bytes: [u8; 32],
    len: usize,
}

impl Write for Text {
    fn write_str(&mut self, more: &str) -> fmt::Result {
        let end = self.len + more.len();
        self.bytes
            .get_mut(self.len..end)
            .ok_or(fmt::Error)?
            .copy_from_slice(more.as_bytes());
        self.len = end;
        Ok(())
    }
}

impl Text {
    fn new(args: fmt::Arguments) -> Self {
        let mut text = Self::default();
        text.write_fmt(args).expect("a double is short");
        text
    }

    /// The fewest digits that read back the same, with an exponent if they are far from the point.
    pub(crate) fn of(value: f64) -> Self {
        if value.is_nan() {
            return Self::new(format_args!("nan"));
        }
        if (1e-3..MAX_WHOLE).contains(&value.abs()) || value == 0.0 || value.is_infinite() {
            return Self::new(format_args!("{value}"));
        }
        let scientific = Self::new(format_args!("{value:e}"));
        let (mantissa, exponent) = scientific.as_str().split_once('e').expect("it has one");
        let exponent: i32 = exponent.parse().expect("it is a number");
        let last_place = exponent + 1 - mantissa.bytes().filter(u8::is_ascii_digit).count() as i32;
        match last_place {
            -6..=7 => Self::new(format_args!("{value}")),
            _ => Self::new(format_args!("{mantissa}e{exponent:+}")),
        }
    }

    pub(crate) fn as_str(&self) -> &str {
        str::from_utf8(&self.bytes[..self.len]).expect("it was written as text")
    }
}
