//! Numbers as scripts expect to see them written.

use std::io::Write;

/// Appends a finite number as C's `%.{digits}g` does.
pub fn write_general(number: f64, digits: usize, out: &mut Vec<u8>) {
    let whole = number as i64;
    if whole as f64 == number && whole != 0 && whole.unsigned_abs() < 10_u64.pow(digits as u32) {
        return out.extend_from_slice(itoa::Buffer::new().format(whole).as_bytes());
    }
    let scientific = format!("{number:.*e}", digits - 1);
    let (mantissa, exponent) = split_exponent(&scientific);
    if (-4..digits as i32).contains(&exponent) {
        let fixed = format!("{number:.*}", (digits as i32 - 1 - exponent) as usize);
        out.extend_from_slice(trim_fraction(&fixed).as_bytes());
    } else {
        write!(out, "{}e{exponent:+03}", trim_fraction(mantissa)).expect("a vector takes all");
    }
}

/// Appends a number as a command's argument: with the fewest digits that give it back exactly.
pub fn write_argument(number: f64, out: &mut Vec<u8>) {
    let whole = number as i64;
    if whole as f64 == number && whole.unsigned_abs() <= 1 << 62 {
        return out.extend_from_slice(itoa::Buffer::new().format(whole).as_bytes());
    }
    if !number.is_finite() {
        return out.extend_from_slice(number.to_string().to_lowercase().as_bytes());
    }
    let scientific = format!("{number:e}");
    let (mantissa, exponent) = split_exponent(&scientific);
    let digits = mantissa.bytes().filter(u8::is_ascii_digit).count() as i32;
    // The power of ten of the last digit.
    let scale = exponent + 1 - digits;
    let written = if (-6..8).contains(&scale) || (scale < 0 && exponent.abs() < 4) {
        write!(out, "{number}")
    } else {
        write!(out, "{mantissa}e{exponent:+}")
    };
    written.expect("a vector takes all");
}

fn split_exponent(scientific: &str) -> (&str, i32) {
    let (mantissa, exponent) = scientific.split_once('e').expect("the number is finite");
    (mantissa, exponent.parse().expect("an exponent is whole"))
}

fn trim_fraction(number: &str) -> &str {
    match number.contains('.') {
        true => number.trim_end_matches('0').trim_end_matches('.'),
        false => number,
    }
}

/// The whole part. What does not fit becomes the lowest integer, as in Redis on x86-64.
pub fn truncate(number: f64) -> i64 {
    match number.abs() < -(i64::MIN as f64) {
        true => number as i64,
        false => i64::MIN,
    }
}
