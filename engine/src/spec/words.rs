//! Keywords and integers among the arguments of a request.

/// Whether `arg` is the keyword, in any letter case.
#[inline(always)]
pub fn is(arg: &[u8], keyword: &str) -> bool {
    arg == keyword.as_bytes() || arg.eq_ignore_ascii_case(keyword.as_bytes())
}

/// `None` unless `arg` is a decimal integer with no `+`, spaces, leading zeros or `-0`.
#[inline]
pub fn canonical_integer(arg: &[u8]) -> Option<i64> {
    let (is_negative, digits) = match arg {
        b"0" => return Some(0),
        [b'-', digits @ ..] => (true, digits),
        digits => (false, digits),
    };
    if !matches!(digits.first(), Some(b'1'..=b'9')) || digits.len() > 19 {
        return None;
    }
    let magnitude = digits.iter().try_fold(0, |sum: u64, digit| {
        digit
            .is_ascii_digit()
            .then(|| sum * 10 + u64::from(digit - b'0'))
    })?;
    if is_negative {
        0i64.checked_sub_unsigned(magnitude)
    } else {
        i64::try_from(magnitude).ok()
    }
}
